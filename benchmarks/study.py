"""The cost of `experiment=saez2022`, compared with Weka and R and with a baseline version."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.learners import measure_mean_seconds
from benchmarks.peers import PEER_TOOLS, make_warm_up_tables, start_peer
from benchmarks.processes import measure_command
from benchmarks.splits import load_datasets
from benchmarks.sweeps import Row, make_result_row
from noisesweep import Sample, Table, make_noise
from noisesweep.components.noise import apply_noise
from noisesweep.plugins._shared.folds import assign_folds
from tests.support.peer_comparison.agreement import make_peer_equivalent

LEARNERS = ("c45", "ripper", "part", "c50")
SAMPLED_CONDITIONS = (("neighborwise", 0.1), ("nonlinearwise", 0.3))
TOTAL_FOLD_COUNT = 17 * 25  # Noise conditions times folds.
BAG_COUNT = 10
# Every data set, noise model, learner and ensemble, at the mean level and for one repeat: 1/42 of the folds.
# Tracking and the report are off, because their cost does not shrink with the number of repeats.
STUDY_SLICE = (
    "experiment=saez2022",
    "level=0.2",
    "protocol.repeats=1",
    "tracking.enabled=false",
    "report=false",
    "jobs=1",
)
CELL_COLUMNS = ["dataset", "noise", "learner", "ensemble"]
SCORE_COLUMNS = ["accuracy", "f_measure", "model_size"]


def compare_with_baseline(directory: Path, data: Path, baseline: Path) -> list[Row]:
    """Compare the CPU time of a slice of the study with that of the `baseline` command.

    Raises AssertionError unless every fold has the same scores in both versions.
    """
    seconds, folds = _run_slice(Path(sys.executable).with_name("noisesweep"), directory / "current", data)
    baseline_seconds, baseline_folds = _run_slice(baseline, directory / "baseline", data)
    pd.testing.assert_frame_equal(folds[SCORE_COLUMNS], baseline_folds[SCORE_COLUMNS], check_exact=True)
    timings = {f"The study's slice of {len(folds):,} equal folds": ("1.5x", seconds, baseline_seconds)}
    for name in LEARNERS:
        timings[f"Fitting and predicting with `{name}`"] = (
            "",
            *(
                frame.xs(name, level="learner")[["fit_seconds", "predict_seconds"]].sum(axis=None)
                for frame in (folds, baseline_folds)
            ),
        )
    return [
        make_result_row(
            description,
            target,
            f"{old_seconds / new_seconds:.2f}x: {new_seconds:.1f} CPU s against {old_seconds:.1f}",
        )
        for description, (target, new_seconds, old_seconds) in timings.items()
    ]


def _run_slice(command: Path, directory: Path, data: Path) -> tuple[float, pd.DataFrame]:
    """Run the slice with `command`, and return its CPU seconds and its folds. Compilation is not timed."""
    directory.mkdir()
    arguments = (command, "run", *STUDY_SLICE, f"data_dir={data}")
    measure_command(*arguments, "dataset=iris", "results_dir=warm_up", directory=directory)
    seconds = measure_command(*arguments, directory=directory).cpu_seconds
    measure_command(command, "export", "folds.csv", "--folds", directory=directory)
    return seconds, pd.read_csv(directory / "folds.csv", index_col=[*CELL_COLUMNS, "fold"]).sort_index()


def estimate_hours(data: Path, peers: Path) -> dict[str, tuple[float, float]]:
    """Return each learner's CPU hours of fitting and its peer's, extrapolated from the same sampled fits."""
    fits = [fit for dataset in load_datasets([data]) for fit in _sample_fits(dataset.table())]
    hours = {}
    for name in LEARNERS:
        model = make_peer_equivalent(name, seed=1)
        for table in make_warm_up_tables():
            model.fit_table(table)
        own_seconds = peer_seconds = 0.0
        with start_peer(PEER_TOOLS[name], peers) as peer:
            for table, sample, fit_count in fits:
                resampled_table = table.take(np.repeat(np.arange(len(table)), sample.copies))
                own_seconds += fit_count * measure_mean_seconds(lambda: model.fit_table(table, sample), 0.01)  # noqa: B023
                peer_seconds += (
                    fit_count * peer.run(resampled_table, table.X[:1], min_seconds=0.01).fit_seconds
                )
        hours[name] = (own_seconds / 3600, peer_seconds / 3600)
    return hours


def _sample_fits(table: Table) -> Iterator[tuple[Table, Sample, float]]:
    """Yield a plain fit and a bootstrap per condition, each with the number of fits that it represents."""
    rng = np.random.default_rng(0)
    for fold, (noise, level) in enumerate(SAMPLED_CONDITIONS):
        noisy_table = apply_noise(make_noise(noise), table, level, rng).table
        train = noisy_table.take(assign_folds(table.y, 5, np.random.default_rng(0)) != fold)
        bootstrap = Sample(np.bincount(rng.integers(len(train), size=len(train)), minlength=len(train)))
        yield train, Sample.from_row_count(len(train)), TOTAL_FOLD_COUNT / len(SAMPLED_CONDITIONS)
        yield train, bootstrap, BAG_COUNT * TOTAL_FOLD_COUNT / len(SAMPLED_CONDITIONS)
