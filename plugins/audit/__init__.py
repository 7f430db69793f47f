"""Finding wrong labels: the `audit` command, `noisesweep.audit`, and the `robust_stack` components."""

from noisesweep import Factories, hookimpl
lazy from noisesweep.plugins.audit.command import AuditCommand
lazy from noisesweep.plugins.audit.stack.components import RobustStack, RobustStackFilter


@hookimpl
def noisesweep_learners() -> Factories:
    return {"robust_stack": RobustStack}


@hookimpl
def noisesweep_filters() -> Factories:
    return {"robust_stack": RobustStackFilter}


@hookimpl
def noisesweep_commands() -> Factories:
    return {"audit": AuditCommand}
