"""A plugin file whose components log their calls, and fail in the way that a parameter selects."""

import ctypes
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import noisesweep as ns


def log_call(text):
    if log_path := os.environ.get("PROBE_LOG"):
        with Path(log_path).open("a") as file:
            print(text, file=file)


class Probe(ns.TableClassifier):
    """Predicts the label of the training row that is nearest in the first attribute."""

    def __init__(self, act: str = "fit", seconds: float = 0.0, variant: int = 0):
        self.act, self.seconds, self.variant = act, seconds, variant

    def _fit(self, table, sample):
        log_call(f"fit {os.getpid()}")
        print("a plugin may print")
        time.sleep(self.seconds)
        self.act_ = "fit" if self.act == "fit" or os.environ.get("PROBE_FIXED") else self.act
        if self.act_ == "raise":
            raise RuntimeError("probe error")
        if self.act_ == "segfault":
            ctypes.string_at(0)
        if self.act_ == "exit":
            os._exit(3)
        if self.act_ == "hang":
            time.sleep(600)
        if self.act_ == "hold_gil":
            ctypes.PyDLL(None).sleep(600)
        self.values_, self.y_ = table.X[sample.copies > 0, 0], table.y[sample.copies > 0]

    def table_predict(self, X):
        labels = self.y_[np.abs(X[:, :1] - self.values_).argmin(axis=1)]
        return {"short": labels[1:], "unknown": labels + 99}.get(self.act_, labels)

    def table_proba(self, X):
        return np.eye(len(self.labels_))[self.table_predict(X)]


def sort_rows(table):
    log_call("costly")
    return np.argsort(table.X[:, 0], kind="stable")


@dataclass
class Lowest(ns.NoiseModel):
    """Relabels the rows that are lowest in the first attribute."""

    def corrupt(self, table, level, rng):
        y = table.y.copy()
        rows = table.cached(sort_rows)[: round(level * len(table))]
        y[rows] = (y[rows] + 1) % len(table.classes)
        return ns.Corruption(y=y)


class FirstTen(ns.NoiseFilter):
    """Suspects the first ten rows."""

    def suspects(self, table, rng):
        log_call("filter")
        return np.arange(len(table)) < 10


class Broken(ns.FoldMetric):
    """Raises ZeroDivisionError."""

    def score(self, fold):
        return 1 / 0


@ns.hookimpl
def noisesweep_learners():
    return {"probe": Probe}


@ns.hookimpl
def noisesweep_noise_models():
    return {"lowest": Lowest}


@ns.hookimpl
def noisesweep_filters():
    return {"first_ten": FirstTen}


@ns.hookimpl
def noisesweep_metrics():
    return {"broken": Broken}
