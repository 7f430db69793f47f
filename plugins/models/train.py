"""`noisesweep train`: fitting and saving a model on a whole data file."""

import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from noisesweep import Command, Dataset, NoisesweepError, TableClassifier
from noisesweep._utils.formatting import format_count, format_list, format_shell_command
from noisesweep.components.decisions import Role
from noisesweep.components.declarations import list_required_inputs
from noisesweep.components.supports import get_decline_reason
from noisesweep.data.options import expand_user_path
from noisesweep.plugins._shared.command_arguments import (
    add_results_dir_argument,
    add_set_argument,
    parse_set_arguments,
)
from noisesweep.plugins._shared.read_arguments import add_read_arguments, read_source
lazy from noisesweep import as_table_classifier, make_ensemble, make_learner
lazy from noisesweep.plugins._shared.verdicts.store import VerdictStore
lazy from noisesweep.plugins.audit.directory import MANIFEST_NAME, describe_source, read_manifest
lazy from noisesweep.plugins.models.storage import check_model_directory, save_model
lazy from noisesweep.plugins.models.trained_model import TrainedModel, restore_value_type
lazy from noisesweep.plugins.tracking.training_runs import log_training_run
lazy from noisesweep.sweeps.configure import wrap_component_errors

_VERDICT_INPUTS = frozenset({"trusted", "unverified_labels"})


class TrainCommand(Command):
    """Fit a model that tolerates wrong labels, and save it as an MLflow model."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", metavar="FILE", help="a data file, a registered name or openml:ID")
        parser.add_argument("--out", required=True, type=expand_user_path, metavar="MODEL_DIR")
        parser.add_argument(
            "--audit", type=expand_user_path, metavar="DIR", help="an audit whose verified rows are trusted"
        )
        parser.add_argument("--learner", default="robust_stack", metavar="NAME", help="default: robust_stack")
        parser.add_argument("--ensemble", metavar="NAME", help="an ensemble or correction around the learner")
        add_set_argument(parser)
        parser.add_argument("--seed", type=int, default=0, help="default: 0")
        add_results_dir_argument(parser)
        add_read_arguments(parser)

    def run(self, arguments: Namespace) -> None:
        if not 0 <= arguments.seed < 2**32:
            raise NoisesweepError(f"--seed {arguments.seed} is not valid: expected 0 to {2**32 - 1}.")
        check_model_directory(arguments.out)
        parameters = parse_set_arguments(arguments)
        classifier = _build_classifier(arguments, parameters)
        if arguments.audit:
            _inherit_read_options(arguments)
        dataset = read_source(arguments.source, arguments)
        verified = _read_verified_labels(arguments, dataset)
        if (class_count := dataset.y.nunique()) < 2:
            raise NoisesweepError(f"Training needs at least two classes; got {class_count}.")
        if reason := get_decline_reason(classifier, dataset.table()):
            raise NoisesweepError(f"{arguments.learner} {reason}.")

        print(f"Fitting {arguments.learner}...", flush=True)
        start_time = time.process_time()
        with wrap_component_errors(f"learner {arguments.learner!r}"):
            _fit_classifier(classifier, dataset, verified)
        fit_seconds = time.process_time() - start_time
        model = TrainedModel(classifier, restore_value_type(classifier.classes_), _list_id_columns(dataset))
        save_model(model, arguments.out, arguments.plugins, format_shell_command("noisesweep", *sys.argv[1:]))
        print(f"Wrote {arguments.out}. Loading a model can run code, so load only those that you trust.")

        settings = {key: getattr(arguments, key) for key in ("learner", "ensemble", "seed")}
        settings |= {f"learner.{key}": value for key, value in parameters.items()}
        settings |= {"dataset": dataset.name, "model_directory": arguments.out.resolve()}
        metrics = {
            "row_count": len(dataset.y),
            "class_count": class_count,
            "verified_count": len(verified),
            "corrected_count": int((verified != dataset.y[verified.index]).sum()),
            "fit_seconds": fit_seconds,
        }
        log_training_run(Path(arguments.results_dir).expanduser(), settings, metrics)
        print(f"Predict: {format_shell_command('noisesweep', 'predict', arguments.out)} FILE predictions.csv")


def _build_classifier(arguments: Namespace, parameters: dict[str, Any]) -> TableClassifier:
    estimator = make_learner(arguments.learner, **parameters)
    if arguments.ensemble:
        estimator = make_ensemble(arguments.ensemble, estimator)
    if names := list_required_inputs(estimator) - _VERDICT_INPUTS:
        raise NoisesweepError(f"The model needs {format_list(sorted(names))}, which only a sweep supplies.")
    return as_table_classifier(estimator, arguments.seed)


def _inherit_read_options(arguments: Namespace) -> None:
    """Set each read option that is absent from the command line to its value in the audit."""
    if (manifest := read_manifest(arguments.audit)) is None:
        raise NoisesweepError(
            f"--audit expects an audit's directory; {arguments.audit} has no {MANIFEST_NAME}."
        )
    defaults = ArgumentParser()
    add_read_arguments(defaults)
    for key, value in manifest["source"]["read_options"].items():
        if getattr(arguments, key) == defaults.get_default(key):
            setattr(arguments, key, value)


def _read_verified_labels(arguments: Namespace, dataset: Dataset) -> pd.Series:
    """Return the true labels of the rows of `dataset` that have a verdict in the audit, if there is one."""
    if not arguments.audit:
        return dataset.y.iloc[:0]
    source = describe_source(dataset) | {"read_options": {"sheet": arguments.sheet}}
    store = VerdictStore(arguments.audit, dataset, source)
    verified = store.get_verified_labels()
    print(
        *store.notes,
        f"Using {format_count(len(verified), 'verified label')} from {arguments.audit}.",
        sep="\n",
    )
    return verified


def _fit_classifier(classifier: TableClassifier, dataset: Dataset, verified: pd.Series) -> None:
    labels = dataset.y.copy()
    labels[verified.index] = verified
    inputs = {"trusted": dataset.y.index.isin(verified.index), "unverified_labels": dataset.y}
    inputs = {name: inputs[name] for name in list_required_inputs(classifier)}
    classifier.fit(dataset.X, labels, groups=dataset.table().groups, **inputs)


def _list_id_columns(dataset: Dataset) -> tuple[str, ...]:
    """Return the names of the id columns, and of those that the user left out, which are usually ids."""
    roles = (Role.RECORD_ID, Role.GROUP_ID, Role.DROPPED)
    return tuple(decision.name for decision in dataset.decisions if decision.role in roles)
