"""`noisesweep list`."""

from argparse import ArgumentParser, Namespace

from noisesweep import Command
from noisesweep.errors import make_unknown_name_error
from noisesweep.kinds import Kind
from noisesweep.plugins.commands.listing import format_listing
from noisesweep.registry.registry import get_current_registry

_KINDS_BY_PLURAL = {kind.plural: kind for kind in Kind}


class List(Command):
    """List the noise models, learners and other components."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", nargs="?", metavar="|".join(_KINDS_BY_PLURAL), help="default: all kinds")
        parser.add_argument("--names", action="store_true", help="print only the names, one on each line")

    def run(self, arguments: Namespace) -> int:
        if arguments.kind and arguments.kind not in _KINDS_BY_PLURAL:
            raise make_unknown_name_error("kind", arguments.kind, _KINDS_BY_PLURAL)
        kinds = [_KINDS_BY_PLURAL[arguments.kind]] if arguments.kind else list(Kind)
        registry = get_current_registry()
        if arguments.names:
            print(*(name for kind in kinds for name in registry.get_components(kind)), sep="\n")
        else:
            print(format_listing(registry, kinds))
        registry.report_problems()
        return 0
