"""Matching of metrics between stores, and copying of their scores.

A metric's digest depends on the history of its store. A combined table has only the scores of each metric's
latest digest, so imported scores are stored under the target's digest of the same metric.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from noisesweep.store.merging.cells import CellImporter
from noisesweep.store.merging.versions import get_release, has_same_user_code, iterate_variants
from noisesweep.store.store import Store, StoredMetric, SweepRecord


class MetricVersion(NamedTuple):
    """A metric of a sweep. Format 1 has no `config_hash`, and that of a twin metric covers `base_digest`."""

    metric: StoredMetric
    base_digest: str | None
    config_hash: str | None
    versions_id: int | None


def load_metric_versions(store: Store, record: SweepRecord) -> dict[str, MetricVersion]:
    """Return the metrics of `record` by name."""
    digests: dict[str | None, str] = {metric.name: metric.digest for metric in record.metrics}
    versions = {}
    for metric in record.metrics:
        rows = store.query("SELECT recipe, stamps FROM metrics WHERE digest = ?", metric.digest)
        config_hash, versions_id = rows[0] if rows else (None, None)
        versions[metric.name] = MetricVersion(metric, digests.get(metric.base), config_hash, versions_id)
    return versions


class MetricImporter:
    """Copies metrics from `source` to `target`, with their scores of the cells that `cells` has imported.

    changed_keys: the target's keys of the cells that received a score.
    """

    def __init__(self, source: Store, target: Store, cells: CellImporter) -> None:
        self._source, self._target, self._cells = source, target, cells
        self._candidates = [
            version
            for record in reversed(target.list_sweeps())
            for version in load_metric_versions(target, record).values()
        ]
        self._digests: dict[str, str] = {}
        self._matches: dict[tuple[str, str], bool] = {}
        self._copied_pairs: set[tuple[str, str]] = set()
        self.changed_keys: set[str] = set()

    def is_same_metric(self, source_version: MetricVersion, target_version: MetricVersion) -> bool:
        """Return whether the two metrics agree in their name, code and parameters, and on shared cells."""
        if (key := (source_version.metric.digest, target_version.metric.digest)) not in self._matches:
            source_versions = self._source.get_versions(source_version.versions_id)
            target_versions = self._target.get_versions(target_version.versions_id)
            are_hashes_comparable = (
                get_release(source_versions) == get_release(target_versions)
                and source_version.base_digest == target_version.base_digest
            )
            self._matches[key] = (
                source_version.metric.name == target_version.metric.name
                and source_version.metric.higher_is_better == target_version.metric.higher_is_better
                and has_same_user_code(source_versions, target_versions)
                and not (are_hashes_comparable and source_version.config_hash != target_version.config_hash)
                and self._are_scores_consistent(*key)
            )
        return self._matches[key]

    def import_metric(self, version: MetricVersion) -> StoredMetric:
        """Copy the scores of `version` to the target's latest equal metric or to a new one, and return it."""
        if (source_digest := version.metric.digest) not in self._digests:
            matches = (candidate for candidate in self._candidates if self.is_same_metric(version, candidate))
            match = next(matches, None)
            self._digests[source_digest] = match.metric.digest if match else self._add_metric(version)
            self.copy_scores(source_digest, self._digests[source_digest])
        return version.metric._replace(digest=self._digests[source_digest])

    def copy_scores(self, source_digest: str, target_digest: str) -> None:
        """Insert the scores of `source_digest` that `target_digest` lacks."""
        if (source_digest, target_digest) in self._copied_pairs:
            return
        self._copied_pairs.add((source_digest, target_digest))
        for key, name, value, folds, decline_reason in self._iterate_scores(source_digest):
            if self._target.connection.execute(
                "INSERT OR IGNORE INTO scores VALUES (?, ?, ?, ?, ?, ?)",
                (key, target_digest, name, value, folds, decline_reason),
            ).rowcount:
                self.changed_keys.add(key)

    def _add_metric(self, version: MetricVersion) -> str:
        statement = "SELECT digest FROM metrics UNION SELECT metric FROM scores"
        used_digests = {digest for (digest,) in self._target.query(statement)}
        used_digests |= {candidate.metric.digest for candidate in self._candidates}
        digest = next(name for name in iterate_variants(version.metric.digest) if name not in used_digests)
        if version.config_hash:
            versions_id = self._cells.import_versions(version.versions_id)
            self._target.query(
                "INSERT INTO metrics VALUES (?, ?, ?)", digest, version.config_hash, versions_id
            )
        return digest

    def _are_scores_consistent(self, source_digest: str, target_digest: str) -> bool:
        values = dict(self._target.query("SELECT cell, value FROM scores WHERE metric = ?", target_digest))
        return all(
            value is None or values.get(key) is None or math.isclose(value, values[key], abs_tol=1e-12)
            for key, _, value, *_ in self._iterate_scores(source_digest)
        )

    def _iterate_scores(self, source_digest: str) -> Iterator[tuple[Any, ...]]:
        """Yield the source's scores of the imported cells, with the target's keys."""
        rows = self._source.connection.execute(
            "SELECT cell, name, value, folds, declined FROM scores WHERE metric = ?", (source_digest,)
        )
        return ((self._cells.keys[key], *values) for key, *values in rows if key in self._cells.keys)
