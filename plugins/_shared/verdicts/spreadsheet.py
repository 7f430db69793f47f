"""Reading the file of `audit --verified`: a list of true labels, or an edited suspects.csv."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from noisesweep import Dataset, IntArray, NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import match_levels
from noisesweep.data.load import read_cells
from noisesweep.data.options import ReadOptions
from noisesweep.plugins._shared.verdicts.matching import RowMatcher
from noisesweep.report.spreadsheet import escape_formula

_VERDICT_HEADING = re.compile(r"verified([ _]label)?|true[ _]label", re.IGNORECASE)


def read_spreadsheet_verdicts(
    path: Path, dataset: Dataset, matcher: RowMatcher, classes: pd.Index
) -> dict[int, int]:
    """Return the index in `classes` of each true label in the file at `path`, by row index.

    The true labels are in a column named `verified` or `true_label`, which is blank for unverified rows,
    or in `label` or the target column. If that is a copy of the source's column, because the file has scores,
    attributes or every row, only the labels that were changed are verdicts.
    """
    cells = _read_cells(path, [str(dataset.y.name), *matcher.ids.columns])
    is_listing = {"label", "score", "suggested"} <= set(cells)
    label_names = ["label"] if is_listing else [str(dataset.y.name), "label"]
    label_name = next((name for name in label_names if name in cells), None)
    verdict_names = [name for name in cells if _VERDICT_HEADING.fullmatch(name) and name != label_name]
    # The audited file may itself have such a column, which a copy of it then has too.
    source_names = {decision.name for decision in dataset.decisions}
    verdict_names = [name for name in verdict_names if name not in source_names] or verdict_names
    if len(verdict_names) > 1 or not (verdict_names or label_name):
        raise NoisesweepError(
            f"Expected one column named verified in {path}; got {format_list(map(quote_text, cells))}."
        )
    cells = cells[(cells[[*verdict_names, *filter(None, [label_name])]] != "").any(axis=1)]
    row_indices = _find_rows(cells, matcher, path)
    labels = classes.get_indexer(dataset.y)[row_indices]
    true_classes, listed_labels = (
        _parse_labels(cells[name], classes, path) if name else np.full(len(cells), -1)
        for name in (next(iter(verdict_names), None), label_name)
    )
    if is_listing:  # A row with a score under 0.5 has its label as the suggestion.
        is_low_score = pd.to_numeric(cells["score"].str.replace(",", "."), errors="coerce").to_numpy() < 0.49
        _check_labels(cells["suggested"][is_low_score], labels[is_low_score], classes, path)
    if verdict_names and label_name:
        is_unedited = (listed_labels != true_classes) & ((true_classes >= 0) | (not is_listing))
        _check_labels(cells[label_name][is_unedited], labels[is_unedited], classes, path)
    is_copy = is_listing or len(cells) >= len(dataset.X) or cells.columns.isin(dataset.X.columns).any()
    if is_copy or verdict_names:
        listed_labels = np.where(listed_labels == labels, -1, listed_labels)
    true_classes = np.where(true_classes < 0, listed_labels, true_classes)
    verdicts = pd.DataFrame({"row": row_indices, "class": true_classes}, cells.index)
    verdicts = verdicts[true_classes >= 0].drop_duplicates()
    if verdicts.empty:
        raise NoisesweepError(
            f"Expected true labels in a column named verified of {path}, or edited labels; got none."
        )
    if len(conflicts := verdicts[verdicts["row"].duplicated(keep=False)]):
        raise NoisesweepError(
            f"Expected one true label for each row; got several on lines {format_list(conflicts.index)} "
            f"of {path}."
        )
    return dict(verdicts.to_numpy().tolist())


def _read_cells(path: Path, source_names: list[str]) -> pd.DataFrame:
    """Return the stripped cells of the file at `path`. Known headings may have any case."""
    if not path.is_file():
        raise NoisesweepError(f"Expected a file at {path}; there is none.")
    cells = read_cells(path, ReadOptions(header=True, allow_no_attributes=True)).astype(object)
    cells = cells.where(cells.notna(), "").map(_unescape_cell).rename(columns=_unescape_cell)
    known_names = ["line", "label", "score", "suggested", *source_names]
    headings = {name.casefold(): name for name in known_names}
    names = [name if name in known_names else headings.get(name.casefold(), name) for name in cells]
    return cells.set_axis(names, axis=1) if len(set(names)) == len(names) else cells


def _unescape_cell(cell: object) -> str:
    text = str(cell)
    return (text[1:] if text.startswith("'") and escape_formula(text[1:]) == text else text).strip()


def _find_rows(cells: pd.DataFrame, matcher: RowMatcher, path: Path) -> IntArray:
    """Return the row index of each row of `cells`, by the id columns if it has them, or else by `line`."""
    ids = matcher.ids.rename(
        columns=lambda name: f"{name} (in the file)" if f"{name} (in the file)" in cells else name
    )
    keys = ids[[name for name in ids if name in cells]]
    if keys.empty or keys.duplicated().any():
        if "line" not in cells:
            names = " or ".join(map(quote_text, [*([] if ids.duplicated().any() else ids), "line"]))
            raise NoisesweepError(
                f"Expected a column {names} in {path}, to identify the rows; "
                f"got {format_list(map(quote_text, cells))}."
            )
        keys = keys.assign(line=matcher.lines.astype(str))
    row_indices = np.full(len(cells), -1)
    # A spreadsheet rewrites numerals, such as 007 as 7.
    for normalize in (str.strip, lambda text: re.sub(r"^0+(?=\d+$)|(?<=\d)\.0$", "", text.strip())):
        expected, actual = (
            pd.MultiIndex.from_frame(frame[keys.columns].map(normalize)) for frame in (keys, cells)
        )
        if expected.is_unique and (row_indices < 0).any():
            row_indices = np.where(row_indices < 0, expected.get_indexer(actual), row_indices)
    if len(unknown := cells.loc[row_indices < 0, keys.columns]):
        raise NoisesweepError(
            f"Expected the {format_list(map(quote_text, keys))} of a labelled row on line "
            f"{unknown.index[0]:,} of {path}; got {format_list(map(quote_text, unknown.iloc[0]))}."
        )
    return row_indices


def _parse_labels(cells: pd.Series, classes: pd.Index, path: Path) -> IntArray:
    """Return the class index of each cell, or -1 if it is blank."""
    codes, values = cells.factorize()
    class_indices = np.array(match_levels(classes.tolist(), values.tolist()), np.int64)[codes]
    if len(unknown := cells[(class_indices < 0) & (cells != "")]):
        raise NoisesweepError(
            f"Expected one of the classes {format_list(map(quote_text, classes))} in column "
            f"{quote_text(cells.name)} on line {unknown.index[0]:,} of {path}; "
            f"got {quote_text(unknown.iloc[0])}."
        )
    return class_indices


def _check_labels(cells: pd.Series, labels: IntArray, classes: pd.Index, path: Path) -> None:
    """Raise an error if `cells` differ from the source's `labels`, as after a change to the source."""
    class_indices = _parse_labels(cells, classes, path)
    if len(indices := np.flatnonzero((class_indices != labels) & (class_indices >= 0))):
        raise NoisesweepError(
            f"Expected the audited file's label {quote_text(classes[labels[indices[0]]])} in column "
            f"{quote_text(cells.name)} on line {cells.index[indices[0]]:,} of {path}; got "
            f"{quote_text(cells.iloc[indices[0]])}. The list may be of another version of that file."
        )
