"""The data sets of two papers. `papers.csv` says where each comes from, and how to recognise it."""

import csv
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from noisesweep import Dataset, Factories, NoisesweepError
from noisesweep.data.format import list_data_files
from noisesweep.data.load import read_cells, read_dataset
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.datasets import downloads

_PAPERS = {"saez2022": "Sáez and Romero-Béjar 2022", "alharbi2024": "Alharbi 2024"}
# Other versions of these sets have the same name and shape.
_AMBIGUOUS_NAMES = {"iris", "wine"}


@dataclass(frozen=True)
class PaperSet:
    paper: str
    name: str
    source: str
    shape: str
    fingerprint: str

    def load(self, data_dir: str | None) -> Dataset:
        """Load the set from `data_dir` if it has a file of this name, and else from the cache."""
        errors = []
        for file in self._list_local_files(data_dir):
            try:
                exact = self.paper == "saez2022" or self.name in _AMBIGUOUS_NAMES
                return self._read_file(file, exact=exact)
            except NoisesweepError as error:
                errors.append(str(error))
        if errors:
            raise NoisesweepError(
                f"{' '.join(errors)} To use a file as it is, give its path as the data set."
            )
        try:
            dataset = read_dataset(downloads.fetch_source(self.source, self.name))
        except NoisesweepError as error:
            raise NoisesweepError(
                f"{self.paper}/{self.name} is not in {data_dir or 'a data_dir'}, and the download failed. "
                f"{downloads.format_download_instructions(self.source, self.name, data_dir or 'DIR')}"
                f"{'' if data_dir else ' Then add data_dir=DIR.'} The cause: {error.__cause__ or error}"
            ) from None
        return self._verify_dataset(dataset, f"The download of {self.source}", exact=False)

    def _read_file(self, file: Path, *, exact: bool) -> Dataset:
        """Read `file`, with the class in its last column or else in its first."""
        try:
            return self._verify_dataset(read_dataset(file), str(file), exact=exact)
        except NoisesweepError:
            with suppress(NoisesweepError):
                first_column = read_cells(file).columns[0]
                return self._verify_dataset(
                    read_dataset(file, ReadOptions(target=first_column)), str(file), exact=exact
                )
            raise

    def _list_local_files(self, data_dir: str | None) -> list[Path]:
        if data_dir is None:
            return []
        paper_directory = Path(data_dir, self.paper)
        return (
            list_data_files(paper_directory, self.name) if paper_directory.is_dir() else []
        ) + list_data_files(data_dir, self.name)

    def _verify_dataset(self, dataset: Dataset, origin: str, *, exact: bool) -> Dataset:
        message_prefix = f"{origin} is not {self.paper}/{self.name}"
        if (actual_shape := describe_shape(dataset)) != self.shape:
            raise NoisesweepError(f"{message_prefix}: expected {self.shape}; got {actual_shape}.")
        if compute_fingerprint(dataset) == self.fingerprint:
            return dataset
        if exact:
            raise NoisesweepError(f"{message_prefix}: its values or labels differ from that copy's.")
        note = f"{origin} has the expected shape, but differs from the copy behind the documented results."
        return replace(dataset, notes=(*dataset.notes, note))


def read_paper_sets() -> list[PaperSet]:
    lines = files(__package__).joinpath("papers.csv").read_text(encoding="utf-8").splitlines()
    return [PaperSet(**row) for row in csv.DictReader(lines)]


def create_factories() -> Factories:
    return {
        f"{paper_set.paper}/{paper_set.name}": _create_factory(paper_set) for paper_set in read_paper_sets()
    }


def describe_shape(dataset: Dataset) -> str:
    return f"{len(dataset.y)} rows, {dataset.X.shape[1]} attributes, {dataset.y.nunique()} classes"


def compute_fingerprint(dataset: Dataset) -> str:
    """Return a digest of the rows in each class, which ignores their order and all names."""
    table = dataset.table()
    values = np.nan_to_num(table.X, nan=-np.inf) + 0.0
    for column in np.flatnonzero(table.level_counts):
        _, levels, counts = np.unique(values[:, column], return_inverse=True, return_counts=True)
        values[:, column] = counts[levels]
    classes = (values[table.y == label].astype("<f8") for label in range(len(table.classes)))
    digests = sorted(hashlib.sha256(b"".join(sorted(map(bytes, rows)))).digest() for rows in classes)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _create_factory(paper_set: PaperSet) -> Callable[..., Dataset]:
    def load(data_dir: str | None = None) -> Dataset:
        return paper_set.load(data_dir)

    load.__doc__ = f"{paper_set.shape} ({_PAPERS[paper_set.paper]})."
    return load
