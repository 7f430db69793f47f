"""The core runs without the built-in plugins, and exports only what the manual documents."""

import re

import numpy as np
import pytest
from manual import ROOT
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

import noisesweep as ns
from noisesweep import report, stats
from noisesweep.cells.evaluate import evaluate_batch
from noisesweep.registry.registry import Registry


def read_manual():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    return "\n".join(page.read_text(encoding="utf-8") for page in pages if page.name != "architecture.md")


def test_the_public_names_are_exactly_those_in_the_manual():
    documented = set(re.findall(r"\bns\.([A-Za-z]\w*)", read_manual()))
    assert documented == set(ns.__all__)
    assert all(getattr(ns, name) for name in ns.__all__)


@pytest.mark.parametrize("module", [report, stats, ns.testing], ids=lambda module: module.__name__)
def test_each_public_name_of_a_subpackage_is_in_the_manual(module):
    code = " ".join(re.findall(r"```.*?```|`[^`]*`", read_manual(), re.DOTALL))
    assert [name for name in module.__all__ if not re.search(rf"\b{name}\b", code)] == []


class HitRate(ns.FoldMetric):
    def score(self, fold):
        return np.mean(fold.truth == fold.predicted)


class FirstRowsNoise(ns.NoiseModel):
    def corrupt(self, table, level, rng):
        return ns.Corruption(y=np.where(np.arange(len(table)) < level * len(table), 1 - table.y, table.y))


class InProcessExecutor(ns.Executor):
    def run(self, batches, materials, jobs):
        for batch in batches:
            yield list(evaluate_batch(batch, materials[batch.data]))


class OwnPlugins:
    @ns.hookimpl
    def noisesweep_splitters(self):
        return {"blocks": lambda: KFold(4)}

    @ns.hookimpl
    def noisesweep_noise_models(self):
        return {"first_rows": FirstRowsNoise}

    @ns.hookimpl
    def noisesweep_learners(self):
        return {"bayes": GaussianNB}

    @ns.hookimpl
    def noisesweep_metrics(self):
        return {"hit_rate": HitRate}

    @ns.hookimpl
    def noisesweep_executors(self):
        return {"inline": InProcessExecutor}


def test_a_sweep_on_arrays_needs_no_built_in_plugin(tmp_path, monkeypatch):
    registry = Registry()
    registry.register(OwnPlugins(), "test")
    monkeypatch.setattr("noisesweep.config.from_python.create_registry", lambda paths: registry)
    y = np.arange(80) % 2
    X = np.random.default_rng(0).normal(size=(80, 3)) + y[:, None]
    table = ns.sweep(
        dataset=(X, y),
        split="blocks",
        sample="none",
        trusted="none",
        noise="first_rows",
        level=[0, 0.25],
        learner="bayes",
        metrics=["hit_rate"],
        executor="inline",
        results_dir=tmp_path,
    )
    assert table["noise_rate"].tolist() == [0, 0.25]
    assert table["hit_rate"][0] == pytest.approx(cross_val_score(GaussianNB(), X, y, cv=KFold(4)).mean())
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["store.db"]
