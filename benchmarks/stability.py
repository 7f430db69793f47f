"""Simulated error rates of the report's findings, and coverage of its crossing intervals.

python -m benchmarks.stability [--sweeps N]
"""

import argparse
import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisesweep import FloatArray
from noisesweep.plugins.report_sections.aligned import align_results
from noisesweep.plugins.report_sections.findings import describe_leads
from noisesweep.plugins.report_sections.leads import find_crossing
from noisesweep.plugins.report_sections.sections.scores import Robustness
from noisesweep.report import ReportInput
from noisesweep.stats.cells import label_cells

LEVELS = np.array([0, 0.1, 0.2, 0.3, 0.4])
TRUE_CROSSING = 0.23
ADVANTAGE_SLOPE = 0.3
FOLD_COUNT, REPEAT_COUNT, ROW_COUNT = 5, 3, 200


class Design(NamedTuple):
    """A simulated sweep. With one data set, scores come from cross-validating real classifiers."""

    dataset_count: int
    method_count: int
    has_heavy_tails: bool = False


DESIGNS = [Design(1, 2), Design(3, 2), Design(5, 4), Design(12, 2), Design(12, 2, True), Design(36, 5)]


def simulate_means(design: Design, rng: np.random.Generator) -> FloatArray:
    """Return accuracies with equal expectations, of shape (data sets, methods, levels, 1)."""

    def draw_errors(*shape: int) -> FloatArray:
        return 0.01 * (rng.standard_t(3, shape) if design.has_heavy_tails else rng.normal(size=shape))

    shape = design.dataset_count, design.method_count
    dataset_effects = rng.uniform(0.7, 0.9, (design.dataset_count, 1, 1))
    return (dataset_effects - LEVELS / 2 + draw_errors(*shape, 1) + draw_errors(*shape, len(LEVELS)))[
        ..., None
    ]


def simulate_folds(design: Design, rng: np.random.Generator) -> FloatArray:
    """Cross-validate nearest-mean classifiers, each on its own, equally informative, attributes.

    Return the accuracies, of shape (1, methods, levels, folds of all repeats).
    """
    signs = rng.permutation(np.resize([-1, 1], ROW_COUNT))
    attributes = rng.normal(size=(design.method_count, ROW_COUNT, 4)) + 0.4 * signs[:, None]
    scores = []
    for _ in range(REPEAT_COUNT):
        for is_test in rng.permutation(ROW_COUNT) % FOLD_COUNT == np.arange(FOLD_COUNT)[:, None]:
            labels = np.where(rng.random(ROW_COUNT) < LEVELS[:, None], -signs, signs)[:, ~is_test]
            margins = labels @ attributes[:, ~is_test] @ attributes[:, is_test].swapaxes(1, 2)
            scores.append((np.sign(margins) == signs[is_test]).mean(axis=2))
    return np.stack(scores, axis=-1)[None]


def simulate_sweeps(design: Design, sweep_count: int, slope: float) -> Iterator[ReportInput]:
    """Yield sweeps in which the first method's expected lead is `slope` * (TRUE_CROSSING - level)."""
    rng = np.random.default_rng(list(design))
    keys = product(range(design.dataset_count), range(design.method_count), LEVELS)
    cells = pd.DataFrame(keys, columns=["dataset", "learner", "level"])
    cells = label_cells(cells.assign(noise=np.where(cells["level"] > 0, "uniform", "none"), cell=cells.index))
    splits = pd.DataFrame(product(range(REPEAT_COUNT), range(FOLD_COUNT)), columns=["repeat", "fold"])
    for _ in range(sweep_count):
        scores = (simulate_folds if design.dataset_count == 1 else simulate_means)(design, rng)
        scores[:, 0] += slope * (TRUE_CROSSING - LEVELS[:, None])
        scores[:, 2:] -= slope / 2  # Where two methods cross, the others are clearly worse.
        means, folds = scores.mean(axis=-1), None
        if design.dataset_count == 1:
            folds = cells[["cell"]].merge(splits, how="cross").assign(accuracy=scores.ravel()).copy
        sweep_cells = cells.assign(accuracy=means.ravel(), ela=((1 - means) / means[..., :1]).ravel())
        yield ReportInput(sweep_cells, {"accuracy": True, "ela": False}, folds)


def names_leader(source: ReportInput) -> bool:
    """Return whether the findings on accuracy or on robustness name a leader."""
    robustness = Robustness().build(source)
    findings = [*describe_leads(align_results(source)), *(robustness.findings if robustness else ())]
    return bool(re.search(r"has the highest|lead passes|ELA: \d+ under", " ".join(findings)))


def measure_design(design: Design, sweep_count: int) -> dict[str, float]:
    """Return the false leader rate, the crossing interval's coverage, and the power to name a crossing."""
    is_covered, is_named = [], []
    for source in simulate_sweeps(design, sweep_count, ADVANTAGE_SLOPE):
        results = align_results(source)
        if crossing := find_crossing(results, results.main_arrays[0], 0, 1, np.arange(len(LEVELS))):
            is_covered.append(crossing.low <= TRUE_CROSSING <= crossing.high)
        is_named.append("lead passes" in describe_leads(results)[0])
    return {
        "false leader": float(np.mean(list(map(names_leader, simulate_sweeps(design, sweep_count, 0))))),
        "interval coverage": float(np.mean(is_covered)),
        "true crossing named": float(np.mean(is_named)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=1000, help="simulated sweeps for each design")
    sweep_count = parser.parse_args().sweeps
    for design in DESIGNS:
        rates = measure_design(design, sweep_count)
        print(design, *(f"{name}: {rate:.1%}" for name, rate in rates.items()), sep="  ", flush=True)


if __name__ == "__main__":
    main()
