"""Combining annotators' labels outside a sweep: the `aggregate` command and `noisesweep.aggregate_labels`."""

from noisesweep import Factories, hookimpl
lazy from noisesweep.plugins.annotations.command import AggregateCommand


@hookimpl
def noisesweep_commands() -> Factories:
    return {"aggregate": AggregateCommand}
