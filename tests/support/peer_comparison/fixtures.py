"""The peers' recorded results in tests/fixtures/peers, which `python -m benchmarks.fixtures` writes."""

import gzip
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets

from noisesweep import Attribute, Dataset, FloatArray, Table

from .agreement import FitResult
from .splits import Split

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "peers"
BUNDLED_DATASETS = ("iris", "wine", "breast_cancer")
# Options under each peer's own names. Weights, costs, priors and losses depend on the data, and are omitted.
VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "c45": {"weights": {}, "pruning": {"-C": 0.1, "-M": 5}},
    "part": {"weights": {}, "pruning": {"-C": 0.1, "-M": 5}},
    "c50": {
        "weights": {},
        "costs": {},
        "winnow": {"winnow": True},
        "no_subsets": {"subset": False},
        "no_global_pruning": {"noGlobalPruning": True},
        "pruning": {"CF": 0.1, "minCases": 5},
    },
    "cart": {
        "weights": {},
        "large": {"cp": 0.001, "minsplit": 6},
        "shallow": {"maxdepth": 3, "minsplit": 30, "minbucket": 12},
        "no_surrogates": {"maxsurrogate": 0},
        "priors": {},
        "loss": {},
        "priors_and_loss": {},
    },
}


@dataclass(frozen=True)
class Fixture:
    """One recorded fit. `variant` is "default" or a key of `VARIANTS`, and `options` has the peer's names."""

    split: Split
    variant: str
    options: dict[str, Any]
    weights: FloatArray | None
    peer_result: FitResult
    peer_probabilities: FloatArray


def read_fixtures(learner: str) -> list[Fixture]:
    fixtures = []
    for fit in _read_json(learner):
        split, result = read_splits()[fit["set"]], FitResult(np.array(fit["predictions"]), fit["size"])
        weights, probabilities = make_weights(fit["variant"], split), np.array(fit["probabilities"], float)
        fixtures.append(Fixture(split, fit["variant"], fit["options"], weights, result, probabilities))
    return fixtures


@cache
def read_splits() -> dict[str, Split]:
    splits = {}
    for name, record in _read_json("splits").items():
        is_test, noisy_y = np.array(record["is_test"]), np.array(record["labels"])
        if name in BUNDLED_DATASETS:
            splits[name] = Split.from_dataset(load_bundled_dataset(name), is_test, noisy_y)
            continue
        attributes = tuple(
            Attribute(attribute_name, levels and tuple(levels), *flags)
            for attribute_name, levels, *flags in record["attributes"]
        )
        table = Table(np.array(record["X"], float), record["y"], attributes, tuple(record["classes"]))
        splits[name] = Split.from_table(name, table, is_test, noisy_y)
    return splits


def load_bundled_dataset(name: str) -> Dataset:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    return Dataset(X, y.astype("category"), name)


def make_weights(variant: str, split: Split) -> FloatArray | None:
    """Return the sample weights of `variant`. They are multiples of 1/8, so their sums are exact."""
    return (2 + np.arange(len(split.train)) * 7 % 13) / 8 if variant == "weights" else None


def _read_json(name: str) -> Any:
    return json.loads(gzip.decompress((FIXTURE_DIRECTORY / f"{name}.json.gz").read_bytes()))
