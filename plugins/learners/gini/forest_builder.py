"""Drawing a forest's bootstraps and growing its trees, in threads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from noisesweep import FloatArray, IntArray, Sample, Table
from noisesweep.plugins._shared.bags import compute_in_bag_mask, sample_groups
from noisesweep.plugins._shared.threads import map_in_threads
from noisesweep.plugins.learners.gini.bag import create_bag
from noisesweep.plugins.learners.gini.forest_growth import SPLIT_RECORD, AttributeSampler, grow_trees
from noisesweep.plugins.learners.gini.forest_prediction import add_votes
from noisesweep.plugins.learners.gini.packed_trees import PackedTrees, allocate_trees
from noisesweep.plugins.learners.gini.parameters import SplitParameters
from noisesweep.plugins.learners.gini.ranked_attributes import RankedAttributes
from noisesweep.plugins.learners.gini.splitter import create_splitter

# One kernel call grows a batch: many small trees or one large tree, so that Ctrl-C is handled promptly.
MAX_DRAWS_PER_BATCH = 2**17
# Each chunk has its own random stream, so the result does not depend on the number of threads.
MIN_CHUNK_COUNT = 32


class ForestChunk(NamedTuple):
    """The trees from one random stream, with their summed importances, out-of-bag votes and bootstraps."""

    batches: list[PackedTrees]
    importances: FloatArray
    oob_votes: FloatArray | None
    bootstraps: list[IntArray]


@dataclass(frozen=True)
class ForestBuilder:
    """The inputs of a forest's fit.

    groups: the group of each row, if bootstraps draw whole groups.
    oob_X: the table's imputed rows, if out-of-bag votes are required.
    """

    table: Table
    sample: Sample
    attributes: RankedAttributes
    parameters: SplitParameters
    attributes_per_split: int
    random_cuts: bool
    draw_count: int
    groups: IntArray | None
    oob_X: FloatArray | None
    keep_bags: bool
    one_stream: bool

    def build_chunks(
        self, tree_count: int, rng: np.random.Generator, n_jobs: int | None
    ) -> Iterator[ForestChunk]:
        if self.one_stream:
            return iter([self._build_chunk(tree_count, rng)])
        chunk_size = max(min(MAX_DRAWS_PER_BATCH // self.draw_count, tree_count // MIN_CHUNK_COUNT), 1)
        chunk_sizes = [min(chunk_size, tree_count - start) for start in range(0, tree_count, chunk_size)]
        chunk_rngs = map(np.random.default_rng, rng.integers(2**63, size=len(chunk_sizes)))
        tasks = zip(chunk_sizes, chunk_rngs, strict=True)
        return map_in_threads(lambda task: self._build_chunk(*task), tasks, n_jobs)

    def _build_chunk(self, tree_count: int, rng: np.random.Generator) -> ForestChunk:
        table, is_unordered = self.table, self.attributes.is_unordered
        splitter = create_splitter(table, self.attributes, self.parameters, has_unit_weights=True)
        bag = create_bag(table)
        attribute_indices, rng_state = np.arange(len(table.attributes)), rng.integers(2**63, size=1)
        sampler = AttributeSampler(attribute_indices, self.attributes_per_split, self.random_cuts, rng_state)
        oob_votes = None if self.oob_X is None else np.zeros((len(table), len(table.classes)))
        chunk = ForestChunk([], np.zeros(len(table.attributes)), oob_votes, [])
        for bootstraps in self._draw_bootstraps(tree_count, rng):
            row_count = min(bootstraps.shape[1], len(table))
            buffers = allocate_trees(len(bootstraps), row_count, is_unordered)
            split_records, stack = np.empty(row_count, SPLIT_RECORD), np.empty((row_count, 3), np.int64)
            node_count, level_set_size = grow_trees(
                splitter, bag, sampler, bootstraps, buffers, chunk.importances, split_records, stack
            )
            trees = PackedTrees(
                buffers.nodes[:node_count].copy(), buffers.roots, buffers.level_sets[:level_set_size].copy()
            )
            chunk.batches.append(trees)
            chunk.bootstraps.extend(bootstraps if self.keep_bags else ())
            if oob_votes is not None and self.oob_X is not None:
                in_bag_masks = [
                    compute_in_bag_mask(np.bincount(bootstrap, minlength=len(table)) > 0, self.groups)
                    for bootstrap in bootstraps
                ]
                add_votes(trees, is_unordered, self.oob_X, oob_votes, np.array(in_bag_masks))
        return chunk

    def _draw_bootstraps(self, tree_count: int, rng: np.random.Generator) -> Iterator[IntArray]:
        """Yield row indices of shape (trees, draws) for each batch of the `tree_count` trees."""
        if self.groups is None:
            batch_size = max(MAX_DRAWS_PER_BATCH // self.draw_count, 1)
            for start in range(0, tree_count, batch_size):
                shape = (min(batch_size, tree_count - start), self.draw_count)
                yield self._draw_rows(self.sample.copies, shape, rng)
            return
        for _ in range(tree_count):  # Bootstraps of whole groups differ in size, so each is a batch.
            copies = sample_groups(self.sample.copies, self.groups, self.draw_count / self.sample.size, rng)
            if self.sample.weights is None:
                yield _expand_copies(copies)[None]
            else:
                yield self._draw_rows(copies, (1, int(copies.sum())), rng)

    def _draw_rows(self, copies: IntArray, shape: tuple[int, int], rng: np.random.Generator) -> IntArray:
        """Draw row indices with replacement, in proportion to `copies` times the sample weights."""
        population, weights = _expand_copies(copies), self.sample.weights
        probabilities = None if weights is None else weights[population] / (copies * weights).sum()
        return rng.choice(population, shape, p=probabilities)


def _expand_copies(copies: IntArray) -> IntArray:
    """Return each row index, repeated `copies[row]` times."""
    return np.repeat(np.arange(len(copies), dtype=np.uint32), copies)
