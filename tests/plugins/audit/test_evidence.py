import numpy as np
import pandas as pd
from generated_texts import generate_texts

import noisesweep as ns
from noisesweep.plugins.audit.evidence import EvidenceIndex


def test_evidence_names_only_the_attributes_and_words_of_the_other_class():
    rng, true_labels = np.random.default_rng(0), np.arange(200) % 2
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=200),
            "size": rng.normal(10 * true_labels),
            "colour": pd.Categorical(np.array(["red", "blue"])[true_labels]),
            "gap": np.where(true_labels, np.nan, 1),
        }
    )
    table, texts = (
        ns.Table.from_frame(frame, true_labels ^ (np.arange(200) == 1)),
        generate_texts(true_labels),
    )
    index = EvidenceIndex(ns.Table(table.X, table.y, table.attributes, table.classes, text={"body": texts}))
    wrong_row, correct_row = index.find_evidence(np.array([1, 2]), np.array([1, 1]))
    assert sorted(wrong_row.attribute_indices) == [1, 2, 3]
    assert set(wrong_row.words) == {word for word in texts[1].split() if word.startswith("t1x")}
    assert correct_row == ([], [])
    assert frame["colour"][index.typical_rows[:, 2]].tolist() == ["red", "blue"]


def test_nearest_rows_exclude_the_rows_own_group():
    X, y, groups = np.array([[0.0], [0.1], [0.5], [9]]), np.array([0, 1, 0, 1]), np.array([0, 0, 1, 2])
    text = {"body": np.array(["late parcel", "late parcel", "late refund", "refund please"], object)}
    numeric_table = ns.Table(X, y, (ns.Attribute("x"),), (0, 1), groups)
    text_table = ns.Table(X[:, :0], y, (), (0, 1), groups, text=text)
    assert EvidenceIndex(numeric_table).find_nearest_rows(np.array([0]), 3)[0].tolist() == [2, 3]
    assert EvidenceIndex(text_table).find_nearest_rows(np.array([0]), 3)[0].tolist() == [2]
