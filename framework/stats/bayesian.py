"""The Bayesian signed-rank test with a region of practical equivalence."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisesweep.components.table import FloatArray
from noisesweep.errors import NoisesweepError
from noisesweep.stats.scores import compute_advantages, round_scores

ROPE = 0.01
PRIOR_WEIGHT = 0.5


class Probabilities(NamedTuple):
    """The posterior probability that the first method is mostly better, equivalent, or worse."""

    better: float
    equivalent: float
    worse: float


def bayesian_signed_rank(
    scores: pd.DataFrame,
    first: Hashable,
    second: Hashable,
    *,
    rope: float = ROPE,
    higher_is_better: bool = True,
    samples: int = 50_000,
    seed: int = 0,
) -> Probabilities:
    """Run the Bayesian signed-rank test. Differences within `rope` of zero count as equivalent."""
    if not rope >= 0 or samples < 1:
        raise NoisesweepError(f"Expected rope >= 0 and samples >= 1; got rope={rope} and samples={samples}.")
    return compute_posterior(compute_advantages(scores, first, second, higher_is_better), rope, samples, seed)


def compute_posterior(advantages: FloatArray, rope: float, samples: int, seed: int = 0) -> Probabilities:
    """Return the posterior probabilities for one pair's `advantages`, of shape (data sets,)."""
    if not round_scores(advantages).any():
        return Probabilities(0.0, 1.0, 0.0)
    observations = np.append(0.0, advantages)
    pair_sums = observations[:, None] + observations
    weights = _sample_dirichlet_weights(len(advantages), samples, seed)

    def compute_mass_beyond_rope(sums: FloatArray) -> FloatArray:
        return np.einsum("ij,ij->i", weights @ np.heaviside(round_scores(sums - 2 * rope), 0.5), weights)

    better, worse = compute_mass_beyond_rope(pair_sums), compute_mass_beyond_rope(-pair_sums)
    largest_region = np.argmax([better, 1 - better - worse, worse], axis=0)
    return Probabilities(*(np.bincount(largest_region, minlength=3) / samples).tolist())


@lru_cache(maxsize=1)
def _sample_dirichlet_weights(dataset_count: int, samples: int, seed: int) -> FloatArray:
    return np.random.default_rng(seed).dirichlet([PRIOR_WEIGHT] + [1.0] * dataset_count, samples)
