"""Reading the answers, the ids and the attributes from a wide or a long file."""

import io
from argparse import Namespace
from contextlib import redirect_stdout
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import casefold_text, find_column_parser
from noisesweep.data.load import read_cells
from noisesweep.data.options import ReadOptions
from noisesweep.errors import make_unknown_name_error
from noisesweep.plugins._shared.read_arguments import read_source
from noisesweep.plugins.annotations.answers import (
    TARGET_COLUMN,
    Answers,
    make_answers,
    make_provisional_labels,
    stack_answers,
)


@dataclass(frozen=True, eq=False)
class AnnotatedFile:
    """A file's `answers`, with the `ids` and the attributes `X` of their rows, and `notes` on the reading."""

    answers: Answers
    ids: pd.DataFrame
    X: pd.DataFrame
    notes: list[str]


def read_annotated_file(path: Path, arguments: Namespace) -> AnnotatedFile:
    """Read `path` in the layout that `arguments.annotators` or `arguments.long` describes."""
    if path.is_dir() and not path.suffix:
        raise NoisesweepError(f"Expected FILE to be a data file; got the directory {path}.")
    options = ReadOptions(**{key: getattr(arguments, key) for key in ReadOptions.list_keys()})
    cells = read_cells(path, options)
    notes = list(cells.attrs.get("notes", ()))
    excluded_columns = _match_columns(
        cells, [*options.drop, *options.observed, *filter(None, [options.target])]
    )
    if arguments.long:
        answers, cells = _read_long(cells, arguments.long, excluded_columns, notes)
    else:
        answers, cells = _read_wide(cells, arguments.annotators, excluded_columns)
    ids, X = answers.row_names.to_frame(index=False), cells.iloc[:, :0]
    if cells.shape[1]:
        id_columns, X = _read_attributes(cells, answers, arguments, notes)
        ids = ids.join(cells[id_columns].reset_index(drop=True), suffixes=("", "_id"))
    return AnnotatedFile(answers, ids, X, notes)


def _read_wide(
    cells: pd.DataFrame, patterns: list[str], excluded_columns: list[str]
) -> tuple[Answers, pd.DataFrame]:
    """Return the answers in the columns that match `patterns`, and the other columns."""
    columns = [name for name in _match_columns(cells, patterns) if name not in excluded_columns]
    rows, annotators, texts = stack_answers(cells[columns])
    answers = make_answers(rows, annotators, _read_labels(texts), cells.index, pd.Index(columns))
    return answers, cells.drop(columns=columns + excluded_columns)


def _read_long(
    cells: pd.DataFrame, names: list[str], excluded_columns: list[str], notes: list[str]
) -> tuple[Answers, pd.DataFrame]:
    """Return the answers in the task, annotator and label columns, and each task's other columns."""
    if len(columns := _match_columns(cells, names)) != 3:
        raise NoisesweepError(f"Expected --long to name three different columns; got {format_list(columns)}.")
    tasks, annotator_texts = (cells[name].str.strip().replace("", None) for name in columns[:2])
    for column in (tasks, annotator_texts):
        if column.hasnans:
            location = f"{cells.index.name} {column.isna().idxmax()}"
            raise NoisesweepError(
                f"Expected a value in column {quote_text(column.name)}; {location} has none."
            )
    (rows, task_names), (annotators, annotator_names) = tasks.factorize(), annotator_texts.factorize()
    labels = _read_labels(cells[columns[2]])
    answers = make_answers(rows, annotators, labels, task_names.rename(columns[0]), annotator_names)
    cells_by_task = cells.drop(columns=columns + excluded_columns).groupby(rows)
    is_varying = cells_by_task.nunique().max() > 1
    if varying_columns := is_varying.index[is_varying].tolist():
        notes.append(
            f"Ignored {format_list(map(quote_text, varying_columns))}, whose values vary within a task."
        )
    return answers, cells_by_task.first().drop(columns=varying_columns)


def _match_columns(cells: pd.DataFrame, patterns: list[str]) -> list[str]:
    """Return the columns that have one of `patterns` as their name, or else match it without case."""
    columns: list[str] = []
    for pattern in patterns:
        matches = [name for name in cells if fnmatchcase(casefold_text(name), casefold_text(pattern))]
        if not (matches := [pattern] if pattern in cells else matches):
            raise make_unknown_name_error("column", pattern, list(cells))
        columns += matches
    return list(dict.fromkeys(columns))


def _read_labels(texts: pd.Series) -> pd.Series:
    """Apply the rules for missing values and spelling variants. Each class keeps its first spelling."""
    if texts.isna().all():
        return texts
    texts = texts.reset_index(drop=True).rename("answers")
    values = pd.Series(find_column_parser(texts).parse_column(texts, None)[0])
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    codes = pd.factorize(values, sort=True)[0]
    spellings = texts[codes >= 0].groupby(codes[codes >= 0]).first().str.strip()
    return pd.Series(pd.Categorical.from_codes(codes, spellings))


def _read_attributes(
    cells: pd.DataFrame, answers: Answers, arguments: Namespace, notes: list[str]
) -> tuple[list[str], pd.DataFrame]:
    """Infer the roles and types of the columns of `cells`, and return the id names and the attributes."""
    frame: Any = cells.reset_index(drop=True).assign(**{TARGET_COLUMN: make_provisional_labels(answers)})
    overrides = {
        "target": TARGET_COLUMN,
        "nominal": [*(arguments.nominal or ()), TARGET_COLUMN],
        "drop": None,
        "observed": None,
        "sheet": None,
    }
    try:
        with redirect_stdout(io.StringIO()) as description:
            dataset = read_source(frame, Namespace(**vars(arguments) | overrides), allow_no_attributes=True)
    except NoisesweepError as error:
        raise NoisesweepError(str(error).replace("The DataFrame", arguments.source)) from None
    notes += [line.strip() for line in description.getvalue().splitlines()[1:]]
    id_columns = [] if dataset.ids is None else [name for name in dataset.ids if name in cells]
    return id_columns, dataset.X.reindex(frame.index)
