"""The built-in ensembles and noise corrections, each of which wraps any learner."""

from typing import Any

from noisesweep import Factories, hookimpl
from noisesweep.plugins.ensemblers.adaboost import AdaBoost
from noisesweep.plugins.ensemblers.bagging import Bagging
from noisesweep.plugins.ensemblers.clean_learning import CleanLearning
from noisesweep.plugins.ensemblers.corrections import ForwardCorrection, ImportanceReweighting
from noisesweep.plugins.ensemblers.subspace import RandomSubspace
from noisesweep.plugins.ensemblers.trusted import GoldCorrection, TrustedOnly, TrustedRelabelling


def none(estimator: Any) -> Any:
    """No ensemble: the learner alone."""
    return estimator


@hookimpl
def noisesweep_ensemblers() -> Factories:
    return {
        "none": none,
        "bagging": Bagging,
        "adaboost": AdaBoost,
        "random_subspace": RandomSubspace,
        "forward_correction": ForwardCorrection,
        "importance_reweighting": ImportanceReweighting,
        "clean_learning": CleanLearning,
        "gold_correction": GoldCorrection,
        "trusted_relabelling": TrustedRelabelling,
        "trusted_only": TrustedOnly,
    }
