"""Running a component of any kind once, as a sweep would."""

from dataclasses import replace
from typing import Any
from unittest import SkipTest

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from noisesweep.cells.fold import BUILT_IN_INPUTS
from noisesweep.cells.splits import validate_row_indices
from noisesweep.components.aggregator import Annotations, apply_aggregator
from noisesweep.components.declarations import collect_outputs, list_required_inputs
from noisesweep.components.metric import Diagnostic, Predictions, TwinMetric
from noisesweep.components.noise import apply_filter, apply_noise, validate_labels
from noisesweep.components.sklearn_adapter import as_table_classifier
from noisesweep.components.table import IntArray, Table
from noisesweep.kinds import Kind
from noisesweep.registry.component import Component


def build_component(component: Component, parameters: dict[str, Any]) -> Any:
    """Build `component` with `parameters`. An ensemble gets a small decision tree as its estimator."""
    defaults = {"estimator": DecisionTreeClassifier(max_depth=3)} if component.kind is Kind.ENSEMBLE else {}
    return component.build(defaults | parameters)


def run_component(kind: Kind, instance: Any, table: Table, level: float = 0.3) -> list[Any]:
    """Run `instance` on `table` with a fixed seed, and return its results as a list of arrays.

    Raise SkipTest if it needs an input or output that only another plugin can provide.
    """
    if instance is None:  # The factory of a disabled stage, such as aggregate=none, returns None.
        return []
    if kind is Kind.DATASET:
        table = instance.table()
        return [table.X, table.y]
    if kind is Kind.METRIC:
        return _run_metric(instance, table)
    if kind in (Kind.LEARNER, Kind.ENSEMBLE):
        return predict_table(fit_classifier(instance, table), table)
    results = _run_stage(kind, instance, _add_inputs(table, instance), level)
    return [*results, *collect_outputs(instance).values()]


def fit_classifier(classifier: Any, table: Table) -> Any:
    model = as_table_classifier(classifier).fresh(seed=1)
    return model.fit_table(_add_inputs(table, model))


def predict_table(model: Any, table: Table) -> list[Any]:
    """Return the validated labels, the probabilities and the named outputs of the fitted `model`."""
    labels = validate_labels(model.table_predict(table.X), len(table), len(table.classes))
    return [labels, model.table_proba(table.X), *collect_outputs(model).values()]


def _run_stage(kind: Kind, instance: Any, table: Table, level: float) -> list[Any]:
    rng, row_count, other_labels = np.random.default_rng(1), len(table), _perturb_labels(table)
    match kind:
        case Kind.SPLITTER:
            splits = instance.split(replace(table, time=np.arange(row_count) / 2), 3, rng)
            return [validate_row_indices(rows, row_count) for split in splits for rows in split]
        case Kind.SAMPLER:
            return [validate_row_indices(instance.sample(table, rng), row_count)]
        case Kind.NOISE:
            noisy_table = apply_noise(
                instance, replace(table, observed={"rater": other_labels}), level, rng
            ).table
            return [noisy_table.X, noisy_table.y]
        case Kind.AGGREGATOR:
            answers = np.column_stack(
                [table.y, other_labels, np.where(rng.random(row_count) < 0.3, -1, table.y)]
            )
            return [
                apply_aggregator(instance, table, Annotations.from_matrix(answers, len(table.classes)), rng)
            ]
        case Kind.VERIFIER:
            is_trusted = np.zeros(row_count, np.bool_)

            def get_true_labels(rows: Any) -> IntArray:
                indices = validate_row_indices(rows, row_count) if np.size(rows) else np.arange(0)
                is_trusted[indices] = True
                return other_labels[indices]

            instance.verify(table, get_true_labels, rng)
            return [is_trusted]
    return [array for array in vars(apply_filter(instance, table, rng)).values() if array is not None]


def _run_metric(metric: Any, table: Table) -> list[Any]:
    other_labels, rows = _perturb_labels(table), np.arange(len(table))
    if isinstance(metric, TwinMetric):
        return [float(metric.compare(0.7, 0.9))]
    if isinstance(metric, Diagnostic):
        return list(metric.measure(table, table.with_labels(other_labels)).values())
    probabilities = np.random.default_rng(1).dirichlet(np.ones(len(table.classes)), len(table))
    outputs: dict[str, Any] = dict.fromkeys(
        ("training_labels", "training_predicted", "suggested"), other_labels
    )
    outputs |= {"training_rows": rows, "training_truth": table.y, "suspects": rows < 9}
    outputs |= {
        "probabilities": probabilities,
        "class_scores": probabilities,
        "detection": probabilities[:, 0],
    }
    outputs["class_sizes"] = np.bincount(table.y, minlength=len(table.classes))
    if missing_names := sorted(set(metric.needs) - outputs.keys()):
        raise SkipTest(f"The checks cannot supply the output {missing_names[0]!r}.")
    return [float(metric.score(Predictions(table.y, other_labels, tuple(map(str, table.classes)), outputs)))]


def _add_inputs(table: Table, instance: Any) -> Table:
    """Return `table` with the inputs that `instance` declares."""
    if not (names := list_required_inputs(instance)):
        return table
    if missing_names := sorted(names - BUILT_IN_INPUTS.keys()):
        raise SkipTest(f"The checks cannot supply the input {missing_names[0]!r}.")
    inputs = {name: BUILT_IN_INPUTS[name](table.y, _perturb_labels(table)) for name in names}
    if "trusted" in inputs:
        inputs["trusted"] = np.arange(len(table)) % 5 == 1
    return replace(table, inputs=inputs)


def _perturb_labels(table: Table) -> IntArray:
    """Return the labels of `table`, with every fifth one replaced by that of the previous row."""
    return np.where(np.arange(len(table)) % 5, table.y, np.roll(table.y, 1))
