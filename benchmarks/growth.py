"""How fit times grow with the row count, on generated data with 20% uniform label noise."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

from benchmarks.noise import Row, measure_growth
from benchmarks.sweeps import make_result_row
from noisesweep import Table, as_table_classifier, make_learner, make_noise
from noisesweep.components.noise import apply_noise
from noisesweep.plugins.learners import noisesweep_learners
from tests.support.generated_data import generate_data

DEFAULT_ROW_COUNT = 5_000
ROW_COUNTS = {"random_forest": 2_000, "svm": 500, "wittgenstein_ripper": 200, "wittgenstein_irep": 200}
CLASS_COUNT = 5
PART_ROW_COUNT, PART_ATTRIBUTE_COUNT = 50_000, 30
# Runs under either version. The first fit loads the kernels.
FIT_PART_SCRIPT = """
import json, sys, time, numpy, noisesweep
arrays, seconds = numpy.load(sys.argv[1]), []
X, y = arrays["X"], arrays["y"]
for row_count in (100, len(y) // 10, len(y)):
    model, start = noisesweep.make_learner("part"), time.process_time()
    model.fit(X[:row_count], y[:row_count])
    seconds.append(time.process_time() - start)
print(json.dumps([*seconds[1:], model.describe()]))
"""


def measure_learner_growth() -> list[Row]:
    """Time each learner on its usual row count and on ten times as many rows."""
    table = _add_noise(_generate_table(10 * DEFAULT_ROW_COUNT, 20))
    return [
        measure_growth(
            name,
            partial(_fit_learner, name),
            table.take(np.arange(10 * ROW_COUNTS.get(name, DEFAULT_ROW_COUNT))),
        )
        for name in noisesweep_learners()
        if name != "sklearn"
    ]


def compare_part_with_baseline(directory: Path, baseline: Path) -> list[Row]:
    """Compare the CPU time of `part` on large tables with that of the `baseline` command's installation."""
    X, y = make_classification(
        PART_ROW_COUNT, PART_ATTRIBUTE_COUNT, n_informative=10, n_classes=CLASS_COUNT, random_state=0
    )
    tables = {
        "rounded": _generate_table(PART_ROW_COUNT, PART_ATTRIBUTE_COUNT),
        "continuous": Table.from_frame(X, y),
    }
    rows, path = [], directory / "table.npz"
    for description, table in tables.items():
        np.savez(path, X=table.X, y=_add_noise(table).y)
        small_seconds, seconds, rules = _fit_part(Path(sys.executable), path)
        _, baseline_seconds, baseline_rules = _fit_part(baseline.with_name("python"), path)
        if rules != baseline_rules:
            raise AssertionError(f"Expected the baseline's rules on the {description} table; they differ.")
        rows.append(
            make_result_row(
                f"`part` on {PART_ROW_COUNT:,} noisy rows by {PART_ATTRIBUTE_COUNT}, {description} values",
                "3x",
                f"{baseline_seconds / seconds:.1f}x: {seconds:.1f} s against {baseline_seconds:.1f} s, "
                f"with equal rules; {seconds / small_seconds:.0f} times as long as on a tenth of the rows",
            )
        )
    return rows


def _generate_table(row_count: int, attribute_count: int) -> Table:
    return generate_data(
        row_count,
        class_count=CLASS_COUNT,
        seed=1,
        numeric_count=attribute_count,
        nominal_levels=(),
        ordinal_levels=(),
    ).table()


def _add_noise(table: Table) -> Table:
    return apply_noise(make_noise("uniform"), table, 0.2, np.random.default_rng(0)).table


def _fit_learner(name: str, table: Table) -> None:
    as_table_classifier(make_learner(name)).fresh(seed=1).fit_table(table)


def _fit_part(python: Path, path: Path) -> tuple[float, float, str]:
    """Return the CPU seconds for a tenth of the rows in `path` and for all of them, and the final rules."""
    output = subprocess.check_output([python, "-c", FIT_PART_SCRIPT, path], cwd=path.parent)
    return tuple(json.loads(output))
