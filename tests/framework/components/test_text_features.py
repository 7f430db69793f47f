import pickle
from itertools import pairwise

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from noisesweep.components import text_features
from noisesweep.components.text_features import TextVectorizer, tokenize_texts


def generate_texts(row_count, seed):
    rng = np.random.default_rng(seed)
    words = ["pay", "payment", "payments", "card", "cards", "late", "a", f"only{seed}", f"cardigan{seed}"]
    return np.array([" ".join(rng.choice(words, rng.integers(8))) for _ in range(row_count)], object)


def list_terms(text):
    words = text.split()
    return words + [f"{word[:4]}-" for word in words] + list(map(" ".join, pairwise(words)))


@pytest.mark.parametrize("characters_per_block", [50, 10**6])
def test_features_of_new_rows_match_scikit_learn(characters_per_block, monkeypatch):
    monkeypatch.setattr(text_features, "CHARACTERS_PER_BLOCK", characters_per_block)
    training_texts, new_texts = generate_texts(40, 0), generate_texts(30, 1)
    peer = TfidfVectorizer(analyzer=list_terms, sublinear_tf=True, min_df=2).fit(training_texts)
    vectorizer = TextVectorizer()
    training_features = vectorizer.fit_transform({"body": training_texts})
    vectorizer = pickle.loads(pickle.dumps(vectorizer))
    assert training_features.toarray() == pytest.approx(
        vectorizer.transform({"body": training_texts}).toarray()
    )
    actual, expected = vectorizer.transform({"body": new_texts}), peer.transform(new_texts)
    assert actual.shape == expected.shape and actual.dtype == np.float32 and actual.format == "csr"
    assert (actual @ actual.T).toarray() == pytest.approx((expected @ expected.T).toarray(), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't  PAY,\nCafe\u0301?", ["don", "t", "pay", "café", "?"]),
        ("退款abc", ["退", "款", "abc"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("$5 👍👍", ["$", "5", "👍", "👍"]),
        (" ... ", []),
    ],
)
def test_tokenizer_handles_scripts_case_and_punctuation(text, expected):
    tokens = tokenize_texts(np.array(["", text], object))
    assert tokens.words.take(tokens.word_indices).to_pylist() == expected
    assert tokens.row_indices.tolist() == [1] * len(expected)


def test_each_column_has_its_own_limited_vocabulary():
    text = {"title": generate_texts(40, 0), "body": generate_texts(40, 1)}
    features = TextVectorizer(max_terms=5).fit_transform(text)
    assert features.shape == (40, 10) and features.power(2).sum(axis=1).max() == pytest.approx(1)


def test_all_rows_are_transformed_when_the_vocabulary_is_fitted_to_a_sample(monkeypatch):
    monkeypatch.setattr(text_features, "MAX_VOCABULARY_CHARACTERS", 300)
    text, vectorizer = {"body": generate_texts(100, 0)}, TextVectorizer()
    features = vectorizer.fit_transform(text)
    assert features.shape[0] == 100 and (features != vectorizer.transform(text)).nnz == 0


@pytest.mark.parametrize("texts", [[], [""], ["", ""], ["one row"]])
def test_texts_without_repeated_terms_give_no_features(texts):
    text = {"body": np.array(texts, object)}
    assert TextVectorizer().fit_transform(text).shape == (len(texts), 0)
