"""The built-in noise filters."""

from noisesweep import Factories, hookimpl
from noisesweep.plugins.filters.base import NoFilter
from noisesweep.plugins.filters.baselines import Oracle, RandomFilter
from noisesweep.plugins.filters.consensus import make_simifeat
from noisesweep.plugins.filters.cross_validated import (
    make_c45_iterated_voting,
    make_c45_voting,
    make_classification,
    make_cvcf,
    make_ensemble_filter,
)
from noisesweep.plugins.filters.editing import make_aenn, make_enn, make_ge, make_repeated_enn, make_tomek
from noisesweep.plugins.filters.iterative import make_c45_robust, make_inffc, make_ipf
from noisesweep.plugins.filters.margin_area import make_aum
from noisesweep.plugins.filters.probabilities import (
    make_confident_learning,
    make_data_oob,
    make_edge_boost,
    make_harf,
    make_normalised_margin,
    make_self_confidence,
)
from noisesweep.plugins.filters.shapley import make_knn_shapley

FILTER_FACTORIES = (
    *(make_enn, make_repeated_enn, make_aenn, make_ge, make_tomek),
    *(
        make_classification,
        make_ensemble_filter,
        make_cvcf,
        make_c45_voting,
        make_c45_iterated_voting,
        make_c45_robust,
        make_ipf,
        make_inffc,
    ),
    *(
        make_harf,
        make_edge_boost,
        make_self_confidence,
        make_normalised_margin,
        make_confident_learning,
        make_data_oob,
    ),
    *(make_aum, make_knn_shapley, make_simifeat),
)


@hookimpl
def noisesweep_filters() -> Factories:
    return {"none": NoFilter, "oracle": Oracle, "random": RandomFilter} | {
        factory.__name__.removeprefix("make_"): factory for factory in FILTER_FACTORIES
    }
