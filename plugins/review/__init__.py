"""Verifying labels: the `review` command and `noisesweep.Review`."""

from noisesweep import Factories, hookimpl
lazy from noisesweep.plugins.review.command import ReviewCommand


@hookimpl
def noisesweep_commands() -> Factories:
    return {"review": ReviewCommand}
