"""The `noisesweep` command, which dispatches to a sub-command and converts errors to messages."""

import argparse
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import version

from noisesweep._utils.credentials import redact_credentials
from noisesweep._utils.formatting import wrap_text
from noisesweep._utils.output_cache import run_with_output_cache
from noisesweep._utils.process import ignore_broken_pipe, raise_gc_threshold
from noisesweep.errors import NoisesweepError
from noisesweep.execution.fork_server import ForkServer
from noisesweep.kinds import AXES, Kind
lazy from noisesweep.config.app import run_hydra
lazy from noisesweep.config.completion import print_completions
lazy from noisesweep.registry.files import create_registry
lazy from noisesweep.registry.registry import Registry, get_current_registry, use_registry

_HELP_FLAGS = ("-h", "--help")
_USAGE = "usage: noisesweep COMMAND [--help] ...\n\nWhich classifier holds up when the labels are wrong?\n"
_RUN_SUMMARY = "Run a sweep, as in: run -m dataset=iris,wine level=0,0.2 learner=c45,cart"


def main(argv: Sequence[str] | None = None) -> int:
    raise_gc_threshold()
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    ignore_broken_pipe()
    try:
        if _is_cacheable(command, arguments):
            return run_with_output_cache([command, *arguments], lambda: _dispatch_command(command, arguments))
        return _dispatch_command(command, arguments)
    except KeyboardInterrupt:
        advice = " Finished folds are stored: repeat the same command to resume." if command == "run" else ""
        print(f"\nStopped.{advice}", file=sys.stderr)
        return 130
    except (NoisesweepError, OSError) as error:
        print(f"Error: {redact_credentials(str(error))}", file=sys.stderr)
        return 2


def _is_cacheable(command: str, arguments: Sequence[str]) -> bool:
    """Return whether the command's output depends only on the installed packages."""
    if command == "list":
        return not any(argument.startswith("--p") for argument in arguments)
    return command in _HELP_FLAGS or (
        command == "run" and len(arguments) == 1 and arguments[0] in _HELP_FLAGS
    )


def _dispatch_command(command: str, arguments: Sequence[str]) -> int:
    if command in _HELP_FLAGS:
        print(_format_help())
        return 0
    if command == "--version":
        print(f"noisesweep {version('noisesweep')}")
        return 0
    if command == "-sc":  # Hydra's shell completion script calls this.
        print_completions([command, *arguments])
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM is handled as Ctrl-C is.
    if command == "run":
        # An early server imports the libraries in parallel with this process. It is not started if another
        # executor may run, or if a plugin file or config file may change the workers' environment.
        pattern = r"executor=|dry_run=|plugins=|hydra[/.]|-[^m]"
        with (
            nullcontext() if any(re.match(pattern, argument) for argument in arguments) else ForkServer.open()
        ):
            return 0 if run_hydra(arguments) else 1
    return _run_plugin_command(command, arguments)


def _run_plugin_command(name: str, arguments: Sequence[str]) -> int:
    common_parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    common_parser.add_argument(
        "--plugins", nargs="+", default=[], metavar="FILE", help="plugin files to load"
    )
    files = common_parser.parse_known_args(arguments)[0].plugins
    registry = create_registry(files) if files else Registry.from_entry_points(lazily=True)
    if (component := registry.find_command(name)) is None:
        raise registry.make_unknown_error(Kind.COMMAND, name, ["run"])
    parser = argparse.ArgumentParser(
        f"noisesweep {name}", description=component.summary, parents=[common_parser]
    )
    command = component.build()
    command.add_arguments(parser)
    with use_registry(registry):
        return command.run(parser.parse_args(arguments)) or 0


def _format_help() -> str:
    registry = get_current_registry()
    summaries = {name: command.summary for name, command in registry.get_components(Kind.COMMAND).items()}
    lines = [
        _USAGE,
        *(f"  {name:<13} {text}" for name, text in ({"run": _RUN_SUMMARY} | summaries).items()),
        "",
    ]
    for kind in (*AXES, Kind.METRIC, Kind.DATASET):
        # Components named `group/NAME` are listed once, as `group`.
        names = dict.fromkeys(name.partition("/")[0] for name in registry.get_components(kind))
        lines.append(wrap_text(f"{kind.plural}: {', '.join(names)}", "  "))
    return "\n".join([*lines, "", "Start with: noisesweep run experiment=quickstart"])
