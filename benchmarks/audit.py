"""`robust_stack` beside cleanlab: error detection, rate estimation, accuracy under noise, and speed.

python -m benchmarks.audit DIRECTORY [--half development] [--only PART...]

DIRECTORY holds saez2022, alharbi2024, mixed, real_noise and text. data_split.py selects the data sets.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from cleanlab.count import compute_confident_joint
from cleanlab.filter import find_label_issues
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import noisesweep as ns
from benchmarks.command import isolate_measurement, print_table
from benchmarks.data_split import HALVES, PLANTED_NOISE_DIRECTORIES, get_dataset_name, list_half
from benchmarks.processes import measure_noisesweep
from noisesweep.components.noise import apply_noise
from noisesweep.components.supports import get_decline_reason
from noisesweep.plugins._shared.duplicate_rows import group_duplicate_rows
from noisesweep.plugins._shared.folds import assign_folds
from noisesweep.plugins._shared.scaling import encode_numeric
from noisesweep.plugins.audit.stack.stack import Stack
from tests.support.generated_data import generate_data

NOISES = ("uniform", "next_class", "nearest_enemy")
# Each set has one pair of levels under each noise, in turn.
LEVELS = ((0.05, 0.2), (0.1, 0.3))
PLANTED_ROWS, REAL_ROWS, TIMED_ROWS = 1200, 1500, (5000, 10_000)
# Generated Gaussian classes without errors: row counts, class counts, and distances between the class means.
OVERLAP_GRID = ((300, 1200), (2, 3, 5), (1, 1.5, 2, 3, 4))

type Row = dict[str, object]


def make_comparison_row(
    description: str, stack_value: float, peer_value: float, result: str, reach: str, goal: str
) -> Row:
    figures = {"`robust_stack`": f"{stack_value:.3f}", "Peer": f"{peer_value:.3f}"}
    return {"What": description, **figures, "Result": result, "Reach": reach, "Goal": goal}


def make_result_row(description: str, result: str, reach: str) -> Row:
    return {
        "What": description,
        "`robust_stack`": "",
        "Peer": "",
        "Result": result,
        "Reach": reach,
        "Goal": "",
    }


def iterate_datasets(
    data_directory: Path, half: str, max_rows: int
) -> Iterator[tuple[str, ns.Table, np.random.Generator]]:
    paths = [
        path
        for directory in PLANTED_NOISE_DIRECTORIES
        for path in list_half(data_directory / directory, half)
    ]
    for seed, path in enumerate(paths):
        table, rng = ns.load_dataset(path).table(), np.random.default_rng(seed)
        yield get_dataset_name(path), table.take(np.sort(rng.permutation(len(table))[:max_rows])), rng


def list_applicable_noises(table: ns.Table) -> list[ns.NoiseModel]:
    return [noise for noise in map(ns.make_noise, NOISES) if not get_decline_reason(noise, table)]


def compute_stack_scores(table: ns.Table) -> Any:
    return ns.make_filter("robust_stack").judge(table, np.random.default_rng(0)).scores  # type: ignore[attr-defined]


def encode_labels(table: ns.Table) -> ns.IntArray:
    return np.unique(table.y, return_inverse=True)[1]


def predict_out_of_fold(model: Any, table: ns.Table, scale: bool = True) -> ns.FloatArray:
    fold_indices = assign_folds(table.y, 5, np.random.default_rng(0))
    splits = [
        (np.flatnonzero(fold_indices != fold), np.flatnonzero(fold_indices == fold)) for fold in range(5)
    ]
    return cross_val_predict(
        model, encode_numeric(table, scale), encode_labels(table), cv=splits, method="predict_proba"
    )


def predict_out_of_bag(table: ns.Table) -> ns.FloatArray:
    """Return out-of-bag probabilities, which are more accurate and faster than five-fold ones."""
    forest = RandomForestClassifier(200, oob_score=True, random_state=0)
    return forest.fit(encode_numeric(table), table.y).oob_decision_function_


def compute_self_confidence_scores(table: ns.Table, probabilities: ns.FloatArray) -> ns.FloatArray:
    """Return the error scores of cleanlab's default ranking, self-confidence."""
    return 1 - probabilities[np.arange(len(table)), encode_labels(table)]


def compute_miss_rate(error_mask: ns.BoolArray, scores: ns.FloatArray) -> float:
    return 1 - error_mask[np.argsort(-scores, kind="stable")[: error_mask.sum()]].mean()


def iterate_planted_tables(data_directory: Path, half: str) -> Iterator[tuple[ns.Table, ns.BoolArray]]:
    """Yield each data set under each noise and level, with the mask of its wrong labels."""
    for dataset_index, (_, clean_table, rng) in enumerate(
        iterate_datasets(data_directory, half, PLANTED_ROWS)
    ):
        for noise_index, noise in enumerate(list_applicable_noises(clean_table), dataset_index):
            for level in LEVELS[noise_index % 2]:
                table = apply_noise(noise, clean_table, level, rng).table
                yield table, table.y != clean_table.y


def iterate_overlapping_tables(half: str) -> Iterator[tuple[ns.Table, ns.BoolArray]]:
    """Yield Gaussian classes in 10 dimensions for each entry of OVERLAP_GRID, with no wrong label."""
    rng = np.random.default_rng(HALVES.index(half))
    for row_count, class_count, distance in product(*OVERLAP_GRID):
        y = rng.integers(class_count, size=row_count)
        X = rng.normal(distance / np.sqrt(2) * np.eye(10)[y])
        yield ns.Table.from_frame(X, y), np.zeros(row_count, bool)


def measure_interval(data_directory: Path, half: str) -> list[Row]:
    records: dict[str, list[list[float]]] = {}
    for name, tables in (
        ("planted noise", iterate_planted_tables(data_directory, half)),
        ("clean overlap", iterate_overlapping_tables(half)),
    ):
        for table, error_mask in tables:
            assessment = Stack(table, np.ones(len(table)), None, np.random.default_rng(0)).assessment
            (low, high), rate = assessment.rate_interval, float(error_mask.mean())
            record = [low <= rate <= high, high - low, abs(assessment.scores.mean() - rate)]
            records.setdefault(name, []).append(record)
    records["both"] = [record for group in records.values() for record in group]
    return [
        make_result_row(
            f"The interval contains the true rate; {name}, {len(group)} tables",
            "{:.1%}, mean width {:.3f}; error of `noise_rate` {:.4f}".format(*np.mean(group, axis=0)),
            "90%, width 0.15",
        )
        for name, group in records.items()
    ]


def measure_planted_noise(data_directory: Path, half: str) -> list[Row]:
    records = []
    for table, error_mask in iterate_planted_tables(data_directory, half):
        scores, logistic = compute_stack_scores(table), predict_out_of_fold(LogisticRegression(), table)
        joint = compute_confident_joint(encode_labels(table), logistic)
        peers = (
            logistic,
            predict_out_of_fold(LogisticRegression(), table, scale=False),
            predict_out_of_bag(table),
        )
        rankings = scores, *(compute_self_confidence_scores(table, probabilities) for probabilities in peers)
        rates = scores.mean(), 1 - joint.trace() / joint.sum()
        miss_rates = [compute_miss_rate(error_mask, ranking) for ranking in rankings]
        records.append([*miss_rates, *abs(rates - error_mask.mean())])
    (
        stack_value,
        logistic_miss_rate,
        unscaled_miss_rate,
        forest_miss_rate,
        stack_rate_error,
        peer_rate_error,
    ) = np.mean(records, axis=0)
    # cleanlab itself scales nothing. Standardising first makes it a harder peer.
    peer_results = [
        ("logistic regression, standardised", logistic_miss_rate, "0.55"),
        ("logistic regression, as given", unscaled_miss_rate, "0.55"),
        ("forest", forest_miss_rate, "0.75"),
    ]
    return [
        *(
            make_comparison_row(
                f"Planted errors missed; {peer}",
                stack_value,
                peer_value,
                f"{stack_value / peer_value:.2f}",
                reach,
                "0.5",
            )
            for peer, peer_value, reach in peer_results
        ),
        make_comparison_row(
            "Error of the estimated rate; logistic",
            stack_rate_error,
            peer_rate_error,
            f"{stack_rate_error:.3f}",
            "0.025",
            "0.01",
        ),
    ]


def compute_average_precisions(path: Path) -> tuple[float, float]:
    frame = pd.read_csv(path)
    frame = frame.sample(min(REAL_ROWS, len(frame)), random_state=0).sort_index()
    table = ns.Table.from_frame(frame.loc[:, :"true_label"].iloc[:, :-1], frame["noisy_label"])
    error_mask = frame["noisy_label"] != frame["true_label"]
    rankings = compute_stack_scores(table), compute_self_confidence_scores(table, predict_out_of_bag(table))
    stack_value, peer_value = (average_precision_score(error_mask, ranking) for ranking in rankings)
    return stack_value, peer_value


def measure_real_noise(data_directory: Path, half: str) -> list[Row]:
    precisions = {
        name: list(map(compute_average_precisions, list_half(data_directory / "real_noise", name)))
        for name in {half, HALVES[0]}
    }
    scopes = {"this half": precisions[half]}
    if len(precisions) > 1:
        scopes["all 11 tables"] = [pair for pairs in precisions.values() for pair in pairs]
    return [
        make_comparison_row(
            f"Average precision on real noise, {scope}; forest",
            stack_value,
            peer_value,
            f"{stack_value - peer_value:+.3f}",
            "+0.06",
            "+0.12",
        )
        for scope, pairs in scopes.items()
        for stack_value, peer_value in [np.mean(pairs, axis=0)]
    ]


def predict_with_clean_learning(table: ns.Table, test: ns.FloatArray) -> ns.IntArray:
    """Predict `test` with `CleanLearning`, without the classes that it rejects for having under 5 rows."""
    table = table.take(table.class_sizes[table.y] >= 5)
    encode = ns.NumericEncoding(table.X, table.level_counts).transform
    forest = RandomForestClassifier(random_state=0)
    model = CleanLearning(forest, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    return np.unique(table.y)[model.fit(encode(table.X), encode_labels(table)).predict(encode(test))]


def measure_accuracy(data_directory: Path, half: str) -> list[Row]:
    """Measure the accuracy on three folds of each data set, each with another noise model at 30%."""
    records = []
    for dataset_index, (_, table, rng) in enumerate(iterate_datasets(data_directory, half, PLANTED_ROWS)):
        fold_indices, noises = (
            assign_folds(table.y, 3, rng, group_duplicate_rows(table)),
            list_applicable_noises(table),
        )
        for fold in range(3):
            clean_table, test = table.take(fold_indices != fold), table.take(fold_indices == fold)
            noisy_table = apply_noise(
                noises[(dataset_index + fold) % len(noises)], clean_table, 0.3, rng
            ).table
            predictions = [
                ns.make_learner(name, random_state=0).fit_table(training).table_predict(test.X)
                for name in ("random_forest", "robust_stack")
                for training in (clean_table, noisy_table)
            ]
            records.append(
                (np.array([*predictions, predict_with_clean_learning(noisy_table, test.X)]) == test.y).mean(
                    axis=1
                )
            )
    clean_accuracy, noisy_accuracy, stack_clean_accuracy, stack_value, peer_value = np.mean(records, axis=0)
    stack_recovery, peer_recovery = (
        (accuracy - noisy_accuracy) / (clean_accuracy - noisy_accuracy)
        for accuracy in (stack_value, peer_value)
    )
    summary = (
        f"{stack_recovery:.0%} regained, against {peer_recovery:.0%}; the forest has {noisy_accuracy:.3f}"
    )
    return [
        make_comparison_row(
            "Accuracy at 30% noise; `CleanLearning` with a forest",
            stack_value,
            peer_value,
            summary,
            "50%",
            "66%",
        ),
        make_comparison_row(
            "Accuracy on clean labels; `random_forest`",
            stack_clean_accuracy,
            clean_accuracy,
            f"{stack_clean_accuracy - clean_accuracy:+.3f}",
            "0",
            "",
        ),
    ]


def measure_cpu_seconds(function: Callable[[ns.Table], object], table: ns.Table) -> float:
    start = time.process_time()
    function(replace(table, _attribute_memo={}))
    return time.process_time() - start


def run_cleanlab(table: ns.Table) -> object:
    probabilities = predict_out_of_fold(RandomForestClassifier(random_state=0), table)
    return find_label_issues(encode_labels(table), probabilities, n_jobs=1)


def measure_speed(data_directory: Path, half: str) -> list[Row]:
    rows = []
    for name, clean_table, rng in iterate_datasets(data_directory, half, TIMED_ROWS[1]):
        if len(clean_table) >= TIMED_ROWS[0]:
            table = apply_noise(ns.make_noise("uniform"), clean_table, 0.15, rng).table
            compute_stack_scores(table.take(np.arange(0, len(table), 3)))  # Loads the kernels.
            stack_value, peer_value = (
                measure_cpu_seconds(function, table) for function in (compute_stack_scores, run_cleanlab)
            )
            description = f"CPU seconds, {name} ({len(table):,} by {table.X.shape[1]}); 5-fold forest"
            rows.append(
                make_comparison_row(
                    description, stack_value, peer_value, f"{peer_value / stack_value:.1f}x", "2x", "4x"
                )
            )
    return rows


def compute_text_peer_scores(table: ns.Table) -> ns.FloatArray:
    """Run cleanlab on TF-IDF and five-fold logistic regression, and return its error scores."""
    features = TfidfVectorizer().fit_transform(table.text["text"])
    folds = StratifiedKFold(shuffle=True, random_state=0)
    probabilities = cross_val_predict(
        LogisticRegression(), features, table.y, cv=folds, method="predict_proba"
    )
    find_label_issues(table.y, probabilities, n_jobs=1)
    return compute_self_confidence_scores(table, probabilities)


def load_text_table(path: Path, target: str) -> ns.Table:
    frame = pd.read_csv(path)
    return ns.load_dataset(frame[["text", target]], target=target, text="text").table()


def measure_text(data_directory: Path, half: str) -> list[Row]:
    """Measure on whole files, and on the halves that the text members' settings were not chosen on."""
    news_path = data_directory / "text/ag_news.csv.gz"
    news, true_news = (load_text_table(news_path, target) for target in ("noisy_label", "true_label"))
    news_error_mask = np.array(news.classes)[news.y] != np.array(true_news.classes)[true_news.y]
    true_banking = load_text_table(data_directory / "text/banking.csv.gz", "category")
    banking = apply_noise(ns.make_noise("uniform"), true_banking, 0.15, np.random.default_rng(0)).table
    banking_half = true_banking.take(pd.factorize(true_banking.y)[0] % 2 == 1)
    banking_half = replace(banking_half, y=encode_labels(banking_half), classes=tuple(range(19)))
    noisy_half = apply_noise(ns.make_noise("uniform"), banking_half, 0.15, np.random.default_rng(0)).table
    compute_stack_scores(news.take(np.arange(200)))  # Loads the kernels.
    rows = []
    for name, table, error_mask, targets in (
        ("ag_news", news, news_error_mask, ("+0.10", "+0.20")),
        ("ag_news, odd rows", news.take(np.arange(1, len(news), 2)), news_error_mask[1::2], ("", "")),
        ("banking", banking, banking.y != true_banking.y, ("0", "half its misses")),
        ("banking, odd classes", noisy_half, noisy_half.y != banking_half.y, ("", "")),
    ):
        precisions, seconds = [], []
        for compute_scores in (compute_stack_scores, compute_text_peer_scores):
            start = time.process_time()
            scores = compute_scores(table)
            seconds.append(time.process_time() - start)
            precisions.append(average_precision_score(error_mask, scores))
        gain, speedup = f"{precisions[0] - precisions[1]:+.3f}", f"{seconds[1] / seconds[0]:.1f}x"
        rows += [
            make_comparison_row(f"Average precision, {name}", precisions[0], precisions[1], gain, *targets),
            make_comparison_row(f"CPU seconds, {name}", seconds[0], seconds[1], speedup, "2x", "4x"),
        ]
    return rows


def measure_text_scaling(data_directory: Path, half: str) -> list[Row]:
    """Measure the whole command on 100,000 texts, each joined from two banking queries of one class."""
    frame, rng = pd.read_csv(data_directory / "text/banking.csv.gz"), np.random.default_rng(0)
    first_texts, second_texts = (
        frame.groupby("category").sample(100_000 // 38 + 1, replace=True, random_state=rng).reset_index()
        for _ in range(2)
    )
    frame = first_texts[["category"]].assign(text=first_texts["text"] + " " + second_texts["text"])
    frame["category"] = frame["category"].mask(
        rng.random(len(frame)) < 0.1, rng.permutation(frame["category"])
    )
    return [
        measure_command(frame[["text", "category"]].sample(100_000, random_state=0), "100,000 texts", "2 GB")
    ]


def measure_command(frame: pd.DataFrame, description: str, memory_target: str) -> Row:
    with tempfile.TemporaryDirectory() as directory:
        frame.to_csv(Path(directory, "rows.csv"), index=False)
        cost = measure_noisesweep("audit", "rows.csv", directory=Path(directory), OMP_NUM_THREADS="1")
    result = f"{cost.cpu_seconds:.0f} CPU seconds, {cost.main_megabytes / 1000:.2f} GB"
    return make_result_row(f"`noisesweep audit` on {description}", result, memory_target)


def measure_false_positives(data_directory: Path, half: str) -> list[Row]:
    """Count the suspects in three data sets with no added noise, regardless of `half`."""
    rows: list[Row] = []
    for file in ("saez2022/banknote.dat", "saez2022/pendigits.dat", "mixed/hypothyroid.arff"):
        dataset = ns.load_dataset(data_directory / file)
        labels = ns.audit(dataset.X, dataset.y).by_label
        suspect_fraction, max_class_fraction = (
            labels["suspects"].sum() / len(dataset.y),
            (labels["suspects"] / labels["rows"]).max(),
        )
        rows.append(
            make_result_row(
                f"Suspects in untouched {dataset.name}",
                f"{suspect_fraction:.2%}; at most {max_class_fraction:.1%} of a class",
                "1%",
            )
        )
    return rows


def measure_scaling(data_directory: Path, half: str) -> list[Row]:
    """Measure the whole command on CSV files of five classes with 10% of the labels wrong."""
    dataset = generate_data(1_000_000, class_count=5, seed=0, numeric_count=26)
    frame = dataset.X.assign(label=ns.corrupt(dataset.X, dataset.y, level=0.1).y)
    return [
        measure_command(frame.head(size), f"{size:,} rows by 30", "4 GB") for size in (100_000, 1_000_000)
    ]


def main() -> None:
    parts = {
        part.__name__.removeprefix("measure_"): part
        for part in (
            measure_planted_noise,
            measure_interval,
            measure_real_noise,
            measure_text,
            measure_accuracy,
            measure_speed,
            measure_false_positives,
            measure_scaling,
            measure_text_scaling,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--half", choices=HALVES, default="test")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--reuse-compiled", action="store_true", help="trust Numba's cache, to start sooner")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' warnings about rare classes and convergence.
    with isolate_measurement(arguments.reuse_compiled):
        rows = [row for name in arguments.only for row in parts[name](arguments.directory, arguments.half)]
    print_table(f"`robust_stack` and its peers, on the {arguments.half} half", rows)


if __name__ == "__main__":
    main()
