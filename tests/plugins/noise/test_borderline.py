from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from noise_tables import corrupt_table, make_blobs, make_line_table
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.svm import SVC

from noisesweep import Table, load_dataset, make_noise
from noisesweep.components.supports import get_decline_reason
from noisesweep.plugins.noise import linear_margin, neighbour_ratio, rbf_margin

TABLE = make_blobs(120, 100, 80, spread=1.3)
SOLVER_TOLERANCE = 0.004  # Two solvers, each within 0.002.


def compute_reference_margins(table, kernel):
    """Return scikit-learn's margins, and a mask of the rows that it classifies correctly."""
    X_scaled = stats.zscore(table.X, ddof=1)
    svm = SVC(kernel=kernel, gamma="auto", decision_function_shape="ovo").fit(X_scaled, table.y)
    pair_masks = [np.isin(table.y, pair) for pair in combinations(svm.classes_, 2)]
    decisions = abs(svm.decision_function(X_scaled)).reshape(len(X_scaled), -1)
    return np.where(np.transpose(pair_masks), decisions, np.inf).min(axis=1), svm.predict(X_scaled) == table.y


def compute_reference_enemy_labels(table):
    return table.y[np.where(table.y[:, None] != table.y, cdist(table.X, table.X), np.inf).argmin(axis=1)]


@pytest.mark.parametrize(
    ("name", "rows_to_class_2", "rows_to_class_1"),
    [
        ("neighborwise", [70, 72, 77, 83, 85], [106, 111, 119, 133, 134, 138, 149]),
        ("nonlinearwise", [70, 72, 77, 83], [106, 119, 126, 127, 133, 134, 138, 149]),
    ],
)
def test_iris_rows_and_labels_match_noisemodel(name, rows_to_class_2, rows_to_class_1):
    result = corrupt_table(name, Table.from_frame(*load_iris(return_X_y=True)), 0.08)
    assert np.flatnonzero(result.changed & (result.table.y == 2)).tolist() == rows_to_class_2
    assert np.flatnonzero(result.changed & (result.table.y == 1)).tolist() == rows_to_class_1
    assert result.changed.sum() == 12


@pytest.mark.parametrize(
    "data", ["balance", "glass", "haberman", "leaf", "sonar", "transfusion", "userkw", "wine"]
)
def test_rows_and_labels_match_reference_scores(shared, data):
    table = load_dataset(str(shared / "data" / "saez2022" / f"{data}.dat")).table()
    reference = pd.read_csv(shared / "reference" / "noise" / f"{data}.csv", dtype={"new_label": str})
    for name, keys, tolerance in [
        ("neighborwise", -reference.neighborwise_score.fillna(1), 0),
        ("nonlinearwise", reference.nonlinearwise_score, SOLVER_TOLERANCE),
    ]:
        for level in (0.1, 0.3):
            result = corrupt_table(name, table, level)
            labels = np.array(table.classes, dtype=str)[result.table.y]
            assert result.changed.sum() == round(level * len(table))
            assert keys[result.changed].max() <= keys[~result.changed].min() + tolerance
            assert (labels == reference.new_label)[result.changed].all()


def test_neighbour_ratio_handles_duplicates_and_singleton_class():
    table = make_line_table([0, 0, 0, 4, 6, 20], "aabbbc")
    assert neighbour_ratio(table).tolist() == pytest.approx([1, 1, np.inf, 2 / 4, 2 / 6, -np.inf])


def test_equal_neighbour_ratios_stay_tied_after_rounding():
    for step in range(1, 30):
        X = np.array([[0, 0], [1, 1], [-3, -3]]) * step
        assert neighbour_ratio(Table.from_frame(X, list("aab")))[0] == round(1 / 3, 12)


def test_enemy_vote_breaks_ties_by_class_index():
    table = make_line_table([0, 1, 2, 3], "acbb")
    assert [corrupt_table("neighborwise", table, 1, k=k).table.y[0] for k in (1, 2, 3, 50)] == [2, 1, 1, 1]


@pytest.mark.parametrize("table", [TABLE, make_blobs(60, 50), make_blobs(30, 0, 30, 1, 30)])
@pytest.mark.parametrize(("score", "kernel"), [(rbf_margin, "rbf"), (linear_margin, "linear")])
def test_margins_match_sklearn_decision_values(table, score, kernel):
    assert score(table) == pytest.approx(compute_reference_margins(table, kernel)[0], abs=SOLVER_TOLERANCE)


def test_margins_are_scale_invariant_with_constant_attribute():
    original_table, scaled_table = (
        Table.from_frame(np.column_stack([TABLE.X * scale, np.full(len(TABLE), 0.1)]), TABLE.y)
        for scale in (1, 1024)
    )
    assert (rbf_margin(original_table) == rbf_margin(scaled_table)).all()


def test_small_and_large_margin_select_extreme_correct_rows():
    margins, is_correct = compute_reference_margins(TABLE, "linear")
    sorted_rows = np.flatnonzero(is_correct)[np.argsort(margins[is_correct])]
    small_margin_result, large_margin_result = (
        corrupt_table("small_margin", TABLE, 0.1),
        corrupt_table("large_margin", TABLE, 0.1),
    )
    assert set(np.flatnonzero(small_margin_result.changed)) == set(sorted_rows[:30])
    assert set(np.flatnonzero(large_margin_result.changed)) == set(sorted_rows[-30:])
    assert (small_margin_result.table.y == compute_reference_enemy_labels(TABLE))[
        small_margin_result.changed
    ].all()


def test_nearest_enemy_selects_same_rows_as_uniform():
    result = corrupt_table("nearest_enemy", TABLE, 0.2)
    assert (result.changed == corrupt_table("uniform", TABLE, 0.2).changed).all()
    assert (result.table.y == compute_reference_enemy_labels(TABLE))[result.changed].all()


@pytest.mark.parametrize(
    ("name", "parameters", "density"),
    [
        ("border_exponential", {"rate": 2}, stats.expon(scale=0.5).pdf),
        ("border_gamma", {"shape": 3, "rate": 2}, stats.gamma(3, scale=0.5).pdf),
        ("border_gaussian", {"mean": 2, "sd": 0.5}, stats.norm(2, 0.5).pdf),
        ("border_laplace", {"mu": 1, "b": 0.5}, stats.laplace(1, 0.5).pdf),
        (
            "border_mixture",
            {"mean": (0, 3), "sd": (0.2, 0.6), "w": (0.3, 0.7)},
            lambda margin: 0.3 * stats.norm.pdf(margin, 0, 0.2) + 0.7 * stats.norm.pdf(margin, 3, 0.6),
        ),
        ("per_class_border_gaussian", {"profile": {"a": 1}, "mean": 2}, stats.norm(2).pdf),
        ("per_class_border_laplace", {"profile": {"a": 1}, "mu": 1}, stats.laplace(1).pdf),
    ],
)
def test_selection_probability_is_proportional_to_margin_density(name, parameters, density):
    model, margins = make_noise(name, **parameters), compute_reference_margins(TABLE, "linear")[0]
    is_eligible = TABLE.y == 0 if "profile" in parameters else TABLE.y >= 0
    selection_counts = sum(
        corrupt_table(model, TABLE, 1 / is_eligible.sum(), seed).changed.astype(int) for seed in range(600)
    )
    order, weights = np.argsort(margins), density(margins) * is_eligible
    assert selection_counts[is_eligible].sum() == 600
    assert (selection_counts / 600)[order].cumsum() == pytest.approx(
        (weights / weights.sum())[order].cumsum(), abs=0.07
    )


def test_underflowing_weights_select_full_count():
    result = corrupt_table("border_gaussian", TABLE, 0.5, sd=1e-4)
    assert (result.changed == (linear_margin(TABLE) < np.median(linear_margin(TABLE)))).all()


def test_svm_models_decline_tables_over_row_limit():
    table = make_blobs(50_001, 50_000)
    for name in ("nonlinearwise", "per_class_border_laplace", "border_row_gaussian"):
        assert "at most 100,000 rows" in get_decline_reason(make_noise(name), table)
