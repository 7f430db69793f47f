"""The kinds of component. Config groups, listings, pipeline steps and exported columns derive from `Kind`."""

from collections.abc import Callable
from enum import Enum
from typing import Any, Literal, NamedTuple

NONE = "none"


def _declare_filter_options(action: Literal["remove", "relabel", "reweight"] = "remove") -> None:
    """Declare what is done with a filter's suspects."""


def _declare_aggregator_options(weighted: bool = False) -> None:
    """Declare whether each row is weighted by the confidence of its aggregated label."""


class KindSpec(NamedTuple):
    """The declaration of one kind of component.

    hook_suffix: the name of the hook that registers its factories, after `noisesweep_`.
    noun: its name in messages.
    key: its config key, if it has one.
    base: the class that its components inherit, as `module:name` in `noisesweep.components`.
    role: what it is part of, if it is an axis of a sweep.
    optional: whether its exported column is omitted when no cell uses it.
    tunable: whether a tuner can set its parameters. It then runs inside the tuner's inner folds.
    options: a function whose signature gives the parameters that every component of the kind has.
    """

    hook_suffix: str
    noun: str
    key: str = ""
    base: str | None = None
    role: Literal["protocol", "condition", "method"] | None = None
    optional: bool = False
    tunable: bool = False
    options: Callable[..., None] | None = None


class Kind(Enum):
    """Every kind of component, with the fields of its `KindSpec`. The axes are in pipeline order."""

    SPLITTER = KindSpec("splitters", "splitter", "split", "stages:Splitter", "protocol")
    SAMPLER = KindSpec("samplers", "sampler", "sample", "stages:Sampler", "condition", optional=True)
    NOISE = KindSpec("noise_models", "noise model", "noise", "noise:NoiseModel", "condition")
    AGGREGATOR = KindSpec(
        "aggregators",
        "aggregator",
        "aggregate",
        "aggregator:Aggregator",
        "method",
        optional=True,
        options=_declare_aggregator_options,
    )
    VERIFIER = KindSpec("verifiers", "verifier", "trusted", "stages:Verifier", "condition", optional=True)
    FILTER = KindSpec(
        "filters",
        "filter",
        "filter",
        "noise:NoiseFilter",
        "method",
        tunable=True,
        options=_declare_filter_options,
    )
    LEARNER = KindSpec("learners", "learner", "learner", None, "method", tunable=True)
    ENSEMBLE = KindSpec("ensemblers", "ensemble", "ensemble", None, "method", tunable=True)
    TUNER = KindSpec("tuners", "tuner", "tune", "stages:Tuner", "method", optional=True)
    METRIC = KindSpec("metrics", "metric", "metrics", "metric:Metric")
    DATASET = KindSpec("datasets", "data set", "dataset")
    FORMAT = KindSpec("formats", "file format")
    SECTION = KindSpec("report_sections", "report section")
    EXECUTOR = KindSpec("executors", "executor", "executor")
    FOLLOWER = KindSpec("followers", "follower")
    COMMAND = KindSpec("commands", "command")

    def __init__(self, *fields: Any) -> None:
        spec = KindSpec(*fields)
        self.noun, self.key, self.base, self.role = spec.noun, spec.key, spec.base, spec.role
        self.optional, self.tunable, self.options = spec.optional, spec.tunable, spec.options
        self.can_be_none = spec.role in ("condition", "method") and spec.key != "learner"
        self.hook = f"noisesweep_{spec.hook_suffix}"
        self.plural = spec.hook_suffix.removeprefix("report_").removesuffix("_models")


AXES = tuple(kind for kind in Kind if kind.role)
