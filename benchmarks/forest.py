"""The random forest against scikit-learn-intelex's, with both on all cores."""

import subprocess
from pathlib import Path

import numpy as np
from joblib import cpu_count
from sklearn.datasets import make_classification

import noisesweep as ns
from benchmarks.forest_timing import time_forest
from benchmarks.sweeps import Row

# Rows, attributes, classes and trees.
SHAPES = [
    (1000, 20, 2, 500),
    (5000, 40, 3, 100),
    (5000, 384, 10, 50),
    (20_000, 9, 2, 100),
    (20_000, 16, 26, 50),
    (100_000, 50, 2, 16),
]


def compare_with_intelex(directory: Path, intelex: Path) -> list[Row]:
    """Time a fit on data with 20% uniform noise, and a prediction of a quarter as many rows."""
    rows: list[Row] = []
    for row_count, attribute_count, class_count, tree_count in SHAPES:
        X, y = make_classification(
            row_count * 5 // 4,
            attribute_count,
            n_informative=min(12, attribute_count - 2),
            n_classes=class_count,
            n_clusters_per_class=1,
            random_state=1,
        )
        noisy_y = ns.corrupt(X[:row_count], y[:row_count], level=0.2).y
        data_file = directory / "data.npz"
        np.savez(data_file, X=X[:row_count], y=noisy_y, test_X=X[row_count:], test_y=y[row_count:])
        command = [intelex, Path(__file__).with_name("forest_timing.py"), data_file, tree_count, cpu_count()]
        output = subprocess.run([*map(str, command)], check=True, capture_output=True).stdout
        peer_wall, peer_cpu, peer_accuracy = map(float, output.split())
        model = ns.make_learner("random_forest", trees=tree_count, n_jobs=cpu_count(), random_state=0)
        wall, cpu, accuracy = time_forest(model, data_file)
        rows.append(
            {
                "Rows, attributes, classes": f"{row_count:,}, {attribute_count}, {class_count}",
                "Wall time": f"{peer_wall / wall:.1f}x",
                "CPU time": f"{peer_cpu / cpu:.1f}x",
                "Accuracy, and the peer's": f"{accuracy:.3f}, {peer_accuracy:.3f}",
            }
        )
    return rows
