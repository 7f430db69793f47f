"""The record of decisions for one table: each column is parsed, and then given a role."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from noisesweep import Dataset, NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.decisions import ColumnDecision, Role, attach_decisions, get_decisions
from noisesweep.components.values import MISSING_LABEL_MARKERS
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.formats.inference import ids
from noisesweep.plugins.formats.inference.classes import check_classes, check_task_is_supported
from noisesweep.plugins.formats.inference.column_types import TypeParser
from noisesweep.plugins.formats.inference.evidence import RowSample
from noisesweep.plugins.formats.inference.label_copies import check_noisy_labels, find_label_copies
from noisesweep.plugins.formats.inference.levels import to_categorical
from noisesweep.plugins.formats.inference.quantities import ParsedColumn
from noisesweep.plugins.formats.inference.raw import Column, ColumnError, RawTable, format_override
from noisesweep.plugins.formats.inference.selection import Selection
from noisesweep.plugins.formats.inference.side_columns import join_groups, read_ids, read_observed_labels

_MAX_ERROR_COUNT = 20
_MAX_BLOCK_COUNT = 80  # pandas warns of fragmentation when a DataFrame has over 100 blocks.


class TableReader:
    """A reader of a table in which every row has a label.

    features: the parsed attribute and text columns. decisions: the record, by column name.
    """

    def __init__(self, raw: RawTable, options: ReadOptions) -> None:
        self.raw, self.options, self.selection = raw, options, (selection := Selection(raw, options))
        reserved_names = selection.role_names | {selection.target.name}
        self._columns = {column.name: column for column in raw.columns if column.name not in reserved_names}
        non_numeric_names = selection.excluded_names | selection.nominal_names | selection.text_names
        numeric_columns = [column for name, column in self._columns.items() if name not in non_numeric_names]
        key_count = 1 if options.training_set else 3 if len(numeric_columns) > 1 else 2
        self.parser = TypeParser(raw, numeric_columns, options, ["numeric", "nominal", "drop"][:key_count])
        self.features: dict[str, ParsedColumn] = {}
        self.decisions, self.notes = dict(raw.decisions), list[str]()
        self._training_decisions = get_decisions(options.training_set and options.training_set.X)
        self._errors: dict[str, ColumnError] = {}

    def read(self) -> Dataset:
        """Return the data set, or raise one error that lists every column that cannot be read."""
        raw, selection, training_set = self.raw, self.selection, self.options.training_set
        y = time = None
        target = selection.target
        is_nominal = target.levels is not None or target.name in selection.nominal_names
        with self._collect_error(target):
            y = self._read_labels(target, is_nominal=is_nominal)
        if selection.time:
            with self._collect_error(selection.time):
                time = self._read_time(selection.time)
        for column in self._select_features():
            with self._collect_error(column):
                self.features[column.name] = self._parse_feature(column)
        for column in raw.columns:
            if column.uncomputed_formula and column.name not in selection.excluded_names:
                row, formula = column.uncomputed_formula
                problem = f"the formula {quote_text(formula)} has no stored result."
                advice = "Open the file in a spreadsheet program and save it again, which computes it."
                raise raw.make_error(column, ColumnError(problem, advice, row))
        if y is not None and not training_set:
            self._decide_roles(y, is_nominal=is_nominal)
        if y is None or self._errors:
            raise self._combine_errors()
        self._record_decisions()
        if not (self.features or self.options.allow_no_attributes):
            raise NoisesweepError(" ".join([f"{raw.origin} has no attribute beside the class.", *self.notes]))
        id_frame, groups = self._read_ids_and_groups()
        observed = read_observed_labels(raw, selection.observed, y.cat.categories.tolist(), self.notes)
        X = _build_frame(self.features, y.index)
        attach_decisions(X, [self.decisions[column.name] for column in raw.columns])
        lines = pd.Series(raw.lines, name=raw.line_noun)
        return Dataset(X, y, raw.name, tuple(self.notes), lines, id_frame, groups, time, observed)

    @contextmanager
    def _collect_error(self, column: Column) -> Iterator[None]:
        try:
            yield
        except ColumnError as error:
            self._errors[column.name] = error

    def _combine_errors(self) -> NoisesweepError:
        raw, columns = self.raw, [column for column in self.raw.columns if column.name in self._errors]
        errors = [raw.make_error(column, self._errors[column.name]) for column in columns[:_MAX_ERROR_COUNT]]
        lines = [str(error).removeprefix(f"{raw.origin}, ") for error in errors]
        if other_names := [quote_text(column.name) for column in columns[_MAX_ERROR_COUNT:]]:
            lines.append(f"and {format_list(other_names, 500)}")
        heading = f"{raw.origin}: {len(columns):,} columns cannot be read. A key takes several as KEY=[a,b]."
        return errors[0] if len(errors) == 1 else NoisesweepError("\n  ".join([heading, *lines]))

    def _read_labels(self, column: Column, *, is_nominal: bool) -> pd.Series:
        is_checked = not (self.options.training_set or self.options.roles_only)
        case = "keep" if self.options.roles_only else self.options.case
        case = case or (None if is_checked and not is_nominal else "keep_ambiguous")
        labels = to_categorical(column, MISSING_LABEL_MARKERS, case, self.notes)
        if is_checked:
            self.notes += check_classes(column.name, labels, is_nominal=is_nominal)
        return pd.Series(labels, name=column.name)

    def _read_time(self, column: Column) -> pd.Series:
        decision = self._training_decisions.get(column.name) or ColumnDecision(column.name)
        time = replace(self.parser, remedy_keys=()).apply_decision(column, decision)
        if (is_missing := np.isnan(time.values)).any():
            raise ColumnError("the time is missing.", "Fill it in, or remove the row.", is_missing.argmax())
        self.decisions[column.name] = time.decision._replace(role=Role.TIME, reason="time= names it")
        return pd.Series(time.values, name=column.name)

    def _select_features(self) -> list[Column]:
        """Return the columns to parse. A test set has the training set's features and decisions."""
        columns, decisions = self._columns, self._training_decisions
        included_names = [name for name in columns if name not in self.selection.excluded_names]
        if not (training_set := self.options.training_set):
            return [columns[name] for name in included_names]
        if name_list := format_list(quote_text(name) for name in training_set.X if name not in columns):
            raise NoisesweepError(f"{self.raw.origin} lacks {name_list}, which {training_set.name} has.")
        if name_list := format_list(quote_text(name) for name in included_names if name not in decisions):
            self.notes.append(f"Left out {name_list}, which {training_set.name} does not have.")
        self.decisions |= {name: decisions[name] for name in columns if name in decisions}
        return [columns[name] for name in training_set.X]

    def _parse_feature(self, column: Column) -> ParsedColumn:
        is_numeric = column.name in self.selection.numeric_names
        if training_set := self.options.training_set:
            if isinstance(dtype := training_set.X[column.name].dtype, pd.CategoricalDtype):
                return self.parser.parse_nominal(column, dtype.categories.tolist())
            if not isinstance(dtype, pd.StringDtype):
                decision = self._training_decisions.get(column.name) or ColumnDecision(column.name)
                return self.parser.apply_decision(column, decision, coerce=is_numeric)
        if training_set or column.name in self.selection.text_names:
            return self.parser.parse_text(column)
        if column.name in self.selection.nominal_names:
            return self.parser.parse_nominal(column)
        return self.parser.parse_numeric(column) if is_numeric else self.parser.infer_type(column)

    def _decide_roles(self, y: pd.Series, *, is_nominal: bool) -> None:
        """Remove the ids and label copies from `features`, and record an error for each ambiguous column."""
        selection, features = self.selection, self.features
        attributes = [feature for feature in features.values() if feature.decision.role == Role.ATTRIBUTE]
        columns = [item for item in attributes if item.name not in selection.attribute_names]
        columns = [item for item in columns if not item.column.is_settled]
        sample = RowSample(attributes, y.array.codes.astype(np.int64) + 1)
        verdicts = self._find_ids(columns, sample)
        for name, verdict in find_label_copies(columns if len(features) > 1 else [], y).items():
            if verdict.role != Role.ATTRIBUTE or name not in verdicts:
                verdicts[name] = verdict
        doubts = {}
        for name in filter(verdicts.__contains__, self._columns):
            if verdicts[name].role != Role.ATTRIBUTE:
                self._apply_verdict(name, verdicts[name])
            elif name in features:
                doubts[name] = verdicts[name].reason
                features[name] = features[name].with_reason(f"kept, though {doubts[name]}")
        self.notes += () if self.options.roles_only else _describe_doubts(doubts)
        if not is_nominal:
            with self._collect_error(selection.target):
                check_task_is_supported(y, list(features.values()))
        if len(features) > 1 and not self._errors:
            columns = [feature for feature in columns if feature.name in features]
            check_noisy_labels(self.raw.origin, columns, y, self.options)

    def _find_ids(self, columns: Sequence[ParsedColumn], sample: RowSample) -> dict[str, ids.RoleVerdict]:
        """Return verdicts on `columns`, on the dropped columns and on those that failed to parse."""
        columns, features = list(columns), self.features
        for name, column in self._columns.items():
            if name in self._errors:
                columns.append(self.parser.parse_nominal(replace(column, levels=None)))
            elif name in self.selection.excluded_names and not column.is_settled:
                with suppress(ColumnError):  # A dropped id still gives the groups.
                    columns.append(self.parser.infer_type(column))
        candidates = [ids.IdCandidate(item, sample, self.raw) for item in columns if ids.can_be_id(item)]
        # Only its name can show that a declared column, or one with unparsed cells, is not a measurement.
        exempt_names = {*self._errors, *(item.name for item in columns if item.column.is_declared)}
        candidates = [item for item in candidates if item.has_id_name or item.name not in exempt_names]
        # A record id differs between exact copies of a row, which would make them look like near-copies.
        sample.exclude_columns({item.name for item in candidates if len(item.sizes) == len(item.codes)})
        ids.check_not_annotations(self.raw.origin, candidates, features)
        groups = self.selection.groups
        verdicts = ids.decide_id_roles(candidates, [pd.factorize(read_ids(groups))[0]] if groups else [])
        for item in candidates:
            is_needed = not (self.options.allow_no_attributes and item.has_id_name)
            if is_needed and item.is_numeric and features.keys() == {item.name} and item.name in verdicts:
                verdicts[item.name] = ids.RoleVerdict(Role.ATTRIBUTE, verdicts[item.name].reason)
        return verdicts

    def _apply_verdict(self, name: str, verdict: ids.RoleVerdict) -> None:
        (role, reason, is_ambiguous), feature = verdict, self.features.get(name)
        keep_override = format_override("numeric" if feature and feature.is_numeric else "nominal", name)
        if is_ambiguous and feature:
            other_keys = format_override("drop", name) if role == Role.LABEL_COPY else _format_role_keys(name)
            advice = f"Use {keep_override} for an attribute, and otherwise {other_keys}."
            self._errors[name] = ColumnError(f"it could be an attribute or a {role}: {reason}.", advice)
            return
        self.features.pop(name, None)
        self._errors.pop(name, None)
        column_type = feature.decision.type if feature else ""
        self.decisions[name] = ColumnDecision(name, role, column_type, reason=reason)
        if name not in self.selection.excluded_names:
            advice = f"{keep_override} keeps it; {format_override('drop', name)} confirms this."
            self.notes.append(f"Left out {quote_text(name)} as a {role}: {reason}. {advice}")

    def _record_decisions(self) -> None:
        """Record the features' decisions and notes, and the roles that the keys or the source gave."""
        raw, options, selection, has_comma = self.raw, self.options, self.selection, False
        for name, column in self._columns.items():
            old_decision = self.decisions.get(name)
            if feature := self.features.get(name):
                self.notes += () if options.roles_only else feature.notes
                has_comma |= feature.decision.decimal == "comma" and feature.decision.type == "number"
                if not (column.is_settled and old_decision and _is_same_kind(old_decision, feature.decision)):
                    self.decisions[name] = feature.decision
            elif old_decision is None or old_decision.is_feature:
                reason = "drop= names it" if name in selection.dropped_names else "the source excludes it"
                self.decisions[name] = ColumnDecision(name, Role.DROPPED, "", reason=reason)
        if has_comma and not (options.decimal or raw.has_semicolons or raw.parent or options.roles_only):
            advice = "If values such as 1,5 are lists, use nominal=[NAME]."
            self.notes.append(f"Took the comma as the decimal mark. {advice}")
        default_reason = "declared as the class" if raw.target else "the last column"
        roles = [(selection.target, Role.TARGET, "target= names it" if options.target else default_reason)]
        roles += [(selection.groups, Role.GROUP_ID, "groups= names it")] if selection.groups else []
        roles += [(column, Role.OBSERVED, "observed= names it") for column in selection.observed]
        for column, role, reason in roles:
            self.decisions[column.name] = ColumnDecision(column.name, role, "nominal", reason=reason)

    def _read_ids_and_groups(self) -> tuple[pd.DataFrame | None, pd.Series | None]:
        inherited_names = self.raw.ignored_names if self.raw.parent else ()
        roles = {name: self.decisions[name].role for name in self._columns if name not in inherited_names}
        names = [name for name, role in roles.items() if role in (Role.RECORD_ID, Role.GROUP_ID)]
        columns = {name: read_ids(self._columns[name]) for name in names}
        if column := self.selection.groups:
            groups = columns[column.name] = read_ids(column)
        else:
            group_ids = [columns[name] for name in names if roles[name] == Role.GROUP_ID]
            groups = join_groups(group_ids, self.notes)
        return pd.DataFrame(columns) if columns else None, groups


def _build_frame(features: dict[str, ParsedColumn], index: pd.Index) -> pd.DataFrame:
    """Return a DataFrame that shares no numbers with the source. A wide one is faster in a single block."""
    columns = {name: feature.values for name, feature in features.items()}
    numeric_features = [feature for feature in features.values() if feature.is_numeric]
    is_shared = any(item.column.text is None or not item.values.flags.writeable for item in numeric_features)
    return pd.DataFrame(columns, index, copy=is_shared or len(columns) > _MAX_BLOCK_COUNT)


def _is_same_kind(old_decision: ColumnDecision, new_decision: ColumnDecision) -> bool:
    """Return whether both decisions are of nominal features, or both of other features that have values."""
    types = {old_decision.type, new_decision.type}
    return old_decision.is_feature and "empty" not in types and (len(types) == 1 or "nominal" not in types)


def _describe_doubts(reasons: dict[str, str]) -> list[str]:
    """Return notes on why each attribute in `reasons` may have another role."""
    if len(reasons) > 3:
        names = format_list(map(quote_text, reasons), 20)
        return [f"Kept {names}, though they could be ids or leaks. `noisesweep inspect` gives the reasons."]
    return [
        f"Kept {quote_text(name)}, though {reason}. If it is not an attribute, use {_format_role_keys(name)}."
        for name, reason in reasons.items()
    ]


def _format_role_keys(name: str) -> str:
    return f"{format_override('drop', name)} or {format_override('groups', name)}"
