"""The DataFrame form of a data set, which the readers return."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from noisesweep.components.decisions import ColumnDecision, get_decisions
from noisesweep.components.table import IntArray, Table
from noisesweep.components.values import to_label_series


@dataclass(frozen=True, eq=False)
class Dataset:
    """A data set. X has float, categorical and str (free text) columns, and y is categorical.

    notes: what reading changed, such as rows dropped for having no label.
    source: the file's absolute path, or the registered name. None for data from memory.
    original: the format's record of the source, from which it writes an edited copy.

    The other fields are not attributes. Like X, they are indexed by row number in the source, from 0.
    lines: each row's line in the source. ids: the id columns, as strings.
    groups: rows with the same value belong in one fold. time: numbers that order the rows.
    observed: columns of real, noisy labels, which may have missing values.
    """

    X: pd.DataFrame
    y: pd.Series
    name: str = "data"
    notes: tuple[str, ...] = ()
    lines: pd.Series | None = None
    ids: pd.DataFrame | None = None
    groups: pd.Series | None = None
    time: pd.Series | None = None
    observed: pd.DataFrame | None = None
    source: str | None = None
    original: Any = field(default=None, repr=False)

    @property
    def decisions(self) -> tuple[ColumnDecision, ...]:
        """The record of decisions for each column of the source. It is stored in `X.attrs`."""
        return tuple(get_decisions(self.X).values())

    def table(self) -> Table:
        """Return the array form, without the declared classes and levels that have no rows."""
        X = self.X.copy(deep=False)
        for index, dtype in enumerate(X.dtypes):
            if isinstance(dtype, pd.CategoricalDtype):
                X.isetitem(index, X.iloc[:, index].cat.remove_unused_categories())
        labels = pd.Categorical(to_label_series(self.y)).remove_unused_categories()
        observed = pd.DataFrame(self.observed)
        observed_classes = dict.fromkeys(
            label for _, column in observed.items() for label in column.dropna().unique()
        )
        labels = labels.add_categories(
            [label for label in observed_classes if label not in labels.categories]
        )
        return replace(
            Table.from_frame(X, labels),
            groups=None if self.groups is None else encode_groups(self.groups),
            time=None if self.time is None else pd.Series(self.time).to_numpy(float, na_value=np.nan),
            observed={
                name: labels.categories.get_indexer(column).astype(np.int32)
                for name, column in observed.items()
            },
        )


def encode_groups(groups: Any) -> IntArray:
    """Return an integer code for each value of `groups`. Each missing value gets a code of its own."""
    codes = pd.factorize(pd.Series(groups))[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
