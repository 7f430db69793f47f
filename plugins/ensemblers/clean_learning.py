"""An adapter for cleanlab's `CleanLearning` that uses group-aware folds."""

from typing import Any

import numpy as np

from noisesweep import FloatArray, Sample, Table, TableClassifier
from noisesweep.plugins._shared.extras import get_missing_extra_reason, import_extra
from noisesweep.plugins.ensemblers.refitting import (
    FoldCount,
    ModelFactory,
    RefittingCorrection,
    reweight_sample,
)

MIN_RETENTION_RATE = 1e-3  # cleanlab's lower bound on the noise matrix's diagonal.


class CleanLearning(RefittingCorrection):
    """Removal of the label issues that cleanlab finds, with class weights that offset the removal."""

    def __init__(self, estimator: Any, folds: FoldCount = 5, random_state: Any = None) -> None:
        self.estimator = estimator
        self.folds = folds
        self.random_state = random_state

    def declines(self, table: Table) -> str | None:
        return get_missing_extra_reason("cleanlab")

    def _fit_corrected_model(
        self, make_model: ModelFactory, table: Table, sample: Sample, probabilities: FloatArray
    ) -> TableClassifier:
        rows = np.flatnonzero(sample.copies)
        present_classes, labels = np.unique(table.y[rows], return_inverse=True)
        self.weights_, self.transitions_ = np.ones(len(table)), np.eye(len(table.classes))
        if len(present_classes) > 1:
            cleaner = import_extra("cleanlab.classification", "clean_learning").CleanLearning(
                find_label_issues_kwargs={"n_jobs": 1}
            )
            issues = cleaner.find_label_issues(
                labels=labels, pred_probs=probabilities[np.ix_(rows, present_classes)].clip(0, 1)
            )
            self.transitions_[np.ix_(present_classes, present_classes)] = cleaner.noise_matrix.T
            retention_rates = np.maximum(cleaner.noise_matrix.diagonal(), MIN_RETENTION_RATE)
            self.weights_[rows] = ~issues["is_label_issue"].to_numpy() / retention_rates[labels]
        return make_model().fit_table(table, reweight_sample(sample, self.weights_, scaled=True))
