"""Synthetic data sets with numeric, nominal, ordinal and missing values, and learnable classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import Dataset


def generate_data(
    row_count: int,
    *,
    class_count: int,
    seed: int,
    numeric_count: int = 4,
    nominal_levels: tuple[int, ...] = (2, 3, 7),
    ordinal_levels: tuple[int, ...] = (5,),
    missing_rate: float = 0.0,
) -> Dataset:
    """Generate a data set. `levels` and `ordered` hold each nominal and ordinal attribute's level count."""
    rng = np.random.default_rng(seed)
    y = rng.integers(class_count, size=row_count)
    latent_factor = rng.normal(size=row_count)  # Correlated attributes give CART surrogate splits.

    def draw_column() -> np.ndarray:
        return 0.8 * rng.normal(size=class_count)[y] + 0.7 * latent_factor + 0.7 * rng.normal(size=row_count)

    columns: dict[str, object] = {f"number{j}": draw_column().round(j % 3) for j in range(numeric_count)}
    for j, level_count in enumerate(nominal_levels + ordinal_levels):
        codes = pd.qcut(draw_column(), level_count, labels=False)
        is_ordered = j >= len(nominal_levels)
        codes = codes if is_ordered else rng.permutation(level_count)[codes]
        names = [f"v{level}" for level in range(level_count)]
        columns[f"{'grade' if is_ordered else 'kind'}{j}"] = pd.Categorical.from_codes(
            codes, names, is_ordered
        )
    X = pd.DataFrame(columns)
    labels = pd.Categorical.from_codes(y, [f"c{label}" for label in range(class_count)])
    return Dataset(X.mask(rng.random(X.shape) < missing_rate), pd.Series(labels, name="class"), "generated")


def generate_nominal_datasets() -> list[Dataset]:
    """Generate five data sets of 4,000 rows that have nominal attributes or many missing values."""
    shapes: dict[str, dict[str, Any]] = {
        "two levels": {"nominal_levels": (2,) * 180},
        "few levels": {"nominal_levels": (3, 4, 5, 8) * 10},
        # rpart tries every subset of the levels, so it does not finish with many more.
        "many levels": {"nominal_levels": (10, 12, 14, 16)},
        "few levels, missing": {"nominal_levels": (2, 3, 4, 7) * 8, "missing_rate": 0.1},
        "numbers, missing": {"nominal_levels": (), "numeric_count": 12, "missing_rate": 0.1},
    }
    return [
        replace(
            generate_data(
                4000, class_count=4, seed=seed, **{"numeric_count": 0, "ordinal_levels": ()} | shape
            ),
            name=name,
        )
        for seed, (name, shape) in enumerate(shapes.items(), start=10)
    ]
