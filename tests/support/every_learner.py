"""The registered learners, for tests that all of them must pass."""

import pytest

import noisesweep as ns
from noisesweep.kinds import Kind
from noisesweep.plugins._shared.extras import get_missing_extra_reason
from noisesweep.registry.registry import get_current_registry

# Values for required parameters, and small ensembles to keep the tests fast.
TEST_PARAMETERS = {
    "gradient_boosting": {"max_iter": 4, "learning_rate": 0.5},
    "lightgbm": {"n_estimators": 4, "learning_rate": 0.5},
    "xgboost": {"n_estimators": 4, "learning_rate": 0.5},
    "mlp": {"hidden_layer_sizes": 8, "max_iter": 15, "learning_rate_init": 0.1},
    "wittgenstein_ripper": {"quantiles": 3, "optimisations": 1},
    "wittgenstein_irep": {"quantiles": 3},
    "sklearn": {"estimator": "sklearn.tree.DecisionTreeClassifier"},
    "random_forest": {"trees": 25},
    "robust_stack": {"trees": 25},
}
EXTRA_LEARNERS = ("lightgbm", "xgboost")


def make_seeded_learner(name, **parameters):
    """Return a seeded, unfitted learner."""
    return ns.as_table_classifier(ns.make_learner(name, **TEST_PARAMETERS.get(name, {}) | parameters), seed=0)


def _skip_if_extra_is_missing(name):
    reason = get_missing_extra_reason(name) if name in EXTRA_LEARNERS else None
    return pytest.param(name, marks=[pytest.mark.skip(reason=reason)] if reason else [])


LEARNER_NAMES = list(get_current_registry().get_components(Kind.LEARNER))
# The learners that this package implements, as opposed to adapters for other libraries.
NATIVE_LEARNER_NAMES = [
    name
    for name in LEARNER_NAMES
    if not isinstance(make_seeded_learner(name), ns.SklearnLearner) and not name.startswith("wittgenstein")
]
parametrize_all_learners = pytest.mark.parametrize(
    "name", list(map(_skip_if_extra_is_missing, LEARNER_NAMES))
)
parametrize_native_learners = pytest.mark.parametrize("name", NATIVE_LEARNER_NAMES)
