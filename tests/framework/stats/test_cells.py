import pandas as pd
import pytest
from synthetic_results import make_cells

from noisesweep import NoisesweepError, stats


def test_score_table_averages_seeds_and_gives_nan_if_one_is_unfinished():
    first, second = make_cells().assign(accuracy=0.6), make_cells().assign(accuracy=0.8, seed=1)
    second.loc[(second.dataset == "b") & (second.learner == "tree"), "status"] = "failed"
    scores = stats.score_table(pd.concat([first, second]), level=0.1)
    assert scores.isna().sum().to_dict() == {"tree": 1, "vote": 0}
    assert scores.loc["a"].tolist() == pytest.approx([0.7, 0.7])


def test_method_names_contain_only_swept_parameters():
    cells = make_cells(learners=("tree",), ensembles=("none", "bagging")).assign(**{"learner.depth": 3})
    variants = [
        cells.assign(**{"ensemble.bags": (cells.ensemble != "none").map({True: bags})}) for bags in (5, 50)
    ]
    swept_cells = pd.concat(variants).drop_duplicates(["cell", "ensemble.bags"])
    names = stats.score_table(swept_cells, noise="uniform", level=0).columns.tolist()
    assert names == ["tree", "tree + bagging (bags=5)", "tree + bagging (bags=50)"]


def test_score_table_rejects_mixed_levels_and_protocols():
    cells = make_cells()
    with pytest.raises(NoisesweepError, match="more than one level"):
        stats.score_table(cells, noise="uniform")
    with pytest.raises(NoisesweepError, match="more than one protocol"):
        stats.score_table(pd.concat([cells, cells.assign(**{"protocol.inject": "dataset"})]), level=0.1)


def test_datasets_are_identified_by_digest():
    cells = make_cells(("a", "b"), levels=()).assign(dataset_digest=["1111111"] * 2 + ["2222222"] * 2)
    copy, edited_cells = (
        cells[:2].assign(dataset="copy"),
        cells[2:].assign(dataset_digest="3333333", accuracy=0.5),
    )
    scores = stats.score_table(pd.concat([cells[:2].assign(status="failed"), copy, cells[2:], edited_cells]))
    assert scores.index.tolist() == ["a", "b [222222]", "b [333333]"]
    assert scores.to_numpy().ravel().tolist() == [*cells.accuracy, 0.5, 0.5]


def test_noise_without_a_level_is_not_merged_with_clean_cells():
    cells = make_cells(noises=("observed",), levels=(0.2,))
    scores = stats.score_table(cells.replace({"level": {0.2: None}}), noise="observed")
    pd.testing.assert_frame_equal(scores, stats.score_table(cells, level=0.2))
