"""Detection of attributes that copy the labels, from which a learner would read the class."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import FloatArray, IntArray, NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.decisions import Role
from noisesweep.components.values import casefold_text, match_levels
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.formats.inference.evidence import SIGNIFICANT_Z, count_pairs
from noisesweep.plugins.formats.inference.ids import RoleVerdict, split_words
from noisesweep.plugins.formats.inference.levels import parse_level_numbers
from noisesweep.plugins.formats.inference.quantities import ParsedColumn
from noisesweep.plugins.formats.inference.raw import format_override

_LABEL_NAME = re.compile(
    r".*\b(labels?|lbl|label+ers?|annot\w*|rater|noisy|truth|lf|rule|worker|expert|coder|judge|reviewer|reader|"
    r"vote|opinion|class|target|gold|true|pred\w*|y)\b.*"
)
# Many attributes take these values, so having the same values as the classes is no evidence.
_COMMON_VALUE = re.compile(
    r".|yes|no|true|false|low|med|medium|high|pos(itive)?|neg(ative)?|good|bad|(ab)?normal"
    r"|maybe|unsure|unk(nown)?|[nd]k|(not|don't) know.?"
)
_MIN_ROW_COUNT = 30
_MIN_MINORITY_COUNT = 5  # A rarer class and a rarer value can coincide.


def find_label_copies(columns: Sequence[ParsedColumn], y: pd.Series) -> dict[str, RoleVerdict]:
    """Return verdicts, by name, on those of `columns` from which the labels `y` can be read."""
    verdicts, indicated_classes, labels = {}, {}, y.array.codes
    for column in columns if len(labels) >= _MIN_ROW_COUNT else ():
        if verdict := _find_recoding(column, y) or _find_dependence(column, labels):
            verdicts[column.name] = verdict
        elif len(pd.unique(column.values[:50])) <= 2:
            codes = pd.factorize(column.values)[0]
            if codes.max() == 1 and (label := _find_indicated_class(codes, labels)) is not None:
                indicated_classes[column.name] = label
    # A real attribute can indicate one class, as feathers do birds, but not one for each class.
    if len(set(indicated_classes.values())) >= max(2, y.nunique() - 1):
        verdict = RoleVerdict(Role.LABEL_COPY, "it is part of a one-hot encoding of the labels")
        verdicts |= dict.fromkeys(indicated_classes, verdict)
    return verdicts


def _find_indicated_class(codes: IntArray, labels: IntArray) -> int | None:
    """Return the class whose rows are exactly those with one of the two values in `codes`, or None."""
    for mask in (codes == 0, codes == 1):
        if np.count_nonzero(mask) >= _MIN_MINORITY_COUNT and np.array_equal(
            mask, labels == labels[mask.argmax()]
        ):
            return int(labels[mask.argmax()])
    return None


def _find_dependence(column: ParsedColumn, labels: IntArray) -> RoleVerdict | None:
    """Return a verdict if the missing values of `column` show a class, or its few levels show every class."""
    if column.column.is_declared:
        return None
    is_missing = pd.isna(column.values)
    is_mixed = _MIN_MINORITY_COUNT <= np.count_nonzero(is_missing) <= len(labels) - _MIN_MINORITY_COUNT
    if is_mixed and _find_indicated_class(is_missing.view(np.int8), labels) is not None:
        reason = "the rows in which it has a value show the class"
        has_two_classes = len(pd.unique(labels)) == 2
        return RoleVerdict(Role.LABEL_COPY if has_two_classes else Role.ATTRIBUTE, reason, has_two_classes)
    if column.is_numeric or _MIN_MINORITY_COUNT * len(column.values.categories) > len(labels):
        return None
    counts = count_pairs(column.values.codes + 1, labels + 1)
    is_determined = np.count_nonzero(counts) == len(counts) and counts.shape[1] > 1
    return RoleVerdict(Role.ATTRIBUTE, "each of its values occurs in one class") if is_determined else None


def _find_recoding(parsed_column: ParsedColumn, y: pd.Series) -> RoleVerdict | None:
    """Return a verdict if `parsed_column` maps one-to-one to the labels `y` in most rows."""
    values, labels, class_count = parsed_column.values, y.array.codes, len(y.array.categories)
    if len(pd.unique(values[: 2 * class_count + 50])) > class_count + 1:
        return None
    codes = pd.factorize(values)[0]
    is_present = (codes >= 0) & (labels >= 0)
    if not 0 < codes.max() < class_count or is_present.mean() < 0.9:
        return None
    counts = count_pairs(codes[is_present], labels[is_present])
    if counts.shape[0] != counts.shape[1] or len(set(matches := counts.argmax(axis=1))) < len(counts):
        return None
    if np.count_nonzero(counts) == len(counts):
        is_copy = counts.sum() - counts.max() >= _MIN_MINORITY_COUNT
        return RoleVerdict(Role.LABEL_COPY, "it is a one-to-one recoding of the labels") if is_copy else None
    kappa = _compute_kappa(counts[:, matches])
    reason = f"it is a recoding of the labels in {counts.max(axis=1).sum() / counts.sum():.0%} of the rows"
    code_name = rf"({split_words(str(y.name))}|label|class) (id|code|idx|index|num|name|text|enc\w*)"
    has_label_name = re.fullmatch(code_name, split_words(parsed_column.name))
    if has_label_name and kappa >= 0.5:
        return RoleVerdict(Role.LABEL_COPY, reason, is_ambiguous=True)
    is_doubtful = not parsed_column.column.is_declared and kappa >= (0.9 if class_count == 2 else 0.6)
    return RoleVerdict(Role.ATTRIBUTE, reason) if is_doubtful else None


def check_noisy_labels(origin: str, columns: Sequence[ParsedColumn], y: pd.Series, keys: ReadOptions) -> None:
    """Raise if any of `columns` takes the classes as its values and agrees with the labels `y`."""
    classes = y.cat.categories.tolist()
    class_numbers = parse_level_numbers(classes)
    class_words = map(casefold_text, compress(classes, np.isnan(class_numbers)))
    has_common_values = all(map(_COMMON_VALUE.fullmatch, class_words))
    candidates, copy_names = {}, set()
    for column in columns:
        if (codes := _encode_as_classes(column.values, classes, class_numbers)) is not None:
            candidates[column.name] = column
            if _is_noisy_copy(column.name, codes, y, has_common_values):
                copy_names.add(column.name)
    if not copy_names:
        return
    # An annotator who answers rarely or badly is recognized by the other columns of its family.
    prefixes = {text for text in map(_get_prefix, copy_names) if _LABEL_NAME.fullmatch(split_words(text))}
    names = [name for name in candidates if name in copy_names or _get_prefix(name) in prefixes]
    patterns = _abbreviate_names(names, [column.name for column in columns if column.name not in candidates])
    observed, drop, keep = (
        format_override(key, *getattr(keys, key), *patterns)
        for key in ("observed", "drop", "numeric" if candidates[names[0]].is_numeric else "nominal")
    )
    raise NoisesweepError(
        f"{origin}: {format_list(map(quote_text, names))} {'looks' if len(names) == 1 else 'look'} like "
        f"another copy of the labels in {quote_text(y.name)}, which would leak the class to the learners. "
        f"Use {observed} for noisy labels (target=NAME names the true ones), {drop} to leave them out, or "
        f"{keep} for real attributes."
    )


def _encode_as_classes(values: Any, classes: Sequence[str], class_numbers: FloatArray) -> IntArray | None:
    """Return each value's class code or -1, if nearly all `values` are classes or -1 (an abstention)."""
    if isinstance(values, np.ndarray):
        head = values[:50][~np.isnan(values[:50]) & (values[:50] != -1)]
        if np.isnan(class_numbers).all() or 2 * np.count_nonzero(head[:, None] == class_numbers) < len(head):
            return None
        order = np.argsort(class_numbers)
        nearest_codes = order[np.searchsorted(class_numbers[order], values).clip(max=len(order) - 1)]
        codes = np.where(class_numbers[nearest_codes] == values, nearest_codes, -1)
        present_count = np.count_nonzero((codes >= 0) | (~np.isnan(values) & (values != -1)))
    else:
        class_codes = np.array([*match_levels(classes, values.categories), -1])
        if class_codes.max() < 0:
            return None
        codes, present_count = class_codes[values.codes], np.count_nonzero(values.codes >= 0)
    return codes if np.count_nonzero(codes >= 0) >= 0.9 * present_count else None


def _is_noisy_copy(name: str, codes: IntArray, y: pd.Series, has_common_values: bool) -> bool:
    """Return whether `codes` agree with `y`. Common values and a neutral `name` need more agreement."""
    is_present, words = (codes >= 0) & (y.array.codes >= 0), split_words(name)
    has_label_name = bool(_LABEL_NAME.fullmatch(words))
    if not is_present.any() or (len(codes) < _MIN_ROW_COUNT and not has_label_name):
        return False
    if not has_common_values and is_present.mean() < 0.5:  # A labelling rule votes for one class or abstains.
        return True
    class_count = len(y.array.categories)
    pair_codes = codes[is_present].astype(np.int64) * class_count + y.array.codes[is_present]
    kappa = _compute_kappa(np.bincount(pair_codes, minlength=class_count**2).reshape(class_count, -1))
    if has_label_name or not has_common_values:
        significant_kappa = SIGNIFICANT_Z / np.sqrt(len(pair_codes) * max(class_count - 1, 1))
        return kappa >= np.clip(significant_kappa, 0.05 if has_label_name else 0.2, 0.6)
    return kappa >= (0.5 if class_count > 3 or f" {split_words(str(y.name))} " in f" {words} " else 0.9)


def _compute_kappa(confusion: Any) -> float:
    baseline = confusion.sum(axis=0) @ confusion.sum(axis=1) / confusion.sum() ** 2
    return float((confusion.trace() / confusion.sum() - baseline) / max(1 - baseline, 1e-9))


def _get_prefix(name: str) -> str:
    return re.split(r"(?<=[_ .])|(?=\d)", name, maxsplit=1)[0]


def _abbreviate_names(names: Sequence[str], attribute_names: Sequence[str]) -> list[str]:
    """Replace three or more `names` of one prefix with a pattern that matches no attribute."""
    pattern_by_prefix = {}
    for prefix, count in Counter(map(_get_prefix, names)).items():
        is_shared = any(casefold_text(name).startswith(casefold_text(prefix)) for name in attribute_names)
        if count > 2 and prefix and not is_shared:
            pattern_by_prefix[prefix] = f"{prefix}*"
    return list(dict.fromkeys(pattern_by_prefix.get(_get_prefix(name), name) for name in names))
