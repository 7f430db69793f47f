"""The classification sets that come with scikit-learn, so that they work offline."""

import pandas as pd
lazy from sklearn import datasets

from noisesweep import Dataset, Factories


def load_iris() -> Dataset:
    """Fisher's irises: 150 rows, 4 attributes, 3 classes (scikit-learn's copy)."""
    return _load_bundled("iris")


def load_wine() -> Dataset:
    """Italian wines: 178 rows, 13 attributes, 3 classes (scikit-learn's copy)."""
    return _load_bundled("wine")


def load_breast_cancer() -> Dataset:
    """Wisconsin diagnostic breast cancer: 569 rows, 30 attributes, 2 classes (scikit-learn's copy)."""
    return _load_bundled("breast_cancer")


def load_digits() -> Dataset:
    """Handwritten digits: 1,797 rows, 64 attributes, 10 classes (scikit-learn's copy)."""
    return _load_bundled("digits")


FACTORIES: Factories = {
    "iris": load_iris,
    "wine": load_wine,
    "breast_cancer": load_breast_cancer,
    "wdbc": load_breast_cancer,
    "digits": load_digits,
}


def _load_bundled(name: str) -> Dataset:
    bunch = getattr(datasets, f"load_{name}")()
    X = pd.DataFrame(bunch.data, columns=[str(column) for column in bunch.feature_names])
    y = pd.Categorical.from_codes(bunch.target, [str(label) for label in bunch.target_names])
    return Dataset(X, pd.Series(y, name="class"), name)
