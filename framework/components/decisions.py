"""The record of decisions: the role, type and unit of each column, and the reason for them."""

import json
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

_ATTRS_KEY = "noisesweep"


class Role(StrEnum):
    """What a column is used for. Only attributes and text are in `Dataset.X`."""

    ATTRIBUTE = "attribute"
    TEXT = "text"
    TARGET = "class"
    RECORD_ID = "record id"
    GROUP_ID = "group id"
    LABEL_COPY = "label copy"
    OBSERVED = "observed labels"
    TIME = "time"
    DROPPED = "dropped"


class ColumnDecision(NamedTuple):
    """How one column was read. Test sets and the rows passed to `predict` are read in the same way.

    type: number, amount, date, duration, nominal, text or empty.
    unit: an amount's currency or "%", or a duration's fields ("h:m", "m:s" or "h:m:s").
    decimal, date_order: the values of the keys `decimal` and `dates` that applied to the column.
    magnitude: the largest absolute value, which shows whether bare numbers can be in the column's unit.
    """

    name: str
    role: str = Role.ATTRIBUTE
    type: str = "number"
    unit: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    magnitude: float | None = None
    reason: str = ""

    @property
    def is_feature(self) -> bool:
        """Whether the column is in `Dataset.X`."""
        return self.role in (Role.ATTRIBUTE, Role.TEXT)


def attach_decisions(frame: Any, decisions: Iterable[ColumnDecision]) -> None:
    """Store `decisions` in `frame.attrs`, which pandas propagates to slices and copies.

    The value is a JSON string, because pandas deep-copies `attrs` often and writes them to Parquet.
    """
    frame.attrs = {_ATTRS_KEY: json.dumps(list(decisions))}


def get_decisions(frame: Any) -> Mapping[str, ColumnDecision]:
    """Return the decisions attached to a DataFrame or Series, by column name."""
    serialized = getattr(frame, "attrs", {}).get(_ATTRS_KEY)
    return _parse_decisions(serialized) if isinstance(serialized, str) else frozendict()


@lru_cache(maxsize=4)
def _parse_decisions(serialized: str) -> Mapping[str, ColumnDecision]:
    return frozendict({fields[0]: ColumnDecision(*fields) for fields in json.loads(serialized)})
