"""The `noisesweep aggregate` command."""

from argparse import ArgumentParser, Namespace

lazy import pandas as pd

from noisesweep import Command, NoisesweepError
from noisesweep.plugins._shared.command_arguments import add_set_argument, parse_set_arguments
lazy from noisesweep._utils.files import write_file_atomically
lazy from noisesweep._utils.formatting import format_count
lazy from noisesweep.data.options import expand_user_path
lazy from noisesweep.plugins._shared.read_arguments import add_read_arguments
lazy from noisesweep.plugins.annotations.api import compute_consensus, make_aggregator
lazy from noisesweep.plugins.annotations.page import list_findings, render_page
lazy from noisesweep.plugins.annotations.reading import read_annotated_file
lazy from noisesweep.report.spreadsheet import write_csv

OUTPUT_NAMES = ("labels.csv", "annotators.csv", "confusions.csv", "aggregate.html")


class AggregateCommand(Command):
    """Combine several annotators' answers into one label for each row."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "source", metavar="FILE", help="a data file; its other columns are the attributes"
        )
        layout = parser.add_mutually_exclusive_group(required=True)
        layout.add_argument(
            "--annotators",
            nargs="+",
            action="extend",
            metavar="COLUMN",
            help="for a wide file: the annotators' columns, or patterns such as 'rater_*'",
        )
        layout.add_argument(
            "--long",
            nargs=3,
            metavar=("TASK", "ANNOTATOR", "LABEL"),
            help="for a file with one row for each answer: these three columns",
        )
        parser.add_argument("--out", default="aggregate", metavar="DIR", help="default: aggregate")
        parser.add_argument(
            "--method", default="joint", metavar="NAME", help="the aggregator; default: joint"
        )
        add_set_argument(parser)
        parser.add_argument("--no-attributes", action="store_true", help="use only the answers")
        parser.add_argument("--seed", type=int, default=0, help="default: 0")
        add_read_arguments(parser)

    def run(self, arguments: Namespace) -> None:
        aggregator = make_aggregator(arguments.method, parse_set_arguments(arguments))
        source, output_directory = expand_user_path(arguments.source), expand_user_path(arguments.out)
        file = read_annotated_file(source, arguments)
        paths = [output_directory / name for name in OUTPUT_NAMES]
        for path in paths:
            if path.exists() and path.samefile(source):
                raise NoisesweepError(
                    f"{path} is the input, which is never overwritten. Choose another --out."
                )
        try:
            output_directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise NoisesweepError(f"Cannot create --out {output_directory}: {error.strerror}.") from None

        X = file.X.iloc[:, :0] if arguments.no_attributes else file.X
        annotations = file.answers.annotations
        counts = {
            "row": annotations.row_count,
            "answer": len(annotations.rows),
            "annotator": annotations.annotator_count,
            "class": annotations.class_count,
            "attribute": X.shape[1],
        }
        description = ", ".join(format_count(count, noun) for noun, count in counts.items())
        print(f"{source.name}: {description}", *file.notes, sep="\n  ")

        consensus = compute_consensus(file.answers, X, aggregator, arguments.seed)
        ids = file.ids.rename(columns={name: f"{name}_id" for name in consensus.rows})
        labels = pd.concat([ids, consensus.rows.reset_index(drop=True)], axis=1)
        confusions = consensus.confusions.rename_axis(columns="answer").stack().rename("fraction").round(6)
        tables = labels, consensus.annotators.reset_index(), confusions[confusions > 0].reset_index()
        for table, path in zip(tables, paths, strict=False):
            write_csv(table.round(6), path)
        caption = f"{description}. Method: {arguments.method}."
        write_file_atomically(paths[-1], render_page(source.name, caption, file, consensus).encode())
        print("", *list_findings(file.answers, consensus), sep="\n")
        print(f"\nWrote {', '.join(OUTPUT_NAMES)} to {output_directory}")
