"""The formats of files and directories. Their readers are imported on first use."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from noisesweep import Dataset, Format, NoisesweepError
from noisesweep._utils.formatting import format_list
from noisesweep.data.format import find_format, list_data_files
from noisesweep.data.load import read_dataset
from noisesweep.data.options import ReadOptions
from noisesweep.plugins.formats.inference.limits import check_limit
lazy from noisesweep.plugins.formats.editing import serialize_dataset
lazy from noisesweep.plugins.formats.sources import arff, arrays, delimited, openml, parquet, sheets, text

_UNSUPPORTED_SUFFIXES = {".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".rds", ".mat", ".feather"}
_ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".zst"}


class _FileFormat(Format):
    """The base class of the file formats. `format_name` selects the writer, and is None if there is none."""

    format_name: str | None = None

    def read(self, source: Any, options: ReadOptions) -> Any:
        try:
            check_limit(source, source.stat().st_size, "bytes")
            raw = self._read_raw_table(source, options)
        except FileNotFoundError as error:
            raise _make_not_found_error(Path(error.filename or source)) from None
        except OSError as error:
            raise NoisesweepError(f"Cannot read {source}: {error.strerror or error}.") from None
        return replace(raw, name=self.get_stem(source), path=source, format=self.format_name)

    def write(self, dataset: Dataset, path: Path) -> bytes:
        if self.format_name is None or path.suffix.lower() == ".xlsm":
            raise NoisesweepError(
                f"Cannot tell a format from the name {path}. End it with .csv, .tsv, .arff or .dat (KEEL), "
                "each with or without .gz, or .xlsx or .parquet."
            )
        return serialize_dataset(dataset, self.format_name, compress=path.suffix.lower() == ".gz")

    @abstractmethod
    def _read_raw_table(self, path: Path, options: ReadOptions) -> Any: ...


class _TextFormat(_FileFormat):
    def _read_raw_table(self, path: Path, options: ReadOptions) -> Any:
        file = text.TextFile.from_path(path, options.encoding)
        has_declarations = self.format_name == "arff" or arff.has_header(file)
        raw = arff.read_table(file) if has_declarations else delimited.read_table(file, options)
        # If the content is not in the suffix's format, a copy is converted and not edited in place.
        return (
            raw if has_declarations == (self.format_name in ("arff", "keel")) else replace(raw, rewrite=None)
        )


class Csv(_TextFormat):
    """Values separated by commas, semicolons, tabs, bars or spaces."""

    format_name, suffixes = "csv", (".csv", ".csv.gz", ".data", ".data.gz")


class Tsv(_TextFormat):
    """Values separated by tabs. They are read like csv."""

    format_name, suffixes = "tsv", (".tsv", ".tsv.gz", ".tab", ".tab.gz")


class Arff(_TextFormat):
    """Weka's files, dense or sparse."""

    format_name, suffixes = "arff", (".arff", ".arff.gz")


class Keel(_TextFormat):
    """KEEL's files."""

    format_name, suffixes = "keel", (".dat", ".dat.gz")


class Workbook(_FileFormat):
    """One sheet of an Excel workbook."""

    format_name, suffixes = "xlsx", (".xlsx", ".xlsm")

    def _read_raw_table(self, path: Path, options: ReadOptions) -> Any:
        return sheets.read_table(path, options)


class Parquet(_FileFormat):
    """A Parquet file, or a directory of part-* files that make one table."""

    format_name, suffixes = "parquet", (".parquet", ".pq")

    def accepts(self, source: Any) -> bool:
        return super().accepts(source) or (isinstance(source, Path) and bool(self._list_parts(source)))

    def get_stem(self, path: Path) -> str:
        return super().get_stem(path) if path.suffix.lower() in self.suffixes else path.resolve().name

    def _read_raw_table(self, path: Path, options: ReadOptions) -> Any:
        return parquet.read_table(path, self._list_parts(path) or [path])

    def _list_parts(self, directory: Path) -> list[Path]:
        """Return the part files in `directory` and its key=value subdirectories."""
        paths = [*directory.glob("[!._]*"), *directory.glob("*=*/**/[!._]*")]
        files = [path for path in paths if path.suffix.lower() in self.suffixes and path.is_file()]
        are_parts = all(re.match(r"part[-._]\d", file.name) or file.parent != directory for file in files)
        files.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
        return files if are_parts or directory.suffix.lower() in self.suffixes else []


class Arrays(_FileFormat):
    """NumPy's arrays, such as embeddings. They are never unpickled."""

    suffixes = (".npy", ".npz")

    def _read_raw_table(self, path: Path, options: ReadOptions) -> Any:
        return arrays.read_table(path, options)


class OtherFile(_TextFormat):
    """A file with another suffix, such as .txt, that holds one of the text formats."""

    def accepts(self, source: Any) -> bool:
        if isinstance(source, str):  # It names nothing that exists, but is meant as a path.
            path = Path(source)
            return bool(path.suffix) or source.count("/") > 1 or ("/" in source and path.parent.is_dir())
        return isinstance(source, Path) and not source.is_dir()

    def read(self, source: Any, options: ReadOptions) -> Any:
        path = Path(source)
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix in {*_UNSUPPORTED_SUFFIXES, *_ARCHIVE_SUFFIXES, ".pkl"} and path.exists():
            remedy = "Unpack it first" if suffix in _ARCHIVE_SUFFIXES else "Save it as CSV, xlsx or Parquet"
            raise NoisesweepError(f"{path}: {suffix} files are not read. {remedy}.")
        return replace(super().read(path, options), format=path.suffix.lower())

    def write(self, dataset: Dataset, path: Path) -> bytes:
        """Write an edited copy of a delimited source that has the same suffix."""
        raw, suffix = dataset.original.raw, path.suffix.lower()
        if raw.rewrite and raw.format == suffix:
            return serialize_dataset(dataset, suffix, compress=suffix == ".gz")
        return super().write(dataset, path)

    def get_stem(self, path: Path) -> str:
        return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


class Directory(Format):
    """Each data file directly in a directory, as a data set of its own."""

    def accepts(self, source: Any) -> bool:
        return isinstance(source, Path) and source.is_dir()

    def read(self, source: Path, options: ReadOptions) -> Iterator[Dataset]:
        files: dict[str, Path] = {}
        data_files = list_data_files(source)
        # Beside tables, a .npy file is seldom a data set, because it has no labels.
        for file in [file for file in data_files if file.suffix.lower() != ".npy"] or data_files:
            if (first_file := files.setdefault((find_format(file) or self).get_stem(file), file)) is not file:
                raise NoisesweepError(
                    f"{first_file} and {file} are data sets of one name. Rename or move one."
                )
        if not files:
            raise NoisesweepError(f"The directory {source} has no data file, such as a .csv, directly in it.")
        other_paths = sorted(set(source.iterdir()) - set(files.values()))
        names = [path.name for path in other_paths if path.suffix.lower() in {*_UNSUPPORTED_SUFFIXES, ".npy"}]
        notes = (f"Skipped {format_list(names)} in this directory: save as CSV or xlsx.",) if names else ()
        for file in files.values():
            dataset = read_dataset(file, replace(options, allow_absent_columns=len(files) > 1))
            yield replace(dataset, notes=notes + dataset.notes)
            notes = ()


class OpenML(Format):
    """openml:ID, through scikit-learn's fetcher and cache."""

    def accepts(self, source: Any) -> bool:
        return isinstance(source, str) and source.lower().startswith("openml:")

    def read(self, source: str, options: ReadOptions) -> Any:
        data_id = openml.parse_data_id(source)
        if options.data_dir and (local_files := list_data_files(options.data_dir, f"openml_{data_id}")):
            return local_files[0]
        return openml.read_table(data_id, lambda path: Arff().read(path, ReadOptions()))


def _make_not_found_error(path: Path) -> NoisesweepError:
    close_names = get_close_matches(path.name, [file.name for file in path.parent.glob("*")], n=1)
    hint = "".join(f" Did you mean {path.with_name(name)}?" for name in close_names)
    return NoisesweepError(f"There is no file or directory {path}.{hint}")
