"""An adapter that makes any scikit-learn classifier a `TableClassifier`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import InputTags, get_tags
from sklearn.utils.validation import has_fit_parameter
lazy from scipy import sparse
lazy from scipy.special import softmax

from noisesweep.components.classifier import Sample, TableClassifier
from noisesweep.components.encoding import NumericEncoding
from noisesweep.components.noise import validate_labels
from noisesweep.components.supports import Supports, get_decline_reason
from noisesweep.components.table import FloatArray, IntArray, Table, decode_frame
from noisesweep.components.text import TextEncoder
from noisesweep.errors import PluginError


class SklearnLearner(TableClassifier):
    """Wraps a classifier, with one-hot encoding, imputation and scaling fitted on the training rows.

    An estimator that has a `supports` attribute gets the data unencoded: a DataFrame if there are nominal
    attributes, and otherwise an array. Labels reach the estimator as 0, 1, 2, ... The inputs in its `needs`
    are passed to its `fit` as keywords. If its tags allow sparse input, text reaches it as TF-IDF terms.
    """

    display_name: str | None = None

    def __init__(self, estimator: Any, scale: bool = False, random_state: Any = None) -> None:
        self.estimator = estimator
        self.scale = scale
        self.random_state = random_state

    @property
    def supports(self) -> Supports:
        return getattr(self.estimator, "supports", Supports())

    @property
    def reads_text(self) -> bool:  # type: ignore[override]
        return not hasattr(self.estimator, "supports") and self._get_input_tags().sparse

    @property
    def provides(self) -> tuple[str, ...]:
        return getattr(self.estimator, "provides", ())

    @property
    def outputs_(self) -> Mapping[str, Any]:
        return getattr(self.estimator_, "outputs_", {})

    @property
    def has_probabilities(self) -> bool:
        return getattr(self.estimator, "has_probabilities", hasattr(self.estimator, "predict_proba"))

    def declines(self, table: Table) -> str | None:
        return get_decline_reason(self.estimator, table)

    def _fit(self, table: Table, sample: Sample) -> None:
        rows, fit_parameters = self._expand_sample(sample)
        self.present_, y = np.unique(table.y[rows], return_inverse=True)
        self.estimator_: Any = None
        self.encoding_: NumericEncoding | None = None
        if len(self.present_) == 1:  # Many estimators raise on a single class, which a bootstrap can leave.
            return
        self.as_frame_ = table.has_nominal and hasattr(self.estimator, "supports")
        if not hasattr(self.estimator, "supports"):
            allows_nan = self._get_input_tags().allow_nan and not table.text
            self.encoding_ = NumericEncoding(
                table.X[rows], table.level_counts, scale=self.scale, fill=None if allows_nan else "median"
            )
        if has_fit_parameter(self.estimator, "groups"):  # The copies of a row form one group.
            fit_parameters["groups"] = rows if table.groups is None else table.groups[rows]
        if needs := getattr(self.estimator, "needs", ()):
            fit_parameters |= {
                name: value for name, value in table.take(rows).inputs.items() if name in needs
            }
        self.estimator_ = seed_estimator(clone(self.estimator), self.random_state)
        self._renumber_class_weights([str(table.classes[label]) for label in self.present_])
        self.term_encoder_ = TextEncoder.from_table(table) if table.text else None
        X = self._convert_rows(table)[rows] if table.text else self._convert_rows(table.X[rows])
        self.estimator_.fit(X, y, **fit_parameters)

    def table_predict(self, X: FloatArray) -> IntArray:
        if self.estimator_ is None:
            return np.full(len(X), self.present_[0])
        predicted = np.asarray(self.estimator_.predict(self._convert_rows(X)))
        if predicted.shape == (len(X), 1):  # CatBoost returns a column.
            predicted = predicted[:, 0]
        return self.present_[validate_labels(predicted, len(X), len(self.present_))]

    def table_proba(self, X: FloatArray) -> FloatArray:
        probabilities = np.zeros((len(X), len(self.labels_)))
        if (scores := self._predict_scores(X)) is None:
            probabilities[np.arange(len(X)), self.table_predict(X)] = 1
            return probabilities
        if scores.shape != (expected := (len(X), len(self.present_))):
            raise PluginError(f"returned probabilities of shape {scores.shape}, not {expected}.")
        probabilities[:, self.present_] = scores
        return probabilities

    def size(self) -> float:
        for name in ("size", "get_n_leaves"):
            if callable(get_size := getattr(self.estimator_, name, None)):
                return float(get_size())
        return super().size()

    def _expand_sample(self, sample: Sample) -> tuple[IntArray, dict[str, Any]]:
        """Return row indices, repeated by their copies, and the keywords of `fit`.

        If the estimator takes no `sample_weight`, the rows are resampled in proportion to their weights.
        """
        rows = np.repeat(np.arange(len(sample.copies)), sample.copies)
        if sample.weights is None:
            return rows, {}
        weights = sample.weights[rows]
        if has_fit_parameter(self.estimator, "sample_weight"):
            return rows, {"sample_weight": weights}
        rng = np.random.default_rng(self.random_state)
        return rng.choice(rows, size=sample.size, p=weights / weights.sum()), {}

    def _renumber_class_weights(self, class_names: list[str]) -> None:
        """Replace the class names in each `class_weight` dict by their indices in `class_names`."""
        for name, value in self.estimator_.get_params().items():
            is_weight_dict = name.endswith("class_weight") and isinstance(value, dict)
            if is_weight_dict and {*map(str, value)} <= {*map(str, self.labels_)}:
                weights = {
                    class_names.index(str(key)): value[key] for key in value if str(key) in class_names
                }
                self.estimator_.set_params(**{name: weights})

    def _predict_scores(self, X: FloatArray) -> FloatArray | None:
        """Return the estimator's probabilities, else the softmax of its class scores, else None."""
        if hasattr(self.estimator_, "predict_proba"):
            return np.asarray(self.estimator_.predict_proba(self._convert_rows(X)))
        is_one_vs_one = getattr(self.estimator_, "decision_function_shape", None) == "ovo"
        if is_one_vs_one or not hasattr(self.estimator_, "decision_function"):
            return None
        scores = np.asarray(self.estimator_.decision_function(self._convert_rows(X)))
        return softmax(np.column_stack((np.zeros(len(X)), scores)) if scores.ndim == 1 else scores, axis=1)

    def _get_input_tags(self) -> InputTags:
        return (
            get_tags(self.estimator).input_tags
            if hasattr(self.estimator, "__sklearn_tags__")
            else InputTags()
        )

    def _convert_rows(self, X: FloatArray | Table) -> Any:
        """Return the estimator's input for the result of `encode_rows`."""
        if isinstance(X, Table):
            assert self.encoding_ and self.term_encoder_
            blocks = [sparse.csr_array(self.encoding_.transform(X.X)), self.term_encoder_.compute_terms(X)]
            return sparse.hstack(blocks, format="csr", dtype=np.float64)
        if self.encoding_ is not None:
            return self.encoding_.transform(X)
        return decode_frame(X, self.attributes_) if self.as_frame_ else X.copy()


def as_table_classifier(estimator: Any, seed: int | None = None) -> TableClassifier:
    """Return an unfitted copy of `estimator` that has `fit_table`, with `seed` as its random state."""
    copy = clone(estimator)
    return seed_estimator(copy if isinstance(copy, TableClassifier) else SklearnLearner(copy), seed)


def seed_estimator(estimator: Any, seed: int | None) -> Any:
    """Set each `random_state` of `estimator` that is None, nested ones included, to `seed`."""
    if seed is not None:
        unset_names = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        if unset_names:
            estimator.set_params(**dict.fromkeys(unset_names, seed))
    return estimator
