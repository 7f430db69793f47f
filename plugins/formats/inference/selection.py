"""Resolution of the column names and patterns in the keys."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from noisesweep import NoisesweepError
from noisesweep._utils.formatting import quote_text
from noisesweep.components.decisions import Role
from noisesweep.components.values import casefold_text
from noisesweep.data.options import ReadOptions
from noisesweep.errors import make_unknown_name_error
from noisesweep.plugins.formats.inference.classes import CLASS_NAMES
from noisesweep.plugins.formats.inference.raw import Column, RawTable


class Selection:
    """The columns of one table that the keys name. `role_names` are those of groups, time and observed."""

    def __init__(self, raw: RawTable, options: ReadOptions) -> None:
        self.notes: list[str] = []
        self._raw, self._columns = raw, {column.name: column for column in raw.columns}
        self._allow_absent = options.allow_absent_columns or bool(raw.parent or options.training_set)
        target = raw.target if options.target is None else options.target
        target = target if options.training_set is None else str(options.training_set.y.name)
        self._target_name = None if target is None else self._get_column(target).name
        self.dropped_names, self.nominal_names, self.numeric_names, self.text_names = (
            set(self._resolve_names(patterns))
            for patterns in (options.drop, options.nominal, options.numeric, options.text)
        )
        self.attribute_names = self.nominal_names | self.numeric_names
        typed_names = self.attribute_names | self.text_names
        if conflicts := self.nominal_names & self.numeric_names | self.text_names & self.attribute_names:
            name = quote_text(min(conflicts))
            raise NoisesweepError(f"{name} can be in only one of nominal=, numeric= and text=.")
        text_names = {name for name, decision in raw.decisions.items() if decision.role == Role.TEXT}
        self.text_names |= text_names - typed_names
        self.groups = None if options.groups is None else self._get_column(options.groups)
        self.time = None if options.time is None else self._get_column(options.time)
        observed_names = self._resolve_names(options.observed)
        observed_names = [name for name in observed_names if name not in self.dropped_names]
        if options.observed and not observed_names and not self._allow_absent:
            raise NoisesweepError(f"{raw.origin} has no column for observed=[{','.join(options.observed)}].")
        self.observed = [self._columns[name] for name in observed_names]
        self.role_names = {*observed_names, *(column.name for column in (self.groups, self.time) if column)}
        self.excluded_names = self.dropped_names | (raw.ignored_names - typed_names)
        self.target = self._select_target()

    def _resolve_names(self, patterns: Iterable[str]) -> list[str]:
        """Return the names that match `patterns`. A wildcard skips the class, and may match nothing."""
        names: list[str] = []
        for pattern in patterns:
            try:
                names.append(self._get_column(pattern).name)
            except NoisesweepError:
                if "*" in pattern:
                    glob = casefold_text(pattern).replace("[", "[[]")
                    matches = (name for name in self._columns if fnmatchcase(casefold_text(name), glob))
                    names += [name for name in matches if name != self._target_name]
                elif self._allow_absent:
                    self.notes.append(f"There is no column {quote_text(pattern)} here.")
                else:
                    raise
        return list(dict.fromkeys(names))

    def _select_target(self) -> Column:
        if (name := self._target_name) is not None:
            if name in self.dropped_names | self.role_names:
                action = "be dropped" if name in self.dropped_names else "give groups, time or observed too"
                problem = f"{quote_text(name)} is the class column, so it cannot {action}"
                raise NoisesweepError(f"{self._raw.origin}: {problem}. Name another with target=NAME.")
            return self._columns[name]
        reserved_names = self.dropped_names | self._raw.ignored_names | self.role_names | self.text_names
        if not (names := [name for name in self._columns if name not in reserved_names]):
            raise NoisesweepError(f"{self._raw.origin} has no columns left.")
        class_names = [name for name in names if name.casefold() in CLASS_NAMES]
        if class_names and names[-1] not in class_names:
            hint = f"Did you mean target={class_names[0]}?"
            self.notes.append(f"The class is the last column, {quote_text(names[-1])}. {hint}")
        return self._columns[names[-1]]

    def _get_column(self, name: str) -> Column:
        """Return the column `name`, or the only one whose name differs from it in letter case."""
        if name in self._columns:
            return self._columns[name]
        matches = [key for key in self._columns if casefold_text(key) == casefold_text(name)]
        if len(matches) == 1:
            return self._columns[matches[0]]
        raise NoisesweepError(f"{self._raw.origin}: {make_unknown_name_error('column', name, self._columns)}")
