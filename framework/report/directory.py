"""Writing of a report's files into a directory that may also hold the user's files."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from noisesweep._utils.files import write_file_atomically
from noisesweep._utils.locks import lock_file
from noisesweep.errors import NoisesweepError

PAGE_NAME = "report.html"
_MANIFEST_NAME = ".report-files"
_INPUT_DIGEST_NAME = ".report-source"
_REPORT_FILE_PATTERN = re.compile(r"report\.html|(tables|figures)/[\w-]+\.(csv|tex|pdf)")


def replace_report(directory: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` and delete the previous report's. Files that no report wrote are never modified."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with lock_file(directory / f"{_MANIFEST_NAME}.lock"):
            previous_files = _read_manifest(directory)
            for name in files:
                if name not in previous_files and (directory / name).exists():
                    raise NoisesweepError(
                        f"{directory / name} is not from an earlier report, and would be overwritten. "
                        "Move it, or write the report to another directory."
                    )
            (directory / _INPUT_DIGEST_NAME).unlink(missing_ok=True)
            # Update the manifest first, so that the files of an interrupted report can be replaced.
            _write_manifest(directory, previous_files | files.keys())
            for name, content in files.items():
                write_file_atomically(directory / name, content, durable=False)
            for name in previous_files - files.keys():
                (directory / name).unlink(missing_ok=True)
            _write_manifest(directory, files)
    except OSError as error:
        raise NoisesweepError(f"Cannot write the report to {directory}: {error.strerror}.") from error


def is_report_up_to_date(directory: Path, input_digest: str) -> bool:
    """Return whether the report in `directory` has all its files and was built from `input_digest`."""
    with suppress(OSError, ValueError):
        names = {PAGE_NAME, *_read_manifest(directory)}
        has_all_files = all((directory / name).exists() for name in names)
        return has_all_files and (directory / _INPUT_DIGEST_NAME).read_text() == input_digest
    return False


def write_input_digest(directory: Path, input_digest: str) -> None:
    """Record that the report in `directory` was built from `input_digest`."""
    write_file_atomically(directory / _INPUT_DIGEST_NAME, input_digest.encode(), durable=False)


def _read_manifest(directory: Path) -> set[str]:
    manifest = directory / _MANIFEST_NAME
    names = manifest.read_text().split() if manifest.exists() else []
    return set(filter(_REPORT_FILE_PATTERN.fullmatch, names))


def _write_manifest(directory: Path, names: Iterable[str]) -> None:
    write_file_atomically(directory / _MANIFEST_NAME, "\n".join(sorted(names)).encode(), durable=False)
