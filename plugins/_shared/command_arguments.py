"""Command-line options that several subcommands use."""

from argparse import ArgumentParser, Namespace
from typing import Any

lazy from hydra.core.override_parser.overrides_parser import OverridesParser
lazy from hydra.errors import HydraException

from noisesweep import NoisesweepError


def add_results_dir_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--results-dir", default="results", metavar="DIR", help="default: results")


def add_sweep_argument(parser: ArgumentParser, default_description: str = "the last sweep") -> None:
    help_text = f"a sweep's id, several as A,B, or `all`; default: {default_description}"
    parser.add_argument("--sweep", metavar="ID", help=help_text)


def add_set_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a parameter of the component; repeatable",
    )


def parse_set_arguments(arguments: Namespace) -> dict[str, Any]:
    """Parse the values of `--set` with Hydra's override grammar, as in a sweep."""
    try:
        return {
            override.key_or_group: override.value()
            for override in OverridesParser.create().parse_overrides(arguments.set)
        }
    except HydraException as error:
        raise NoisesweepError(
            f"--set takes KEY=VALUE; got {arguments.set}: {str(error).splitlines()[0]}"
        ) from None
