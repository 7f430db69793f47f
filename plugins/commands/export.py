"""`noisesweep export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from noisesweep import Command, NoisesweepError, load_results
from noisesweep.plugins._shared.command_arguments import add_results_dir_argument, add_sweep_argument
from noisesweep.plugins.tracking.tracker import sync_runs
from noisesweep.report import write_csv
from noisesweep.store.store import Store


class Export(Command):
    """Write the results as CSV."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("output_path", type=Path, metavar="OUT.csv")
        add_results_dir_argument(parser)
        add_sweep_argument(parser)
        parser.add_argument("--folds", action="store_true", help="write one row for each fold, not each cell")

    def run(self, arguments: Namespace) -> int:
        output_path = arguments.output_path.expanduser()
        if output_path.suffix.lower() != ".csv":
            raise NoisesweepError(f"Expected an output file name that ends in .csv; got {output_path}.")
        table = load_results(arguments.results_dir, sweep=arguments.sweep, folds=arguments.folds)
        parameter_columns = [column for column in table if "." in column]
        # Nullable integers are written as 10, and not 10.0, in a column with missing values.
        table[parameter_columns] = table[parameter_columns].convert_dtypes()
        write_csv(table, output_path)
        with Store(arguments.results_dir) as store:
            sweep_count, hint = len(store.list_sweeps()), ""
            if sweep_count > 1 and not arguments.sweep:
                hint = f" This is the last of {sweep_count} sweeps; `--sweep all` exports them together."
            if superseded_count := table.attrs.get("superseded"):
                hint += (
                    f" It leaves out {superseded_count:,} cells "
                    "that later sweeps ran with other data or code."
                )
            print(f"Wrote {len(table):,} rows to {output_path}.{hint}")
            sync_runs(store)
        return 0
