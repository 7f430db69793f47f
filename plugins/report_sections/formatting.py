"""Formatting of names, numbers and lists for the report."""

import math
from collections.abc import Iterable

import numpy as np

from noisesweep import FloatArray
from noisesweep.report import Number
from noisesweep.stats.scores import ALPHA, DECIMALS

BLANK = Number(None, "")
ZERO_RATE_LEVEL = 1e-12
"""The level of real noise that changed no row. It is positive, because level 0 means the clean cells."""
_MEASURE_NAMES = frozendict(
    f_measure="F-measure",
    g_mean="G-mean",
    ela="ELA",
    rla="RLA",
    auc="AUC",
    brier="Brier score",
    detection_auc="detection AUC",
    detection_ap="detection AP",
    missed_errors="fraction of errors missed",
    filter_removed="fraction of rows flagged",
)


def format_number(value: float, spec: str = ".4f", is_bold: bool = False) -> Number:
    """Return a table entry for `value` in the format `spec`, which is blank for NaN."""
    return BLANK if math.isnan(value) else Number(value, format(value, spec), bool(is_bold))


def format_integer(value: float) -> Number:
    return BLANK if math.isnan(value) else format_number(int(value), "d")


def format_with_best(values: FloatArray, spec: str, oriented_scores: FloatArray) -> list[Number]:
    """Format `values`, in bold where the text equals that of the value with the highest of `oriented_scores`.

    A value whose oriented score is NaN is never bold.
    """
    is_candidate = ~np.isnan(oriented_scores)
    best_text = format(values[np.nanargmax(oriented_scores)], f"z{spec}") if is_candidate.any() else None
    return [
        format_number(value, f"z{spec}", can_be_bold and format(value, f"z{spec}") == best_text)
        for value, can_be_bold in zip(values.tolist(), is_candidate.tolist(), strict=True)
    ]


def format_p_value(p: float) -> Number:
    """Return a table entry for `p`, which is bold if it is significant."""
    return BLANK if math.isnan(p) else Number(p, _format_p_digits(p), bool(p <= ALPHA))


def format_p_phrase(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {_format_p_digits(p)}"


def format_measure_name(measure: str) -> str:
    """Return the name of the column `measure` for use inside a sentence."""
    name, _, parameter = measure.partition(".")
    return _MEASURE_NAMES.get(name, name.replace("_", " ")) + (f" ({parameter})" if parameter else "")


def format_measure_title(measure: str) -> str:
    return capitalize_first(format_measure_name(measure))


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def round_level(level: float) -> float:
    """Return `level` as it is written to CSV, where ZERO_RATE_LEVEL is 0."""
    return round(level, DECIMALS)


def format_percent(level: float) -> str:
    return f"{100 * round_level(level):.8g}%"


def format_level(level: float) -> str:
    """Return the label of `level`, which distinguishes a realised rate of 0 from the clean cells."""
    return "0% (realised)" if level == ZERO_RATE_LEVEL else format_percent(level)


def join_names(names: Iterable[str], max_count: int = 8) -> str:
    """Join the distinct `names` as `a, b and c`, or as `a, b and 5 more` if there are over `max_count`."""
    names = list(dict.fromkeys(names))
    if len(names) > max_count:
        names = [*names[: max_count - 1], f"{len(names) - max_count + 1:,} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def replace_control_characters(text: str) -> str:
    """Replace each unprintable character of `text` with a space, for XML and terminals."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def _format_p_digits(p: float) -> str:
    """Round `p` up, so that a value just above a threshold is never printed as equal to it."""
    return "<0.001" if p < 0.001 else f"{math.ceil(round(p * 1000, 6)) / 1000:.3f}"
