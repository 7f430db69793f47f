"""Other libraries' classifiers as learners."""

from noisesweep import Factories
from noisesweep.plugins.learners.adapters import factories
from noisesweep.plugins.learners.adapters.dotted_path import make_sklearn_learner
from noisesweep.plugins.learners.adapters.wittgenstein import WittgensteinIrep, WittgensteinRipper

LEARNERS: Factories = {
    "wittgenstein_ripper": WittgensteinRipper,
    "wittgenstein_irep": WittgensteinIrep,
    "naive_bayes": factories.make_naive_bayes,
    "svm": factories.make_svm,
    "knn": factories.make_knn,
    "logistic": factories.make_logistic,
    "gradient_boosting": factories.make_gradient_boosting,
    "lightgbm": factories.make_lightgbm,
    "xgboost": factories.make_xgboost,
    "mlp": factories.make_mlp,
    "sklearn": make_sklearn_learner,
}
