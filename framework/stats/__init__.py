"""Statistical tests that compare methods. `scores` has a row per data set and a column per method."""

from noisesweep.stats.bayesian import bayesian_signed_rank
from noisesweep.stats.cells import score_table
from noisesweep.stats.paired import corrected_t_test, datasets_needed, holm, pairwise, wilcoxon
from noisesweep.stats.ranks import friedman, nemenyi

__all__ = [
    "bayesian_signed_rank",
    "corrected_t_test",
    "datasets_needed",
    "friedman",
    "holm",
    "nemenyi",
    "pairwise",
    "score_table",
    "wilcoxon",
]
