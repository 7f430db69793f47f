"""Factories of the learners that wrap scikit-learn, LightGBM and XGBoost.

The estimators are imported lazily, so that `noisesweep list` does not load them.
"""

from typing import Annotated, Any, Literal

from annotated_types import Ge, Interval
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.svm import SVC

from noisesweep import Count, NonNegative, Positive, Share, SklearnLearner
lazy from noisesweep.plugins.learners.adapters.early_stopping import EarlyStopping
lazy from noisesweep.plugins.learners.adapters.gradient_boosting import GradientBoosting
lazy from noisesweep.plugins.learners.adapters.knn import CappedNeighboursClassifier
lazy from noisesweep.plugins.learners.adapters.lightgbm import LightGbmClassifier, RobustLoss
lazy from noisesweep.plugins.learners.adapters.mlp import MultilayerPerceptron
lazy from noisesweep.plugins.learners.adapters.naive_bayes import MixedNaiveBayes
lazy from noisesweep.plugins.learners.adapters.xgboost import XgBoostClassifier

DEFAULT_Q = frozendict(gce=0.7, robust_focal=0.3)
ValidationFraction = Annotated[float, Interval(gt=0, le=0.5)]


def make_naive_bayes(var_smoothing: Positive = 1e-9, alpha: Positive = 1.0) -> SklearnLearner:
    """Naive Bayes: Gaussian on numeric attributes, categorical on nominal ones."""
    return SklearnLearner(MixedNaiveBayes(var_smoothing, alpha))


def make_svm(
    C: Positive = 1.0,
    kernel: Literal["rbf", "linear", "poly", "sigmoid"] = "rbf",
    gamma: Literal["scale", "auto"] | Positive = "scale",
    degree: Count = 3,
) -> SklearnLearner:
    """Support vector machine, on standardised attributes."""
    return SklearnLearner(SVC(C=C, kernel=kernel, gamma=gamma, degree=degree, break_ties=True), scale=True)


def make_knn(n_neighbors: Count = 5, weights: Literal["uniform", "distance"] = "uniform") -> SklearnLearner:
    """k-nearest neighbours, on standardised attributes."""
    return SklearnLearner(CappedNeighboursClassifier(n_neighbors, weights=weights), scale=True)


def make_logistic(C: Positive = 1.0, max_iter: Count = 1000) -> SklearnLearner:
    """Logistic regression with an L2 penalty, on standardised attributes."""
    return SklearnLearner(LogisticRegression(alpha=1 / C, max_iter=max_iter), scale=True)


def make_gradient_boosting(
    max_iter: Count = 100,
    learning_rate: Positive = 0.1,
    max_leaf_nodes: Annotated[int, Ge(2)] = 31,
    min_samples_leaf: Count = 10,
    l2_regularization: NonNegative = 0.0,
    random_state: Any = None,
    early_stopping: bool = False,
    validation_fraction: ValidationFraction = 0.1,
    n_iter_no_change: Count = 10,
) -> SklearnLearner:
    """scikit-learn's histogram-based gradient-boosted trees."""
    # scikit-learn's own validation split ignores groups, and rejects a class that has one row.
    estimator = GradientBoosting(
        max_iter=max_iter,
        learning_rate=learning_rate,
        max_leaf_nodes=max_leaf_nodes,
        min_samples_leaf=min_samples_leaf,
        l2_regularization=l2_regularization,
        early_stopping=False,
    )
    if early_stopping:
        estimator = EarlyStopping(estimator, validation_fraction, n_iter_no_change)
    return SklearnLearner(estimator, random_state=random_state)


def make_lightgbm(
    loss: Literal["log", "gce", "robust_focal"] = "log",
    q: Share | None = None,
    r: NonNegative = 0.5,
    n_estimators: Count = 100,
    learning_rate: Positive = 0.1,
    num_leaves: Annotated[int, Interval(ge=2, le=2**17)] = 31,
    min_child_samples: Annotated[int, Ge(1)] = 10,
    reg_lambda: NonNegative = 0.0,
    random_state: Any = None,
    early_stopping: bool = False,
    validation_fraction: ValidationFraction = 0.1,
    n_iter_no_change: Count = 10,
) -> SklearnLearner:
    """LightGBM, with the log loss, generalised cross-entropy or the robust focal loss.

    q: from 0 (the log loss) to 1 (the absolute error). None is 0.7 for `gce` and 0.3 for `robust_focal`.
    r: the focusing exponent of `robust_focal`, which lowers the weight of well-classified rows.
    """
    parameters = {
        "learning_rate": learning_rate,
        "num_leaves": num_leaves,
        "min_child_samples": min_child_samples,
        "reg_lambda": reg_lambda,
    }
    robust_loss = None
    if loss != "log":
        robust_loss = RobustLoss(DEFAULT_Q[loss] if q is None else q, r if loss == "robust_focal" else 0.0)
    estimator = LightGbmClassifier(n_estimators, parameters, robust_loss)
    if early_stopping:
        estimator = EarlyStopping(estimator, validation_fraction, n_iter_no_change)
    # LightGBM gives 0 a bin of its own, so without standardisation the bins would depend on the origin.
    return SklearnLearner(estimator, scale=True, random_state=random_state)


def make_xgboost(
    n_estimators: Count = 100,
    learning_rate: Positive = 0.3,
    max_depth: Count = 6,
    min_child_weight: NonNegative = 1.0,
    gamma: NonNegative = 0.0,
    subsample: Annotated[float, Interval(gt=0, le=1)] = 1.0,
    colsample_bytree: Annotated[float, Interval(gt=0, le=1)] = 1.0,
    reg_lambda: NonNegative = 1.0,
    random_state: Any = None,
    early_stopping: bool = False,
    validation_fraction: ValidationFraction = 0.1,
    n_iter_no_change: Count = 10,
) -> SklearnLearner:
    """XGBoost's gradient-boosted trees."""
    parameters = {
        "learning_rate": learning_rate,
        "max_depth": max_depth,
        "min_child_weight": min_child_weight,
        "gamma": gamma,
        "subsample": subsample,
        "colsample_bytree": colsample_bytree,
        "reg_lambda": reg_lambda,
    }
    estimator = XgBoostClassifier(n_estimators, parameters)
    if early_stopping:
        estimator = EarlyStopping(estimator, validation_fraction, n_iter_no_change)
    return SklearnLearner(estimator, random_state=random_state)


def make_mlp(
    hidden_layer_sizes: Count | tuple[Count, ...] = 100,
    alpha: NonNegative = 1e-4,
    learning_rate_init: Positive = 1e-3,
    max_iter: Count = 200,
    random_state: Any = None,
    early_stopping: bool = False,
    validation_fraction: ValidationFraction = 0.1,
    n_iter_no_change: Count = 10,
) -> SklearnLearner:
    """A multilayer perceptron with ReLU units, trained by Adam on standardised attributes."""
    estimator = MultilayerPerceptron(
        hidden_layer_sizes, alpha=alpha, learning_rate_init=learning_rate_init, max_iter=max_iter
    )
    if early_stopping:
        estimator = EarlyStopping(estimator, validation_fraction, n_iter_no_change)
    return SklearnLearner(estimator, scale=True, random_state=random_state)
