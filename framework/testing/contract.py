"""The checks of the component contract, and which of them apply to each kind."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import SkipTest

import numpy as np

from noisesweep.components.declarations import list_required_inputs
from noisesweep.components.supports import get_decline_reason
from noisesweep.dependencies.pickling import pickle_object
from noisesweep.errors import make_unknown_name_error
from noisesweep.kinds import AXES, Kind
from noisesweep.registry.component import Component
from noisesweep.registry.registry import Registry, get_current_registry
from noisesweep.testing.invocation import build_component, fit_classifier, predict_table, run_component
from noisesweep.testing.samples import make_sample_table

type Factory = Callable[[], Any]
type CheckFunction = Callable[[Kind, Factory], None]

_CLASSIFIER_KINDS = (Kind.LEARNER, Kind.ENSEMBLE)
_CHECKED_KINDS = (*(kind for kind in AXES if kind is not Kind.TUNER), Kind.METRIC, Kind.DATASET)
# The arguments of `make_sample_table` for each kind of data that a component must handle or decline.
_TABLE_OPTIONS: dict[str, dict[str, Any]] = {
    "nominal attributes": {"with_nominal": True},
    "missing values": {"with_missing": True},
    "many classes": {"class_count": 4},
    "rare and absent classes": {"class_count": 3, "with_rare": True},
}


@dataclass(frozen=True)
class Check:
    """One requirement on `component`. Calling the check raises if the component does not meet it."""

    component: Component
    description: str
    function: CheckFunction
    parameters: dict[str, Any]

    def __call__(self) -> None:
        self.function(self.component.kind, self.build_instance)

    def __str__(self) -> str:
        return f"{self.component.kind.noun} {self.component.name}: {self.description}"

    def build_instance(self) -> Any:
        return build_component(self.component, self.parameters)


def checks(name: str, registry: Registry | None = None, /, **parameters: Any) -> list[Check]:
    """Return the checks of the components called `name`, or of those in the package called `name`."""
    registry = registry or get_current_registry()
    all_components = [
        component for kind in _CHECKED_KINDS for component in registry.get_components(kind).values()
    ]
    package = name.replace("_", "-").lower()
    components = [component for component in all_components if component.name == name] or [
        component
        for component in all_components
        # Checking a package must not download its data sets.
        if component.package.replace("_", "-").lower() == package and component.kind is not Kind.DATASET
    ]
    if not components:
        known_names = [name for component in all_components for name in (component.name, component.package)]
        raise make_unknown_name_error("component or package", name, known_names)
    return [
        Check(component, description, function, parameters)
        for component in components
        for description, function in _iterate_check_functions(component.kind)
    ]


def _iterate_check_functions(kind: Kind) -> Iterator[tuple[str, CheckFunction]]:
    yield "the same seed gives the same result", _check_determinism
    if kind is Kind.DATASET:
        return
    yield "its input is untouched", _check_input_unchanged
    yield "it keeps no state", _check_statelessness
    yield "it pickles", _check_pickling
    if kind is Kind.NOISE:
        yield "level 0 changes nothing", _check_level_zero
    for description, table_options in _TABLE_OPTIONS.items():
        yield (
            f"it handles or declines {description}",
            partial(_check_data_support, table_options=table_options),
        )


def _check_determinism(kind: Kind, factory: Factory) -> None:
    first, second = (run_component(kind, factory(), make_sample_table()) for _ in range(2))
    message = "Two runs with one seed differ. Draw only from `rng`, or from a `random_state` parameter."
    _assert_arrays_equal(first, second, message)


def _check_statelessness(kind: Kind, factory: Factory) -> None:
    instance, table = factory(), make_sample_table()
    expected = run_component(kind, factory(), table)
    other_table = table.take(np.arange(10, len(table))).with_values(table.X[10:] * 3 + 1)
    run_component(kind, instance, other_table.with_labels(1 - other_table.y))
    message = "The result depends on an earlier call. Keep no state in the instance, its class or its module."
    _assert_arrays_equal(run_component(kind, instance, table), expected, message)


def _check_input_unchanged(kind: Kind, factory: Factory) -> None:
    table = make_sample_table()
    X, y = table.X.copy(), table.y.copy()
    run_component(kind, factory(), table)
    _assert_arrays_equal([table.X, table.y], [X, y], "table.X or table.y was modified. Modify a copy.")
    if kind in _CLASSIFIER_KINDS and not list_required_inputs(classifier := factory()):
        classifier.fit(X, y).predict(X)
        _assert_arrays_equal([table.X, table.y], [X, y], "fit or predict modified X or y. Modify a copy.")


def _check_pickling(kind: Kind, factory: Factory) -> None:
    table = make_sample_table()
    actual = run_component(kind, pickle.loads(pickle_object(factory())), table)
    _assert_arrays_equal(
        actual, run_component(kind, factory(), table), "A pickled copy gives another result."
    )
    if kind in _CLASSIFIER_KINDS:
        model = fit_classifier(factory(), table)
        actual = predict_table(pickle.loads(pickle_object(model)), table)
        _assert_arrays_equal(actual, predict_table(model, table), "A pickled model gives other predictions.")


def _check_level_zero(kind: Kind, factory: Factory) -> None:
    if (noise_model := factory()).takes_level:
        table = make_sample_table()
        actual = run_component(kind, noise_model, table, level=0)[:2]
        _assert_arrays_equal(actual, [table.X, table.y], "Expected X and y to be unchanged at level=0.")


def _check_data_support(kind: Kind, factory: Factory, table_options: dict[str, Any]) -> None:
    table, instance = make_sample_table(**table_options), factory()
    if get_decline_reason(instance, table) is None:
        try:
            run_component(kind, instance, table)
        except SkipTest:
            raise
        except Exception as error:
            raise AssertionError(
                f"{error!r}. Handle such data, or decline it with `supports = Supports(...)`."
            ) from error


def _assert_arrays_equal(actual: list[Any], expected: list[Any], message: str) -> None:
    if not all(np.array_equal(*pair, equal_nan=True) for pair in zip(actual, expected, strict=True)):
        raise AssertionError(message)
