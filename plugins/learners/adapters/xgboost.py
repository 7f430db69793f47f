"""XGBoost, with its log loss."""

from typing import Any

import numpy as np

from noisesweep import FloatArray
from noisesweep.plugins.learners.adapters.boosting import BoostingClassifier, compute_probabilities
from noisesweep.plugins.learners.adapters.early_stopping import LabelledRows


class XgBoostClassifier(BoostingClassifier):
    """XGBoost with the native `parameters`."""

    library_name = "xgboost"

    def __init__(self, round_count: int, parameters: dict[str, Any], random_state: Any = None) -> None:
        self.round_count = round_count
        self.parameters = parameters
        self.random_state = random_state

    def fit_with_early_stopping(
        self, training: LabelledRows, validation: LabelledRows | None, n_iter_no_change: int | None
    ) -> None:
        xgboost = self._import_library()
        parameters = self.parameters | {"seed": np.random.default_rng(self.random_state).integers(2**31)}
        if (class_count := training.y.max() + 1) == 2:
            parameters["objective"] = "binary:logistic"
        else:
            parameters |= {"objective": "multi:softprob", "num_class": class_count}
        matrix = xgboost.QuantileDMatrix(training.X, training.y, weight=training.sample_weight)
        options = {}
        if validation is not None:
            validation_matrix = xgboost.DMatrix(validation.X, validation.y, weight=validation.sample_weight)
            options = {
                "evals": [(validation_matrix, "validation")],
                "callbacks": [xgboost.callback.EarlyStopping(rounds=n_iter_no_change, save_best=True)],
            }
        self.booster_ = xgboost.train(parameters, matrix, self.round_count, verbose_eval=False, **options)

    def predict_proba(self, X: FloatArray) -> FloatArray:
        scores = self.booster_.inplace_predict(X, predict_type="margin")
        return compute_probabilities(scores.astype(np.float64))
