"""The options and helpers of the commands that read a data set."""

import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path

from noisesweep import Dataset, NoisesweepError
from noisesweep.data.describe import describe_dataset
from noisesweep.data.format import list_data_files
from noisesweep.data.load import read_dataset
from noisesweep.data.options import ReadOptions

_KEYS = "|".join(ReadOptions.list_keys())
_OVERRIDE = re.compile(rf""""({_KEYS})=\[(.*?)\]"|\b({_KEYS})=(?:\[(.*?)\]|(?=\S))""")


def add_read_arguments(parser: ArgumentParser) -> None:
    """Add an option to `parser` for each key of `ReadOptions`."""
    group = parser.add_argument_group("reading the data")
    group.add_argument("--target", metavar="COLUMN", help="the class; default: as declared, else the last")
    group.add_argument("--data-dir", metavar="DIR", help="searched for a named set before any download")
    for key, help_text in [
        ("drop", "columns to leave out"),
        ("nominal", "columns to read as nominal"),
        ("numeric", "columns to read as numeric"),
        ("text", "columns to read as free text"),
        ("observed", "other columns of labels, which are not attributes"),
    ]:
        group.add_argument(f"--{key}", nargs="+", action="extend", metavar="COLUMN", help=help_text)
    group.add_argument("--groups", metavar="COLUMN", help="the group id; default: an id that repeats")
    group.add_argument("--time", metavar="COLUMN", help="the column that orders the rows")
    group.add_argument("--header", action=BooleanOptionalAction, help="default: as the first row shows")
    group.add_argument("--sheet", metavar="NAME", help="default: the first that holds a table")
    group.add_argument("--decimal", choices=("point", "comma"), help="default: as the numbers show")
    group.add_argument("--dates", choices=("dmy", "mdy", "ymd"), help="the order, where it is ambiguous")
    group.add_argument("--case", choices=("keep", "ignore"), help="default: as the values show")
    group.add_argument("--encoding", default="utf-8", help="default: utf-8")


def read_source(source: str, arguments: Namespace, allow_no_attributes: bool = False) -> Dataset:
    """Read `source` with the options in `arguments`, and print its description."""
    options = ReadOptions(
        **{key: getattr(arguments, key) for key in ReadOptions.list_keys()},
        allow_no_attributes=allow_no_attributes,
    )
    try:
        dataset = read_dataset(source, options)
    except NoisesweepError as error:
        raise type(error)(convert_keys_to_options(str(error))) from None
    print(convert_keys_to_options(describe_dataset(dataset)))
    return dataset


def check_outputs_are_not_inputs(
    dataset: Dataset, outputs: Iterable[Path | None], data_dir: str | None = None
) -> None:
    """Raise if any of `outputs` is a file that `dataset` was read from, under any path or link."""
    source = Path(dataset.source or "")
    inputs = [source] if source.is_absolute() else []
    if data_dir and not inputs:  # A registered set may have been read from there.
        directories = (Path(data_dir).expanduser(), Path(data_dir).expanduser() / source.parent)
        inputs = [
            file
            for directory in directories
            if directory.is_dir()
            for file in list_data_files(directory, dataset.name)
        ]
    inputs += [file for directory in inputs if directory.is_dir() for file in directory.rglob("*")]
    for output in outputs:
        if output and output.resolve().exists() and any(map(output.resolve().samefile, inputs)):
            raise NoisesweepError(f"{output} is the input, which is never overwritten. Choose another name.")


def convert_keys_to_options(message: str) -> str:
    """Rewrite the sweep keys that `message` suggests, such as drop=[a], as command-line options."""

    def format_option(match: re.Match[str]) -> str:
        names = re.findall(r"""'(?:\\.|[^'\\])*'|[^,]+""", match[2] or match[4] or "")
        arguments = [f"'{name}'" if name.endswith("*") else name for name in names]
        return f"--{(match[1] or match[3]).replace('_', '-')} {' '.join(arguments)}"

    message = message.replace("header=true", "--header").replace("header=false", "--no-header")
    return _OVERRIDE.sub(format_option, message)
