import numpy as np
import pytest

from noisesweep.plugins._shared.sorting import create_sorter, sort_ranks


@pytest.mark.parametrize("count", [1, 2, 31, 33, 64, 65, 3000])
def test_sort_ranks_matches_numpy_stable_sort(count):
    rng = np.random.default_rng(count)
    for min_rank, rank_range in [(0, 1), (5, 3), (1000, 300), (7, 2**20), (2**30, 2**29)]:
        ranks, sorter = rng.integers(min_rank, min_rank + rank_range, count), create_sorter(count)
        sorter.ranks[:count] = ranks
        sort_ranks(sorter, count, ranks.min(), ranks.max())
        assert (sorter.keys & 2**32 - 1).tolist() == ranks.argsort(kind="stable").tolist()
        assert (sorter.keys >> 32).tolist() == sorted(ranks)
