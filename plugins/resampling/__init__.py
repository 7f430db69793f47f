"""The built-in splitters, samplers, verifiers and tuners."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.resampling.class_sampler import ClassSampler
from noisesweep.plugins.resampling.random_splits import GroupedSplitter, HoldoutSplitter, StratifiedSplitter
from noisesweep.plugins.resampling.search import GridSearch, RandomSearch
from noisesweep.plugins.resampling.time_splits import TimeSplitter
from noisesweep.plugins.resampling.trusted_rows import SubsetVerifier


def disable_tuning() -> None:
    """No tuning: the parameters are used as they are given."""


@hookimpl
def noisesweep_splitters() -> Factories:
    return {
        "auto": GroupedSplitter,
        "stratified": StratifiedSplitter,
        "holdout": HoldoutSplitter,
        "time": TimeSplitter,
    }


@hookimpl
def noisesweep_samplers() -> Factories:
    return {"by_class": ClassSampler}


@hookimpl
def noisesweep_verifiers() -> Factories:
    return {"subset": SubsetVerifier}


@hookimpl
def noisesweep_tuners() -> Factories:
    return {"none": disable_tuning, "grid": GridSearch, "random": RandomSearch}
