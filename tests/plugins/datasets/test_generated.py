import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import noisesweep as ns
from noisesweep.plugins.datasets import generated


@pytest.mark.parametrize("name", generated.create_factories())
def test_a_generated_set_is_fixed_learnable_and_as_described(name):
    data, reloaded_data = ns.load_dataset(name), ns.load_dataset(name)
    assert data.X.equals(reloaded_data.X)
    assert not data.X.duplicated().any()
    shape = f"{data.X.shape[1]} attributes, {data.y.nunique()} classes, {len(data.y)} rows."
    assert generated.create_factories()[name].__doc__.endswith(shape)
    assert cross_val_score(SVC(), data.X, np.asarray(data.y), cv=3).mean() > 0.75
