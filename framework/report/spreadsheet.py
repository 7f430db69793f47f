"""CSV output with protection against formula injection."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from noisesweep._utils.files import write_file_atomically

# Text with apostrophes before a formula is escaped too, so that removing one always restores the text.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+@-])")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write `frame`, without its index, to `path` as UTF-8."""
    write_file_atomically(Path(path), encode_csv(frame))


def encode_csv(frame: pd.DataFrame) -> bytes:
    escaped_frame = frame.rename(columns=escape_formula)
    for column_index, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            escaped_frame.isetitem(
                column_index,
                pd.array([escape_formula(value) for value in frame.iloc[:, column_index]], dtype=object),
            )
    return escaped_frame.to_csv(index=False, lineterminator="\r\n").encode()


def escape_formula(value: Any) -> Any:
    """Prefix `value` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return f"'{value}"
    return value
