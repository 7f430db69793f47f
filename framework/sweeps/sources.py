"""The data sets that jobs name. Each is read once, and split once for each splitter, protocol and seed."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from noisesweep._utils.formatting import format_count
from noisesweep._utils.parameters import build_record
from noisesweep.cells.cell import ConfiguredComponent
from noisesweep.cells.splits import LoadedData, Protocol, Splits, compute_splits
from noisesweep.components.stages import RowPairs, Splitter
from noisesweep.components.supports import get_decline_reason
from noisesweep.components.table import Table
from noisesweep.data.describe import describe_dataset
from noisesweep.data.load import append_test_set, load_datasets
from noisesweep.data.options import ReadOptions
from noisesweep.errors import NoisesweepError, PluginError
from noisesweep.kinds import Kind
from noisesweep.registry.registry import Registry
from noisesweep.store.frames import make_unique_name
from noisesweep.sweeps.configure import wrap_component_errors
from noisesweep.sweeps.grid import Job, get_default_options, make_hashable


@dataclass(frozen=True)
class NamedSource:
    """A value of `dataset` that sets the data set's name in the results."""

    name: str
    source: Any


@dataclass
class _FixedTestSet(Splitter):
    """Tests the last `test_row_count` rows, which were read from `test_set`."""

    test_row_count: int

    def split(self, table: Table, folds: int, rng: np.random.Generator) -> RowPairs:
        is_test = np.arange(len(table)) >= len(table) - self.test_row_count
        return [(~is_test, is_test)]


class DataSources:
    """A cache of loaded and split data sets.

    notes: descriptions of what was read. own_data: the names of the data sets that are not registered ones.
    """

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._data: dict[Hashable, list[LoadedData]] = {}
        self._tables: dict[Hashable, Table] = {}
        self._splits: dict[Hashable, tuple[ConfiguredComponent, Splits]] = {}
        self._digests_by_name: dict[str, str] = {}
        self.notes: list[str] = []
        self.own_data: list[str] = []

    def get_splits(
        self, job: Job, splitter: ConfiguredComponent, protocol: Protocol, seed: int
    ) -> Iterator[tuple[ConfiguredComponent, Splits]]:
        """Yield the splits of each data set that `job` names, with the splitter that made them."""
        read_values = {key: job[key] for key in ReadOptions.list_keys() if key in job}
        if job["test_set"] is not None and splitter.name != get_default_options()[Kind.SPLITTER.key]:
            raise NoisesweepError(
                f"test_set= fixes the test rows, so it cannot be used with split={splitter.name}."
            )
        if (source_key := make_hashable([job["dataset"], job["test_set"], read_values])) not in self._data:
            self._data[source_key] = list(
                self._read_data(job, build_record(ReadOptions, read_values), protocol)
            )
        for data in self._data[source_key]:
            if (key := (data, splitter, protocol, seed)) not in self._splits:
                actual_splitter, splits = self._split_data(*key)
                self._splits[key] = (
                    actual_splitter,
                    self._check_groups(splits, actual_splitter, job["groups"]),
                )
            yield self._splits[key]

    def _read_data(self, job: Job, options: ReadOptions, protocol: Protocol) -> Iterator[LoadedData]:
        source = job["dataset"]
        name, source = (source.name, source.source) if isinstance(source, NamedSource) else (None, source)
        if isinstance(source, int | float | list | dict | None):
            raise NoisesweepError(
                f"dataset={source!r} is not valid: give names or paths, as in dataset=iris,wine."
            )
        for training in load_datasets(source, options, self._registry):
            dataset = training
            if job["test_set"] is not None:
                dataset = append_test_set(training, job["test_set"], options, self._registry)
            description = dataset.source and f"{dataset.source} {options} {job['test_set']!s:.500}"
            test_row_count = len(dataset.y) - len(training.y)
            data = LoadedData("", dataset.table(), description, dataset.X.index.to_numpy(), test_row_count)
            earlier_names = set(self._digests_by_name)
            data = replace(
                data, name=make_unique_name(name or dataset.name, data.digest, self._digests_by_name)
            )
            if data.name not in earlier_names:
                self.notes.append(describe_dataset(replace(dataset, name=data.name), protocol.folds))
                if dataset.source not in self._registry.get_components(Kind.DATASET):
                    self.own_data.append(data.name)
            yield data

    def _split_data(
        self, data: LoadedData, splitter: ConfiguredComponent, protocol: Protocol, seed: int
    ) -> tuple[ConfiguredComponent, Splits]:
        with wrap_component_errors(splitter):
            if (data, splitter) not in self._tables:
                self._tables[data, splitter] = replace(
                    data.table, groups=splitter.instance.get_groups(data.table)
                )
            table = self._tables[data, splitter]
            if data.fixed_test_row_count:
                fixed = _FixedTestSet(data.fixed_test_row_count)
                splitter = replace(
                    splitter, name="test_set", display_name="test_set", parameters={}, instance=fixed
                )
            try:
                if np.count_nonzero(table.class_sizes) < 2:
                    raise NoisesweepError("the data has only one class")
                if reason := get_decline_reason(splitter.instance, table):
                    raise NoisesweepError(f"split {splitter.name} {reason}")
                return splitter, compute_splits(data, table, splitter.instance, protocol, seed)
            except PluginError as error:
                raise PluginError(f"The {splitter} cannot be used on {data.name}: {error}.") from None
            except NoisesweepError as error:
                return splitter, Splits(data, table, protocol, seed, (), str(error))

    def _check_groups(
        self, splits: Splits, splitter: ConfiguredComponent, groups_column: str | None
    ) -> Splits:
        """Measure how many test rows share a group with their training rows, and return `splits` with a note.

        Any overlap among the groups of `groups_column`, which the user named, is an error.
        """
        name, id_groups = splits.data.name, splits.data.table.groups
        groups = id_groups if splits.table.groups is None else splits.table.groups
        if groups is None or not splits.splits or (group_count := len(np.unique(groups))) == len(groups):
            return splits
        split = "test_set" if splits.data.fixed_test_row_count else f"split={splitter.display_name}"
        if (
            groups_column is not None
            and id_groups is not None
            and (count := splits.count_group_overlap(id_groups))
        ):
            raise NoisesweepError(
                f"{name}: under {split}, {format_count(count, 'test row')} share their value "
                f"of groups={groups_column} with a training row. Choose another split, or remove groups=."
            )
        result = "No group is in both the training and the test rows of a fold."
        if count := splits.count_group_overlap(groups):
            result = (
                f"Under {split}, {format_count(count, 'test row')} share a group with a training row, "
                "so scores may be too high for new groups."
            )
            splits = replace(splits, notes=(result,))
        note = f"{name}: the {len(groups):,} rows form {group_count:,} groups, by their ids or as copies. "
        note += result
        if note not in self.notes:
            self.notes.append(note)
        return splits
