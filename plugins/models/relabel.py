"""`noisesweep relabel`: a copy of an audited file with the verified labels."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

import pandas as pd

from noisesweep import Command, Dataset, NoisesweepError
from noisesweep._utils.files import write_file_atomically
from noisesweep._utils.formatting import format_count, format_shell_command
from noisesweep.data.format import find_format
from noisesweep.data.options import expand_user_path
from noisesweep.plugins._shared.read_arguments import check_outputs_are_not_inputs
lazy from noisesweep.plugins.audit.listing import get_lines
lazy from noisesweep.plugins.review.directory import read_verified_dataset
lazy from noisesweep.report.spreadsheet import encode_csv


class RelabelCommand(Command):
    """Write a copy of an audited file with the verified labels."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "directory", metavar="DIR", type=expand_user_path, help="an audit's output directory"
        )
        parser.add_argument(
            "out", metavar="OUT", type=expand_user_path, help="the copy, with the source's suffix"
        )

    def run(self, arguments: Namespace) -> None:
        dataset, verified = read_verified_dataset(arguments.directory)
        if verified.empty:
            review = format_shell_command("noisesweep", "review", arguments.directory)
            raise NoisesweepError(f"{arguments.directory} has no verified label. To verify some: {review}")
        changes_path = arguments.out.with_name(f"{arguments.out.name.partition('.')[0]}-changes.csv")
        check_outputs_are_not_inputs(dataset, [arguments.out, changes_path])
        if arguments.out.resolve().parent == arguments.directory.resolve() and arguments.out.exists():
            raise NoisesweepError(f"{arguments.out} exists in the audit's directory. Choose another name.")
        if arguments.out.is_dir() or (writer := find_format(arguments.out)) is None:
            raise NoisesweepError(f"Cannot write {arguments.out}: expected a file name.")

        corrections = verified[verified != dataset.y[verified.index]]
        labels = dataset.y.copy()
        labels[corrections.index] = corrections
        content = writer.write(replace(dataset, y=labels), arguments.out)
        write_file_atomically(changes_path, encode_csv(_list_changes(dataset, corrections)))
        write_file_atomically(arguments.out, content)
        print(
            f"Of {format_count(len(verified), 'verified label')}, {len(corrections):,} changed.\n"
            f"Wrote {arguments.out} and {changes_path}"
        )


def _list_changes(dataset: Dataset, corrections: pd.Series) -> pd.DataFrame:
    """Return the line, ids, old label and new label of each row in `corrections`."""
    columns = [get_lines(dataset).rename("line"), dataset.ids, dataset.y.rename("old_label")]
    return pd.concat(columns, axis=1).loc[corrections.index].assign(new_label=corrections)
