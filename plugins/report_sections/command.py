"""The `noisesweep report` command."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import noisesweep as ns
from noisesweep.report import write_report
from noisesweep.store.store import Store
lazy from noisesweep.plugins.report_sections.reader import read_results


class Report(ns.Command):
    """Write the report of a sweep, or of a table made elsewhere."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_option = parser.add_argument
        add_option("--results-dir", default="results", metavar="DIR", help="default: results")
        add_option(
            "--sweep", metavar="ID", help="a sweep's id, several as A,B, or `all`; default: the last sweep"
        )
        add_option(
            "--out", type=Path, metavar="DIR", help="default: in the results directory; ./report with --from"
        )
        add_option("--from", dest="table", type=Path, metavar="TABLE.csv", help="results made elsewhere")
        for direction in ("higher", "lower"):
            help_text = f"with --from: columns of scores in which {direction} is better"
            add_option(
                f"--{direction}", nargs="+", action="extend", default=[], metavar="COLUMN", help=help_text
            )
        add_option(
            "--metric", help="the metric of the findings and tests; default: accuracy, or else the first"
        )
        add_option("--control", metavar="METHOD", help="test this method against each of the others")
        add_option(
            "--nemenyi",
            action="store_true",
            help="test all pairs by Nemenyi's test, not Wilcoxon's and Holm's",
        )
        add_option("--digits", type=int, metavar="N", help="decimals in the journal tables")
        add_option("--percent", action="store_true", help="percentages in the journal tables")
        add_option("--width", metavar="LENGTH", help="width of the LaTeX tables, as in 8.5cm; default: 345pt")
        help_text = "what to call a method, component or data set, as in c45=C4.5"
        add_option("--name", nargs="+", action="extend", default=[], metavar="NAME=SHOWN", help=help_text)

    def run(self, arguments: Namespace) -> None:
        output_directory = arguments.out and arguments.out.expanduser()
        options = {
            key: getattr(arguments, key)
            for key in ("metric", "control", "nemenyi", "digits", "percent", "width")
        }
        settings = {key: value for key, value in options.items() if value is not None}
        settings["names"] = dict(map(_parse_display_name, arguments.name))
        if conflicts := set(arguments.higher) & set(arguments.lower):
            raise ns.NoisesweepError(f"{conflicts.pop()!r} is under both --higher and --lower.")
        directions = dict.fromkeys(arguments.higher, True) | dict.fromkeys(arguments.lower, False)
        if arguments.table:
            source = read_results(arguments.table.expanduser(), directions)
            page = write_report(replace(source, **settings), output_directory or Path("report"))
        elif directions:
            raise ns.NoisesweepError("--higher and --lower go with --from. A sweep knows its own metrics.")
        else:
            page = ns.report_sweep(
                arguments.results_dir, sweep=arguments.sweep, out=output_directory, **settings
            )
            with Store(arguments.results_dir) as store:
                if not arguments.sweep and (sweep_count := len(store.list_sweeps())) > 1:
                    print(f"This is the last of {sweep_count} sweeps; `--sweep all` reports them together.")
        print(f"Report: {page}")


def _parse_display_name(text: str) -> tuple[str, str]:
    """Split `text` at the first `=` outside parentheses, as in `c45 (confidence=0.1)=Pruned`."""
    for index, character in enumerate(text):
        name, display_name = text[:index].strip(), text[index + 1 :].strip()
        if character == "=" and name and display_name and name.count("(") == name.count(")"):
            return name, display_name
    raise ns.NoisesweepError(f"Expected --name NAME=SHOWN, as in c45=C4.5; got {text!r}.")
