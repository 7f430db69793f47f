"""Time the noise models and filters in CPU seconds on one thread, excluding imports and compilation."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
lazy from cleanlab.filter import find_label_issues
lazy from sklearn.datasets import make_blobs
lazy from sklearn.ensemble import RandomForestClassifier
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.model_selection import cross_val_predict
lazy from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler

from benchmarks.command import isolate_measurement, print_table
from noisesweep import Table, load_dataset, make_filter, make_noise
from noisesweep.components.noise import apply_noise
from noisesweep.plugins._shared.neighbours import find_neighbours
from noisesweep.plugins.filters import noisesweep_filters
from noisesweep.plugins.noise import noisesweep_noise_models
from tests.support.generated_data import generate_data

Row = dict[str, object]

LEVEL = 0.2
NINE_LEVELS = tuple(step / 20 for step in range(1, 10))
WARM_UP_ROWS = 300
NEIGHBOUR_MODELS = {"neighborwise", "nearest_enemy", "hubness"}
NETWORK_MODELS = {"low_confidence", "hardest", "model_prediction"}
# One model for each kind of work, with the rows of its smaller run.
ROW_COUNT_BY_MODEL = {
    "uniform": 20_000,
    "per_class_uniform": 20_000,
    "next_class": 20_000,
    "quadrant": 20_000,
    "attribute_gaussian": 20_000,
    "adjacent_bin": 20_000,
    "neighborwise": 2_000,
    "hardest": 2_000,
    "nonlinearwise": 1_000,
    "border_gaussian": 1_000,
}
FILTER_ROWS = 2_000


def time_simple_models(row_count: int = 100_000) -> list[Row]:
    """Time every model that needs no SVM, network or neighbour search, slowest first."""
    table = _generate_table(row_count)
    seconds = {
        name: _measure_seconds(partial(_run_noise, name, (LEVEL,)), table)
        for name in noisesweep_noise_models().keys() - NEIGHBOUR_MODELS - NETWORK_MODELS - {"observed"}
        if getattr(getattr(make_noise(name), "supports", None), "max_rows", None) is None
    }
    return [
        {"model": name, "seconds": round(seconds[name], 3)}
        for name in sorted(seconds, key=seconds.__getitem__, reverse=True)
    ]


def time_nine_levels(file: Path, model: str = "neighborwise") -> list[Row]:
    table = load_dataset(str(file)).table()
    seconds = _measure_seconds(partial(_run_noise, model, NINE_LEVELS), table)
    return [{"model": model, "data": file.stem, "rows": len(table), "seconds": round(seconds, 3)}]


def measure_noise_growth(scale: float = 1) -> list[Row]:
    return [
        measure_growth(
            name, partial(_run_noise, name, (LEVEL,)), _generate_table(round(10 * row_count * scale))
        )
        for name, row_count in ROW_COUNT_BY_MODEL.items()
    ]


def measure_filter_growth(scale: float = 1) -> list[Row]:
    """Time each filter at two table sizes, on labels with uniform noise."""
    clean_table = _generate_table(round(10 * FILTER_ROWS * scale))
    table = apply_noise(make_noise("uniform"), clean_table, LEVEL, np.random.default_rng(0)).table
    names = [name for name in noisesweep_filters() if name != "none" and not make_filter(name).needs]
    return [measure_growth(name, partial(_run_filter, name), table) for name in names]


def time_neighbour_search(
    row_count: int = 10_000, attribute_counts: tuple[int, ...] = (4, 20, 384), k: int = 3
) -> list[Row]:
    """Measure the speed-up over scikit-learn's neighbour search, on embedding-like clusters."""
    results: list[Row] = []
    for attribute_count in attribute_counts:
        table = Table.from_frame(
            *make_blobs(row_count, attribute_count, centers=10, cluster_std=8, random_state=0)
        )
        find_neighbours(table.X, k)  # The warm-up table is too small to compile every kernel.
        peer_seconds = _measure_seconds(
            lambda sample: NearestNeighbors(n_neighbors=k).fit(sample.X).kneighbors(), table
        )
        workloads = {
            "the search": lambda sample: find_neighbours(sample.X, k),
            "enn": partial(_run_filter, "enn"),
            "neighborwise": partial(_run_noise, "neighborwise", (LEVEL,)),
        }
        ratios = {
            name: f"{peer_seconds / _measure_seconds(workload, table):.1f}x"
            for name, workload in workloads.items()
        }
        results.append(
            {"attributes": attribute_count, "scikit-learn's seconds": round(peer_seconds, 3)} | ratios
        )
    return results


def compare_with_cleanlab(row_count: int = 5000) -> list[Row]:
    """Time each detector against cleanlab on 5-fold probabilities of a similar scikit-learn model."""

    def run_cleanlab(model: object, table: Table) -> object:
        probabilities = cross_val_predict(
            make_pipeline(StandardScaler(), model), table.X, table.y, method="predict_proba"
        )
        return find_label_issues(table.y, probabilities, n_jobs=1)

    table = apply_noise(
        make_noise("uniform"), _generate_table(row_count), LEVEL, np.random.default_rng(0)
    ).table
    forest = RandomForestClassifier(100)
    comparisons: list[tuple[str, dict[str, object], object]] = [
        ("confident_learning", {}, LogisticRegression(max_iter=1000)),
        ("confident_learning", {"learner": {"name": "random_forest", "trees": 100}}, forest),
        ("simifeat", {}, KNeighborsClassifier(10)),
    ]
    results: list[Row] = []
    for name, parameters, model in comparisons:
        workload = partial(_run_filter, name, **parameters)
        workload(table)
        seconds, peer_seconds = (
            _measure_seconds(workload, table),
            _measure_seconds(partial(run_cleanlab, model), table),
        )
        results.append(
            {
                "filter": name,
                "model": model,
                "seconds": round(seconds, 3),
                "times faster": round(peer_seconds / seconds, 1),
            }
        )
    return results


def measure_growth(name: str, workload: Callable[[Table], None], table: Table) -> Row:
    small_seconds, large_seconds = (
        _measure_seconds(workload, _take_first_rows(table, len(table) // 10)),
        _measure_seconds(workload, table),
    )
    return {
        "name": name,
        "rows": len(table) // 10,
        "seconds": round(small_seconds, 4),
        "seconds at 10x": round(large_seconds, 4),
        "growth": round(large_seconds / small_seconds, 1),
    }


def _generate_table(row_count: int) -> Table:
    return generate_data(
        row_count, class_count=5, seed=1, numeric_count=20, nominal_levels=(), ordinal_levels=()
    ).table()


def _take_first_rows(table: Table, row_count: int) -> Table:
    """Return the first `row_count` rows as a new table with an empty cache."""
    return table.take(np.arange(min(row_count, len(table))))


def _measure_seconds(workload: Callable[[Table], object], table: Table) -> float:
    workload(_take_first_rows(table, WARM_UP_ROWS))
    uncached_table = _take_first_rows(table, len(table))
    start = time.process_time()
    workload(uncached_table)
    return time.process_time() - start


def _run_noise(name: str, levels: tuple[float, ...], table: Table) -> None:
    model = make_noise(name)
    for level in levels:
        apply_noise(model, table, level, np.random.default_rng(0))


def _run_filter(name: str, table: Table, **parameters: object) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        make_filter(name, **parameters).suspects(table, np.random.default_rng(0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a data file for nine levels of neighborwise")
    parser.add_argument("--reuse-compiled", action="store_true", help="trust Numba's cache, to start sooner")
    arguments = parser.parse_args()
    with isolate_measurement(arguments.reuse_compiled):
        print_table("Noise models on 100,000 rows by 20 attributes", time_simple_models())
        if arguments.file:
            print_table("Nine levels", time_nine_levels(arguments.file))
        print_table("Neighbours of 10,000 rows, against scikit-learn", time_neighbour_search())
        print_table("Noise models at 1x and 10x rows", measure_noise_growth())
        print_table("Detectors on 5,000 rows, against cleanlab", compare_with_cleanlab())
        print_table("Filters at 1x and 10x rows", measure_filter_growth())


if __name__ == "__main__":
    main()
