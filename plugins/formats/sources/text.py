"""Code shared by the text formats: decoding, splitting rows into columns, and replacing fields in place."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
lazy from pyarrow import csv

from noisesweep import IntArray, NoisesweepError
from noisesweep.plugins._shared.numerals import StringArray
from noisesweep.plugins.formats.inference.limits import LIMITS, check_limit
from noisesweep.plugins.formats.inference.raw import Edits

type Record = tuple[int, list[str]]  # A row's line number and its cells.
_CHUNK_CELL_COUNT = 200_000
_BLOCK_SIZE = 1 << 20


@dataclass(frozen=True)
class TextFile:
    """A text file. `data` is in UTF-8, whatever its `encoding`, and lacks the byte-order mark `bom`."""

    path: Path
    data: bytes
    encoding: str
    bom: str

    @classmethod
    def from_path(cls, path: Path, encoding: str) -> Self:
        data = _decompress_file(path) if path.suffix.lower() == ".gz" else path.read_bytes()
        try:
            text = data.decode(encoding)
        except UnicodeError:
            line = data.decode(encoding, errors="replace").partition("\ufffd")[0].count("\n") + 1
            raise NoisesweepError(
                f"{path}, line {line}: this is not {encoding} text. Save it as UTF-8, or name its encoding: "
                "encoding=cp1252 for Excel's CSV on Western Windows, encoding=utf-16 for its Unicode Text."
            ) from None
        bom = "\ufeff" * text.startswith("\ufeff")
        data = data if encoding == "utf-8" and not bom else text.removeprefix(bom).encode()
        file = cls(path, data, encoding, bom)
        check_limit(path, file.line_count, "rows")
        step = LIMITS["characters in a line"] // 2  # A longer line would cover one of these windows.
        if any(data.find(b"\n", end - step, end) < 0 for end in range(step, len(data), step)):
            check_limit(path, max(map(len, file.iterate_lines())), "characters in a line")
        return file

    @cached_property
    def line_count(self) -> int:
        """The number of lines, without the empty lines at the end."""
        terminator, tail = ord("\n" if b"\n" in self.data else "\r"), self.data[-1000:]
        chunks = np.array_split(np.frombuffer(self.data, np.uint8), len(self.data) // _BLOCK_SIZE + 1)
        terminator_count = sum(int(np.count_nonzero(chunk == terminator)) for chunk in chunks)
        return terminator_count - tail.count(terminator, len(tail.rstrip(b"\r\n"))) + 1

    def iterate_lines(self) -> Iterator[str]:
        """Yield the lines with their terminators."""
        return io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="")

    def make_error(self, line: int, message: str) -> NoisesweepError:
        return NoisesweepError(f"{self.path}, line {line}: {message}")

    def trim_record(self, line: int, row: list[str], width: int) -> Record:
        """Remove the empty cells beyond `width` from `row`, and raise if it then has another width."""
        if len(row) >= width and not any(map(str.strip, row[width:])):
            return line, row[:width]
        advice = "Quote a value that holds the separator" if len(row) > width else "Write ? for a missing one"
        problem = f"expected {width} values, found {len(row)}"
        raise self.make_error(line, f"{problem}. {advice}, or remove the line.")

    def apply_edits(self, row_lines: IntArray, edit_record: Callable, edits: Edits, decimal: str) -> bytes:
        """Return the file's bytes after `edit_record(text, cells, decimal)` has rewritten each edited row.

        `text` runs from the row's line in `row_lines` to the next row, and `cells` are by column index.
        """
        lines = list(self.iterate_lines())
        starts = np.append(row_lines - 1, len(lines))
        for row in set().union(*edits.values()):
            start, end = starts[row : row + 2]
            cells = {index: changes[row] for index, changes in edits.items() if row in changes}
            record = edit_record("".join(lines[start:end]), cells, decimal)
            lines[start:end] = [record, *[""] * (end - start - 1)]
        return (self.bom + "".join(lines)).encode(self.encoding)


def split_with_arrow(data: Any, shape: tuple[int, int], **dialect: Any) -> list[StringArray] | None:
    """Split the bytes `data` into string columns. Return None unless the table has exactly `shape`."""
    names, block_size = list(map(str, range(shape[1]))), max(_BLOCK_SIZE, 2000 * shape[1])
    reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=block_size)
    conversion = csv.ConvertOptions(
        check_utf8=False, default_column_type=pa.string(), null_values=[""], strings_can_be_null=True
    )
    try:
        table = csv.read_csv(pa.BufferReader(data), reading, csv.ParseOptions(**dialect), conversion)
    except ValueError:
        return None
    return [column.combine_chunks() for column in table.columns] if table.shape == shape else None


def transpose_records(records: Iterable[Record], width: int) -> tuple[list[StringArray], IntArray]:
    """Return the columns and line numbers of `records`. Only one chunk of cells is held as Python objects."""
    chunks, lines = [], list[int]()
    for batch in batched(records, _CHUNK_CELL_COUNT // width + 1, strict=False):
        lines += [line for line, _ in batch]
        chunks.append(pa.array([row for _, row in batch], pa.list_(pa.string())).flatten())
    cells, offsets = pa.chunked_array(chunks, pa.string()).combine_chunks(), np.arange(len(lines)) * width
    return [cells.take(offsets + index) for index in range(width)], np.array(lines, np.int64)


def iterate_fields(record: str, field_pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Yield a match for each field. Group 1 of `field_pattern` is the value, and group 2 the separator."""
    for match in field_pattern.finditer(record):
        yield match
        if not match[2]:
            return


def replace_fields(
    record: str, field_pattern: re.Pattern[str], cells: Mapping[int, Any], format_field: Callable
) -> str:
    """Replace the fields of `record` by index with `format_field(cell, old_field)` for each of `cells`."""
    segments, offset = [], 0
    for index, match in enumerate(iterate_fields(record, field_pattern)):
        if index in cells:
            segments += [record[offset : match.start(1)], format_field(cells[index], match[1])]
            offset = match.start(1) + len(match[1].rstrip(" "))
    return "".join([*segments, record[offset:]])


def _decompress_file(path: Path) -> bytes:
    try:
        with gzip.open(path) as stream:
            # Seeking measures the content without holding it in memory.
            check_limit(f"{path}, unpacked,", stream.seek(LIMITS["bytes"] + 1), "bytes")
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise NoisesweepError(f"{path} is not a complete gzip file: {error}.") from None
