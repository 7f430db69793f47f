"""The time of whole `noisesweep run` commands, with tracking and the report."""

import shutil
import sys
from pathlib import Path

from benchmarks.processes import ResourceUsage, measure_command
from benchmarks.sweeps import Row

QUICKSTART = ("experiment=quickstart", "dataset=iris,wine,breast_cancer,digits")
ONE_CELL = ("level=0.2", "metrics=[accuracy]")
SEVEN_LEARNERS = (*ONE_CELL, "learner=c45,credal_c45,part,c50,ripper,cart,random_forest")
TRIVIAL_CELLS = (
    "learner=majority",
    "level=range(0,0.5,0.01)",
    "seed=range(100)",
    "metrics=[accuracy]",
    "protocol.repeats=1",
)
# pip compiles bytecode at installation. An editable package, or one that uv installed, may have none.
COMPILE_BYTECODE_SCRIPT = """
import compileall, sysconfig, noisesweep, noisesweep.plugins
for directory in (sysconfig.get_path("purelib"), *noisesweep.__path__, *noisesweep.plugins.__path__):
    compileall.compile_dir(directory, quiet=2)
"""


def time_commands(directory: Path, data: Path, baseline: Path | None = None) -> list[Row]:
    """Time typical sweeps. If given, the `baseline` command runs each of them too, alternately."""
    commands = {"current": Path(sys.executable).with_name("noisesweep")}
    commands |= {"baseline": baseline} if baseline else {}
    for command in commands.values():
        measure_command(command.with_name("python"), "-c", COMPILE_BYTECODE_SCRIPT, directory=directory)

    def run_sweep(version: str, overrides: tuple[str, ...], cache_name: str, reuse: bool) -> ResourceUsage:
        """Run one sweep. The first sweep with a given `cache_name` compiles the kernels."""
        if not reuse:
            shutil.rmtree(directory / version, ignore_errors=True)
        cache_directory = str(directory / f"{cache_name}-{version}")
        return measure_command(
            *(commands[version], "run", *overrides, f"results_dir={version}"),
            directory=directory,
            NUMBA_CACHE_DIR=cache_directory,
            XDG_CACHE_HOME=cache_directory,
        )

    def time_sweep(
        overrides: tuple[str, ...], cache_name: str = "quickstart", reuse: bool = False, run_count: int = 1
    ) -> list[float]:
        """Return the median wall time of each command."""
        runs = [
            [run_sweep(version, overrides, cache_name, reuse).wall_seconds for version in commands]
            for _ in range(run_count)
        ]
        return [sorted(seconds)[run_count // 2] for seconds in zip(*runs, strict=True)]

    study_slice = ("experiment=saez2022", f"data_dir={data}", "level=0.2", "protocol.repeats=1")
    timings = {
        "The quickstart on four data sets, first use": time_sweep(QUICKSTART),
        "The same, already compiled": time_sweep(QUICKSTART, run_count=3),
        "One noisy cell": time_sweep(ONE_CELL, run_count=3),
        "5,000 trivial cells": time_sweep(TRIVIAL_CELLS),
        "The same, all reused": time_sweep(TRIVIAL_CELLS, reuse=True, run_count=3),
        "Seven native learners, first use": time_sweep(SEVEN_LEARNERS, "native"),
        "`experiment=saez2022` at 20% and one repeat": time_sweep(study_slice, "native"),
    }
    return [
        {"Sweep": description, "Wall time": f"{seconds[0]:.1f} s"}
        | ({"Speed-up over the baseline": f"{seconds[1] / seconds[0]:.2f}x"} if baseline else {})
        for description, seconds in timings.items()
    ]
