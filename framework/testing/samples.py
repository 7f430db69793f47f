"""Small generated tables for the contract checks."""

import numpy as np
import pandas as pd

from noisesweep.components.table import Table

ROW_COUNT = 90


def make_sample_table(
    class_count: int = 2, with_nominal: bool = False, with_missing: bool = False, with_rare: bool = False
) -> Table:
    """Return overlapping classes of unequal size. `with_rare` adds a one-row class and an empty one."""
    rng = np.random.default_rng(0)
    y = np.arange(ROW_COUNT) % (class_count + 1) % class_count
    values = rng.normal(size=(ROW_COUNT, 4)) + y[:, None] * [2.0, 1.0, 0.0, -1.5]
    X = pd.DataFrame(values, columns=["a", "b", "c", "d"]).assign(d=values[:, 3].round())
    if with_nominal:
        X["colour"] = pd.Categorical(
            np.array(["red", "green", "blue"])[(y + (rng.random(ROW_COUNT) < 0.3)) % 3]
        )
    if with_missing:
        X = X.mask(rng.random(X.shape) < 0.1)
    if with_rare:
        y[-1] = class_count
    names = [f"class {number}" for number in range(class_count + 2 * with_rare)]
    return Table.from_frame(X, pd.Categorical.from_codes(y, names))
