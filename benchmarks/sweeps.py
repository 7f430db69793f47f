"""The cost of a sweep beyond fitting, measured through the command line. `directory` is an empty one."""

import sys
from pathlib import Path

from benchmarks.processes import measure_command, measure_noisesweep
from tests.support.generated_data import generate_data

Row = dict[str, object]


def make_result_row(description: str, target: str, result: str) -> Row:
    return {"Benchmark": description, "Target": target, "Result": result}


def time_start_up(directory: Path) -> list[Row]:
    rows = []
    for command in ("--help", "list", "run --help"):
        cold_seconds, warm_seconds = (
            measure_noisesweep(
                *command.split(), directory=directory, XDG_CACHE_HOME=str(directory)
            ).wall_seconds
            for _ in range(2)
        )
        rows.append(
            make_result_row(
                f"`{command}`", "1.5 s", f"{warm_seconds:.2f} s; {cold_seconds:.1f} s the first time"
            )
        )
    return rows


def time_trivial_cells(directory: Path) -> list[Row]:
    """Compare the time per cell, start-up included, with stock Hydra's marginal time per job."""
    script = Path(__file__).with_name("stock_hydra.py")
    _, one_job_seconds, many_job_seconds = (
        measure_command(
            sys.executable, script, "-m", f"seed=range({job_count})", directory=directory
        ).wall_seconds
        for job_count in (1, 1, 21)
    )
    job_seconds = (many_job_seconds - one_job_seconds) / 20
    overrides = ("dataset=iris,wine,breast_cancer,digits", "level=range(0,0.5,0.05)", "seed=range(50)")
    cell_seconds = (
        measure_noisesweep("run", *overrides, "learner=majority", directory=directory).wall_seconds / 2000
    )
    speed_up = job_seconds / cell_seconds
    result = f"{speed_up:.1f}x: {cell_seconds * 1000:.1f} ms a cell against {job_seconds * 1000:.0f} ms"
    return [make_result_row("2,000 trivial cells, against stock Hydra with fluent MLflow", "10x", result)]


def time_finished_sweep(directory: Path, data: Path) -> list[Row]:
    command = [
        "run",
        f"dataset={data}",
        "noise=uniform,uniform_any",
        "learner=majority",
        "protocol.repeats=1",
    ]
    command += ["ensemble=none,bagging", "ensemble.bags=range(1,9)"]
    small_run = measure_noisesweep(
        *command, "level=0,0.1", "report=false", "results_dir=small", directory=directory
    )
    large_run = measure_noisesweep(*command, "level=range(0,0.45,0.05)", "report=false", directory=directory)
    rerun = measure_noisesweep(*command, "level=range(0,0.45,0.05)", directory=directory)
    report_run = measure_noisesweep("report", "--out", "report", directory=directory)
    memory = f"{small_run.main_megabytes:.0f} and {large_run.main_megabytes:.0f} MB"
    return [
        make_result_row(
            "Repeating a finished 5,508-cell sweep, report included", "20 s", f"{rerun.wall_seconds:.1f} s"
        ),
        make_result_row("`report` of that sweep", "15 s", f"{report_run.wall_seconds:.1f} s"),
        make_result_row("Main process at 972 and 5,508 cells", "constant", memory),
    ]


def time_two_workers(directory: Path, data: Path) -> list[Row]:
    command = ["run", "experiment=saez2022", f"data_dir={data}", "noise=neighborwise", "level=0.2"]
    command += ["protocol.repeats=1"]
    warm_up_overrides = ("dataset=iris", "results_dir=warm-up", "report=false", "tracking.enabled=false")
    measure_noisesweep(*command, *warm_up_overrides, directory=directory)
    serial_seconds, parallel_seconds = (
        measure_noisesweep(
            *command, f"jobs={jobs}", f"results_dir=jobs-{jobs}", directory=directory
        ).wall_seconds
        for jobs in (1, 2)
    )
    result = (
        f"{serial_seconds / parallel_seconds:.2f}x: {parallel_seconds:.0f} s against {serial_seconds:.0f} s"
    )
    return [make_result_row("Two workers against one, on a slice of the study", "1.8x", result)]


def time_large_tables(directory: Path) -> list[Row]:
    rows = []
    for row_count, column_count in ((200_000, 50), (200, 20_000)):
        dataset = generate_data(
            row_count, class_count=5, seed=3, numeric_count=column_count, nominal_levels=(), ordinal_levels=()
        )
        dataset.X.assign(label=dataset.y).to_csv(directory / "large.csv", index=False, float_format="%.6g")
        overrides = ("dataset=large.csv", "level=0.2", "ensemble=bagging", "metrics=[accuracy]")
        usage = measure_noisesweep(
            "run", *overrides, "protocol.folds=2", "protocol.repeats=1", directory=directory
        )
        description = f"{row_count:,} rows by {column_count:,}: load, `uniform`, bagged `c45`, 2 folds"
        memory = f"{usage.worker_megabytes:.0f} MB a worker, {usage.main_megabytes:.0f} MB main"
        rows.append(make_result_row(description, "2 GB", f"{usage.wall_seconds:.0f} s; {memory}"))
    return rows
