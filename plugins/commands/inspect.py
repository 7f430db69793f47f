"""`noisesweep inspect`: the record of decisions for each column of a data set."""

from argparse import ArgumentParser, Namespace

from noisesweep import Command
from noisesweep._utils.formatting import format_label, format_shell_command
from noisesweep.components.decisions import ColumnDecision, Role
from noisesweep.plugins._shared.read_arguments import add_read_arguments, read_source


class Inspect(Command):
    """Print the role, type and unit of each column, and the reason."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", metavar="FILE", help="a data file, a registered name or openml:ID")
        add_read_arguments(parser)

    def run(self, arguments: Namespace) -> None:
        rows = [("column", "role", "type", "unit", "override", "reason")]
        for decision in read_source(arguments.source, arguments).decisions:
            name, unit = format_label(decision.name), decision.unit or decision.date_order or ""
            rows.append(
                (name, decision.role, decision.type, unit, _format_override(decision), decision.reason)
            )
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        print()
        for row in rows:
            print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
        print(
            "\nIn a sweep, write --drop NAME as drop=[NAME]. --drop, --groups, --time and --text "
            "apply to any column."
        )


def _format_override(decision: ColumnDecision) -> str:
    """Return the option that reverses `decision`, or nothing if an option made it."""
    if decision.reason.endswith("= names it"):
        return ""
    if decision.role == Role.TARGET:
        return "--target NAME"
    if decision.role == Role.ATTRIBUTE:
        option = "--drop" if decision.type in ("nominal", "empty") else "--nominal"
    else:
        option = "--numeric" if decision.type == "number" else "--nominal"
    return format_shell_command(option, decision.name) if decision.name.isprintable() else f"{option} NAME"
