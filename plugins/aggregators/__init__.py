"""The built-in aggregators, which combine several annotators' labels."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.aggregators.dawid_skene import DawidSkene
from noisesweep.plugins.aggregators.joint import JointAggregator
from noisesweep.plugins.aggregators.majority import MajorityVote


def disable_aggregation() -> None:
    """No aggregation: the noise model's single column of labels is used."""


@hookimpl
def noisesweep_aggregators() -> Factories:
    return {
        "none": disable_aggregation,
        "majority": MajorityVote,
        "dawid_skene": DawidSkene,
        "joint": JointAggregator,
    }
