"""Print the tables of docs/reproduction.md, from the results of the two papers' presets.

python -m benchmarks.reproduction saez2022 RESULTS_DIR PUBLISHED.csv
python -m benchmarks.reproduction alharbi2024 RESULTS_DIR

PUBLISHED.csv holds the authors' accuracy for each data set, in the exported columns.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.command import print_table
from noisesweep import load_results

# The data sets on which a defect of the R package changed the published noise.
AFFECTED_DATASETS = {
    "neighborwise": ["pageblocks", "transfusion"],
    "nonlinearwise": ["energyheat", "leaf", "libras", "userkw", "ionosphere", "segment"],
}
CELL_COLUMNS = ["noise", "level", "learner", "ensemble"]
SMALL_DATASETS = ["iris", "seeds", "wine", "wireless_indoor"]


def print_saez_tables(results: pd.DataFrame, published_results: pd.DataFrame) -> None:
    clean_results = [results.query("level == 0").assign(noise=noise) for noise in AFFECTED_DATASETS]
    results = pd.concat([results.query("level > 0"), *clean_results])
    pairs = results.merge(published_results, on=["dataset", *CELL_COLUMNS], suffixes=("", "_published"))
    pairs["gap"] = pairs["accuracy"] - pairs["accuracy_published"]
    is_affected = pd.Series([pair.dataset in AFFECTED_DATASETS[pair.noise] for pair in pairs.itertuples()])
    for title, cells in (("Unaffected sets", pairs[~is_affected]), ("All sets", pairs)):
        gaps = cells.groupby(CELL_COLUMNS)["gap"].mean()
        print(f"\n{title}: {len(gaps)} means, mean gap {gaps.mean():+.4f}, absolute {gaps.abs().mean():.4f}")
        print(gaps.loc[gaps.abs().nlargest(5).index].round(4).to_string())
    affected_gaps = pairs[is_affected].query("level > 0").groupby(["noise", "dataset"])["gap"].mean()
    print(affected_gaps.round(3).to_string())
    for noise, cells in pairs.groupby("noise"):
        means = cells.pivot_table("accuracy", ["learner", "ensemble"], "level")
        means = means.sort_index(ascending=[True, False]).rename(index={"none": ""})
        _print_level_table(str(noise), means, ".4f")


def print_alharbi_tables(results: pd.DataFrame) -> None:
    for metric in ("accuracy", "f_measure"):
        _print_level_table(f"Mean {metric}", results.pivot_table(metric, "learner", "level"), ".4f")
    accuracy = results.pivot_table("accuracy", ["level", "dataset"], "learner").round(10)
    _print_level_table("Mean rank", accuracy.rank(axis=1, ascending=False).groupby("level").mean().T, ".2f")
    gaps = (accuracy["c45"] - accuracy["cart"]).loc[0]
    print(f"\nClean data: c45 beats cart on {(gaps > 0).sum()} sets, and ties on {(gaps == 0).sum()}.")
    small_results = results[results["dataset"].isin(SMALL_DATASETS)]
    f_measure = small_results.pivot_table("f_measure", "dataset", ["learner", "level"])
    _print_level_table("F-measure, c45 minus cart", f_measure["c45"] - f_measure["cart"], "+.3f")


def _print_level_table(title: str, table: pd.DataFrame, number_format: str) -> None:
    rows = [
        {"": " + ".join(filter(None, name)) if isinstance(name, tuple) else name}
        | {f"{level:.0%}": format(value, number_format) for level, value in values.items()}
        for name, values in table.iterrows()
    ]
    print_table(title, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paper", choices=["saez2022", "alharbi2024"])
    parser.add_argument("results", type=Path)
    parser.add_argument("published", type=Path, nargs="?")
    arguments = parser.parse_args()
    if arguments.paper == "alharbi2024":
        print_alharbi_tables(load_results(arguments.results))
    elif arguments.published is None:
        parser.error("saez2022 requires the argument `published`")
    else:
        print_saez_tables(load_results(arguments.results), pd.read_csv(arguments.published))


if __name__ == "__main__":
    main()
