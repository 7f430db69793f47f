"""A tuned filter and learner, against scikit-learn's nested search of the same pipeline."""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import noisesweep as ns

FILTER_NEIGHBOUR_COUNTS = [3, 7]
# For each learner: its parameter, scikit-learn's equivalent estimator and parameter, and the values.
LEARNERS = {
    "knn": (
        "n_neighbors",
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        "kneighborsclassifier__n_neighbors",
        [1, 5, 15, 31],
    ),
    "cart": (
        "max_depth",
        DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7),
        "max_depth",
        [2, 4, 8, 16],
    ),
}


class EditedClassifier(ClassifierMixin, BaseEstimator):
    """Fits `estimator` to the rows whose label wins the vote of their `k` nearest neighbours."""

    def __init__(self, estimator: Any, k: int = 3) -> None:
        self.estimator, self.k = estimator, k

    def fit(self, X: Any, y: Any) -> Self:
        search = NearestNeighbors(n_neighbors=self.k).fit(StandardScaler().fit_transform(X))
        votes = np.eye(y.max() + 1)[y[search.kneighbors(return_distance=False)]].sum(axis=1)
        is_kept = votes[np.arange(len(y)), y] == votes.max(axis=1)
        self.estimator_ = clone(self.estimator).fit(X[is_kept], y[is_kept])
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(X)


def run_sweep(learner: str, X: Any, y: Any) -> float:
    """Return the accuracy of a sweep in this process, including its planning and storage."""
    parameter, _, _, values = LEARNERS[learner]
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        return ns.sweep(
            dataset=(X, y),
            filter="enn",
            learner=learner,
            **({"learner__cp": 0} if learner == "cart" else {}),  # scikit-learn's tree is not pruned.
            tune="grid",
            tune__space={"filter.k": FILTER_NEIGHBOUR_COUNTS, f"learner.{parameter}": values},
            protocol={"folds": 5, "repeats": 1},
            metrics=["accuracy"],
            executor="inline",
            report=False,
            tracking={"enabled": False},
            results_dir=directory,
        )["accuracy"].item()


def run_nested_search(learner: str, X: Any, y: Any) -> float:
    _, estimator, parameter, values = LEARNERS[learner]
    grid = {"k": FILTER_NEIGHBOUR_COUNTS, f"estimator__{parameter}": values}
    search = GridSearchCV(
        EditedClassifier(estimator), grid, cv=StratifiedKFold(3, shuffle=True, random_state=0)
    )
    return cross_val_score(search, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean()


def measure_cpu_time(
    run: Callable[[str, Any, Any], float], learner: str, row_count: int
) -> tuple[float, float]:
    """Return the CPU seconds and the accuracy of `run` on generated rows with 20% label noise."""
    X, y = make_classification(
        row_count, 12, n_informative=8, n_classes=3, flip_y=0.3, random_state=row_count
    )
    start = time.process_time()
    accuracy = run(learner, X, y)
    return time.process_time() - start, accuracy


def compare_tuning() -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    with threadpool_limits(1):
        for learner in LEARNERS:
            for row_count in (150, 15_000):  # Imports and compilation, for both kinds of neighbour search.
                measure_cpu_time(lambda name, X, y: ns.find_suspects(X, y, "enn").mean(), learner, row_count)
            for run in (run_sweep, run_nested_search):
                measure_cpu_time(run, learner, 150)
            for row_count in (500, 5_000):
                seconds, accuracy = measure_cpu_time(run_sweep, learner, row_count)
                peer_seconds, peer_accuracy = measure_cpu_time(run_nested_search, learner, row_count)
                rows.append(
                    {
                        "Pipeline": f"`enn` and `{learner}`, {row_count:,} rows",
                        "Speed": f"{peer_seconds / seconds:.1f}x",
                        "CPU seconds": f"{seconds:.2f} against {peer_seconds:.2f}",
                        "Accuracy": f"{accuracy:.3f} against {peer_accuracy:.3f}",
                    }
                )
    return rows
