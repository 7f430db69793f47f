"""The wittgenstein adapters match the library on two classes, and extend it to more."""

import random

import numpy as np
import pandas as pd
import pytest
import wittgenstein
from generated_data import generate_data
from sklearn.datasets import load_iris

import noisesweep as ns
from noisesweep.plugins.learners.adapters.wittgenstein import binarise_attributes

LIBRARY_CLASSES = {"wittgenstein_ripper": wittgenstein.RIPPER, "wittgenstein_irep": wittgenstein.IREP}


@pytest.mark.parametrize("name", LIBRARY_CLASSES)
@pytest.mark.parametrize("seed", range(3))
def test_binary_predictions_match_the_library(name, seed):
    table = generate_data(150, class_count=2, seed=seed, missing_rate=0.05).table()
    minority_class = table.class_sizes.argmin()
    frame = pd.DataFrame(binarise_attributes(table.X, table.level_counts, 5)[1]).add_prefix("c")
    library_seed = int(np.random.default_rng(seed).integers(2**31))
    reference = LIBRARY_CLASSES[name](n_discretize_bins=None, random_state=library_seed)
    reference.fit(frame.assign(rare=table.y == minority_class), class_feat="rare", pos_class=True)
    model = ns.make_learner(name, quantiles=5, random_state=seed).fit_table(table)
    assert model.size() == len(reference.ruleset_) + 1 > 1
    assert (model.table_predict(table.X) == minority_class).tolist() == reference.predict(frame)


@pytest.mark.parametrize("name", LIBRARY_CLASSES)
def test_multiclass_fit_preserves_the_global_random_state_and_emits_no_warning(name, recwarn):
    X, y = load_iris(return_X_y=True, as_frame=True)
    state = random.getstate()
    model = ns.make_learner(name, random_state=np.int64(0)).fit(X, y)
    ns.make_learner(name).fit(np.zeros((10, 1)) + np.eye(10, 1), np.arange(10) % 2)
    assert random.getstate() == state and not recwarn
    assert model.score(X, y) > 0.9
    assert model.describe().startswith("if petal ")


def test_skewed_binary_attribute_gets_a_threshold_column():
    X = np.r_[0, np.nan, np.ones(98)][:, None]
    columns, encoded_X = binarise_attributes(X, np.zeros(1, int), 10)
    assert columns == [(0, 0)]
    np.testing.assert_array_equal(encoded_X, X)
