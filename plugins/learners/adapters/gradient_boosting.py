"""scikit-learn's histogram-based gradient boosting, with early stopping on a given validation set."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from noisesweep.plugins.learners.adapters.early_stopping import LabelledRows


class GradientBoosting(HistGradientBoostingClassifier):
    def fit_with_early_stopping(
        self, training: LabelledRows, validation: LabelledRows, n_iter_no_change: int
    ) -> None:
        """Find the iteration with the lowest loss on `validation`, and fit that many on `training`."""
        self.set_params(early_stopping=True, n_iter_no_change=n_iter_no_change)
        self.fit(
            *training, X_val=validation.X, y_val=validation.y, sample_weight_val=validation.sample_weight
        )
        # The first score precedes any tree. scikit-learn has no public way to drop trees, hence the refit.
        best_iteration_count = int(np.argmax(self.validation_score_[1:])) + 1
        if best_iteration_count < self.n_iter_:
            self.set_params(early_stopping=False, max_iter=best_iteration_count).fit(*training)
