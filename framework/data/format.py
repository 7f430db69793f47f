"""The contract of a format, and the lookup of the format that reads a source."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from noisesweep.data.dataset import Dataset
from noisesweep.data.options import ReadOptions
from noisesweep.errors import NoisesweepError
from noisesweep.kinds import Kind
from noisesweep.registry.registry import get_current_registry


class Format(ABC):
    """A reader of the files whose names end in one of `suffixes`, or of any source that it `accepts`."""

    suffixes: tuple[str, ...] = ()

    def accepts(self, source: Any) -> bool:
        return (
            isinstance(source, Path) and source.name.lower().endswith(self.suffixes) and not source.is_dir()
        )

    @abstractmethod
    def read(self, source: Any, options: ReadOptions) -> Any:
        """Return a DataFrame, a Dataset or another source, or an iterator of them.

        Each is then read in turn.
        """

    def write(self, dataset: Dataset, path: Path) -> bytes:
        """Return the content of a file named `path` that holds `dataset`."""
        raise NoisesweepError(f"Cannot write {path}: its format is read-only.")

    def get_stem(self, path: Path) -> str:
        """Return the name of `path` without the longest of `suffixes` that it ends in."""
        suffix_lengths = [len(suffix) for suffix in self.suffixes if path.name.lower().endswith(suffix)]
        return path.name[: -max(suffix_lengths)] if suffix_lengths else path.stem


def find_format(source: Any) -> Format | None:
    """Return the first format that accepts `source`.

    Other packages' formats precede the built-in ones, and formats with suffixes precede those without.
    """
    components = get_current_registry().get_components(Kind.FORMAT).values()
    candidates = [(component.package == "noisesweep", component.build()) for component in components]
    candidates.sort(key=lambda pair: (pair[0], not pair[1].suffixes))
    return next((reader for _, reader in candidates if reader.accepts(source)), None)


def list_data_files(directory: str | Path, name: str | None = None) -> list[Path]:
    """Return the data files directly in `directory`, sorted by stem. `name` selects those with that stem."""
    try:
        paths = [path for path in Path(directory).iterdir() if not path.name.startswith((".", "~$"))]
    except OSError as error:
        raise NoisesweepError(f"Cannot read the directory {directory}: {error.strerror}.") from None
    readers = {path: find_format(path) for path in paths if path.name.startswith(name or "")}
    files = sorted(
        (reader.get_stem(path), path) for path, reader in readers.items() if reader and reader.suffixes
    )
    return [path for stem, path in files if name in (None, stem, path.name)]
