"""Reading and editing of CSV and TSV files.

Arrow splits the files in which each line is one complete row, and the csv module splits the rest.
pandas' reader is not used, because it does not report the line of a row, and silently pads a short row.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, tee
from typing import Any

import numpy as np

from noisesweep import IntArray, NoisesweepError
from noisesweep._utils.formatting import format_list
from noisesweep.data.options import ReadOptions
from noisesweep.plugins._shared.numerals import StringArray
from noisesweep.plugins.formats.inference.limits import check_shape
from noisesweep.plugins.formats.inference.raw import Column, RawTable, format_edit
from noisesweep.plugins.formats.sources import text
from noisesweep.plugins.formats.sources.layout import SAMPLE_ROW_COUNT, find_layout, has_row_names
from noisesweep.plugins.formats.sources.text import Record, TextFile

# The sample is held as Python objects, so that of a wide table is short.
_WIDE_COLUMN_COUNT, _WIDE_SAMPLE_ROW_COUNT = 1000, 30
_SEPARATORS = "\t;|,"  # The comma comes last, because it may be a decimal mark.
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r])"?\s*', re.IGNORECASE)
_MALFORMED_QUOTED_FIELD = re.compile(rb'"(?<![^\t\n]")(?!(?:[^"\t\n]|"")*+" *(?:[\t\r\n]|\Z))')


def read_table(file: TextFile, options: ReadOptions) -> RawTable:
    first_line = next(file.iterate_lines(), "")
    if "\0" in first_line[:2]:
        advice = "Save it as UTF-8, or try encoding=utf-16-le."
        raise file.make_error(1, f"this is not {file.encoding} text. {advice}")
    declaration = _SEPARATOR_LINE.fullmatch(first_line)
    dialect = _Dialect(file, declaration[1]) if declaration else _infer_dialect(file)
    records = islice(dialect.iterate_records(), bool(declaration), None)
    sample = list(islice(records, _WIDE_SAMPLE_ROW_COUNT))
    if all(len(row) < _WIDE_COLUMN_COUNT for _, row in sample):
        sample += islice(records, SAMPLE_ROW_COUNT - len(sample))
    if options.header is not False and has_row_names([row for _, row in sample]):
        sample[0][1].insert(0, "")
    layout = find_layout(sample, options.header, str(file.path), "line")
    body = sample[layout.data_start :]
    if (width := _infer_width(layout.header, body)) < (1 if options.allow_no_attributes else 2):
        advice = "Separate values by commas, semicolons or tabs."
        raise NoisesweepError(f"{file.path} has only one column. {advice}")
    check_shape(file.path, file.line_count, width)
    skipped_lines: list[int] = []
    if body and (texts := dialect.split_regular_rows(body[0][0], width)):
        lines: IntArray = body[0][0] + np.arange(len(texts[0]))
    else:
        table_records = _filter_records(file, chain(body, records), width, skipped_lines)
        texts, lines = text.transpose_records(table_records, width)
    columns = [Column("", index, cells) for index, cells in enumerate(texts)]
    notes = (f"Skipped line {format_list(skipped_lines)}: a comment or a footer.",) * bool(skipped_lines)
    rewrite, has_semicolons = partial(file.apply_edits, lines, dialect.edit_record), dialect.separator == ";"
    return layout.apply_header(
        RawTable(str(file.path), columns, lines, notes=notes, has_semicolons=has_semicolons, rewrite=rewrite)
    )


@dataclass(frozen=True)
class _Dialect:
    """A way to split `file`. If `quote` is None, quotes are literal."""

    file: TextFile
    separator: str
    quote: str | None = '"'

    def iterate_records(self) -> Iterator[Record]:
        """Yield the rows that are not empty."""
        lines, line_copies = tee(self.file.iterate_lines())
        parse = partial(csv.reader, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True)
        reader, line = parse(lines), 1
        try:
            for row in reader:
                row_lines = list(islice(line_copies, reader.line_num - line + 1))
                if len(row_lines) > 1:  # Either a value has a line break, or an unclosed quote consumed rows.
                    list(parse(row_lines, strict=True))
                if any(map(str.strip, row)):
                    yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            message = "a quote opens here and is not closed properly."
            if reader.line_num == line and "limit" in str(error):
                message = f"a value is longer than {csv.field_size_limit():,} characters."
            raise self.file.make_error(line, message) from None

    def split_regular_rows(self, first_line: int, width: int) -> list[StringArray] | None:
        """Return the columns from `first_line` on, or None unless each line is a complete, non-empty row."""
        file, separator = self.file, self.separator
        offset = len("".join(islice(file.iterate_lines(), first_line - 1)).encode())
        data = memoryview(file.data)[offset:]
        # Arrow reads a quote after a space as text, and accepts an unclosed quote in the last row.
        quote_count = file.data.count(b'"', offset) if self.quote and b'"' in file.data else 0
        padded_quote = rf' "(?<![^\n{re.escape(separator)} ] ")'.encode()
        if separator == " " or quote_count % 2 or (quote_count and re.search(padded_quote, data)):
            return None
        shape = file.line_count - first_line + 1, width
        texts = text.split_with_arrow(data, shape, delimiter=separator, quote_char=self.quote or False)
        empty_rows = np.arange(shape[0])
        for cells in reversed(texts or []):
            if not len(empty_rows := empty_rows[Column("", 0, cells.take(empty_rows)).is_empty]):
                return texts
        return None

    def measure_regularity(self) -> int:
        """Score the first rows: 1 for each that is split, and 1 more if it has the most frequent width."""
        width_counts = Counter[int]()
        with suppress(NoisesweepError):
            width_counts.update(len(row) for _, row in islice(self.iterate_records(), 50))
        modal_count = max((count for width, count in width_counts.items() if width > 1), default=0)
        is_regular = 4 * modal_count >= width_counts.total()
        return is_regular * (modal_count + width_counts.total() - width_counts[1])

    def edit_record(self, record: str, cells: Mapping[int, Any], decimal: str) -> str:
        """Replace the fields of `record` with `cells`. A field that was quoted stays quoted."""

        def format_field(cell: Any, old_field: str) -> str:
            field = format_edit(cell, decimal)
            needs_quotes = old_field.startswith('"') or not set(field).isdisjoint(f'{self.separator}"\r\n')
            return '"{}"'.format(field.replace('"', '""')) if needs_quotes and self.quote else field

        separator, quoted_text = re.escape(self.separator), r'(?:"(?:[^"]|"")*")?' * bool(self.quote)
        field_pattern = re.compile(rf" *({quoted_text}[^{separator}\r\n]*)({separator})?")
        return text.replace_fields(record, field_pattern, cells, format_field)


def _infer_dialect(file: TextFile) -> _Dialect:
    """Return the dialect that splits the most rows to one width. A space separates only if no other does."""
    # Quotes are literal if one is malformed, and tabs split every line into equally many fields.
    is_malformed = b"\t" in file.data[:10_000] and _MALFORMED_QUOTED_FIELD.search(file.data)
    if is_malformed and len({line.count("\t") for line in file.iterate_lines() if line.strip()}) == 1:
        return _Dialect(file, "\t", None)
    dialect = max((_Dialect(file, separator) for separator in _SEPARATORS), key=_Dialect.measure_regularity)
    return next(filter(_Dialect.measure_regularity, (dialect, _Dialect(file, " "))), _Dialect(file, ","))


def _infer_width(header: Sequence[str] | None, body: Sequence[Record]) -> int:
    modal_width = Counter(len(row) for _, row in body).most_common(1)[0][0] if body else 0
    if header is None:
        return modal_width
    named_width = max(index for index, name in enumerate(header) if name.strip()) + 1
    return max(named_width, min(len(header), modal_width))


def _filter_records(
    file: TextFile, records: Iterator[Record], width: int, skipped_lines: list[int]
) -> Iterator[Record]:
    """Yield the rows of the table, and append the lines of comments and of a footer to `skipped_lines`."""
    footer: list[Record] = []
    for line, row in records:
        if len(row) != width and row[0].startswith("#"):
            skipped_lines.append(line)
        elif len(row) == 1 < width:
            footer.append((line, row))
        else:  # If data follows the footer, its first line is reported as a short row.
            yield file.trim_record(*(footer[0] if footer else (line, row)), width)
    skipped_lines += [line for line, _ in footer]
