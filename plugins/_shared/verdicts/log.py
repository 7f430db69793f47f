"""Durable, append-only storage of the records in verdicts.jsonl."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from noisesweep import NoisesweepError
from noisesweep._utils.locks import lock_file
from noisesweep.plugins._shared.verdicts.records import HEADER, Record

FILE_NAME, LOCK_NAME = "verdicts.jsonl", ".verdicts.lock"
_HEADER_LINE = json.dumps(dict(HEADER)).encode()
_RECORD_ADAPTER = TypeAdapter[Record](Record)


class VerdictLog:
    """The records of one directory, which several processes may append to.

    A last line that is invalid and has no newline is from an interrupted write, which was never confirmed.
    It is ignored, and the next write replaces it. Any other invalid line is an error.
    """

    def __init__(self, directory: Path) -> None:
        self.path, self.records = directory / FILE_NAME, list[Record]()
        self._valid_size, self._has_final_newline = 0, True
        self._file_state: tuple[int, ...] | None = None

    def read_changes(self) -> bool:
        """Read the file into `records` if it has changed since the last call, and return whether it has."""
        try:
            if (file_state := self._get_file_state()) == self._file_state:
                return False
            content = self.path.read_bytes() if file_state else b""
        except OSError as error:
            raise NoisesweepError(f"Cannot read {self.path}: {error.strerror}.") from None
        self._parse_content(content)
        self._file_state = file_state
        return True

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other writers. Within the block, call `read_changes` before `append_records`."""
        try:
            with lock_file(self.path.with_name(LOCK_NAME)):
                yield
        except OSError as error:
            raise NoisesweepError(f"Cannot write {self.path}: {error.strerror}.") from None

    def append_records(self, records: Sequence[Record]) -> None:
        """Append `records` and call fsync. On an error, leave the earlier records as the file's content."""
        is_new_file = not self._valid_size
        lines = [_HEADER_LINE] if is_new_file else [] if self._has_final_newline else [b""]
        content = b"\n".join([*lines, *map(_RECORD_ADAPTER.dump_json, records), b""])
        with self.path.open("ab", buffering=0) as stream:
            try:
                stream.truncate(self._valid_size)
                remainder = memoryview(content)
                while remainder:
                    remainder = remainder[stream.write(remainder) :]
                os.fsync(stream.fileno())
            except OSError:
                stream.truncate(self._valid_size)
                raise
        if is_new_file:
            _sync_directory(self.path.parent)
        self.records += records
        self._valid_size, self._has_final_newline = self._valid_size + len(content), True
        self._file_state = self._get_file_state()

    def _get_file_state(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _parse_content(self, content: bytes) -> None:
        records, valid_size = [], 0
        for line_number, line in enumerate(content.splitlines(keepends=True), 1):
            try:
                if line_number == 1:
                    self._check_header(line)
                elif line.strip():
                    records.append(_RECORD_ADAPTER.validate_json(line))
            except NoisesweepError:
                raise
            except ValueError:
                is_unterminated = valid_size + len(line) == len(content) and not line.endswith(b"\n")
                if is_unterminated and (line_number > 1 or _HEADER_LINE.startswith(line.rstrip(b"\0"))):
                    break
                raise NoisesweepError(
                    f"Expected a record of noisesweep's verdicts on line {line_number:,} of {self.path}; got "
                    f"{line[:40].decode(errors='replace')!r}. Repair or delete that line."
                ) from None
            valid_size += len(line)
        self.records, self._valid_size = records, valid_size
        self._has_final_newline = content.endswith(b"\n", 0, valid_size)

    def _check_header(self, line: bytes) -> None:
        header = json.loads(line)
        if not isinstance(header, dict) or header.get("format") != HEADER["format"]:
            raise ValueError(line)
        if (version := header.get("version")) != HEADER["version"]:
            raise NoisesweepError(
                f"Expected version {HEADER['version']} in {self.path}; got {version!r}. Upgrade noisesweep."
            )


def _sync_directory(directory: Path) -> None:
    """Make a new file's directory entry durable, where the system can open a directory."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
