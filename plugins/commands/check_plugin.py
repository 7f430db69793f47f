"""`noisesweep check-plugin`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from noisesweep import Command
from noisesweep.plugins._shared.command_arguments import add_set_argument, parse_set_arguments
from noisesweep.registry.files import create_registry
lazy from noisesweep.testing import checks
lazy from noisesweep.testing.runner import run_checks

_STATUS_LABELS = frozendict(passed="ok", failed="FAIL", skipped="skip")


class CheckPlugin(Command):
    """Check that a component keeps its contract."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="a component, a package, or a plugin file")
        add_set_argument(parser)

    def run(self, arguments: Namespace) -> int:
        is_file = arguments.name.endswith(".py")
        registry = create_registry([*arguments.plugins, arguments.name] if is_file else arguments.plugins)
        registry.report_problems()
        name = Path(arguments.name).name if is_file else arguments.name
        counts: Counter[str] = Counter()
        for check, (status, message) in run_checks(checks(name, registry, **parse_set_arguments(arguments))):
            counts[status] += 1
            print(f"{_STATUS_LABELS[status]:<6}{check}" + (f"\n      {message}" if message else ""))
        skipped_text = f", {counts['skipped']} skipped" if counts["skipped"] else ""
        print(f"{counts['passed']} passed, {counts['failed']} failed{skipped_text}")
        return 1 if counts["failed"] else 0
