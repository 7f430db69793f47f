"""Record the peers' results on small data sets, for tests that run without the peers.

python -m benchmarks.fixtures --peers DIR
"""

import argparse
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import PEER_TOOLS, Peer, start_peer
from benchmarks.splits import draw_split
from noisesweep import FloatArray
from tests.support.generated_data import generate_data
from tests.support.peer_comparison.agreement import SEED_COUNTS
from tests.support.peer_comparison.fixtures import (
    BUNDLED_DATASETS,
    FIXTURE_DIRECTORY,
    VARIANTS,
    load_bundled_dataset,
    make_weights,
    read_splits,
)
from tests.support.peer_comparison.splits import Split

RECORDED_PEERS = PEER_TOOLS | {"random_forest": "randomForest"}
GENERATED_DATASETS: dict[str, dict[str, Any]] = {
    "numeric_missing": {"class_count": 3, "nominal_levels": (), "ordinal_levels": (), "missing_rate": 0.1},
    "nominal": {
        "class_count": 4,
        "numeric_count": 0,
        "nominal_levels": (2, 3, 4, 6, 9),
        "ordinal_levels": (),
    },
    "mixed_two_classes": {"class_count": 2},
    "mixed_two_classes_missing": {"class_count": 2, "missing_rate": 0.15},
    "mixed_missing": {"class_count": 3, "nominal_levels": (2, 4, 12), "missing_rate": 0.1},
}


def _make_class_options(variant: str, split: Split) -> dict[str, Any]:
    """Return the options of `variant` that have a value per class. R requires priors to sum to exactly 1."""
    classes = range(len(split.train.classes))
    costs = [[(row != column) * (1 + (row + 2 * column) % 3) for column in classes] for row in classes]
    other_priors = [(3 + 2 * label) / 32 for label in classes[:-1]]
    options = {"costs": costs, "loss": costs, "priors": [1 - sum(other_priors), *other_priors]}
    return {name: options[name] for name in variant.split("_and_") if name in options}


def _make_split_record(name: str, seed: int) -> dict[str, Any]:
    """Return a split as JSON data. Generated values are included, as NumPy's random streams may change."""
    if name in BUNDLED_DATASETS:
        dataset = load_bundled_dataset(name)
    else:
        dataset = generate_data(500, seed=seed, **GENERATED_DATASETS[name])
    is_test, noisy_y = draw_split(dataset, test_fraction=0.3)
    record = {"is_test": is_test.tolist(), "labels": noisy_y.tolist()}
    if name in BUNDLED_DATASETS:
        return record
    table = dataset.table()
    return record | {
        "X": _to_json_list(table.X),
        "y": table.y.tolist(),
        "attributes": [
            (attribute.name, attribute.levels, attribute.ordered, attribute.integer)
            for attribute in table.attributes
        ],
        "classes": table.classes,
    }


def _record_fits(learner: str, peer: Peer, split: Split) -> Iterator[dict[str, Any]]:
    for variant, options in ({"default": {}} | VARIANTS.get(learner, {})).items():
        options = options | _make_class_options(variant, split)
        weights = make_weights(variant, split)
        for seed in range(SEED_COUNTS.get(learner, 1)):
            run = peer.run(
                split.train, split.test_X, weights=weights, options=options, seed=seed, min_seconds=0
            )
            yield {
                "set": split.name,
                "variant": variant,
                "options": options,
                "size": run.size,
                "predictions": run.predictions.tolist(),
                "probabilities": _to_json_list(run.probabilities.round(6)),
            }


def _to_json_list(values: FloatArray) -> list[Any]:
    return np.where(np.isnan(values), None, values).tolist()


def _write_json(name: str, content: Any) -> None:
    text = json.dumps(content, separators=(",", ":"))
    (FIXTURE_DIRECTORY / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the conda environment that holds R")
    parser.add_argument(
        "--learner", choices=RECORDED_PEERS, help="record only its peer, on the stored splits"
    )
    arguments = parser.parse_args()
    if not arguments.learner:
        names = [*BUNDLED_DATASETS, *GENERATED_DATASETS]
        _write_json("splits", {name: _make_split_record(name, seed) for seed, name in enumerate(names)})
    for learner, tool in RECORDED_PEERS.items():
        if arguments.learner in (None, learner):
            with start_peer(tool, arguments.peers, warm_up=False) as peer:
                fits = [fit for split in read_splits().values() for fit in _record_fits(learner, peer, split)]
            _write_json(learner, fits)


if __name__ == "__main__":
    main()
