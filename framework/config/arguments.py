"""Conversion of the command line that users type to one that Hydra's grammar accepts."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from noisesweep._utils.credentials import URI_VARIABLE, redact_credentials
from noisesweep.sweeps.grid import AXIS_KINDS, check_cell_count

_TEXT_KEYS = (
    "data_dir",
    "results_dir",
    "tracking.uri",
    "tracking.experiment",
    "dask.address",
    "sheet",
    "control",
)
_SWEPT_TEXT_KEYS = ("dataset", "target", "test_set", "groups", "time")
_LIST_KEYS = ("plugins", "metrics", "drop", "nominal", "numeric", "text", "observed", "outputs")
_FLAGS_WITH_VALUE = (
    *("--cfg", "-c", "--package", "-p", "--config-path", "-cp", "--config-name", "-cn"),
    *("--config-dir", "-cd", "--experimental-rerun"),
)
_DISPLAY_FLAGS = ("--cfg", "-c", "--info", "-i", "--help", "-h", "-sc")
_HYDRA_SYNTAX = re.compile(r"""['"].*|.*\$\{.*|(glob|choice|sort|shuffle)\(.*\)|null""")
_MAX_COMMAS_IN_PATH = 7


@dataclass(frozen=True)
class Arguments:
    """A parsed command line.

    describe_only: whether `--cfg job` was given. It is not in `flags`, since Hydra would omit swept values.
    """

    flags: list[str]
    overrides: list[str]
    plugins: list[str]
    describe_only: bool


def parse_arguments(command_arguments: Sequence[str]) -> Arguments:
    """Separate Hydra's flags from the overrides, and quote the paths and column names in the overrides."""
    flags: list[str] = []
    assignments: list[tuple[str, str, str]] = []
    for previous, argument in zip(["", *command_arguments], command_arguments, strict=False):
        is_flag_value = previous in _FLAGS_WITH_VALUE or (
            previous in ("--info", "-i") and "=" not in argument
        )
        if argument.startswith("-") or is_flag_value:
            flags += argument.split("=", 1) if argument.startswith("--cfg=") else [argument]
        else:
            assignments.append(argument.partition("="))
    if any(flag.partition("=")[0] in _DISPLAY_FLAGS for flag in flags):
        flags = [flag for flag in flags if flag not in ("-m", "--multirun")]
    cfg_index = next((index for index, flag in enumerate(flags) if flag in ("--cfg", "-c")), len(flags))
    has_package = any(flag.partition("=")[0] in ("--package", "-p") for flag in flags)
    if describe_only := flags[cfg_index + 1 : cfg_index + 2] == ["job"] and not has_package:
        flags = [flag for flag in flags[:cfg_index] + flags[cfg_index + 2 :] if flag != "--resolve"]
        assignments = [parts for parts in assignments if not re.match(r"[+~]*hydra[/.]", parts[0])]
        assignments += [("hydra/sweeper", "=", "noisesweep"), ("hydra.mode", "=", "MULTIRUN")]
    overrides, plugins = [], []
    for key, equals, value in assignments:
        if key.lstrip("+") == "tracking.uri" and redact_credentials(value) != value:
            os.environ[URI_VARIABLE] = value.strip("'\"")  # Hydra prints and saves the overrides.
            value = "null"
        if key == "plugins":
            plugins = [item.strip("'\"") for item in _split_items(value)]
        # Hydra would check a parameter against the default option only. `expand_grid` checks the swept ones.
        is_parameter = "." in key and key.partition(".")[0] in AXIS_KINDS
        overrides.append(f"{'++' if is_parameter else ''}{key}{equals}{_convert_value(key, value)}")
    return Arguments(flags, overrides, plugins, describe_only)


def quote_override_value(text: str) -> str:
    """Return `text` quoted and escaped, so that Hydra neither parses nor interpolates it."""
    return QuotedString(re.sub(r"(\\*)\$\{", r"\1\1\\${", text), Quote.single).with_quotes()


def expand_decimal_ranges(value: str) -> str:
    """Replace each `range` of decimals by its values. Hydra steps in binary, and so may include the stop."""

    def expand_range(call: re.Match[str]) -> str:
        arguments = [argument.strip().rpartition("=")[::2] for argument in call[1].split(",")]
        names = ["stop"] if len(arguments) == 1 else ["start", "stop", "step"]
        try:
            bounds = {
                name.strip() or names[index]: Decimal(text) for index, (name, text) in enumerate(arguments)
            }
            start, step = bounds.get("start", 0), bounds.get("step", 1)
            count = math.ceil((bounds["stop"] - start) / step)
        except ArithmeticError, LookupError, ValueError:
            return call[0]
        if count < 1 or not re.search(r"\.|\de|sort", value):
            return call[0]
        check_cell_count(count)
        return f"choice({','.join(format(Decimal(start + step * index), 'f') for index in range(count))})"

    return re.sub(r"\brange\(([^()]*)\)", expand_range, value)


def _convert_value(key: str, value: str) -> str:
    """Return the value of an override in Hydra's grammar."""
    if key not in (*_TEXT_KEYS, *_SWEPT_TEXT_KEYS, *_LIST_KEYS):
        return expand_decimal_ranges(value)
    if key in _LIST_KEYS:
        is_hydra_syntax = re.search(r"""[\[,]\s*['"]|\$\{|\],""", value)
        return value if is_hydra_syntax else f"[{','.join(map(quote_override_value, _split_items(value)))}]"
    if not _is_existing_path(value) and _HYDRA_SYNTAX.fullmatch(value):
        return value
    if key in _TEXT_KEYS:
        return quote_override_value(value)
    return ",".join(
        item if re.fullmatch("'.*'", item) else quote_override_value(item) for item in _split_items(value)
    )


def _split_items(value: str) -> list[str]:
    """Split `value` at commas, except those inside the name of an existing file or directory."""
    if value.startswith("[") and value.endswith("]") and not _is_existing_path(value):
        value = value[1:-1]
    parts, items = value.split(","), []
    while parts:
        lengths = range(min(len(parts), _MAX_COMMAS_IN_PATH + 1), 1, -1)
        part_count = next((length for length in lengths if _is_existing_path(",".join(parts[:length]))), 1)
        items.append(",".join(parts[:part_count]).strip())
        del parts[:part_count]
    return [item for item in items if item]


def _is_existing_path(text: str) -> bool:
    return bool(text) and (Path(text).expanduser() if text.startswith("~/") else Path(text)).exists()
