"""The review on real label noise, with `true_label` as the reviewer, and the page's latency.

python -m benchmarks.review DIRECTORY [--half HALF...] [--only PART...] [--repeats COUNT]

DIRECTORY holds real_noise and text. The settings were chosen on the development half of data_split.py.
"""

import argparse
import copy
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from playwright.sync_api import sync_playwright
from scipy.stats import binomtest

import noisesweep as ns
from benchmarks.audit import REAL_ROWS, predict_out_of_bag
from benchmarks.command import print_table
from benchmarks.data_split import HALVES, get_dataset_name, list_half
from tests.support.generated_data import generate_data

BATCH_SIZE, REVIEWED_FRACTIONS, RANDOM_VERDICT_COUNT = 10, (0.1, 0.2), 100
LARGE_ROW_COUNT, KEY_PRESS_COUNT = 100_000, 30
TIME_KEY_PRESS = """async (pause) => {
  await new Promise((resolve) => setTimeout(resolve, pause));
  const start = performance.now();
  await new Promise((resolve) => {
    new MutationObserver(resolve).observe(document.getElementById("row"), { childList: true });
    document.dispatchEvent(new KeyboardEvent("keydown", { key: accept.disabled ? "k" : "a" }));
  });
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""

type Record = dict[str, object]


def iterate_tables(data_directory: Path, half: str) -> Iterator[tuple[str, ns.Table, pd.Series]]:
    """Yield each table's name, its rows with their noisy labels, and their true labels."""
    for path in list_half(data_directory / "real_noise", half):
        frame = pd.read_csv(path)
        frame = frame.sample(min(REAL_ROWS, len(frame)), random_state=0).sort_index(ignore_index=True)
        table = ns.Table.from_frame(frame.loc[:, :"true_label"].iloc[:, :-1], frame["noisy_label"])
        yield get_dataset_name(path), table, frame["true_label"]


def measure_yield(table: ns.Table, true_labels: pd.Series, repeat_count: int) -> Record:
    """Return the fraction of reviewed rows that are errors, for each ranking and effort."""
    error_mask, review = (
        np.array(table.classes)[table.y] != true_labels.to_numpy(),
        ns.Review.from_table(table),
    )
    rankings = {
        "cleanlab": np.argsort(get_label_quality_scores(table.y, predict_out_of_bag(table)), kind="stable"),
        "audit": np.argsort(-review.get_result().rows["score"].to_numpy(), kind="stable"),
    }
    reviewed_rows: list[int] = []
    while len(reviewed_rows) < max(REVIEWED_FRACTIONS) * len(table):
        review.record_labels(true_labels.loc[rows := review.select_rows(BATCH_SIZE)])
        reviewed_rows += rows.tolist()
    rankings |= {"review": np.array(reviewed_rows), "ceiling": np.argsort(~error_mask)}
    return {
        f"{name}, {fraction:.0%}": error_mask[ranking[: int(fraction * len(table))]].mean()
        for fraction in REVIEWED_FRACTIONS
        for name, ranking in rankings.items()
    }


def measure_interval(table: ns.Table, true_labels: pd.Series, repeat_count: int) -> Record:
    """Return the coverage, width and bias with 100 random verdicts, alone and among 200 on suspects."""
    error_mask, initial_review = np.array(table.classes)[table.y] != true_labels, ns.Review.from_table(table)
    record: Record = {}
    for name, batch_count, suspect_count in (("alone", 1, 0), ("mixed", 10, 20)):
        trials = []
        for seed in range(repeat_count):
            review, random_rows = copy.deepcopy(initial_review), []
            review._selector.seed_draws(seed)  # This avoids repeating the audit for each seed.
            for _ in range(batch_count):
                review.record_labels(true_labels.loc[review.select_rows(suspect_count)])
                rows = review.select_rows(RANDOM_VERDICT_COUNT // batch_count, strategy="random")
                review.record_labels(true_labels.loc[rows])
                random_rows += rows.tolist()
            result, rate = review.get_result(), error_mask.mean()
            sample = error_mask.sample(RANDOM_VERDICT_COUNT, random_state=seed) if suspect_count else None
            error_count = int((error_mask[random_rows] if sample is None else sample).sum())
            wilson = binomtest(error_count, RANDOM_VERDICT_COUNT).proportion_ci(method="wilson")
            low, high = result.noise_rate_interval
            trials.append(
                [low <= rate <= high, high - low, wilson.high - wilson.low, result.noise_rate - rate]
            )
        coverage, width, wilson_width, bias = np.mean(trials, axis=0)
        record |= {
            f"coverage, {name}": coverage,
            f"width / Wilson's, {name}": width / wilson_width,
            f"bias, {name}": bias,
        }
    return record


def measure_latency(frame: pd.DataFrame, description: str) -> Record:
    """Audit `frame`, and time the page in Chromium from a key press to the next row."""
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        frame.to_csv(Path(directory, "rows.csv"), index=False)
        command = Path(sys.executable).with_name("noisesweep")
        subprocess.run([command, "audit", "rows.csv"], cwd=directory, check=True, capture_output=True)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        with subprocess.Popen(
            [command, "review", "--port", "0"], cwd=directory, stdout=PIPE, text=True
        ) as server:
            try:
                page.goto(next(line for line in server.stdout or () if "http://" in line).split()[-1])
                page.wait_for_selector("article")
                record: Record = {"rows": description, "start-up, s": time.perf_counter() - start}
                for name, pause in (("after 0.5 s", 500), ("at once", 0)):
                    seconds = [page.evaluate(TIME_KEY_PRESS, pause) for _ in range(KEY_PRESS_COUNT)]
                    record |= {f"median, {name}": np.median(seconds), f"maximum, {name}": max(seconds)}
            finally:
                server.terminate()
    return record


def iterate_large_frames(data_directory: Path) -> Iterator[tuple[pd.DataFrame, str]]:
    dataset = generate_data(LARGE_ROW_COUNT, class_count=5, seed=0, numeric_count=46)
    yield dataset.X.assign(label=ns.corrupt(dataset.X, dataset.y, level=0.1).y), "100,000 by 50, 5 classes"
    # Each text joins two banking queries of one class.
    groups = pd.read_csv(data_directory / "text/banking.csv.gz").groupby("category")
    first, second = (
        groups.sample(LARGE_ROW_COUNT // len(groups) + 1, replace=True, random_state=seed).reset_index()
        for seed in range(2)
    )
    texts = (first["text"] + " " + second["text"]).to_frame()
    labels = ns.corrupt(np.zeros((len(texts), 1)), first["category"], level=0.1).y
    yield texts.assign(label=labels).sample(LARGE_ROW_COUNT, random_state=0), "100,000 texts, 38 classes"


def main() -> None:
    parts = {"yield": measure_yield, "interval": measure_interval}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--half", nargs="+", choices=HALVES, default=HALVES)
    parser.add_argument("--only", nargs="+", choices=[*parts, "latency"], default=[*parts, "latency"])
    parser.add_argument("--repeats", type=int, default=80, help="random samples for each table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' warnings about rare classes.
    for part in (part for part in parts if part in arguments.only):
        frame = pd.DataFrame(
            {"half": half, "table": name, **parts[part](table, true_labels, arguments.repeats)}
            for half in arguments.half
            for name, table, true_labels in iterate_tables(arguments.directory, half)
        )
        means = [
            frame.groupby("half", as_index=False).mean(numeric_only=True),
            frame.mean(numeric_only=True).to_frame().T.assign(half="all"),
        ]
        print_table(part, pd.concat([frame, *means]).fillna("mean").round(3).to_dict("records"))
    if "latency" in arguments.only:
        frame = pd.DataFrame(measure_latency(*entry) for entry in iterate_large_frames(arguments.directory))
        print_table("seconds from a key press to the next row", frame.round(3).to_dict("records"))


if __name__ == "__main__":
    main()
