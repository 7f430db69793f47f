"""Reading the files of `--probabilities` and `--embeddings`, and joining them to the audited rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from noisesweep import Dataset, NoisesweepError
from noisesweep._utils.formatting import format_label, format_list, quote_text
from noisesweep.data.load import read_cells

# The names that reading gives to columns without a heading.
_GENERATED_NAME = r"column\d+"


def read_row_values(path: Path, dataset: Dataset, source_row_count: int) -> pd.DataFrame:
    """Return the numbers in the file at `path`, with the index of `dataset.X`.

    Rows are joined by an id column of the data set or by `line`, if the file has one, and otherwise by order.
    source_row_count: the number of rows in the data set's source, including those that have no label.
    """
    frame = _read_values(path)
    keys = pd.DataFrame(dataset.ids, index=dataset.X.index)
    if dataset.lines is not None and "line" not in keys:
        keys["line"] = dataset.lines
    key_names = [name for name in keys if name in frame]
    if key_names and not keys[key_names].duplicated().any():
        frame = _join_by_keys(frame, keys[key_names], path)
    elif len(frame) == len(dataset.X):
        frame = frame.set_axis(dataset.X.index)
    elif len(frame) == source_row_count:
        frame = frame.iloc[dataset.X.index].set_axis(dataset.X.index)
    else:
        raise NoisesweepError(
            f"Expected {len(dataset.X):,} rows in {path}, or an id column to join by; got {len(frame):,}."
        )
    # Labels and non-unique ids cannot join the rows, but they can reveal a wrong order.
    for name, expected in [(dataset.y.name, dataset.y), *keys[key_names].items()]:
        if name in frame:
            actual = frame.pop(name)
            if (is_different := actual.astype(str).str.strip() != expected.astype(str).str.strip()).any():
                row = is_different.idxmax()
                raise NoisesweepError(
                    f"The rows of {path} do not match the data: expected {quote_text(expected[row])} in "
                    f"column {quote_text(name)} of row {row + 1:,}; got {quote_text(actual[row])}."
                )
    return _parse_numbers(frame, path)


def _read_values(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise NoisesweepError(f"Expected a file at {path}; there is none.")
    if path.suffix.lower() == ".npy":
        try:
            values = np.load(path)
        except (OSError, ValueError, EOFError) as error:
            raise NoisesweepError(f"Cannot read {path} as a NumPy array: {error}") from None
        if np.ndim(values) != 2:
            raise NoisesweepError(f"Expected {path} to have shape (rows, columns); got {np.shape(values)}.")
        return pd.DataFrame(values, copy=False)
    frame = read_cells(path)
    is_unnamed = frame.columns.str.fullmatch(_GENERATED_NAME)
    if is_unnamed.all():
        return frame.set_axis(range(frame.shape[1]), axis=1)
    # pandas writes its index under an empty heading.
    return frame.iloc[:, 1:] if is_unnamed[0] and not is_unnamed[1:].any() else frame


def _join_by_keys(frame: pd.DataFrame, keys: pd.DataFrame, path: Path) -> pd.DataFrame:
    expected_keys, file_keys = (
        pd.MultiIndex.from_frame(columns.astype(str).apply(lambda column: column.str.strip()))
        for columns in (keys, frame[keys.columns])
    )
    for problem, invalid_keys in (
        ("several", file_keys[file_keys.duplicated()]),
        ("none", expected_keys[~expected_keys.isin(file_keys)]),
    ):
        if len(invalid_keys):
            examples = format_list(" ".join(map(format_label, key)) for key in invalid_keys[:6])
            raise NoisesweepError(
                f"Expected one row in {path} for each {format_list(map(quote_text, keys))}; "
                f"got {problem} for {examples}."
            )
    return frame.iloc[file_keys.get_indexer(expected_keys)].set_axis(keys.index)


def _parse_numbers(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame
    columns = {}
    for name, cells in frame.items():
        # Probabilities and embeddings have no thousands separators, so a comma is a decimal mark.
        columns[name] = pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce")
        if (is_invalid := columns[name].isna()).any():
            raise NoisesweepError(
                f"Expected numbers in column {quote_text(name)} of {path}; got "
                f"{quote_text(cells[is_invalid].iloc[0])}. Only ids of the audited file may accompany them."
            )
    return pd.DataFrame(columns)
