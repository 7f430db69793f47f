"""Reading of a results table with a row per cell or per fold, for `report --from`."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import noisesweep as ns
from noisesweep import NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import casefold_text, normalize_text
from noisesweep.data.load import read_cells
from noisesweep.data.options import ReadOptions
from noisesweep.errors import make_unknown_name_error
from noisesweep.kinds import NONE
from noisesweep.plugins._shared.numerals import infer_decimal_mark, parse_numbers
from noisesweep.plugins.report_sections.metrics import build_installed_metrics
from noisesweep.report import ReportInput
from noisesweep.report.folds import SPLIT_COLUMNS
from noisesweep.report.spreadsheet import escape_formula
from noisesweep.stats.cells import (
    COMPONENT_COLUMNS,
    FINISHED,
    IDENTITY_COLUMNS,
    get_finished_scores,
    get_parameter_columns,
    label_cells,
)
from noisesweep.store.frames import MEASURES

_TEXT_COLUMNS = (
    *COMPONENT_COLUMNS,
    "status",
    "reason",
    "notes",
    "seed",
    "cell",
    "dataset_digest",
    "privileged_inputs",
)
_MEASURE_COLUMNS = (
    *MEASURES,
    *(f"{name}_{stage}" for name in ("imbalance", "nn_error", "fisher") for stage in ("clean", "noisy")),
)
_STATUSES = ("pending", FINISHED, "declined", "failed")
_FRACTION_COLUMN = re.compile(r"level|accuracy|f_measure|.*noise_rate|filter_(precision|recall)")
_MISSING_TOKENS = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
_SUMMARY_ROW = re.compile(r"(grand |sub)?total|mean|average|avg|median|sum", re.IGNORECASE)
_PARAMETER_COLUMN = re.compile(rf"({'|'.join(COMPONENT_COLUMNS)}|protocol|tuned)\.\D.*", re.IGNORECASE)
_UNNAMED_NOISE = "unnamed noise"
_SCORE_COLUMN_HINT = "Name a column of scores with --higher COLUMN or --lower COLUMN, whichever is better."


def read_results(path: Path, directions: Mapping[str, bool] | None = None) -> ReportInput:
    """Read the table at `path`. `directions` says whether higher is better in other columns of scores."""
    text = read_cells(path, ReadOptions(header=True))
    origin = text.attrs["origin"]
    if text.empty:
        raise NoisesweepError(f"{origin} has no rows of results.")
    installed_metrics = build_installed_metrics()
    metrics = _list_metric_columns(
        [_unescape_formula(name) for name in text], installed_metrics, directions or {}
    )
    columns, unknown_columns = _match_columns(
        text, [*_TEXT_COLUMNS, "level", *SPLIT_COLUMNS, *_MEASURE_COLUMNS, *metrics]
    )
    if not metrics.keys() & columns.keys():
        raise NoisesweepError(
            f"{origin} has no column of scores. Expected a row per data set, method and level, and a metric "
            f"such as accuracy. Its columns are {format_list(map(quote_text, text))}. {_SCORE_COLUMN_HINT}"
        )
    cells, folds = _TableParser(text, columns).parse_rows(unknown_columns), None
    if "fold" in cells:
        cells, folds = _average_folds(
            cells, [name for name in cells if name in (*metrics, *_MEASURE_COLUMNS)]
        )
    cells = _add_twin_metrics(cells, installed_metrics)
    notes = [
        f"The column {quote_text(name)} is not known, and is not used. {_SCORE_COLUMN_HINT}"
        for name in unknown_columns
    ]
    table_metrics = {name: metrics[name] for name in cells if name in metrics}
    return ReportInput(
        cells,
        table_metrics,
        folds=None if folds is None else folds.copy,
        notes=(*text.attrs["notes"], *notes),
        title=path.name,
    )


def _get_identities(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that identify each row's cell, as text."""
    return label_cells(rows).reindex(columns=[*IDENTITY_COLUMNS, "dataset_digest"]).astype(str).fillna("")


def _average_folds(rows: pd.DataFrame, score_columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a table with a row per fold into its cells, with the means of `score_columns`, and its folds."""
    identities = _get_identities(rows)
    rows = rows.assign(cell=identities.groupby(list(identities), sort=False).ngroup().astype(str))
    rows = rows.sort_values(["repeat", "fold"], kind="stable")
    fold_columns = [*rows.columns.intersection(SPLIT_COLUMNS), *get_parameter_columns(rows, "tuned")]
    cells = rows.drop_duplicates("cell").drop(columns=[*score_columns, *fold_columns])
    cells = cells.join(rows.groupby("cell")[score_columns].mean(), on="cell").sort_index(ignore_index=True)
    folds = rows.loc[rows["fold"].notna(), ["cell", *fold_columns, *score_columns]]
    # Number the repeats and folds from 0, as the store does.
    return cells, folds.assign(**(folds[["repeat", "fold"]].rank(method="dense").astype(int) - 1))


def _list_metric_columns(
    columns: list[str], installed_metrics: Mapping[str, Any], directions: Mapping[str, bool]
) -> dict[str, bool]:
    """Return whether higher is better for each possible metric column, including `metric.parameter`."""
    metrics = {name: metric.higher_is_better for name, metric in installed_metrics.items()}
    matches = (re.fullmatch(r"([^.]+)\.\D.*", column) for column in columns)
    metrics |= {match[0]: metrics[match[1]] for match in matches if match and match[1] in metrics}
    spellings = {_normalize_column_name(name): name for name in [*columns, *metrics]}
    for name, higher_is_better in directions.items():
        if _normalize_column_name(name) not in map(_normalize_column_name, columns):
            raise make_unknown_name_error("column", name, columns)
        if _normalize_column_name(name) in map(
            _normalize_column_name, [*_TEXT_COLUMNS, *IDENTITY_COLUMNS, *SPLIT_COLUMNS]
        ) or _PARAMETER_COLUMN.fullmatch(name):
            raise NoisesweepError(f"The column {quote_text(name)} identifies a row, so it cannot be a score.")
        metrics[spellings[_normalize_column_name(name)]] = higher_is_better
    return metrics


def _match_columns(text: pd.DataFrame, names: list[str]) -> tuple[dict[str, str], list[str]]:
    """Return the column of `text` for each of `names`, ignoring case and spacing, and the unknown columns."""
    spellings = {_normalize_column_name(name): name for name in names}
    columns: dict[str, str] = {}
    unknown_columns = []
    for column in text:
        header = _unescape_formula(column)
        if _PARAMETER_COLUMN.fullmatch(header):
            kind, _, parameter = header.partition(".")
            name: str | None = (
                f"{kind.lower()}.{parameter.lower() if kind.lower() == 'protocol' else parameter}"
            )
        else:
            name = spellings.get(_normalize_column_name(header))
        if (
            canonical_name := name or spellings.get(_normalize_column_name(re.sub(r"\.\d+$", "", header)))
        ) in columns:
            raise NoisesweepError(f"{text.attrs['origin']} has two columns for {quote_text(canonical_name)}.")
        if name:
            columns[name] = column
        elif column not in text.attrs["unnamed"]:
            unknown_columns.append(header)
    return columns, unknown_columns


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def _normalize_spelling(name: str) -> str:
    """Return a key that is equal for likely spellings of one `name`, such as red and Red, or 1 and 1.0."""
    return re.sub(r"\.0*$", "", casefold_text(unicodedata.normalize("NFKC", name)))


def _unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` prepends."""
    return text[1:] if escape_formula(text[1:]) == text else text


class _TableParser:
    """Parsing and validation of the known `columns` of `text`, with errors that give the line."""

    def __init__(self, text: pd.DataFrame, columns: Mapping[str, str]) -> None:
        self.origin, self.lines, self.headers = text.attrs["origin"], text.index, columns
        self.text = {
            name: pd.Series(map(normalize_text, text[header].fillna(""))) for name, header in columns.items()
        }

    def parse_rows(self, unknown_columns: list[str]) -> pd.DataFrame:
        if "dataset" in self.text and self.text["dataset"].nunique() > 1:
            is_summary = self.text["dataset"].map(_SUMMARY_ROW.fullmatch).notna()
            self._reject_rows(
                "dataset", is_summary, "{} looks like a summary of other rows. Remove or rename it."
            )
        numeric_columns = [
            name for name in self.text if name not in _TEXT_COLUMNS and not _PARAMETER_COLUMN.fullmatch(name)
        ]
        digits = {name: self._strip_percent_signs(name) for name in numeric_columns}
        decimal = infer_decimal_mark(list(digits.values())) or "point"
        cells = pd.DataFrame(
            {
                name: self._parse_number_column(name, digits[name], decimal)
                if name in digits
                else text.map(_unescape_formula).mask(text == "")
                for name, text in self.text.items()
            }
        )
        for name in cells.columns.intersection(["dataset", "learner"]):
            self._reject_rows(name, cells[name].isna(), "it is empty; expected a value in every row.")
        for name in filter(_PARAMETER_COLUMN.fullmatch, cells):
            # A float column exports the integer 10 as 10.0, which a sweep's own report shows as 10.
            cells[name] = cells[name].str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        self._validate_names(cells)
        self._infer_noise_columns(cells, unknown_columns)
        self._validate_status(cells)
        self._validate_folds(cells)
        self._check_duplicates(cells, unknown_columns)
        return cells

    def _strip_percent_signs(self, name: str) -> Any:
        texts = (
            None if text.lower() in _MISSING_TOKENS else text.removesuffix("%").strip()
            for text in self.text[name]
        )
        return pa.array(texts, pa.string())

    def _parse_number_column(self, name: str, digits: Any, decimal: str) -> ns.FloatArray:
        numbers = parse_numbers(digits, decimal) / np.where(self.text[name].str.endswith("%"), 100, 1)
        self._reject_rows(name, np.isnan(numbers) & np.array(digits.is_valid()), "{} is not a number.")
        if _FRACTION_COLUMN.fullmatch(name):
            problem = "{} is not a fraction from 0 to 1. Write a percentage as 0.25 or 25%, not as 25."
            self._reject_rows(name, (numbers < 0) | (numbers > 1), problem)
        return numbers

    def _validate_names(self, cells: pd.DataFrame) -> None:
        for name in cells.columns.intersection(COMPONENT_COLUMNS):
            if name not in ("dataset", "learner"):
                is_absent = self.text[name].str.lower().isin({"-", NONE, *_MISSING_TOKENS})
                cells[name] = cells[name].mask(is_absent, NONE)
            spelling = cells[name].map(_normalize_spelling)
            first = cells[name].groupby(spelling).transform("first")
            if (is_variant := cells[name] != first).any():
                self._reject_rows(
                    name,
                    is_variant,
                    f"{{}} is also written {quote_text(first[is_variant].iloc[0])}. Spell it one way.",
                )

    def _infer_noise_columns(self, cells: pd.DataFrame, unknown_columns: list[str]) -> None:
        noise_columns = cells.reindex(columns=["noise", "noise_rate", "status"])
        is_noisy = noise_columns["noise"].notna() & (noise_columns["noise"] != NONE)
        is_unfinished = noise_columns["status"].map(
            lambda status: str(status).lower() not in ("nan", FINISHED)
        )
        # Real noise has no level, only the rate at which it was realised.
        is_real_noise = is_noisy & (noise_columns["noise_rate"].notna() | is_unfinished)
        if "level" not in cells:
            if (is_noisy & ~is_real_noise).any():
                hint = (
                    make_unknown_name_error("column", "level", unknown_columns)
                    if unknown_columns
                    else "Add it, as a fraction from 0 to 1."
                )
                raise NoisesweepError(f"{self.origin} names noise models but has no level column. {hint}")
            cells["level"] = np.where(is_noisy, np.nan, 0)
            return
        self._reject_rows(
            "level", cells["level"].isna() & ~is_real_noise, "it is empty; expected a value in every row."
        )
        if "noise" in cells:
            self._reject_rows(
                "level", ~is_noisy & (cells["level"] > 0), "it is {}, but the row names no noise model."
            )
        else:
            cells["noise"] = np.where(cells["level"] > 0, _UNNAMED_NOISE, NONE)

    def _validate_status(self, cells: pd.DataFrame) -> None:
        if "status" in cells:
            cells["status"] = self.text["status"].str.lower().replace("", FINISHED)
            self._reject_rows(
                "status", ~cells["status"].isin(_STATUSES), f"{{}} is none of {format_list(_STATUSES)}."
            )

    def _validate_folds(self, rows: pd.DataFrame) -> None:
        if "fold" not in rows:
            return
        is_finished = rows.get("status", FINISHED) == FINISHED
        for name in rows.columns.intersection(["repeat", "fold"]):
            self._reject_rows(name, rows[name].isna() & is_finished, "it is empty; expected a number.")
        rows["repeat"] = rows["repeat"].fillna(0) if "repeat" in rows else 0

    def _check_duplicates(self, cells: pd.DataFrame, unknown_columns: list[str]) -> None:
        rows = label_cells(cells)
        keys = _get_identities(cells)
        if "fold" in cells:
            keys = keys.join(cells[["repeat", "fold"]].astype(str).fillna(""))
        if (is_duplicate := keys.duplicated()).any():
            row = int(is_duplicate.argmax())
            first = int((keys == keys.iloc[row]).all(axis=1).argmax())
            hint = (
                " These columns are not known, so they tell no rows apart: "
                f"{format_list(map(quote_text, unknown_columns))}."
            )
            raise NoisesweepError(
                f"{self.origin}, {self.lines.name}s {self.lines[first]} and {self.lines[row]} are the same "
                f"cell ({quote_text(rows['method'][row])} on {quote_text(rows['dataset'][row])} at level "
                f"{rows['level'][row]:g}). Distinguish rows by dataset, noise, level, filter, learner, "
                "ensemble, seed, repeat, fold or a column such as learner.depth."
                f"{hint if unknown_columns else ''}"
            )

    def _reject_rows(self, name: str, is_invalid: Any, problem: str) -> None:
        """Raise an error for the first row where `is_invalid`. `{}` in `problem` is replaced by its value."""
        if is_invalid.any():
            row = int(is_invalid.argmax())
            location = (
                f"{self.origin}, {self.lines.name} {self.lines[row]}, column {quote_text(self.headers[name])}"
            )
            raise NoisesweepError(f"{location}: {problem.replace('{}', quote_text(self.text[name][row]), 1)}")


def _add_twin_metrics(cells: pd.DataFrame, installed_metrics: Mapping[str, Any]) -> pd.DataFrame:
    """Compute each twin metric that `cells` lacks from its base metric, if there are clean cells."""
    rows = label_cells(cells)
    if (is_clean := rows["level"] == 0).all() or not is_clean.any():
        return cells
    twin_keys = [values for _, values in _get_identities(cells).drop(columns=["noise", "level"]).items()]
    for name, metric in installed_metrics.items():
        if isinstance(metric, ns.TwinMetric) and name not in cells and metric.base in cells:
            scores = get_finished_scores(rows, metric.base)
            clean_scores = scores.where(is_clean)
            model_clean_scores = clean_scores.groupby([*twin_keys, rows["noise"]]).transform("first")
            pairs = zip(
                scores,
                model_clean_scores.fillna(clean_scores.groupby(twin_keys).transform("first")),
                strict=True,
            )
            cells[name] = [
                np.nan if np.isnan(pair).any() else metric.compare_rounded(*pair) for pair in pairs
            ]
    return cells
