"""Reading and writing of ARFF files, and of KEEL files, which add ranges, @inputs and @outputs.

liac-arff and SciPy reject dates and KEEL's syntax, and do not report the span of a field, which edits need.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from noisesweep import IntArray, NoisesweepError
from noisesweep._utils.formatting import format_list, quote_text
from noisesweep.components.values import MISSING_VALUE_MARKERS, format_cell, normalize_text
from noisesweep.errors import make_unknown_name_error
from noisesweep.plugins.formats.inference.levels import sort_levels
from noisesweep.plugins.formats.inference.limits import check_limit, check_shape
from noisesweep.plugins.formats.inference.raw import Column, Edits, RawTable, format_edit
from noisesweep.plugins.formats.sources import text
from noisesweep.plugins.formats.sources.text import Record, TextFile

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_FIELD = re.compile(rf"[ \t]*((?:{_QUOTED})?[^,\r\n]*)(,)?")
_SPACED_FIELD = re.compile(rf"[ \t]*({_QUOTED}|\S*)([ \t])?")
_SPARSE_ENTRY = re.compile(rf"""\s*(\d+)\s+({_QUOTED}|[^,'"{{}}]+?)\s*(?:,|$)|(.+)""")
_CONTENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%\r\n]|(?<=[^\s}}'\"])%)*+")  # Up to a comment.
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{'\"][^\s{{]*+)\s*(.+)")
_NUMERIC = re.compile(r"(numeric|real|integer)\s*([\[(][^\[\]()]*[\])])?", re.IGNORECASE)
_ESCAPES = {"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
# The fields of Java's SimpleDateFormat, each with the shortest run of its letter that means it.
_JAVA_DATE_FIELDS = "yyy yy y YYY MMMM MMM M d D EEEE E H h m s S a Z X z"
_DATE_FIELDS = dict(zip(_JAVA_DATE_FIELDS.split(), "YyYYBbmdjAaHIMSfpzzZ", strict=True))

type _Lines = Iterable[tuple[int, str]]


def has_header(file: TextFile) -> bool:
    return next(_iterate_content_lines(file), (0, ""))[1].lower().startswith(("@relation", "@attribute"))


def read_table(file: TextFile) -> RawTable:
    content_lines = _iterate_content_lines(file)
    columns, roles = _read_header(file, content_lines)
    rows = list(content_lines)
    check_shape(file.path, *(shape := (len(rows), len(columns))))
    data = "\n".join(line for _, line in rows).encode()
    needs_unquoting = any(mark in data for mark in b"{'\"") or any(
        "?" in (item.levels or ()) for item in columns
    )
    texts = None if needs_unquoting else text.split_with_arrow(data, shape, quote_char=False)
    texts = texts or text.transpose_records(_iterate_records(file, rows, columns), len(columns))[0]
    columns = [replace(column, text=cells) for column, cells in zip(columns, texts, strict=True)]
    names = [column.name for column in columns]
    inputs = set(roles.get("input") or names)
    non_inputs = [name for name in names if name not in inputs]
    target = next(reversed(roles.get("output") or non_inputs), None)
    ignored_names = frozenset(non_inputs) - {target}
    note = f"Left out {format_list(map(quote_text, sorted(ignored_names)))}, which @inputs does not list."
    lines = np.array([number for number, _ in rows], dtype=np.int64)
    raw = RawTable(str(file.path), columns, lines, target=target, rewrite=partial(_apply_edits, file, lines))
    return replace(raw, ignored_names=ignored_names, notes=(note,)) if ignored_names else raw


def write_table(frame: pd.DataFrame, name: str, inputs: Iterable[str], target: str, *, keel: bool) -> bytes:
    """Return an ARFF or KEEL file. The columns of `frame` are numeric, categorical or str."""
    header, cells = [f"@relation {_quote_value(name)}"], []
    for column_name, column in frame.items():
        values = column.astype(object).map(normalize_text, na_action="ignore")
        if column.dtype != "category":
            values = values.mask(values.isin(MISSING_VALUE_MARKERS))
        if column.dtype.kind in "iuf":
            bounds = f" [{format_cell(column.min())}, {format_cell(column.max())}]" if column.count() else ""
            type_name = f"real{bounds}" if keel else "numeric"
        elif column.dtype == "category" or keel:
            levels = getattr(column.dtype, "categories", sort_levels(set(values.dropna())))
            type_name = "{" + ", ".join(map(_quote_value, levels)) + "}"
        else:
            type_name = "string"
        header.append(f"@attribute {_quote_value(str(column_name))} {type_name}")
        cells.append([_quote_value(value) if isinstance(value, str) else "?" for value in values])
    if keel:
        header += [f"@inputs {', '.join(map(_quote_value, inputs))}", f"@outputs {_quote_value(target)}"]
    return "\n".join([*header, "@data", *map(",".join, zip(*cells, strict=True)), ""]).encode()


def _iterate_content_lines(file: TextFile) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line, without comments and empty lines."""
    for number, line in enumerate(file.iterate_lines(), 1):
        if content := (_CONTENT.findall(line)[0] if "%" in line else line).strip():
            yield number, content


def _read_header(file: TextFile, lines: _Lines) -> tuple[list[Column], dict[str, list[str]]]:
    """Consume `lines` up to @data. Return the columns, and the names in the "input" and "output" roles."""
    columns, roles = dict[str, Column](), {}
    for number, line in lines:
        keyword, arguments = re.findall(r"(@[A-Za-z]+)?\s*(.*)", line)[0]
        try:
            match keyword.lower().removesuffix("s"):
                case "@attribute":
                    column = _parse_attribute(arguments, len(columns))
                    if columns.setdefault(column.name, column) is not column:
                        raise ValueError(f"the attribute {quote_text(column.name)} is declared twice.")
                case "@input" | "@output" as role:
                    names = [
                        normalize_text(_unquote_value(name)) for name in _split_fields(arguments) if name
                    ]
                    if unknown_names := [name for name in names if name not in columns]:
                        raise make_unknown_name_error("attribute", unknown_names[0], columns)
                    if role == "@output" and len(names) > 1:
                        raise ValueError(f"@outputs names {len(names)} attributes. Keep only the class.")
                    roles[role[1:]] = names
                case "@data" if columns and not arguments:
                    return list(columns.values()), roles
                case unexpected_keyword if unexpected_keyword != "@relation":
                    raise ValueError(f"expected @relation, @attribute or @data, found {quote_text(line)}.")
        except ValueError as error:
            raise file.make_error(number, str(error)) from None
        check_limit(file.path, len(columns), "columns")
    raise NoisesweepError(f"{file.path} has no {'@data' if columns else '@attribute'} line.")


def _parse_attribute(declaration: str, index: int) -> Column:
    if not (match := _ATTRIBUTE.fullmatch(declaration)):
        raise ValueError("@attribute needs a name and a type.")
    name, type_name = normalize_text(_unquote_value(match[1])) or f"column{index + 1}", match[2]
    column = Column(name, index, is_declared=True)
    if type_name.startswith("{") and type_name.endswith("}"):
        levels = tuple(map(_unquote_value, _split_fields(type_name[1:-1])))
        return replace(column, levels=levels, has_question_mark_level="?" in levels)
    if match := re.fullmatch(r"date(?:\s+(.*))?", type_name, re.IGNORECASE):
        return replace(column, is_numeric=True, date_format=match[1] and _to_strptime_format(match[1]))
    if _NUMERIC.fullmatch(type_name):
        return replace(column, is_numeric=True)
    if type_name.lower() == "string":
        return Column(name, index)
    expected = "numeric, real, integer, string, date or {a, b}"
    raise ValueError(f"the type of {quote_text(name)} is {quote_text(type_name)}, but expected {expected}.")


def _to_strptime_format(pattern: str) -> str:
    def convert_field(match: re.Match[str]) -> str:
        if not match[1]:
            return "%%" if match[0] == "%" else match[0][1:-1].replace("%", "%%") or "'"
        if (prefix := next(filter(match[0].startswith, _DATE_FIELDS), None)) is None:
            raise ValueError(f"{quote_text(match[0])} in the date format {pattern} is not understood.")
        return f"%{_DATE_FIELDS[prefix]}"

    date_format = re.sub(r"([A-Za-z])\1*|'[^']*'|%", convert_field, _unquote_value(pattern))
    # With no am or pm, Java reads an hour such as 13 all the same.
    return date_format if "%p" in date_format else date_format.replace("%I", "%H")


def _iterate_records(file: TextFile, rows: _Lines, columns: Sequence[Column]) -> Iterator[Record]:
    """Yield the cells of dense and sparse `rows`, in which a missing value is an empty string."""
    sparse_defaults = [item.levels[0] if item.levels else "0" * item.is_numeric for item in columns]
    default_size, byte_count = len("".join(sparse_defaults)), 0
    for number, line in rows:
        try:
            if line.endswith("}") and re.search(r",\s*\{[\d.eE+\s-]+\}$", line):
                raise ValueError("row weights are not supported. Remove them.")
            if line.startswith("{"):
                check_limit("the unpacked table", byte_count := byte_count + default_size, "bytes")
                row = list(sparse_defaults)
                for index, field in _parse_sparse_row(line).items():
                    row[index] = _unquote_value(field)
            else:
                row = list(map(_unquote_value, _split_fields(line, _FIELD if "," in line else _SPACED_FIELD)))
        except IndexError:
            raise file.make_error(number, f"expected sparse indices below {len(columns)}.") from None
        except ValueError as error:
            raise file.make_error(number, str(error)) from None
        yield file.trim_record(number, row, len(columns))


def _parse_sparse_row(line: str) -> dict[int, str]:
    """Return the fields of `line` by column index. Raise if an entry is malformed or repeats an index."""
    entries = _SPARSE_ENTRY.findall(line[1:-1].strip())
    fields = {int(index): field for index, field, remainder in entries if not remainder}
    if not line.endswith("}") or len(fields) < len(entries):
        raise ValueError(f"expected a sparse row such as {{0 1.5, 3 a}}, found {quote_text(line)}.")
    return fields


def _split_fields(line: str, field_pattern: re.Pattern[str] = _FIELD) -> list[str]:
    if "," in line and "'" not in line and '"' not in line:
        return list(map(str.strip, line.split(",")))
    return [match[1].strip() for match in text.iterate_fields(line, field_pattern)]


def _unquote_value(field: str) -> str:
    if not field.startswith(("'", '"')):
        return "" if field == "?" else field
    if not re.fullmatch(_QUOTED, field):
        raise ValueError(f"the quotes of {quote_text(field)} are not closed properly.")
    escaped_text = re.sub(r"""\\([^\\nrtbfu0-7])|(\\.)""", r"\1\2", field[1:-1])
    return escaped_text.encode("latin-1", "backslashreplace").decode("unicode_escape")


def _quote_value(value: str, *, force: bool = False) -> str:
    needs_quotes = force or re.search(r"""[\s,'"%{}\\]|^\??$""", value)
    return f"'{value.translate(str.maketrans(_ESCAPES))}'" if needs_quotes else value


def _apply_edits(file: TextFile, row_lines: IntArray, edits: Edits, decimal: str) -> bytes:
    # KEEL leaves values with spaces bare, and cannot read quoted ones.
    has_quotes = re.search(rb"""[{,]\s*['"]""", file.data)

    def format_field(cell: Any, old_field: str = "") -> str:
        field, was_quoted = format_edit(cell, "point"), old_field.startswith("'")
        is_bare = cell is None or (not (has_quotes or was_quoted) and re.fullmatch(r"[\w .-]+", field))
        return field if is_bare else _quote_value(field, force=was_quoted)

    def edit_record(record: str, cells: Mapping[int, Any], _: str) -> str:
        line = _CONTENT.findall(record)[0].rstrip()
        if line.lstrip().startswith("{"):
            fields = _parse_sparse_row(line.lstrip()) | {index: format_field(cells[index]) for index in cells}
            new_line = "{" + ", ".join(f"{index} {fields[index]}" for index in sorted(fields)) + "}"
        else:
            new_line = text.replace_fields(
                line, _FIELD if "," in line else _SPACED_FIELD, cells, format_field
            )
        return new_line + record[len(line) :]

    return file.apply_edits(row_lines, edit_record, edits, decimal)
