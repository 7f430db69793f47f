"""Measure the aggregators and the trusted-row corrections on real label noise.

The default settings were chosen on the development half of the tables. Both halves are reported.
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
lazy from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.model_selection import cross_val_predict

import noisesweep as ns
from benchmarks.command import print_table
from benchmarks.data_split import HALVES, get_dataset_name, list_half
from noisesweep.plugins._shared.scaling import encode_numeric

MAX_ROW_COUNT = 1500
TRUSTED_FRACTIONS = (0.02, 0.05, 0.1, 0.2)
ANSWER_LIMITS = (1, 2, 3, 5, None)
# Run by an interpreter that has crowd-kit. It reads the answers from argv[1], and writes to argv[2].
CROWD_KIT_PROGRAM = """
import sys, time, warnings
import numpy as np, pandas as pd
from crowdkit.aggregation import DawidSkene

warnings.simplefilter("ignore")
answers = pd.DataFrame(np.load(sys.argv[1]), columns=["task", "worker", "label"])
start_time = time.process_time()
model = DawidSkene().fit(answers)
seconds = time.process_time() - start_time
probabilities = model.probas_.sort_index().sort_index(axis=1).to_numpy()
np.savez(sys.argv[2], probabilities=probabilities, seconds=seconds, iteration_count=len(model.loss_history_))
"""


class AnnotatedTable(NamedTuple):
    """`answers` is rows by annotators, and holds class indices, as `truth` does. `X` may be None."""

    name: str
    half: str
    answers: pd.DataFrame
    truth: np.ndarray
    X: pd.DataFrame | None


def measure_trusted_rows(directory: Path, max_row_count: int) -> None:
    """Print the forest's scores under each correction, from a 5-fold sweep of each table."""
    results = []
    for half in HALVES:
        for path in list_half(directory, half):
            frame = pd.read_csv(path).loc[:, :"noisy_label"]
            frame = frame.sample(min(max_row_count, len(frame)), random_state=0).sort_index()
            results.append(_sweep_corrections(frame).assign(half=half, table=get_dataset_name(path)))
    scores = pd.concat(results)
    by_table = scores.pivot_table("balanced_accuracy", ["half", "table"], "variant", sort=False)
    _print_frame("Balanced accuracy by table", by_table)
    for metric in ("balanced_accuracy", "accuracy"):
        means = scores.pivot_table(metric, "variant", "half", sort=False, margins=True).drop("All")
        regained_fractions = (means - means.loc["noisy"]) / (means.loc["clean"] - means.loc["noisy"])
        _print_frame(f"Mean {metric}", means.join(regained_fractions, rsuffix=" regained"))


def _sweep_corrections(frame: pd.DataFrame) -> pd.DataFrame:
    variants: dict[str, dict[str, Any]] = {"clean": {"noise": "none"}, "noisy": {}}
    for ensemble in ("none", "trusted_only", "gold_correction"):
        variants[f"{ensemble} 10%"] = {"ensemble": ensemble, "trusted__fraction": 0.1}
    relabelling = {"ensemble": "trusted_relabelling", "trusted__fraction": 0.1}
    variants["trusted_relabelling 10%, balance=0"] = relabelling | {"ensemble__balance": 0}
    for fraction in TRUSTED_FRACTIONS:
        variants[f"trusted_relabelling {fraction:.0%}"] = relabelling | {"trusted__fraction": fraction}
    defaults = {
        "dataset": frame,
        "target": "true_label",
        "observed": ["noisy_label"],
        "noise": "observed",
        "learner": "random_forest",
        "learner__trees": 100,
        "metrics": ["balanced_accuracy", "accuracy"],
        "protocol": {"folds": 5, "repeats": 1},
        "executor": "inline",
        "report": False,
        "tracking__enabled": False,
    }
    with (
        tempfile.TemporaryDirectory() as directory,
        redirect_stdout(log := io.StringIO()),
        redirect_stderr(log),
    ):
        return pd.concat(
            ns.sweep(**defaults | keys, results_dir=directory).assign(variant=variant)
            for variant, keys in variants.items()
        )


def load_annotated_tables(data_directory: Path) -> Iterator[AnnotatedTable]:
    """Yield the wide tables that have annotators or rules, and then the long ones."""
    for half in HALVES:
        for path in list_half(data_directory / "real_noise", half):
            frame = pd.read_csv(path)
            if (answers := frame.filter(regex="^(annotator|rule)_")).shape[1]:
                truth, classes = pd.factorize(frame["true_label"], sort=True)
                answers = answers.apply(classes.get_indexer).replace(-1, np.nan)
                X = frame.iloc[:, : frame.columns.get_loc("true_label")]
                yield AnnotatedTable(get_dataset_name(path), half, answers, truth, X)
    for half, name in zip(HALVES, ("dogs", "ducks"), strict=True):
        answers = pd.read_csv(data_directory / "crowd" / f"{name}.csv")
        answers = answers.pivot_table("label", "task", "worker", aggfunc="first")
        truth = pd.read_csv(data_directory / "crowd" / f"{name}_truth.csv", index_col="task")
        yield AnnotatedTable(name, half, answers, truth.iloc[:, 0].loc[answers.index].to_numpy(), None)


def measure_consensus(tables: list[AnnotatedTable]) -> None:
    """Print each method's consensus error, with all answers and with fewer answers for each row."""
    records = []
    for table in tables:
        is_rules = str(table.answers.columns[0]).startswith("rule_")
        for limit in (None,) if is_rules else ANSWER_LIMITS:
            answers = _limit_answers(table.answers, limit)
            labels = {
                method: ns.aggregate_labels(answers, method=method).rows["label"]
                for method in ("majority", "dawid_skene", "joint")
            }
            if table.X is not None:
                labels["joint with X"] = ns.aggregate_labels(answers, table.X).rows["label"]
                if limit in (3, None):
                    labels["CROWDLAB"] = _run_crowdlab(answers, table.X)
            errors = {method: np.mean(values != table.truth) for method, values in labels.items()}
            keys = {
                "half": table.half,
                "table": table.name,
                "answers": str(limit or "all"),
                "rules": is_rules,
            }
            records.append(keys | errors)
    all_errors = pd.DataFrame(records).set_index(["half", "table", "answers", "rules"])
    errors = all_errors.query("answers in ['3', 'all']")
    _print_frame("Consensus error", errors)
    summaries = {}
    for name, subset in {
        **dict(iter(errors.groupby("half"))),
        "both": errors,
        "both, without rules": errors.query("not rules"),
    }.items():
        means, means_with_attributes = subset.mean(), subset.dropna().mean()
        summaries[name] = {
            "joint with X / CROWDLAB": means_with_attributes["joint with X"]
            / means_with_attributes["CROWDLAB"],
            "joint - dawid_skene": means["joint"] - means["dawid_skene"],
        }
    _print_frame("Mean consensus error against the peers", pd.DataFrame(summaries).T)
    by_limit = all_errors.query("not rules").drop(columns="CROWDLAB").dropna().groupby("answers").mean()
    _print_frame("Mean consensus error by answers per row, on the crowd tables with attributes", by_limit)


def _limit_answers(answers: pd.DataFrame, limit: int | None) -> pd.DataFrame:
    """Keep at most `limit` random answers of each row."""
    ranks = (np.random.default_rng(0).random(answers.shape) + answers.isna()).rank(axis=1)
    return answers.where(ranks <= (limit or np.inf)).dropna(axis=1, how="all")


def _run_crowdlab(answers: pd.DataFrame, X: pd.DataFrame) -> np.ndarray:
    """Return CROWDLAB's labels, given 5-fold probabilities of logistic regression on the majority vote."""
    majority_labels = get_majority_vote_label(answers)
    points = encode_numeric(ns.Table.from_frame(X, majority_labels))
    model = LogisticRegression(max_iter=1000)
    probabilities = cross_val_predict(model, points, majority_labels, method="predict_proba")
    result = get_label_quality_multiannotator(
        answers, probabilities, return_detailed_quality=False, return_annotator_stats=False, verbose=False
    )
    return result["label_quality"]["consensus_label"].to_numpy()


def measure_dawid_skene(tables: list[AnnotatedTable], interpreter: str) -> None:
    """Print the agreement with crowd-kit's DawidSkene, and the ratio of CPU times on the same input."""
    datasets = {
        table.name: table.answers.T.reset_index(drop=True).T.stack().dropna().astype(int)
        for table in tables
        if not str(table.answers.columns[0]).startswith("rule_")
    }
    datasets |= {f"simulated {count:,}": _simulate_answers(count) for count in (10_000, 100_000, 1_000_000)}
    records = {}
    for name, answers in datasets.items():
        with tempfile.TemporaryDirectory() as directory:
            paths = Path(directory, "answers.npy"), Path(directory, "result.npz")
            np.save(paths[0], answers.reset_index().to_numpy(np.int64))
            subprocess.run([interpreter, "-c", CROWD_KIT_PROGRAM, *paths], check=True)
            peer = dict(np.load(paths[1]))
        ns.aggregate_labels(answers.head(1000), method="dawid_skene")
        start_time = time.process_time()
        probabilities = ns.aggregate_labels(answers, method="dawid_skene").probabilities.sort_index()
        seconds = time.process_time() - start_time
        matched_probabilities = ns.aggregate_labels(
            answers, method="dawid_skene", max_iterations=int(peer["iteration_count"]), tolerance=0
        ).probabilities.sort_index()
        difference = abs(matched_probabilities - peer["probabilities"]).max().max()
        records[name] = {
            "seconds": seconds,
            "times faster": peer["seconds"] / seconds,
            "same labels": np.mean(probabilities.to_numpy().argmax(1) == peer["probabilities"].argmax(1)),
            "largest difference at equal iterations": f"{difference:.0e}",
            "crowd-kit's iterations": int(peer["iteration_count"]),
        }
    _print_frame("dawid_skene against crowd-kit", pd.DataFrame.from_dict(records, orient="index"))


def _simulate_answers(answer_count: int) -> pd.Series:
    """Return five answers for each task, of four classes, from annotators with about 1,000 answers each."""
    rng = np.random.default_rng(0)
    tasks, error_rates = np.arange(answer_count) // 5, rng.uniform(0.1, 0.6, answer_count // 1000)
    annotators = (
        rng.integers(len(error_rates), size=answer_count // 5)[tasks] + np.arange(answer_count)
    ) % len(error_rates)
    truth = rng.integers(4, size=answer_count // 5)[tasks]
    shifts = (rng.random(answer_count) < error_rates[annotators]) * rng.integers(1, 4, answer_count)
    return pd.Series((truth + shifts) % 4, pd.MultiIndex.from_arrays([tasks, annotators]))


def _print_frame(title: str, frame: pd.DataFrame) -> None:
    print_table(title, frame.round(3).reset_index().to_dict("records"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains real_noise/ and crowd/")
    parts = ("consensus", "speed", "trusted")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--max-rows", type=int, default=MAX_ROW_COUNT, help="of each table in the trusted part"
    )
    parser.add_argument(
        "--crowd-kit", default=sys.executable, metavar="PYTHON", help="an interpreter with it"
    )
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        tables = list(load_annotated_tables(arguments.data))
        if "consensus" in arguments.parts:
            measure_consensus(tables)
        if "speed" in arguments.parts:
            measure_dawid_skene(tables, arguments.crowd_kit)
        if "trusted" in arguments.parts:
            measure_trusted_rows(arguments.data / "real_noise", arguments.max_rows)


if __name__ == "__main__":
    main()
