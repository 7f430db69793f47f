"""The learners reproduce the results of Weka and R."""

from functools import cache

import numpy as np
import pytest
from peer_comparison.agreement import (
    Agreement,
    FitResult,
    make_peer_equivalent,
    measure_agreement,
    read_references,
)
from peer_comparison.fixtures import VARIANTS, read_fixtures

import noisesweep as ns

MIN_MATCH_RATES = {"c45": 0.995, "part": 0.99, "c50": 0.98, "cart": 0.995}
# Two splits of a small node are tied. The peer's rounding selects the second, and the learner the first.
FITS_WITH_A_TIE = {
    ("cart", "breast_cancer", "default"),
    ("cart", "breast_cancer", "no_surrogates"),
    ("cart", "breast_cancer", "priors"),
    ("cart", "nominal", "large"),
    ("cart", "mixed_two_classes", "large"),
}
# The tie (gains 3e-15 apart) is at a node that holds half the rows, so the trees below it are unrelated.
INCOMPARABLE_FITS = {("cart", "breast_cancer", "priors_and_loss")}
PARAMETER_NAMES = {
    "-C": "confidence",
    "-M": "min_leaf",
    "CF": "confidence",
    "minCases": "min_leaf",
    "subset": "group_levels",
    "minsplit": "min_split",
    "minbucket": "min_leaf",
    "maxdepth": "max_depth",
    "maxsurrogate": "surrogates",
}


def translate_options(options):
    parameters = {PARAMETER_NAMES.get(option, option): value for option, value in options.items()}
    if "noGlobalPruning" in parameters:
        parameters["global_pruning"] = not parameters.pop("noGlobalPruning")
    return parameters


def fit_learner(name, fixture, seed=0):
    model = make_peer_equivalent(name, seed, **translate_options(fixture.options))
    train = fixture.split.train
    return model.fit_table(train, ns.Sample(np.ones(len(train)), fixture.weights, scaled=True))


@pytest.mark.parametrize(
    ("name", "variant"),
    [(name, variant) for name in MIN_MATCH_RATES for variant in ["default", *VARIANTS[name]]],
)
def test_deterministic_learner_matches_the_recorded_peer(name, variant):
    fixtures = [fixture for fixture in read_fixtures(name) if fixture.variant == variant]
    assert fixtures
    for fixture in fixtures:
        model, split, expected = fit_learner(name, fixture), fixture.split, fixture.peer_result
        if (name, split.name, variant) in INCOMPARABLE_FITS:
            continue
        assert model.size() == expected.size, split.name
        if (name, split.name, variant) in FITS_WITH_A_TIE:
            assert (model.table_predict(split.test_X) == expected.predictions).mean() > 0.98, split.name
            continue
        np.testing.assert_array_equal(model.table_predict(split.test_X), expected.predictions, split.name)
        if not np.isnan(fixture.peer_probabilities).any():  # C5.0 returns none with costs.
            probabilities = model.table_proba(split.test_X)
            np.testing.assert_allclose(
                probabilities, fixture.peer_probabilities, atol=1e-4, err_msg=split.name
            )


@pytest.mark.parametrize("name", ["ripper", "random_forest"])
def test_randomised_learner_matches_the_recorded_peer_in_accuracy_and_size(name):
    fits = []
    for seed, fixture in enumerate(read_fixtures(name)):
        model = fit_learner(name, fixture, seed)
        result = FitResult(model.table_predict(fixture.split.test_X), model.size())
        fits.append((fixture.split, result, fixture.peer_result))
    agreement = Agreement.from_fits(fits)
    # Eight small test sets have a larger sampling error than the reference sets below.
    assert agreement.accuracy == pytest.approx(agreement.peer_accuracy, abs=0.02)
    assert agreement.size_ratio == pytest.approx(1, abs=0.15)


def test_forest_probabilities_match_the_recorded_peer_on_complete_data():
    for fixture in read_fixtures("random_forest"):
        if not fixture.split.train.has_missing:
            probabilities = fit_learner("random_forest", fixture).table_proba(fixture.split.test_X)
            # The mean absolute difference between two independent forests of 500 trees is at most 0.025.
            assert np.abs(probabilities - fixture.peer_probabilities).mean() < 0.03, fixture.split.name


@cache
def load_collection(shared, collection):
    files = sorted((shared / "data" / collection).iterdir())
    return [ns.load_dataset(file) for file in files if file.suffix in (".dat", ".arff")]


@cache
def load_references(shared, collection, label_kind):
    return read_references(load_collection(shared, collection), shared / "reference" / "learners", label_kind)


@pytest.mark.parametrize("label_kind", ["clean", "noisy"])
@pytest.mark.parametrize("collection", ["saez2022", "mixed"])
@pytest.mark.parametrize("name", MIN_MATCH_RATES)
def test_predictions_match_the_reference(name, collection, label_kind, shared):
    agreement = measure_agreement(name, load_references(shared, collection, label_kind))
    assert agreement.match_rate >= MIN_MATCH_RATES[name]


@pytest.mark.parametrize("label_kind", ["clean", "noisy"])
@pytest.mark.parametrize(("name", "max_rows"), [("ripper", 6000), ("random_forest", 1500)])
def test_accuracy_and_size_match_the_reference(name, max_rows, label_kind, shared):
    """Data sets of more than `max_rows` are compared only by the `agreement` benchmark."""
    references = [
        reference
        for collection in ("saez2022", "mixed")
        for reference in load_references(shared, collection, label_kind)
        if len(reference.split.train) <= max_rows
    ]
    agreement = measure_agreement(name, references)
    assert agreement.accuracy == pytest.approx(agreement.peer_accuracy, abs=0.01)
    assert agreement.size_ratio == pytest.approx(1, abs=0.15)
