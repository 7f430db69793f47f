"""The stack's distance-based members: nearest neighbours, ridge models, discriminants and a readout."""

import copy
from typing import Self

import numpy as np

from noisesweep import BoolArray, FloatArray, IntArray, Table
from noisesweep.plugins._shared.neighbours import Neighbours, find_neighbours, query_neighbours
from noisesweep.plugins.audit.stack.bases import build_bases
from noisesweep.plugins.audit.stack.discriminants import Discriminants
from noisesweep.plugins.audit.stack.encoding import PointEncoder
from noisesweep.plugins.audit.stack.readout import Readout
from noisesweep.plugins.audit.stack.ridge import RidgeSolver

# On larger tables, the distance-based members are fitted to a sample, so that time is linear in rows.
MAX_REFERENCE_ROWS = 20_000
NEIGHBOUR_COUNT = 20
ROWS_PER_BLOCK = 8192
# The tolerance exceeds the rounding error of squared distances between encoded points.
MAX_ROWS_FOR_PREFILTER, PREFILTER_TOLERANCE = 8, 1e-6


class DistanceMembers:
    """The members that treat each row as a point. They implement `MemberSet`."""

    def fit(self, table: Table, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        assert table.groups is not None
        reference_mask = self._reference_mask = _sample_groups(table.groups, rng)
        reference_predictions = self._fit_reference_rows(
            table.take(reference_mask), weights[reference_mask], rng
        )
        predictions = np.empty((len(reference_predictions), len(table), len(table.classes)))
        predictions[:, reference_mask] = reference_predictions
        other_indices = np.flatnonzero(~reference_mask)
        for start in range(0, len(other_indices), ROWS_PER_BLOCK):
            row_indices = other_indices[start : start + ROWS_PER_BLOCK]
            predictions[:, row_indices] = self.predict(table.take(row_indices))
        return predictions

    def refit_copy(
        self, table: Table, posterior: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> Self:
        members = copy.copy(self)
        members._fit_targets(posterior[self._reference_mask], weights[self._reference_mask])
        return members

    def prepare_prediction(self) -> None:
        self._solvers: list[RidgeSolver] = []

    def predict(self, table: Table) -> FloatArray:
        points = self._encoder.transform(table.X)
        votes = self._predict_from_neighbours(self._query_neighbours(points))
        ridge_predictions = [ridge.predict(points) for ridge in self._ridges]
        products = self._discriminants.axes.compute_outer_products(points)
        predictions = [votes, *ridge_predictions, *self._densities.predict_proba(products)]
        if self._readout_model:
            predictions.append(self._readout_model.predict(np.mean(ridge_predictions, axis=0)))
        return np.stack(predictions)

    def _fit_reference_rows(self, table: Table, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        assert table.groups is not None
        self._encoder = PointEncoder(table)
        self._reference_points = self._encoder.transform(table.X)
        self._squared_norms = np.square(self._reference_points).sum(axis=1)
        groups = np.unique(table.groups, return_inverse=True)[1]
        targets = np.eye(len(table.classes))[table.y]
        self._solvers = [
            RidgeSolver(basis, self._reference_points, weights, groups)
            for basis in build_bases(self._reference_points, rng)
        ]
        self._discriminants = Discriminants(self._reference_points, groups, rng)
        # Least squares masks a class only if there are at least three.
        self._readout = Readout(weights, groups, len(table.classes), rng) if len(table.classes) > 2 else None
        held_out_predictions = self._fit_targets(targets, weights)
        if self._readout:
            held_out_predictions += (self._readout.predict_held_out(targets, self._predict_ridge_mean),)
        neighbours = find_neighbours(self._reference_points, NEIGHBOUR_COUNT, groups)
        return np.stack([self._predict_from_neighbours(neighbours), *held_out_predictions])

    def _predict_ridge_mean(self, targets: FloatArray) -> FloatArray:
        total = sum((solver.predict_held_out(targets) for solver in self._solvers), np.zeros_like(targets))
        return total / len(self._solvers)

    def _fit_targets(self, targets: FloatArray, weights: FloatArray) -> tuple[FloatArray, ...]:
        self._weighted_targets = targets * weights[:, None]
        self._ridges, held_out_predictions = zip(
            *(solver.fit(targets) for solver in self._solvers), strict=True
        )
        self._densities, density_predictions = self._discriminants.fit(self._weighted_targets)
        self._readout_model = (
            self._readout.fit(np.mean(held_out_predictions, axis=0), targets) if self._readout else None
        )
        return *held_out_predictions, *density_predictions

    def _query_neighbours(self, points: FloatArray) -> Neighbours:
        if len(points) > MAX_ROWS_FOR_PREFILTER or len(self._reference_points) <= NEIGHBOUR_COUNT:
            return query_neighbours(points, self._reference_points, NEIGHBOUR_COUNT)
        # The exact search has a setup cost for each reference row, so one matrix product selects candidates.
        distances = self._squared_norms - 2 * points @ self._reference_points.T
        limits = np.partition(distances, NEIGHBOUR_COUNT - 1)[:, NEIGHBOUR_COUNT - 1, None]
        candidates = np.flatnonzero((distances <= limits + PREFILTER_TOLERANCE).any(axis=0))
        neighbours = query_neighbours(points, self._reference_points[candidates], NEIGHBOUR_COUNT)
        return neighbours._replace(rows=candidates[neighbours.rows])

    def _predict_from_neighbours(self, neighbours: Neighbours) -> FloatArray:
        """Return the class fractions among `neighbours`, weighted by reciprocal rank."""
        rank_weights = np.isfinite(neighbours.distances) / np.arange(2, neighbours.rows.shape[1] + 2)
        votes = np.einsum("rn,rnc->rc", rank_weights, self._weighted_targets[neighbours.rows])
        return votes / votes.sum(axis=1, keepdims=True)


def _sample_groups(groups: IntArray, rng: np.random.Generator) -> BoolArray:
    """Return a row mask of random whole groups: at least two, and as many as fit MAX_REFERENCE_ROWS."""
    group_sizes = np.bincount(groups)
    order = rng.permutation(len(group_sizes))
    group_count = max(np.count_nonzero(group_sizes[order].cumsum() <= MAX_REFERENCE_ROWS), 2)
    return np.isin(groups, order[:group_count])
