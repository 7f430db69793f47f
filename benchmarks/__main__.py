"""Run benchmarks, and print their results as Markdown tables. docs/performance.md describes them."""

import argparse
import tempfile
import time
from collections.abc import Callable
from inspect import signature
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import agreement, commands, forest, growth, learners, loading, noise, study, sweeps, tuning
from benchmarks.command import print_table
from benchmarks.sweeps import Row, make_result_row

# noisemodel is not on conda-forge, so this baseline is a recorded time.
NOISEMODEL_SECONDS_PER_LEVEL = 8.9
PATH_OPTIONS = {
    "data": "the directory of the 36 data sets of Sáez and Romero-Béjar",
    "mixed": "a directory of data sets that have nominal attributes or missing values",
    "peers": "the conda environment that holds R and its packages",
    "intelex": "a Python interpreter that has scikit-learn-intelex",
    "reference": "the directory of the peers' stored predictions",
    "baseline": "the noisesweep command of commit aa325a2",
}


def estimate_study_cost(data: Path, peers: Path) -> list[Row]:
    hours = study.estimate_hours(data, peers)
    hours["all four"] = tuple(map(sum, zip(*hours.values(), strict=True)))
    return [
        make_result_row(
            f"The study's fits, {name}",
            "20x" * (name == "all four"),
            f"{peer_hours / our_hours:.0f}x: {our_hours:.2f} CPU hours against {peer_hours:.1f}",
        )
        for name, (our_hours, peer_hours) in hours.items()
    ]


def time_noise_models(data: Path) -> list[Row]:
    seconds = float(str(noise.time_nine_levels(data / "wqwhite.dat")[0]["seconds"]))
    slowest_model = noise.time_simple_models()[0]
    return [
        make_result_row(
            "Nine levels of `neighborwise` on wqwhite, against R",
            "100x",
            f"{9 * NOISEMODEL_SECONDS_PER_LEVEL / seconds:.0f}x: {seconds} s",
        ),
        make_result_row(
            "The slowest simple noise model on 100,000 rows by 20",
            "1 s",
            f"{slowest_model['seconds']} s (`{slowest_model['model']}`)",
        ),
    ]


# Arguments are passed by name: any of PATH_OPTIONS, and a temporary `directory`.
BENCHMARKS: dict[str, Callable[..., list[Row]]] = {
    "commands": commands.time_commands,
    "start-up": sweeps.time_start_up,
    "overhead": sweeps.time_trivial_cells,
    "finished": sweeps.time_finished_sweep,
    "workers": sweeps.time_two_workers,
    "large": sweeps.time_large_tables,
    "study": estimate_study_cost,
    "study-baseline": study.compare_with_baseline,
    "part-baseline": growth.compare_part_with_baseline,
    "tuning": tuning.compare_tuning,
    "learners": learners.compare_with_peers,
    "forest": forest.compare_with_intelex,
    "agreement": agreement.compare_with_references,
    "noise": time_noise_models,
    "neighbours": noise.time_neighbour_search,
    "detectors": noise.compare_with_cleanlab,
    "loading": lambda directory: loading.measure_loading(directory),
    "growth": lambda: (
        growth.measure_learner_growth() + noise.measure_noise_growth() + noise.measure_filter_growth()
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", choices=BENCHMARKS, metavar="NAME", help="any of: %(choices)s")
    for option, description in PATH_OPTIONS.items():
        parser.add_argument(f"--{option}", type=lambda text: Path(text).absolute(), help=description)
    arguments = vars(parser.parse_args())
    for name in arguments["names"]:
        for option, parameter in signature(BENCHMARKS[name]).parameters.items():
            if option in PATH_OPTIONS and parameter.default is parameter.empty and not arguments[option]:
                parser.error(f"{name} requires --{option}, {PATH_OPTIONS[option]}")
    for name in arguments["names"]:
        with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
            paths = {option: arguments[option] for option in PATH_OPTIONS} | {"directory": Path(directory)}
            options = paths.keys() & signature(BENCHMARKS[name]).parameters
            start = time.perf_counter()
            rows = BENCHMARKS[name](**{option: paths[option] for option in options})
            print_table(f"{name} ({time.perf_counter() - start:.0f} s)", rows)


if __name__ == "__main__":
    main()
