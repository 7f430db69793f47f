"""The RIPPER estimator."""

from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Interval

from noisesweep import ClassWeight, NonNegative, Sample, Table
from noisesweep.plugins.learners.columns import get_ranked_columns
from noisesweep.plugins.learners.rules import RuleClassifier, RuleList
lazy from noisesweep.plugins.learners.ripper.rule_sets import RipperOptions, learn_rules
lazy from noisesweep.plugins.learners.ripper.training_data import prepare_training_data


class Ripper(RuleClassifier):
    """RIPPER as Weka's JRip: a short list of rules, rarest class first.

    folds: a fraction 1 / folds of the rows is held out to prune each rule.
    min_weight: the minimum positive weight that a rule covers while it grows.
    optimisations: the number of optimisation passes over each class's rules.
    class_weight: "balanced", or a weight for each class by its label.
    """

    def __init__(
        self,
        folds: Annotated[int, Interval(ge=2, le=1000)] = 3,
        min_weight: NonNegative = 2.0,
        optimisations: Annotated[int, Ge(0)] = 2,
        random_state: Any = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self.folds = folds
        self.min_weight = min_weight
        self.optimisations = optimisations
        self.random_state = random_state
        self.class_weight = class_weight

    def _fit(self, table: Table, sample: Sample) -> None:
        rng = np.random.default_rng(self.random_state)
        class_totals = np.asarray(np.bincount(table.y, sample.row_weights, len(table.classes)), np.float64)
        class_order = np.lexsort((rng.random(len(class_totals)), class_totals))
        data, class_starts, possible_condition_count = prepare_training_data(table, sample, class_order)
        options = RipperOptions(
            int(self.folds), float(self.min_weight), int(self.optimisations), possible_condition_count
        )
        # Under NUMBA_DISABLE_JIT, NumPy warns of intended overflows and infinities.
        with np.errstate(over="ignore", divide="ignore"):
            starts, (attributes, operators, ranks), class_weights = learn_rules(
                data,
                class_starts,
                class_order,
                class_totals[class_order],
                options,
                rng.bit_generator.random_raw(1),
            )
        columns = get_ranked_columns(table)
        values = columns.values[columns.starts[attributes] + ranks]
        self.rules_ = RuleList(starts, attributes, operators, values, np.zeros(len(values)), class_weights)
