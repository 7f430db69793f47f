"""The base class and helper functions of the built-in filters."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from noisesweep import BoolArray, Detector, IntArray, NoiseFilter, Table, Verdict
from noisesweep.plugins._shared.confident_joint import normalise_transitions
from noisesweep.plugins._shared.counts import invert_permutation
from noisesweep.plugins._shared.supports import Composite, list_fields

NO_LABEL = -1  # The class index for an abstention or a missing suggestion.


class NoFilter(NoiseFilter):
    """No filtering: every row is kept."""

    def suspects(self, table: Table, rng: np.random.Generator) -> BoolArray:
        return ~make_full_mask(table)


@dataclass(frozen=True)
class JointVerdict(Verdict):
    """A verdict with the estimated `joint` frequencies of true class (rows) and label (columns)."""

    joint: np.ndarray | None = None


class BaseFilter(Composite, Detector):
    """Base class that makes a filter independent of class names and order, and never flags all rows."""

    @property
    def provides(self) -> tuple[str, ...]:
        """("transition_matrix",) if `_compute_verdict` returns a `JointVerdict`."""
        return ()

    @abstractmethod
    def _compute_verdict(self, table: Table, rng: np.random.Generator) -> Verdict:
        """Return the verdict for `table`, whose classes are in order of first row, with empty ones last.

        The declared order is kept if a learner's parameters depend on it.
        """

    def judge(self, table: Table, rng: np.random.Generator) -> Verdict:
        if not has_multiple_classes_and_groups(table, make_full_mask(table)):
            self._set_transition_matrix(np.eye(len(table.classes)))
            return Verdict(~make_full_mask(table), np.zeros(len(table)), table.y)
        # Learners break ties by class index, so order the classes by first row instead of by name.
        class_order = np.append(pd.unique(table.y), np.flatnonzero(table.class_sizes == 0))
        if _depends_on_class_order(self):
            class_order = np.arange(len(class_order))
        classes = tuple(table.classes[index] for index in class_order)
        verdict = self._compute_verdict(
            replace(table, y=invert_permutation(class_order)[table.y], classes=classes), rng
        )
        if isinstance(verdict, JointVerdict) and verdict.joint is not None:
            joint, estimated_classes = np.zeros((len(classes),) * 2), class_order[: len(verdict.joint)]
            joint[np.ix_(estimated_classes, estimated_classes)] = verdict.joint
            self._set_transition_matrix(normalise_transitions(joint))
        if verdict.suggested is not None:
            verdict = replace(verdict, suggested=np.append(class_order, NO_LABEL)[verdict.suggested])
        if verdict.suspects.all():
            warnings.warn("The filter flagged every row, so it keeps them all.", stacklevel=1)
            return replace(verdict, suspects=~verdict.suspects)
        return verdict

    def _set_transition_matrix(self, transitions: np.ndarray) -> None:
        if "transition_matrix" in self.provides:
            # Subclasses are frozen dataclasses.
            object.__setattr__(self, "outputs_", {"transition_matrix": transitions})


def _depends_on_class_order(component: object) -> bool:
    if isinstance(component, Composite):
        return any(map(_depends_on_class_order, list_fields(component)))
    return getattr(component, "depends_on_class_order", False)


def make_full_mask(table: Table) -> BoolArray:
    return np.ones(len(table), dtype=bool)


def get_groups(table: Table) -> IntArray:
    return np.arange(len(table)) if table.groups is None else table.groups


def has_multiple_classes_and_groups(table: Table, row_mask: BoolArray) -> bool:
    """Return whether the rows in `row_mask` span more than one class and more than one group."""
    return bool(row_mask.any() and np.ptp(table.y[row_mask]) and np.ptp(get_groups(table)[row_mask]))
