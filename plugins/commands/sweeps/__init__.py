"""`noisesweep sweeps`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from noisesweep import Command
from noisesweep.plugins._shared.command_arguments import add_results_dir_argument, add_sweep_argument
lazy from noisesweep.plugins.commands.sweeps.archive import write_archive
lazy from noisesweep.plugins.commands.sweeps.delete import delete_selected_sweeps
lazy from noisesweep.plugins.commands.sweeps.listing import list_sweeps
lazy from noisesweep.plugins.commands.sweeps.merge import merge_directories


class Sweeps(Command):
    """List, delete, merge or archive the sweeps of a results directory."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_results_dir_argument(parser)
        actions = parser.add_subparsers(dest="action", required=True)

        def add_action(name: str, summary: str) -> ArgumentParser:
            action_parser = actions.add_parser(name, help=summary, description=summary)
            # Without a default, a value before the action's name is not overwritten.
            action_parser.add_argument(
                "--results-dir", default=SUPPRESS, metavar="DIR", help="default: results"
            )
            return action_parser

        add_action("list", "Print each sweep's id, date, cells and command.")
        delete_parser = add_action(
            "delete", "Delete a sweep, its report and the cells that no other sweep includes."
        )
        delete_parser.add_argument("sweep", metavar="ID", help="a sweep's id, or several as A,B")
        delete_parser.add_argument("--yes", action="store_true", help="do not ask for confirmation")
        merge_parser = add_action("merge", "Copy the sweeps of other results directories into this one.")
        merge_parser.add_argument(
            "source_directories",
            nargs="+",
            type=Path,
            metavar="DIR",
            help="a results directory, which is not changed",
        )
        add_sweep_argument(merge_parser, "all")
        merge_parser.add_argument(
            "--keep-both", action="store_true", help="merge despite conflicts, and keep both sides"
        )
        archive_parser = add_action(
            "archive", "Write the results, sources, versions and commands that rebuild the tables."
        )
        archive_parser.add_argument(
            "output_path", type=Path, metavar="OUT", help="a new directory, .zip or .tar.gz"
        )
        add_sweep_argument(archive_parser, "all")
        archive_parser.add_argument(
            "--plugins", nargs="+", default=SUPPRESS, metavar="FILE", help="plugin files with report sections"
        )

    def run(self, arguments: Namespace) -> int:
        match arguments.action:
            case "list":
                list_sweeps(arguments.results_dir)
            case "delete":
                return (
                    0 if delete_selected_sweeps(arguments.results_dir, arguments.sweep, arguments.yes) else 1
                )
            case "merge":
                merge_directories(
                    arguments.source_directories, arguments.results_dir, arguments.sweep, arguments.keep_both
                )
            case "archive":
                write_archive(
                    arguments.results_dir, arguments.sweep or "all", arguments.output_path, arguments.plugins
                )
        return 0
