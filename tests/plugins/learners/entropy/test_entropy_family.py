"""Tests of the entropy learners: worked examples, and that no optimisation changes a model."""

import numpy as np
import pandas as pd
import pytest
from generated_data import generate_data
from scipy.optimize import brentq
from scipy.stats import entropy

from noisesweep import NoisesweepError, Sample, Table, make_learner
from noisesweep.components.table import as_read_only
from noisesweep.plugins.learners.entropy import C45, C50, PART, CredalC45, builder, training_data
from noisesweep.plugins.learners.entropy.arithmetic import log2
from noisesweep.plugins.learners.entropy.options import create_c50_options, create_weka_options
from noisesweep.plugins.learners.entropy.pruning import compute_extra_errors

SHAPES = {
    "numeric": {"nominal_levels": (), "ordinal_levels": ()},
    "mixed": {"nominal_levels": (2, 4, 12)},
    "missing": {"nominal_levels": (2, 4, 12), "missing_rate": 0.1},
}
parametrize_shapes = pytest.mark.parametrize("shape", SHAPES)


def make_noisy_table(shape, seed, row_count=600):
    rng, class_count = np.random.default_rng(seed), 2 + 3 * (seed % 3)
    table = generate_data(row_count, class_count=class_count, seed=seed, **SHAPES[shape]).table()
    return table.with_labels(
        np.where(rng.random(row_count) < 0.2, rng.integers(class_count, size=row_count), table.y)
    )


def make_weather_data():
    """Return X and y of Quinlan's weather example."""
    X = pd.DataFrame(
        {
            "outlook": pd.Categorical.from_codes(
                [0, 0, 1, 2, 2, 2, 1, 0, 0, 2, 0, 1, 1, 2], ["sunny", "overcast", "rainy"]
            ),
            "temperature": [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
            "humidity": [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
            "windy": np.array(["calm", "windy"])[[0, 1, 0, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0, 1]],
        }
    )
    return X, np.array(["stay", "play"])[[0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 1, 1, 1, 0]]


def test_c45_weather_tree_snaps_threshold_to_a_value_from_another_branch():
    assert C45().fit(*make_weather_data()).describe().splitlines() == [
        "outlook = sunny",
        "|   humidity <= 75: play (2)",
        "|   humidity > 75: stay (3)",
        "outlook = overcast: play (4)",
        "outlook = rainy",
        "|   windy = calm: play (3)",
        "|   windy = windy: stay (2)",
    ]


@pytest.mark.parametrize(
    ("options", "weight", "errors", "estimate"),
    [
        (create_weka_options, 6, 0, 1.2378),
        (create_c50_options, 6, 0, 1.2378),
        (create_weka_options, 16, 1, 2.4757),
        (create_c50_options, 16, 1, 2.5069),
    ],
)
def test_pessimistic_errors_match_reference_values(options, weight, errors, estimate):
    assert errors + compute_extra_errors.py_func(weight, errors, options(0.25, 2)) == pytest.approx(
        estimate, abs=1e-4
    )


@parametrize_shapes
@pytest.mark.parametrize("learner", [C45(), PART(), C50(), C50(winnow=True), CredalC45()], ids=repr)
def test_copy_counts_equal_duplicated_rows(learner, shape):
    for seed in range(3):
        table = make_noisy_table(shape, seed)
        row_indices = np.sort(np.random.default_rng(seed).integers(len(table), size=len(table)))
        expected = learner.fit_table(table.take(row_indices)).table_proba(table.X)
        model = learner.fit_table(table, Sample(np.bincount(row_indices, minlength=len(table))))
        np.testing.assert_allclose(model.table_proba(table.X), expected, atol=1e-5)


@parametrize_shapes
@pytest.mark.parametrize("learner", [C45, C50])
def test_tree_is_rebuilt_when_node_capacity_is_exceeded(learner, shape, monkeypatch):
    table = make_noisy_table(shape, seed=1)
    expected, allocate_tree, capacities = learner().fit_table(table).describe(), builder.allocate_tree, []

    def allocate_small_tree(data, node_capacity):
        capacities.append(node_capacity // 100)
        return allocate_tree(data, capacities[-1])

    monkeypatch.setattr(builder, "allocate_tree", allocate_small_tree)
    assert learner().fit_table(table).describe() == expected
    assert len(capacities) > 1


@pytest.mark.parametrize(
    ("learner", "origin"), [(C45, 0), (PART, 0), (CredalC45, 0), (C50, 1000)], ids=lambda value: str(value)
)
def test_only_original_precision_merges_close_values(learner, origin):
    y = np.arange(40) // 20
    X = origin + y[:, None] * 1e-6
    assert learner().fit(X, y).size() == 2
    assert learner(precision="original").fit(X, y).size() == 1


@pytest.mark.parametrize("learner", [C45, PART, CredalC45, C50])
@pytest.mark.parametrize("missing", [[], [3]])
def test_a_column_that_is_constant_up_to_rounding_is_not_tested(learner, missing):
    y = np.arange(40) // 20
    X = np.where(y, 0.3, 0.1 + 0.2)[:, None]
    X[missing] = np.nan
    assert learner().fit(X, y).size() == 1


def test_log2_matches_numpy():
    numbers = np.r_[10 ** np.random.default_rng(0).uniform(-6, 9, 2000), 1 - 1e-16, 1 + 1 / 512 - 1e-15]
    np.testing.assert_allclose(list(map(log2.py_func, numbers)), np.log2(numbers), rtol=4e-16, atol=4e-16)
    assert [log2.py_func(2.0**power) for power in range(-3, 4)] == list(range(-3, 4))


@pytest.mark.parametrize("shape", ["mixed", "missing"])
@pytest.mark.parametrize("learner", [C45, PART, CredalC45, C50])
def test_shared_nominal_table_does_not_change_the_model(learner, shape, monkeypatch):
    expected = learner().fit_table(make_noisy_table(shape, seed=1)).describe()
    monkeypatch.setattr(training_data, "MAX_SHARED_LEVELS", 3)
    assert learner().fit_table(make_noisy_table(shape, seed=1)).describe() == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("learner", [C45, C50])
def test_shared_numeric_table_does_not_change_the_model(learner, seed, monkeypatch):
    def describe_model():
        table = make_noisy_table("mixed", seed)
        X = np.where(table.level_counts, table.X, (table.X * (1 + seed)).round())
        X[::9, 0], X[:, 1] = np.nan if seed else 0, 7
        return (
            learner()
            .fit_table(Table(as_read_only(X, np.float64), table.y, table.attributes, table.classes))
            .describe()
        )

    expected = describe_model()
    monkeypatch.setattr(training_data, "MAX_SHARED_VALUES", 0)
    assert describe_model() == expected


@parametrize_shapes
def test_credal_c45_without_imprecision_is_c45(shape):
    for seed in range(6):
        table = make_noisy_table(shape, seed)
        assert CredalC45(s=0).fit_table(table).describe() == C45().fit_table(table).describe()


def compute_upper_entropy(counts, s):
    level = brentq(lambda level: np.maximum(level - counts, 0).sum() - s, counts.min(), counts.min() + s + 1)
    return entropy(np.maximum(counts, level), base=2)


def compute_imprecise_gain(branches, s):
    branch_entropy = sum(branch.sum() * compute_upper_entropy(branch, s) for branch in branches) / np.sum(
        branches
    )
    return compute_upper_entropy(np.sum(branches, axis=0), s) - branch_entropy


@pytest.mark.parametrize("s", [0.5, 1, 4])
def test_credal_c45_cuts_where_the_imprecise_gain_is_highest(s):
    x, cuts, comparison_count = np.arange(40), np.arange(1, 38), 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y = np.clip(x // 14 + rng.integers(-1, 2, len(x)) * (rng.random(len(x)) < 0.3), 0, 2)
        sides = [[np.bincount(side, minlength=3) for side in np.split(y, [cut + 1])] for cut in cuts]
        gains = np.array([compute_imprecise_gain(branches, s) for branches in sides])
        tree = CredalC45(s=s, prune=False).fit(x[:, None], y).tree_
        assert (tree.leaves > 1) == (gains.max() > np.log2(len(cuts)) / len(x))
        if tree.leaves > 1:
            assert tree.threshold[0] == cuts[np.argmax(gains > gains.max() - 1e-6)]
            comparison_count += 1
    assert comparison_count


@pytest.mark.parametrize("s", [0.5, 1, 2, 4, 8])
def test_credal_c45_rejects_a_nominal_test_of_negative_imprecise_gain(s):
    counts = np.array([[7, 4], [0, 2], [1, 2]])
    level, y = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 2)
    model = CredalC45(s=s, prune=False).fit(pd.DataFrame({"kind": pd.Categorical(level)}), y)
    assert model.size() == (3 if compute_imprecise_gain(counts, s) > 1e-6 else 1)


def test_c50_predicts_the_class_of_lowest_expected_cost():
    X, y = np.zeros((10, 1)), [0] * 7 + [1] * 3
    assert C50().fit(X, y).predict(X[:1]) == 0
    model = C50(costs=((0, 5), (1, 0))).fit(X, y)
    assert model.predict(X[:1]) == 1
    assert model.describe() == "always 1 (10/7)"


@pytest.mark.parametrize(
    ("costs", "message"),
    [(((0, 1),), "2 rows by 2 columns"), (((0, 0.5), (1, 0)), "1 or more"), (((1, 1), (1, 0)), "diagonal")],
)
def test_c50_rejects_invalid_costs(costs, message):
    with pytest.raises(NoisesweepError, match=message):
        C50(costs=costs).fit(*make_weather_data())


def test_c50_rejects_grouping_too_many_levels_and_suggests_group_levels():
    table = Table.from_frame(pd.DataFrame({"id": pd.Categorical(range(5000))}), np.arange(5000) % 2)
    with pytest.raises(NoisesweepError, match=r"'id' has 5,000.*group_levels"):
        C50().fit_table(table)
    assert C50(group_levels=False).fit_table(table).size() == 1


@pytest.mark.parametrize("precision", ["full", "original"])
def test_c50_prints_thresholds_without_float32_rounding_error(precision):
    y = np.arange(20) // 10
    model = C50(precision=precision).fit(np.where(y, 0.7, 0.1)[:, None], y)
    assert model.describe().startswith("x0 <= 0.1: 0 (10)")


@pytest.mark.parametrize("name", ["c45", "credal_c45", "part", "c50", "ripper"])
def test_class_weights_equal_sample_weights(name):
    data = generate_data(200, class_count=2, seed=0)
    unweighted_text, class_weight_text, sample_weight_text = (
        make_learner(name, class_weight=class_weight).fresh(0).fit(data.X, data.y, weights).describe()
        for class_weight, weights in [
            (None, None),
            ({"c0": 3.5}, None),
            (None, np.where(data.y == "c0", 3.5, 1)),
        ]
    )
    assert class_weight_text == sample_weight_text != unweighted_text
