"""The `noisesweep audit` command."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

lazy import pandas as pd

from noisesweep import Command
from noisesweep._utils.formatting import format_count, format_shell_command, quote_text
lazy from noisesweep.data.options import ReadOptions
lazy from noisesweep.plugins._shared.read_arguments import (
    add_read_arguments,
    check_outputs_are_not_inputs,
    read_source,
)
lazy from noisesweep.plugins._shared.verdicts.store import VerdictStore
lazy from noisesweep.plugins.audit.api import audit_dataset
lazy from noisesweep.plugins.audit.directory import (
    DEFAULT_FILE_NAMES,
    MANIFEST_NAME,
    OutputDirectory,
    describe_source,
    serialize_scores,
)
lazy from noisesweep.plugins.audit.external_files import read_row_values
lazy from noisesweep.plugins.audit.listing import rank_rows, read_source_cells
lazy from noisesweep.plugins.audit.page import render_page
lazy from noisesweep.plugins.audit.summary import format_summary
lazy from noisesweep.report.spreadsheet import encode_csv


class AuditCommand(Command):
    """Find the rows of a data file whose labels look wrong."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", metavar="FILE", help="a data file, a registered name or openml:ID")
        parser.add_argument(
            "--out",
            type=os.path.expanduser,
            default="audit",
            metavar="DIR",
            help="the output directory, for suspects.csv and audit.html; default: audit",
        )
        for name, content in (
            ("probabilities", "your model's out-of-sample probabilities, with a column for each class"),
            ("embeddings", "a vector for each row"),
        ):
            help_text = f"{content}; joined by id or by row order"
            parser.add_argument(f"--{name}", type=os.path.expanduser, metavar="FILE", help=help_text)
        parser.add_argument(
            "--verified",
            type=os.path.expanduser,
            metavar="FILE",
            help="the true labels of some rows: an id or line column and a `verified` column",
        )
        parser.add_argument("--seed", type=int, default=0, help="default: 0")
        add_read_arguments(parser)

    def run(self, arguments: Namespace) -> None:
        external_paths = {
            name: Path(path) for name in ("probabilities", "embeddings") if (path := getattr(arguments, name))
        }
        dataset = read_source(arguments.source, arguments, allow_no_attributes=bool(external_paths))
        output_paths = [Path(arguments.out, name) for name in (*DEFAULT_FILE_NAMES.values(), MANIFEST_NAME)]
        check_outputs_are_not_inputs(dataset, output_paths, arguments.data_dir)
        directory = OutputDirectory(Path(arguments.out))
        read_options = {key: getattr(arguments, key) for key in ReadOptions.list_keys()}
        source = describe_source(dataset) | {"read_options": read_options}
        cells = read_source_cells(dataset, ReadOptions(**read_options, allow_no_attributes=True))
        source_row_count = dataset.X.index.max() + 1 if cells is None else len(cells)
        external = {
            name: read_row_values(path, dataset, source_row_count) for name, path in external_paths.items()
        }
        verified = _load_verified_labels(VerdictStore(directory.path, dataset, source), arguments.verified)
        result = audit_dataset(dataset, **external, verified=verified, seed=arguments.seed, progress=True)

        listing = rank_rows(dataset, result)
        csv_path = directory.write_output("suspects", encode_csv(listing.round({"score": 6})))
        page = render_page(dataset, result, listing, cells, csv_path.name)
        page_path = directory.write_output("page", page.encode())
        directory.write_output("scores", serialize_scores(dataset, result))
        directory.write_manifest(
            {
                "source": source,
                **{name: str(path.resolve()) for name, path in external_paths.items()},
                "seed": arguments.seed,
                "target": str(dataset.y.name),
                "classes": list(map(str, result.by_label.index)),
                "conclusive": result.conclusive,
                "noise_rate": result.noise_rate,
                "noise_rate_interval": result.noise_rate_interval,
                "notes": result.notes,
            }
        )

        print(format_summary(result, listing))
        if not result.conclusive and arguments.target is None:
            print(f"If {quote_text(dataset.y.name)} is not the column of labels, name that with --target.")
        print(f"\nWrote {csv_path} and {page_path}")
        for role, path in (("suspects", csv_path), ("page", page_path)):
            if path.name != (default_name := DEFAULT_FILE_NAMES[role]):
                print(f"Kept {path.with_name(default_name)}, which was edited or is not from the last audit.")
        print(f"To verify the suspects: {format_shell_command('noisesweep', 'review', directory.path)}")


def _load_verified_labels(store: VerdictStore, spreadsheet_path: str | None) -> pd.Series:
    """Add the verdicts in `spreadsheet_path` to `store`, and return all its verified labels."""
    if spreadsheet_path:
        store.import_spreadsheet(Path(spreadsheet_path))
    for note in store.notes:
        print(note)
    if len(verified := store.get_verified_labels()):
        print(f"Using {format_count(len(verified), 'verified label')} from {store.path}.")
    return verified
