"""Agreement between the learners' predictions and stored predictions of the peers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from noisesweep import Dataset, IntArray, TableClassifier, as_table_classifier, make_learner

from .splits import Split

LABEL_COLUMNS = {"clean": "y", "noisy": "y_noisy"}
# The number of seeds to average, for learners whose model varies much with the seed.
SEED_COUNTS = {"ripper": 5}
# The parameters that make a learner round as its peer does.
PEER_PARAMETERS = {name: {"precision": "original"} for name in ("c45", "part", "c50")}


@dataclass(frozen=True)
class FitResult:
    """The predicted class indices of the test rows, and the model's number of leaves or rules."""

    predictions: IntArray
    size: float


@dataclass(frozen=True)
class Reference:
    """A split, and the result of each peer under the name of the corresponding learner."""

    split: Split
    results: dict[str, FitResult]


@dataclass(frozen=True)
class Agreement:
    """`match_rate` is over all test rows, accuracies are means over the splits, and sizes are summed."""

    match_rate: float
    accuracy: float
    peer_accuracy: float
    size_ratio: float

    @classmethod
    def from_fits(cls, fits: Iterable[tuple[Split, FitResult, FitResult]]) -> Self:
        """Summarise `fits`, each of which is a split, the learner's result and the peer's result."""
        splits, results, peer_results = zip(*fits, strict=True)
        predictions, peer_predictions = (
            [fit.predictions for fit in side] for side in (results, peer_results)
        )
        return cls(
            float(np.mean(np.concatenate(predictions) == np.concatenate(peer_predictions))),
            float(np.mean(list(map(Split.compute_accuracy, splits, predictions, strict=True)))),
            float(np.mean(list(map(Split.compute_accuracy, splits, peer_predictions, strict=True)))),
            sum(result.size for result in results) / sum(result.size for result in peer_results),
        )


def make_peer_equivalent(name: str, seed: int, **parameters: Any) -> TableClassifier:
    """Return the seeded learner `name`, configured to compute as its peer does."""
    return as_table_classifier(make_learner(name, **PEER_PARAMETERS.get(name, {}) | parameters), seed)


def read_references(datasets: Iterable[Dataset], directory: Path, label_kind: str) -> list[Reference]:
    """Read the peers' results on `datasets`, after training on "clean" or "noisy" labels.

    `directory`/NAME.csv has a row for each row of the data set NAME, with the columns `test` (0 or 1), `y`,
    `y_noisy`, `LEARNER_clean` and `LEARNER_noisy`. `directory`.csv has the columns `dataset`, `labels`,
    `learner` and `size`.
    """
    sizes = pd.read_csv(directory.with_suffix(".csv")).set_index(["dataset", "labels", "learner"])["size"]
    references = []
    for dataset in datasets:
        rows = pd.read_csv(directory / f"{dataset.name}.csv", dtype=str, keep_default_na=False)
        encode_labels = dataset.y.cat.categories.astype(str).get_indexer
        is_test = (rows["test"] == "1").to_numpy()
        if not np.array_equal(encode_labels(rows["y"]), dataset.y.cat.codes):
            raise ValueError(
                f"Column y of {directory / dataset.name}.csv differs from the data set's labels."
            )
        results = {
            name: FitResult(encode_labels(rows[column][is_test]), sizes[dataset.name, label_kind, name])
            for column in rows.columns
            if (name := column.removesuffix(f"_{label_kind}")) not in (column, "y")
        }
        split = Split.from_dataset(dataset, is_test, encode_labels(rows[LABEL_COLUMNS[label_kind]]))
        references.append(Reference(split, results))
    return references


def measure_agreement(name: str, references: Sequence[Reference]) -> Agreement:
    """Fit the learner `name` on each split of `references`, and compare it with its peer."""
    return Agreement.from_fits(
        (reference.split, _fit_and_predict(name, seed, reference.split), reference.results[name])
        for reference in references
        for seed in range(SEED_COUNTS.get(name, 1))
    )


def _fit_and_predict(name: str, seed: int, split: Split) -> FitResult:
    model = make_peer_equivalent(name, seed).fit_table(split.train)
    return FitResult(model.table_predict(split.test_X), model.size())
