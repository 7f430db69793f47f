"""Shell completion. Hydra's script calls `noisesweep -sc query=SHELL` with the typed line in COMP_LINE."""

import io
import os
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import pairwise

from noisesweep.config.app import run_hydra
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import Kind
from noisesweep.registry.registry import get_current_registry


def print_completions(query_arguments: Sequence[str]) -> None:
    """Print the completions of the last word of COMP_LINE. `query_words` are `-sc` and `query=SHELL`."""
    line = os.environ.get("COMP_LINE", "")
    *command_arguments, current_argument = [*line.split()[1:], *[""] * line.endswith(" ")] or [""]
    if not command_arguments:
        print("run", *get_current_registry().get_components(Kind.COMMAND), sep="\n")
    elif command_arguments[0] == "run":
        print(*_complete_override(query_arguments, command_arguments[1:], current_argument), sep="\n")


def _complete_override(
    query_arguments: Sequence[str], command_arguments: Sequence[str], current_argument: str
) -> list[str]:
    """Ask Hydra, which completes neither after a sweep nor after a comma, about a simplified line."""
    key, equals, values = current_argument.partition("=")
    earlier_values, comma, last_value = values.rpartition(",")
    command_arguments = [argument.strip("'\"") for argument in command_arguments]
    # Only the choice of components, and where they are found, changes the keys and options on offer.
    sources = [argument for argument in command_arguments if argument.startswith("plugins=")]
    for flag, directory in pairwise(command_arguments):
        sources += [flag, directory] if flag in ("--config-dir", "-cd") else []
    choices = [
        argument.partition(",")[0]
        for argument in command_arguments
        if argument.partition("=")[0] == key.partition(".")[0] != key
    ]
    os.environ["COMP_LINE"] = " ".join(["noisesweep", *choices, key + equals + last_value])
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()), suppress(NoisesweepError):
        run_hydra([*query_arguments, *sources])
    return [match.replace("=", f"={earlier_values}{comma}", 1) for match in output.getvalue().split()]
