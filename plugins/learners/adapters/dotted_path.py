"""The `sklearn` learner, which imports any scikit-learn-style classifier by its dotted path."""

import inspect
from importlib import import_module
from typing import Any

from sklearn.base import is_classifier

from noisesweep import NoisesweepError, SklearnLearner
from noisesweep.plugins._shared.core import make_unknown_name_error


def make_sklearn_learner(estimator: str, scale: bool = False, **parameters: Any) -> SklearnLearner:
    """Any scikit-learn classifier, by its dotted path. Further keys are its parameters."""
    estimator_class = _import_estimator_class(estimator)
    signature = inspect.signature(estimator_class).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in signature.values()):
        for name in parameters:
            if name not in signature:
                raise make_unknown_name_error("parameter", name, [*signature, "scale"], estimator)
    try:
        instance = estimator_class(**parameters)
    except TypeError as error:
        raise NoisesweepError(f"Cannot construct {estimator}: {error}.") from None
    if not is_classifier(instance):
        raise NoisesweepError(f"estimator={estimator!r} is not a classifier, by its scikit-learn tags.")
    learner = SklearnLearner(instance, scale=scale, random_state=parameters.get("random_state"))
    learner.display_name = estimator_class.__name__
    return learner


def _import_estimator_class(path: str) -> type:
    module_name, _, class_name = path.rpartition(".")
    if not module_name or not all(part.isidentifier() for part in path.split(".")):
        raise NoisesweepError(f"estimator={path!r} is not a dotted path such as sklearn.svm.LinearSVC.")
    try:
        module = import_module(module_name)
        estimator_class = getattr(module, class_name, None)
    except ImportError as error:
        raise NoisesweepError(
            f"Cannot import estimator={path!r}: {error}. Check the spelling, and install its package."
        ) from None
    if estimator_class is None:
        class_names = [name for name, value in vars(module).items() if _is_estimator_class(value)]
        raise make_unknown_name_error("class", class_name, class_names, module_name)
    if not _is_estimator_class(estimator_class):
        raise NoisesweepError(
            f"estimator={path!r} is not the class of a scikit-learn classifier: expected a class with `fit` "
            "and `__sklearn_tags__`. Wrap other classes in a plugin (docs/learners/scikit-learn.md)."
        )
    return estimator_class


def _is_estimator_class(value: Any) -> bool:
    return isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "__sklearn_tags__")
