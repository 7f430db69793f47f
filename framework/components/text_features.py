"""Sparse TF-IDF features of a table's text columns."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from noisesweep.components.table import IntArray

type Texts = NDArray[np.object_]

MAX_TERMS_PER_COLUMN = 100_000
MIN_DOCUMENT_FREQUENCY = 2
PREFIX_LENGTH = 4
# Texts are tokenised in blocks of this size, and the vocabulary is fitted to a sample of at most ten blocks.
CHARACTERS_PER_BLOCK, MAX_VOCABULARY_CHARACTERS = 1_000_000, 10_000_000
# Scripts that are written without spaces have one token per character, as do symbols such as emoji.
_SINGLE_CHARACTER_TOKEN = (
    r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}\p{Sc}?!%])"
)
_SEPARATOR = r"[^\pL\pM\pN\p{So}\p{Sc}?!%]+"
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Tokens(NamedTuple):
    """The tokens of some texts, in reading order: token i is words[word_indices[i]], in row_indices[i]."""

    row_indices: IntArray
    word_indices: IntArray
    words: pa.Array


class TextVectorizer:
    """Sublinear TF-IDF of words, word bigrams and word prefixes. The prefixes act as stems in any language.

    `text` maps each column name to an array of str, as `Table.text` does. Each column has its own vocabulary,
    of the `max_terms` most frequent terms that occur in at least two of the fitted rows.
    """

    def __init__(self, max_terms: int = MAX_TERMS_PER_COLUMN) -> None:
        self.max_terms = max_terms

    def fit_transform(self, text: Mapping[str, Texts]) -> sparse.csr_array:
        """Select each column's terms and inverse document frequencies, and return the features of `text`."""
        self._vocabularies: dict[str, _Vocabulary] = {}
        matrices = []
        for name, texts in text.items():
            vocabulary, counts = _fit_vocabulary(_sample_texts(texts), self.max_terms)
            self._vocabularies[name] = vocabulary
            is_whole_column = counts.shape[0] == len(texts)
            matrices.append(
                vocabulary.weight_counts(counts) if is_whole_column else vocabulary.transform(texts)
            )
        return _join_columns(matrices)

    def transform(self, text: Mapping[str, Texts]) -> sparse.csr_array:
        """Return float32 (rows, terms) features. A row with a known term in each column has unit norm."""
        return _join_columns(
            [vocabulary.transform(text[name]) for name, vocabulary in self._vocabularies.items()]
        )


def tokenize_texts(texts: Texts) -> Tokens:
    """Split `texts` into lower-case words in Unicode normal form NFKC."""
    # The regular expressions are slow, so they are applied only to the distinct space-separated chunks.
    chunks_by_row = pc.utf8_split_whitespace(pa.array(texts, pa.large_string()))
    chunks = chunks_by_row.flatten().dictionary_encode()
    normalized_chunks = pc.utf8_lower(pc.utf8_normalize(chunks.dictionary, "NFKC"))
    spaced_chunks = pc.replace_substring_regex(normalized_chunks, _SINGLE_CHARACTER_TOKEN, r" \1 ")
    words_by_chunk = pc.split_pattern_regex(spaced_chunks, _SEPARATOR).take(chunks.indices)
    row_indices = pc.list_parent_indices(chunks_by_row).take(pc.list_parent_indices(words_by_chunk))
    is_word = pc.not_equal(words_by_chunk.flatten(), "")
    words = words_by_chunk.flatten().filter(is_word).dictionary_encode()
    return Tokens(row_indices.filter(is_word).to_numpy(), words.indices.to_numpy(), words.dictionary)


def count_terms(row_indices: IntArray, term_indices: IntArray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return the float32 matrix of `shape` that counts each pair of a row index and a term index."""
    coordinates = row_indices.astype(np.int32), term_indices.astype(np.int32)
    return sparse.csr_array((np.ones(len(row_indices), np.float32), coordinates), shape=shape)


class _Vocabulary(NamedTuple):
    term_hashes: pd.Index
    inverse_frequencies: NDArray[np.float32]

    def transform(self, texts: Texts) -> sparse.csr_array:
        blocks = [self.weight_counts(self._count_known_terms(block)) for block in _split_into_blocks(texts)]
        return sparse.vstack(blocks, format="csr")

    def weight_counts(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Convert `counts` in place to TF-IDF weights with rows of unit norm, and return it."""
        counts.data = (1 + np.log(counts.data)) * self.inverse_frequencies[counts.indices]
        counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
        return counts

    def _count_known_terms(self, texts: Texts) -> sparse.csr_array:
        row_indices, hashes = _hash_terms(texts)
        term_indices = self.term_hashes.get_indexer(hashes)
        is_known = term_indices >= 0
        return count_terms(row_indices[is_known], term_indices[is_known], (len(texts), len(self.term_hashes)))


def _join_columns(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    features = sparse.hstack(matrices, format="csr")
    features.data /= np.sqrt(len(matrices))
    return features


def _sample_texts(texts: Texts) -> Texts:
    sample_size = len(texts) * MAX_VOCABULARY_CHARACTERS // max(sum(map(len, texts)), 1)
    return texts[np.sort(np.random.default_rng(0).permutation(len(texts))[: max(sample_size, 2)])]


def _fit_vocabulary(texts: Texts, max_terms: int) -> tuple[_Vocabulary, sparse.csr_array]:
    """Return the vocabulary of `texts`, and the (rows, terms) counts of its terms."""
    row_indices, hashes = _hash_terms(texts)
    term_indices, term_hashes = pd.factorize(hashes)
    counts = count_terms(row_indices, term_indices, (len(texts), len(term_hashes)))
    frequencies = np.bincount(counts.indices, minlength=len(term_hashes))
    term_count = min(max_terms, np.count_nonzero(frequencies >= MIN_DOCUMENT_FREQUENCY))
    top_indices = np.sort(np.argsort(-frequencies, kind="stable")[:term_count])
    inverse_frequencies = 1 + np.log((1 + len(texts)) / (1 + frequencies[top_indices]))
    vocabulary = _Vocabulary(pd.Index(term_hashes[top_indices]), inverse_frequencies.astype(np.float32))
    return vocabulary, counts[:, top_indices]


def _hash_terms(texts: Texts) -> tuple[IntArray, NDArray[np.uint64]]:
    """Return the row index and the 64-bit hash of each word, prefix and bigram in `texts`."""
    row_indices, word_indices, words = tokenize_texts(texts)
    word_hashes = _hash_strings(words)[word_indices]
    prefix_hashes = ~_hash_strings(pc.utf8_slice_codeunits(words, 0, PREFIX_LENGTH))[word_indices]
    is_bigram = row_indices[:-1] == row_indices[1:]
    bigram_hashes = (word_hashes[:-1] * _HASH_MULTIPLIER + word_hashes[1:])[is_bigram]
    return (
        np.concatenate([row_indices, row_indices, row_indices[1:][is_bigram]]),
        np.concatenate([word_hashes, prefix_hashes, bigram_hashes]),
    )


def _hash_strings(strings: Any) -> NDArray[np.uint64]:
    return pd.util.hash_array(strings.to_numpy(zero_copy_only=False), categorize=False)


def _split_into_blocks(texts: Texts) -> Iterator[Texts]:
    block_indices = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum() // CHARACTERS_PER_BLOCK
    yield from np.split(texts, np.flatnonzero(np.diff(block_indices)) + 1)
