"""Detection of record ids and group ids. The values decide, and a column's name only breaks a tie."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisesweep import IntArray, NoisesweepError
from noisesweep._utils.formatting import quote_text
from noisesweep.components.decisions import Role
from noisesweep.plugins.formats.inference import evidence
from noisesweep.plugins.formats.inference.evidence import PairStatistics, RowSample
from noisesweep.plugins.formats.inference.levels import nullify_missing
from noisesweep.plugins.formats.inference.quantities import ParsedColumn
from noisesweep.plugins.formats.inference.raw import RawTable, format_override

_MAX_ANNOTATION_COLUMN_COUNT = 4
_MIN_UNIQUE_FRACTION = 0.9
_MIN_ROW_COUNT, _MIN_NAMED_ROW_COUNT = 20, 4
_MIN_GROUP_COUNT, _MIN_NAMED_GROUP_COUNT = 20, 5
_MIN_CATEGORY_SIZE = 8  # With this many rows per value, a learner can estimate each value's effect.
_NEAR_COPY_RATIO, _CLOSE_COPY_RATIO, _SIMILAR_RATIO = 0.55, 0.3, 0.8
_PURE_KAPPA, _STRONG_ASSOCIATION = 0.9, 0.5

# These patterns match the output of `split_words`.
_SUBJECT = "patient|subject|participant|respondent|person|user|customer|client|student|employee|speaker"
_ID_NAME = re.compile(r"(.* )?(id|uid|uuid|guid|identifier|mrn|ssn)( (no|nr|num|number|code|\d+))?|id .*")
_SUBJECT_NAME = re.compile(rf"id|({_SUBJECT}) ?(id|no|nr|nbr|num|number|#|code|name)?")
_NUMBER_NAME = re.compile(
    r"(.* )?(no|nr|nbr|num|\w*number|\w*nummer|#|ref|key|code|serial|index|idx|row)|unnamed \d+"
)
_ANNOTATOR_NAME = re.compile(r".*\b(worker|annotator|rater|coder|judge|label+er)\b.*")


class RoleVerdict(NamedTuple):
    """A role and its reason. A verdict for an attribute records a doubt, which is reported in a note.

    is_ambiguous: the values also fit an attribute, and the choice changes the scores.
    """

    role: Role
    reason: str
    is_ambiguous: bool = False


class IdCandidate:
    """A nominal or integer column. `codes` follow the order of its values, and `sizes` counts their rows."""

    def __init__(self, parsed_column: ParsedColumn, sample: RowSample, raw: RawTable) -> None:
        self.column, self.values, self.sample = parsed_column.column, parsed_column.values, sample
        self.name, self.is_numeric = parsed_column.name, parsed_column.is_numeric
        words = split_words(self.name)
        self._has_subject_name = bool(_SUBJECT_NAME.fullmatch(words))
        self.has_id_name = self._has_subject_name or self.name[-2:] == "ID" or bool(_ID_NAME.fullmatch(words))
        is_nameless = not self.column.is_named or (not raw.has_header and self.column.index == 0)
        self._has_weak_id_name = is_nameless or self.has_id_name or bool(_NUMBER_NAME.fullmatch(words))
        is_rounded = (parsed_column.decision.magnitude or 0) > 2**53  # Floats merge long integers.
        keys = nullify_missing(self.column.as_text()).to_pandas() if is_rounded else self.values
        self.codes, self.sizes = evidence.encode_in_order(keys)

    @cached_property
    def pairs(self) -> PairStatistics:
        return self.sample.compare_pairs(self.name, self.codes)

    @cached_property
    def _is_ordinal(self) -> bool:
        """Whether the order of the values says something about the other attributes."""
        is_smooth = self.pairs.adjacent_distance < 1 - max(0.12, 1.5 / len(self.sizes) ** 0.5)
        return self.is_numeric and (is_smooth or evidence.has_trend(self.pairs.value_ranks))

    def decide_role(self) -> RoleVerdict | None:
        """Return the column's role, or None if it is an attribute beyond doubt."""
        value_count, row_count = len(self.sizes), self.sizes.sum()
        if value_count < _MIN_NAMED_ROW_COUNT:
            return None
        is_unique = value_count == row_count
        reason = f"it has {value_count:,} values in {row_count:,} rows"
        reason = "it is unique to each row" if is_unique else reason
        if self.is_numeric and self._is_counter():
            return self._decide_counter(f"{reason} and counts the rows", is_unique=is_unique)
        if value_count < _MIN_UNIQUE_FRACTION * row_count:
            return self._decide_repeated(reason)
        if row_count < (_MIN_NAMED_ROW_COUNT if self.has_id_name else _MIN_ROW_COUNT // 2):
            return None
        role = Role.RECORD_ID if is_unique or not self.column.is_named else Role.GROUP_ID
        return self._decide_unique_numbers(role, reason) if self.is_numeric else RoleVerdict(role, reason)

    def is_constant_within(self, group_codes: IntArray) -> bool:
        """Return whether nearly all rows of a group have the same value, as a patient's height does."""
        order = np.argsort(group_codes, kind="stable")
        is_same_group = (np.diff(group_codes[order]) == 0) & (group_codes[order][1:] >= 0)
        is_same_value = np.diff(self.codes[order])[is_same_group] == 0
        has_enough_pairs = 2 * len(is_same_value) >= self.sizes.sum() - len(self.sizes) > 0
        return bool(has_enough_pairs and is_same_value.mean() >= 0.9)

    def _is_counter(self) -> bool:
        """Return whether most steps are +1. Unlike an hour of the day, a counter seldom restarts."""
        min_value_count = _MIN_NAMED_ROW_COUNT if self._has_weak_id_name else _MIN_ROW_COUNT
        if len(self.sizes) < len(self.codes):
            min_value_count = max(32, len(self.codes) // 5)
        return len(self.sizes) >= min_value_count and np.mean(np.diff(self.values) == 1) >= 0.8

    def _decide_counter(self, reason: str, *, is_unique: bool) -> RoleVerdict:
        """Decide on a counter. It may repeat for the same subject, or restart like the day of the year."""
        starts_near_zero = np.nanmin(self.values) <= 10  # Consecutive years do not.
        if is_unique:
            return self._decide_ordered(Role.RECORD_ID, reason, starts_near_zero)
        pairs = self.pairs
        is_similar = pairs.same_distance < _SIMILAR_RATIO * min(pairs.adjacent_distance, 1)
        if self.has_id_name or is_similar or pairs.same_kappa > max(0, 2 * pairs.adjacent_kappa):
            return RoleVerdict(Role.GROUP_ID, reason)
        if (np.diff(self.codes[self.codes >= 0]) >= 0).all():
            return self._decide_ordered(Role.GROUP_ID, reason, starts_near_zero)
        return self._decide_ordered(Role.RECORD_ID, reason, is_numbering=False)

    def _measure_association(self, *, per_value: bool = False) -> float:
        """Measure how well the order of the values predicts the label, over all rows or one row per value."""
        rows = np.flatnonzero((self.codes >= 0) & ~(pd.Index(self.codes).duplicated() & per_value))
        return evidence.measure_association(self.codes[rows].astype(float), self.sample.labels[rows])

    def _decide_ordered(self, role: Role, reason: str, is_numbering: bool) -> RoleVerdict:
        """Decide on a column that is a numbering of the rows, or a measurement by which they are sorted."""
        if is_numbering or self._has_weak_id_name:
            return RoleVerdict(role, reason)
        if self._measure_association():
            return RoleVerdict(role, f"{reason}, yet it predicts the class", is_ambiguous=True)
        return RoleVerdict(Role.ATTRIBUTE, reason)  # It cannot leak the class.

    def _decide_unique_numbers(self, role: Role, reason: str) -> RoleVerdict | None:
        numbers = self.values[self.codes >= 0]
        low, high, steps = numbers.min(), numbers.max(), np.diff(numbers)
        # Issued numbers have a fixed width or are spread evenly, unlike most amounts and counts.
        is_even = low >= 0 and high >= 1000 and abs(2 * np.median(numbers) - low - high) < 0.2 * (high - low)
        has_id_shape = is_even or 1000 <= low > high / 10
        is_monotonic, association = (steps >= 0).all() or (steps <= 0).all(), self._measure_association()
        if len(numbers) >= _MIN_ROW_COUNT and is_monotonic:
            is_dense = high - low < 2 * len(numbers) and low <= 10
            verdict = self._decide_ordered(role, f"{reason} and follows the row order", is_dense)
            return verdict if has_id_shape or verdict.role != Role.ATTRIBUTE else None
        # Measurements in so narrow a range would have collided at least 12 times.
        if len(self.sizes) == len(numbers) >= 50 and len(numbers) ** 2 >= 2 * 12 * (high - low):
            return self._decide_ordered(role, f"{reason} in a narrow range", not association)
        if self.has_id_name and association >= _STRONG_ASSOCIATION:
            return RoleVerdict(role, f"{reason}, yet it predicts the class", is_ambiguous=True)
        if self.has_id_name or (self._has_weak_id_name and has_id_shape and not association):
            return RoleVerdict(role, f"{reason} and has an id's name or none")
        is_doubtful = has_id_shape and len(numbers) >= _MIN_ROW_COUNT
        return RoleVerdict(Role.ATTRIBUTE, reason) if is_doubtful else None

    def _decide_repeated(self, reason: str) -> RoleVerdict | None:
        value_count, row_count, is_named = len(self.sizes), int(self.sizes.sum()), self.has_id_name
        if value_count < (_MIN_NAMED_GROUP_COUNT if is_named else _MIN_GROUP_COUNT):
            return None
        doubt = RoleVerdict(Role.ATTRIBUTE, reason)
        is_mostly_unique = not self.is_numeric and 2 * value_count > row_count
        # A frequent value, or a frequently missing one, is informative.
        largest_size = max(float(self.sizes.max()), (len(self.codes) - row_count) / 2)
        if largest_size > len(self.codes) / (2 if is_named else 5):
            return doubt if is_mostly_unique else None
        pairs, has_many_values = self.pairs, value_count >= max(_MIN_GROUP_COUNT, row_count**0.5)
        copy_ratio = pairs.same_distance / min(pairs.adjacent_distance, 1)
        if copy_ratio < _NEAR_COPY_RATIO:
            reason += ", and rows that share one are near-copies"
            is_informative = self._is_ordinal or self._measure_association(per_value=True)
            if is_named or not (self.is_numeric and is_informative):
                return RoleVerdict(Role.GROUP_ID, reason)
            is_close = copy_ratio < _CLOSE_COPY_RATIO or pairs.same_kappa >= _PURE_KAPPA
            if (self._is_ordinal and not is_close) or row_count < 0.95 * len(self.codes):
                return doubt
            return RoleVerdict(Role.GROUP_ID, f"{reason}, yet its order is informative", is_ambiguous=True)
        has_runs = int(np.count_nonzero(self.codes[1:] != self.codes[:-1])) < 1.2 * value_count
        # The order of a nominal column means nothing, so all its label agreement is specific to the value.
        value_kappa = pairs.same_kappa * (pairs.same_kappa > 2 * pairs.adjacent_kappa * self.is_numeric)
        # Ids that were issued class by class agree with their neighbours too, but their rows form runs.
        is_pure = (pairs.same_kappa if has_runs else value_kappa) >= _PURE_KAPPA
        if is_pure and (has_many_values or self._has_subject_name):
            reason += ", and rows that share one share the class"
            return RoleVerdict(Role.GROUP_ID, reason, is_ambiguous=not (is_named or is_mostly_unique))
        has_evidence = has_runs or (copy_ratio < _SIMILAR_RATIO and not self._is_ordinal)
        if not is_named:
            is_doubtful = is_mostly_unique or (has_many_values and (has_evidence or value_kappa > 0.4))
            return doubt if is_doubtful else None
        has_evidence = has_evidence or value_kappa > 0
        if self._has_subject_name:
            is_id = has_many_values or (has_evidence and (self.is_numeric or value_count >= _MIN_GROUP_COUNT))
        else:
            is_id = has_many_values and (has_runs or row_count < _MIN_CATEGORY_SIZE * value_count)
        is_measurement = self.is_numeric and (self._is_ordinal or self._measure_association())
        if is_id and (has_evidence or not is_measurement):
            return RoleVerdict(Role.GROUP_ID, f"{reason} and an id's name")
        return doubt if value_count >= _MIN_GROUP_COUNT else None


def can_be_id(parsed_column: ParsedColumn) -> bool:
    """Return whether `parsed_column` is nominal or holds integers."""
    values, column_type = parsed_column.values, parsed_column.decision.type
    if column_type != "number":
        return column_type == "nominal"
    return not any((np.floor(part) < part).any() for part in (values[:50], values))


def decide_id_roles(candidates: Sequence[IdCandidate], group_codes: list[IntArray]) -> dict[str, RoleVerdict]:
    """Return the verdicts on `candidates` by name. `group_codes` are those of the ids that are known."""
    verdicts = {}
    # The finest id comes first, because attributes that are constant within its groups resemble ids.
    for candidate in sorted(candidates, key=lambda item: (not item.has_id_name, -len(item.sizes))):
        verdict = candidate.decide_role()
        if verdict and (candidate.has_id_name or not any(map(candidate.is_constant_within, group_codes))):
            if candidate.column.is_declared:
                verdict = RoleVerdict(Role.ATTRIBUTE, verdict.reason)
            elif verdict.role == Role.GROUP_ID:
                group_codes.append(candidate.codes)
            verdicts[candidate.name] = verdict
    return verdicts


def check_not_annotations(origin: str, candidates: Sequence[IdCandidate], features: Collection[str]) -> None:
    """Raise if a table with the columns `features` has one row for each answer of an annotator on a task."""
    if len(features) > _MAX_ANNOTATION_COLUMN_COUNT:
        return
    candidates = [item for item in candidates if item.name in features]
    for task, annotator in permutations(sorted(candidates, key=lambda item: -len(item.sizes)), 2):
        is_named = _ANNOTATOR_NAME.fullmatch(split_words(annotator.name))
        if _ANNOTATOR_NAME.fullmatch(split_words(task.name)):
            continue
        if not (is_named or len(features) == 2) or len(task.sizes) < 10 or task.sizes.mean() < 2:
            continue
        pair_codes = task.codes.astype(np.int64) * (len(annotator.sizes) + 1) + annotator.codes
        if len(pd.unique(pair_codes)) < 0.98 * len(pair_codes):
            continue
        # In a grid of two measurements, adjacent values agree on the label too.
        has_task_effect = task.pairs.same_kappa > max(0, 2 * task.pairs.adjacent_kappa)
        if has_task_effect or (is_named and evidence.compute_cramers_v(task.codes + 1, task.sample.labels)):
            raise NoisesweepError(
                f"{origin} has one row for each answer of an annotator ({quote_text(annotator.name)}) on a "
                f"task ({quote_text(task.name)}), and is not a table of attributes. Use `noisesweep "
                "aggregate FILE --long TASK ANNOTATOR LABEL`, or "
                f"{format_override('nominal', task.name, annotator.name)} if these are attributes."
            )


def split_words(name: str) -> str:
    """Convert `name` to lowercase words: `patientID` and `Patient_Id` both give `patient id`."""
    spaced_name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z])(?=I[Dd]$)", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+|#", spaced_name.casefold()))
