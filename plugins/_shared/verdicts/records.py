"""The records of verdicts.jsonl, version 1. Later releases must be able to read them.

The file is UTF-8, with one JSON object per line. The first is HEADER. Unknown keys are ignored.
"""

import secrets
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat

HEADER = frozendict(format="noisesweep-verdicts", version=1)


class SourceRecord(BaseModel, frozen=True):
    """One version of the audited data. It precedes the verdicts that refer to its `id`.

    sha256, sheet: identify the file's content, in which line numbers are valid.
    columns: the columns of the rows' `content` digests.
    population: a digest of all contents and labels, in any order. A random sample applies only to these.
    """

    type: Literal["source"] = "source"
    id: str
    path: str
    sha256: str
    sheet: str | None
    target: str
    columns: tuple[str, ...]
    id_columns: tuple[str, ...]
    row_count: int
    population: str


class VerdictRecord(BaseModel, frozen=True):
    """The true label of one row. A later verdict on the row replaces it.

    ids: the row's values in the source's `id_columns`.
    content, copy_index: the digest of the row's values, and its index among the rows with that digest.
    label: the row's label in the source. true_label: None if the row was skipped.
    strategy: how the row was selected. "random" is a uniform draw from the rows not yet verified or drawn.
    control: for a random row, its predicted error probability minus the mean over those rows.
    control_variance: the variance of that value over those rows.
    """

    type: Literal["verdict"] = "verdict"
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    source: str
    line: int
    ids: tuple[str, ...]
    content: str
    copy_index: Annotated[int, Field(ge=0)]
    label: str
    true_label: str | None
    strategy: Literal["suspects", "random", "import"]
    control: FiniteFloat = 0.0
    control_variance: Annotated[FiniteFloat, Field(ge=0)] = 0.0


class UndoRecord(BaseModel, frozen=True):
    """Cancels the verdict whose id is `verdict`."""

    type: Literal["undo"] = "undo"
    verdict: str


type Record = Annotated[SourceRecord | VerdictRecord | UndoRecord, Field(discriminator="type")]
