"""The built-in noise models, and the parts from which to compose more."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins._shared.supports import needs
from noisesweep.plugins.noise.annotators import SimulatedAnnotators
from noisesweep.plugins.noise.catalogue import MODELS
from noisesweep.plugins.noise.cells import AllNumeric, Cells, Rows
from noisesweep.plugins.noise.models import AttributeNoise, Chain, LabelNoise, NoNoise
from noisesweep.plugins.noise.observed import Observed
from noisesweep.plugins.noise.operators import (
    AdjacentBin,
    Gaussian,
    Jitter,
    OppositeExtreme,
    any_value,
    gaussian_by_deviation,
    other_value,
    resample_row,
    shuffle_row,
)
from noisesweep.plugins.noise.scores import (
    Hubness,
    distance_to_mean,
    linear_margin,
    linear_margin_if_correct,
    neighbour_ratio,
    network_doubt,
    network_hardness,
    rbf_margin,
)
from noisesweep.plugins.noise.selectors import (
    Apportioned,
    ByClass,
    ByGroup,
    Coin,
    Pooled,
    Random,
    Top,
    Weighted,
    class_rates,
)
from noisesweep.plugins.noise.targets import Enemy, Map, Matrix, any_class, other_class

__all__ = [
    "AdjacentBin",
    "AllNumeric",
    "Apportioned",
    "AttributeNoise",
    "ByClass",
    "ByGroup",
    "Cells",
    "Chain",
    "Coin",
    "Enemy",
    "Gaussian",
    "Hubness",
    "Jitter",
    "LabelNoise",
    "Map",
    "Matrix",
    "NoNoise",
    "OppositeExtreme",
    "Pooled",
    "Random",
    "Rows",
    "Top",
    "Weighted",
    "any_class",
    "any_value",
    "class_rates",
    "distance_to_mean",
    "gaussian_by_deviation",
    "linear_margin",
    "linear_margin_if_correct",
    "needs",
    "neighbour_ratio",
    "network_doubt",
    "network_hardness",
    "other_class",
    "other_value",
    "rbf_margin",
    "resample_row",
    "shuffle_row",
]


@hookimpl
def noisesweep_noise_models() -> Factories:
    return {"none": NoNoise, "observed": Observed, "annotators": SimulatedAnnotators} | {
        model.__name__.removeprefix("make_"): model for model in MODELS
    }
