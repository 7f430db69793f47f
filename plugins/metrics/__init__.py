"""The built-in metrics."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.metrics.agreement import (
    Accuracy,
    BalancedAccuracy,
    FMeasure,
    GMean,
    Kappa,
    Mcc,
    WorstRecall,
)
from noisesweep.plugins.metrics.difficulty import Difficulty
from noisesweep.plugins.metrics.probabilities import Auc, AveragePrecision, Brier, CalibrationError, LogLoss
from noisesweep.plugins.metrics.robustness import Ela, Rla
from noisesweep.plugins.metrics.training import DetectionAp, DetectionAuc, Memorisation, MissedErrors
from noisesweep.plugins.metrics.transitions import TransitionError


@hookimpl
def noisesweep_metrics() -> Factories:
    return {
        "accuracy": Accuracy,
        "balanced_accuracy": BalancedAccuracy,
        "f_measure": FMeasure,
        "kappa": Kappa,
        "mcc": Mcc,
        "g_mean": GMean,
        "worst_recall": WorstRecall,
        "auc": Auc,
        "average_precision": AveragePrecision,
        "log_loss": LogLoss,
        "brier": Brier,
        "calibration_error": CalibrationError,
        "memorisation": Memorisation,
        "detection_auc": DetectionAuc,
        "detection_ap": DetectionAp,
        "missed_errors": MissedErrors,
        "transition_error": TransitionError,
        "difficulty": Difficulty,
        "ela": Ela,
        "rla": Rla,
    }
