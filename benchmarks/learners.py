"""CPU time of fitting and predicting against Weka and R, with 20% uniform noise in the training labels."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.peers import MIN_SECONDS, PEER_TOOLS, Peer, make_warm_up_tables, start_peer
from benchmarks.splits import draw_split, load_datasets
from benchmarks.sweeps import Row
from noisesweep import FloatArray, Table
from tests.support.generated_data import generate_nominal_datasets
from tests.support.peer_comparison.agreement import make_peer_equivalent
from tests.support.peer_comparison.splits import Split

# The lowest speed-up is reported among the fits that take the peer longer than this.
MIN_PEER_SECONDS = 0.01
# Both forests grow this many trees instead of 500. Their time is proportional to it.
FOREST_TREE_COUNT = 100


def measure_mean_seconds(call: Callable[[], object], min_seconds: float = MIN_SECONDS) -> float:
    """Return the mean CPU seconds of `call`, which is repeated until it has taken `min_seconds`."""
    call_count, start = 0, time.process_time()
    while not call_count or time.process_time() - start < min_seconds:
        call()
        call_count += 1
    return (time.process_time() - start) / call_count


def compare_with_peers(data: Path, mixed: Path, peers: Path) -> list[Row]:
    """Return each learner's speed-up over its peer, from times that are summed over each collection."""
    collections = {
        "numeric": load_datasets([data]),
        "mixed": load_datasets([mixed]),
        "generated": generate_nominal_datasets(),
    }
    splits = {
        collection: [Split.from_dataset(dataset, *draw_split(dataset)) for dataset in datasets]
        for collection, datasets in collections.items()
    }
    rows: list[Row] = []
    for name, tool in PEER_TOOLS.items():
        for table in make_warm_up_tables():
            _time_learner(name, table, table.X)
        with start_peer(tool, peers) as peer:
            times = {collection: _time_splits(name, peer, splits[collection]) for collection in splits}
        row: Row = {"Learner": f"`{name}`", "Peer": tool}
        for collection, (our_times, peer_times) in times.items():
            row[f"Fit, {collection}"] = f"{peer_times[:, 0].sum() / our_times[:, 0].sum():.1f}x"
        our_times, peer_times = np.concatenate(list(times.values()), axis=1)
        is_measurable = peer_times[:, 0] > MIN_PEER_SECONDS
        row["Lowest fit"] = f"{(peer_times / our_times)[is_measurable, 0].min(initial=np.inf):.1f}x"
        row["Predict"] = f"{peer_times[:, 1].sum() / our_times[:, 1].sum():.1f}x"
        rows.append(row)
    return rows


def _time_splits(name: str, peer: Peer, splits: Sequence[Split]) -> FloatArray:
    """Return seconds of shape (2, splits, 2): the learner's and the peer's, to fit and to predict."""
    options = {"num.trees": FOREST_TREE_COUNT} if name == "random_forest" else {}
    times = np.empty((2, len(splits), 2))
    for index, split in enumerate(splits):
        peer_run = peer.run(split.train, split.test_X, options=options)
        times[0, index] = _time_learner(name, split.train, split.test_X)
        times[1, index] = peer_run.fit_seconds, peer_run.predict_seconds
    return times


def _time_learner(name: str, train: Table, test_X: FloatArray) -> tuple[float, float]:
    """Return the seconds to fit and to predict. Each fit gets a new table, so it includes sorting."""
    parameters = {"trees": FOREST_TREE_COUNT, "n_jobs": 1} if name == "random_forest" else {}
    model = make_peer_equivalent(name, seed=1, **parameters)
    return (
        measure_mean_seconds(
            lambda: model.fit_table(Table(train.X, train.y, train.attributes, train.classes))
        ),
        measure_mean_seconds(lambda: model.table_predict(test_X)),
    )
