"""The hooks. Each one registers components of one kind, as a mapping from name to factory.

A factory is a class or a function. Its keyword parameters, with their annotations and defaults,
are the component's parameters, and the first line of its docstring is the component's summary.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

type Factories = Mapping[str, Callable[..., Any]]

hookspec = pluggy.HookspecMarker("noisesweep")
hookimpl = pluggy.HookimplMarker("noisesweep")


@hookspec
def noisesweep_noise_models() -> Factories | None:
    """Return factories of `NoiseModel` objects."""


@hookspec
def noisesweep_aggregators() -> Factories | None:
    """Return factories of `Aggregator` objects."""


@hookspec
def noisesweep_verifiers() -> Factories | None:
    """Return factories of `Verifier` objects."""


@hookspec
def noisesweep_filters() -> Factories | None:
    """Return factories of `NoiseFilter` objects."""


@hookspec
def noisesweep_learners() -> Factories | None:
    """Return factories of scikit-learn classifiers."""


@hookspec
def noisesweep_ensemblers() -> Factories | None:
    """Return factories of scikit-learn classifiers that take the learner as their `estimator` parameter."""


@hookspec
def noisesweep_metrics() -> Factories | None:
    """Return factories of `FoldMetric`, `TwinMetric` or `Diagnostic` objects."""


@hookspec
def noisesweep_datasets() -> Factories | None:
    """Return factories of `Dataset` objects. A `data_dir` parameter receives the key of that name."""


@hookspec
def noisesweep_splitters() -> Factories | None:
    """Return factories of `Splitter` objects."""


@hookspec
def noisesweep_samplers() -> Factories | None:
    """Return factories of `Sampler` objects."""


@hookspec
def noisesweep_tuners() -> Factories | None:
    """Return factories of `Tuner` objects."""


@hookspec
def noisesweep_formats() -> Factories | None:
    """Return factories of `Format` objects."""


@hookspec
def noisesweep_report_sections() -> Factories | None:
    """Return factories of `ReportSection` objects."""


@hookspec
def noisesweep_executors() -> Factories | None:
    """Return factories of `Executor` objects."""


@hookspec
def noisesweep_commands() -> Factories | None:
    """Return factories of `Command` objects."""


@hookspec
def noisesweep_followers() -> Factories | None:
    """Return factories of `Follower` objects."""
