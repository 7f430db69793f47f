"""The stages of the pipeline that transform a training set's rows, labels and weights."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from noisesweep.cells.digests import derive_seed
from noisesweep.cells.fold import Fold
from noisesweep.cells.outputs import predict_labels
from noisesweep.cells.serialization import SerializedComponent
from noisesweep.cells.splits import validate_row_indices
from noisesweep.cells.task import Step
from noisesweep.cells.training_set import TrainingSet
from noisesweep.components.aggregator import Annotations, apply_aggregator
from noisesweep.components.classifier import Sample
from noisesweep.components.declarations import collect_outputs
from noisesweep.components.noise import NoisyTable, apply_filter, apply_noise
from noisesweep.components.table import BoolArray, IntArray, as_read_only
from noisesweep.errors import PluginError
from noisesweep.kinds import Kind

# The two stages that belong to no kind of component.
DROP_UNLABELLED, FILTER_ACTION = "drop_unlabelled", "filter_action"


def sample_rows(training: TrainingSet, fold: Fold, component: SerializedComponent, _: None) -> TrainingSet:
    """Keep the rows that the sampler chooses."""
    with fold.load_component(component, seed := fold.get_seed("sample")) as sampler:
        rows = sampler.sample(fold.get_table(training, sampler), np.random.default_rng(seed))
        return training.take(validate_row_indices(rows, len(training.rows))).with_outputs(
            collect_outputs(sampler)
        )


def inject_noise(
    training: TrainingSet, fold: Fold, component: SerializedComponent | None, level: float
) -> TrainingSet:
    """Corrupt the training rows, and remove the rows for which no annotator gave a label."""
    if component is None:
        return _remove_observed(training).with_measures(noise_rate=0.0)
    noisy, outputs = _run_noise_model(training, fold, component, level)
    table = (
        replace(noisy.table, inputs=training.table.inputs)
        if training.table.inputs or noisy.table.inputs
        else noisy.table
    )
    training = _remove_observed(replace(training, table=table, is_corrupted=noisy.changed)).with_outputs(
        outputs
    )
    if changed_value_count := int(noisy.changed_values.sum()):
        training = training.with_measures(
            label_noise_rate=_compute_fraction(noisy.relabelled),
            attribute_noise_rate=changed_value_count / table.X.size,
        )
    training = training.with_measures(noise_rate=_compute_fraction(noisy.changed[~noisy.unlabelled]))
    if not noisy.unlabelled.any():
        return training
    # A row that only other annotators labelled stays for the aggregator, without its true label.
    labels, is_unlabelled = table.y, noisy.unlabelled
    if (matrix := outputs.get("annotations")) is not None:
        labels, is_unlabelled = (
            np.where(noisy.unlabelled, matrix.max(axis=1), table.y),
            (matrix < 0).all(axis=1),
        )
        is_unlabelled &= noisy.unlabelled
    training = replace(training, table=training.table.with_labels(labels), is_unlabelled=noisy.unlabelled)
    return training.take(~is_unlabelled)


def _run_noise_model(
    training: TrainingSet, fold: Fold, component: SerializedComponent, level: float
) -> tuple[NoisyTable, Mapping[str, Any]]:
    """Return the corrupted training rows and the noise model's outputs for them."""
    batch = fold.batch
    if is_full_table := batch.inject == "dataset":
        seed = derive_seed("noise", seed=batch.seed, repeat=batch.split.repeat, model=component.name)
        row_count = len(fold.full_table)
        source = TrainingSet(fold.full_table, np.arange(row_count), np.zeros(row_count, np.bool_))
    else:
        seed, source = fold.get_seed("noise", model=component.name), training
    with fold.load_component(component, seed) as model:
        table = fold.get_table(source, model, observed=True)
        noisy = apply_noise(model, table, level, np.random.default_rng(seed))
        outputs = collect_outputs(model)
        if noisy.annotations is not None:
            outputs["annotations"] = noisy.annotations
        if is_full_table:
            noisy = noisy.take(training.rows, training.table)
            outputs = dict(replace(table, inputs=outputs).take(training.rows).inputs) if outputs else {}
        if noisy.unlabelled.all():
            raise PluginError(f"left all {len(training.rows)} training rows without a label.")
    return noisy, outputs


def aggregate_annotations(
    training: TrainingSet, fold: Fold, component: SerializedComponent, weighted: bool
) -> TrainingSet:
    """Give each row the aggregator's label and, if `weighted` is true, its confidence as a weight."""
    matrix = fold.get_inputs(training, frozenset({"annotations"}))["annotations"]
    annotations = Annotations.from_matrix(matrix, len(training.table.classes))
    with fold.load_component(component, seed := fold.get_seed("aggregate")) as aggregator:
        rng = np.random.default_rng(seed)
        probabilities = apply_aggregator(aggregator, fold.get_table(training, aggregator), annotations, rng)
        training = training.with_outputs(collect_outputs(aggregator))
    # Ties are broken at random, since the first class would otherwise win them all.
    is_best = probabilities == probabilities.max(axis=1, keepdims=True)
    tie_breakers = np.random.default_rng(fold.get_seed("ties")).uniform(1, 2, is_best.shape)
    labels = (is_best * tie_breakers).argmax(axis=1)
    weights = probabilities.max(axis=1) if weighted else None
    training = replace(_set_labels(training, fold, labels), weights=weights, is_unlabelled=None)
    return training.with_measures(consensus_error=_compute_fraction(labels != fold.get_true_labels(training)))


def verify_rows(training: TrainingSet, fold: Fold, component: SerializedComponent, _: None) -> TrainingSet:
    """Give the verifier's rows their true label, and provide `trusted` and `unverified_labels`."""
    true_labels, is_trusted = fold.get_true_labels(training), np.zeros(len(training.rows), np.bool_)

    def get_true_labels(rows: Any) -> IntArray:
        if not np.size(rows):
            return true_labels[:0].copy()
        is_trusted[validate_row_indices(rows, len(is_trusted))] = True
        return true_labels[np.asarray(rows)]

    with fold.load_component(component, seed := fold.get_seed("trusted")) as verifier:
        verifier.verify(fold.get_table(training, verifier), get_true_labels, np.random.default_rng(seed))
        outputs = collect_outputs(verifier)
    is_unlabelled = False if training.is_unlabelled is None else training.is_unlabelled
    outputs["trusted"] = as_read_only(is_trusted, np.bool_)
    outputs["unverified_labels"] = as_read_only(np.where(is_unlabelled, -1, training.table.y), np.int32)
    if is_trusted.any():
        is_wrong = training.table.y != true_labels
        training = training.with_measures(trusted_error_rate=_compute_fraction(is_wrong[is_trusted]))
    training = _set_labels(training, fold, np.where(is_trusted, true_labels, training.table.y))
    return replace(
        training.with_outputs(outputs),
        weights=None if training.weights is None else np.where(is_trusted, 1.0, training.weights),
        is_unlabelled=None if training.is_unlabelled is None else training.is_unlabelled & ~is_trusted,
    )


def drop_unlabelled_rows(training: TrainingSet, *_: Any) -> TrainingSet:
    """Remove the rows that neither an aggregator nor a verifier has labelled."""
    if training.is_unlabelled is None:
        return training
    labelled = replace(training, is_unlabelled=None)
    return labelled.take(~training.is_unlabelled) if training.is_unlabelled.any() else labelled


def run_filter(training: TrainingSet, fold: Fold, component: SerializedComponent, _: None) -> TrainingSet:
    """Attach the filter's verdict, and measure how well its suspects match the wrong labels."""
    with fold.load_component(component, seed := fold.get_seed("filter")) as noise_filter:
        table = fold.get_table(training, noise_filter)
        verdict = apply_filter(noise_filter, table, np.random.default_rng(seed))
        if verdict.suspects.all():
            raise PluginError(f"suspects all {len(table)} training rows.")
        training = training.with_outputs(collect_outputs(noise_filter))
    is_wrong = training.table.y != fold.get_true_labels(training)
    is_wrong = is_wrong if is_wrong.any() else training.is_corrupted  # Attribute noise changes no label.
    measures = {"filter_removed": _compute_fraction(verdict.suspects)}
    if is_wrong.any():
        measures["filter_recall"] = _compute_fraction(verdict.suspects[is_wrong])
        if verdict.suspects.any():
            measures["filter_precision"] = _compute_fraction(is_wrong[verdict.suspects])
    return replace(training, verdict=verdict).with_measures(**measures)


def apply_filter_action(
    training: TrainingSet, fold: Fold, learner: SerializedComponent | None, action: str
) -> TrainingSet:
    """Remove, relabel or reweight the suspects.

    If the verdict lacks the suggestions or scores, `learner` is fitted to the other rows to supply them.
    """
    assert training.verdict
    verdict, training = training.verdict, replace(training, verdict=None)
    if learner is None:
        return training.take(~verdict.suspects)
    values = verdict.suggested if action == "relabel" else verdict.scores
    if values is None:
        if not verdict.suspects.any():
            return training
        values = _predict_suspects(training, fold, learner, verdict.suspects, action)
    if action == "relabel":
        labels = np.where(verdict.suspects, values, training.table.y)
        training = replace(training, table=training.table.with_labels(labels.clip(0)))
        return training.take(labels >= 0) if labels.min() < 0 else training
    weights = np.clip(1.0 - values, 0, 1) * (1 if training.weights is None else training.weights)
    return replace(training, weights=weights) if weights.any() else training


def _predict_suspects(
    training: TrainingSet, fold: Fold, learner: SerializedComponent, suspects: BoolArray, action: str
) -> Any:
    """Return the labels, or for "reweight" the error scores, from a model fitted without the suspects."""
    with fold.load_component(learner, seed := fold.get_seed("model")) as template:
        table = fold.get_table(training, template)
        model = template.fresh(seed).fit_table(table, Sample((~suspects).astype(int), training.weights))
        if action == "relabel":
            return predict_labels(model, table)
        return suspects * (1 - model.table_proba(model.encode_rows(table))[np.arange(len(table)), table.y])


# Each stage's function, and its name in notes.
STAGES: Mapping[str, tuple[Callable[[TrainingSet, Fold, Any, Any], TrainingSet], str]] = frozendict(
    {
        Kind.SAMPLER.key: (sample_rows, "Sampling"),
        Kind.NOISE.key: (inject_noise, "The noise"),
        Kind.AGGREGATOR.key: (aggregate_annotations, "The aggregator"),
        Kind.VERIFIER.key: (verify_rows, "Verification"),
        DROP_UNLABELLED: (drop_unlabelled_rows, "The noise"),
        Kind.FILTER.key: (run_filter, "The filter"),
        FILTER_ACTION: (apply_filter_action, "The filter"),
    }
)


def run_stage(training: TrainingSet, fold: Fold, step: Step) -> TrainingSet:
    """Return the training set after `step`, with a note for each class that lost all its rows."""
    function, subject = STAGES[step.stage]
    result = function(training, fold, step.component, step.setting)
    emptied_classes = np.flatnonzero(training.is_class_present & ~result.is_class_present)
    notes = [f"{subject} emptied the class {str(result.table.classes[y])!r}." for y in emptied_classes]
    return replace(result, notes=(*result.notes, *notes)) if notes else result


class StageCache:
    """Runs steps from one initial training set, reusing the common prefix of the previous call's steps."""

    def __init__(self, initial: TrainingSet, fold: Fold) -> None:
        self.initial, self._fold = initial, fold
        self._results: list[tuple[Step, TrainingSet]] = []

    def run_steps(self, steps: tuple[Step, ...]) -> dict[str, TrainingSet]:
        """Return the training set after each step, by stage."""
        for depth, step in enumerate(steps):
            if depth == len(self._results) or self._results[depth][0] != step:
                del self._results[depth:]
                previous = self._results[-1][1] if depth else self.initial
                self._results.append((step, run_stage(previous, self._fold, step)))
        return {step.stage: training for step, training in self._results[: len(steps)]}


def _set_labels(training: TrainingSet, fold: Fold, labels: IntArray) -> TrainingSet:
    true_labels = fold.get_true_labels(training)
    has_attribute_noise = training.is_corrupted & (training.table.y == true_labels)
    is_corrupted = has_attribute_noise | (labels != true_labels)
    return replace(training, table=training.table.with_labels(labels), is_corrupted=is_corrupted)


def _remove_observed(training: TrainingSet) -> TrainingSet:
    return (
        replace(training, table=replace(training.table, observed={})) if training.table.observed else training
    )


def _compute_fraction(mask: BoolArray) -> float:
    return int(np.count_nonzero(mask)) / len(mask)
