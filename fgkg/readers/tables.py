"""Tables, as programs write them and as people save them: CSV, TSV, xlsx, JSON, JSON Lines and RSS."""

import csv
import io
import json
import os
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from fgkg.domain.errors import InputError
from fgkg.readers.text import (
    JSON_LINES_SUFFIXES,
    MAX_FILE_BYTES,
    json_lines,
    parse_json,
    read_bytes,
    read_text,
)

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".xlsx",
    ".xlsm",
    ".json",
    *JSON_LINES_SUFFIXES,
    ".xml",
    ".rss",
)
HEADER_WITHIN = 30
"""Rows. Titles and notes may stand above the header."""
MAX_CELL_CHARACTERS = 2_000_000

HeaderTest = Callable[[Collection[str]], bool]
_Cells = tuple[int, list[str] | InputError]


class MissingHeaderError(InputError):
    """No row has the columns that were asked for."""

    def __init__(self, message: str, found: str) -> None:
        super().__init__(message)
        self.found = found


class Number(str):
    """A cell that its file typed as a number, so its point is a decimal point."""


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The file and line, for messages."""
    cells: dict[str, str]
    """By column key. Stripped; blank cells are left out; a list has one value per line."""


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]
    """Each column's key, and its name as written."""
    rows: list[Row]
    problems: list[InputError]
    """One for each row that could not be read."""


def column_key(name: str) -> str:
    """The same for "Image Src", "image_src" and "IMAGE-SRC"."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def read_table(
    path: str | os.PathLike[str], required: Collection[str] | HeaderTest, encoding: str = "utf-8-sig"
) -> Table:
    """`required` is the column keys that the header must have, or a test of its keys.

    That is how the header row and the separator are found.
    """
    file = Path(path).expanduser()
    is_header: HeaderTest = required if callable(required) else set(required).issubset
    suffix = file.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        table, first_row = _from_grids(file, _sheets(file), is_header)
    elif suffix in (".xml", ".rss", ".json", *JSON_LINES_SUFFIXES):
        records = _feed_items(file) if suffix in (".xml", ".rss") else _json_records(file, encoding)
        found = table_of_records(records)
        if found.problems and not found.rows:
            raise found.problems[0]
        table, first_row = found if is_header(found.columns) else None, list(found.columns.values())
    else:
        lines = io.StringIO(read_text(file, encoding), newline=None).readlines()
        table, first_row = _from_grids(file, (_split(file, lines, mark) for mark in ",;\t|"), is_header)
    if table is not None:
        return table
    if not first_row:
        raise InputError(f"{file}: the file is empty")
    found_names = ", ".join(first_row)[:200]
    wanted = "other columns" if callable(required) else f"the columns {', '.join(required)}"
    raise MissingHeaderError(f"{file}: expected {wanted}, but found {found_names}", found_names)


def table_of_records(records: Iterable[tuple[str, Any]]) -> Table:
    """From each record's place, and its decoded JSON object or an InputError."""
    table = Table({}, [], [])
    keys: dict[str, str] = {}
    for place, record in records:
        if not isinstance(record, dict):
            unreadable = isinstance(record, InputError)
            table.problems.append(record if unreadable else InputError(f"{place}: expected a JSON object"))
            continue
        for name in record:
            if name not in keys:
                keys[name] = column_key(name)
                table.columns.setdefault(keys[name], name)
        cells = {keys[name]: text for name, value in record.items() if (text := _as_text(value))}
        if cells:
            table.rows.append(Row(place, cells))
    return table


def _as_text(value: Any) -> str:
    if value is None or value != value:  # pandas writes NaN for a blank
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return Number(f"{value:.15g}" if isinstance(value, float) else value)
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return "\n".join(filter(None, map(_as_text, value)))
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    # JSON can spell half of a surrogate pair, which no database stores.
    return sys.intern(text.strip().encode(errors="replace").decode())


def _from_grids(
    path: Path, grids: Iterable[Iterator[_Cells]], is_header: HeaderTest
) -> tuple[Table | None, list[str]]:
    """The table in the first grid that has the header; failing that, the row most like a header."""
    widest: list[str] = []
    for grid in grids:
        for _, cells in islice(grid, HEADER_WITHIN):
            if isinstance(cells, InputError):
                continue
            if is_header({column_key(cell) for cell in cells}):
                return _under_header(path, cells, grid), cells
            widest = max(widest, list(filter(None, cells)), key=len)
    return None, widest


def _under_header(path: Path, header: list[str], grid: Iterator[_Cells]) -> Table:
    keys, uses = [], Counter[str]()
    for number, name in enumerate(header, 1):
        key = column_key(name) or f"column_{number}"
        uses[key] += 1
        keys.append(key if uses[key] == 1 else f"{key}_{uses[key]}")
    table = Table({key: name for key, name in zip(keys, header, strict=True) if name}, [], [])
    for line, cells in grid:
        if isinstance(cells, InputError):
            table.problems.append(cells)
        elif any(cells[len(keys) :]):
            cause = f"{len(cells)} cells under {len(keys)} columns; quote a cell that holds the separator"
            table.problems.append(InputError(f"{path}:{line}: {cause}"))
        elif cells != header:  # files that were joined repeat it
            filled = {key: cell for key, cell in zip(keys, cells, strict=False) if cell}
            table.rows.append(Row(f"{path}:{line}", filled))
    return table


def _split(path: Path, lines: list[str], separator: str) -> Iterator[_Cells]:
    """The rows that are not blank. After a stray quote it goes on at the next line, so one row is lost."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    start, widths = 0, [0, 0]
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=True)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error as error:
            if "limit" in str(error) or lines[start].count('"') % 2:
                cause = "a cell is too long, or its quote" if "limit" in str(error) else "a quote"
                yield start + 1, InputError(f"{path}:{start + 1}: {cause} is never closed")
                start += 1
                continue
            # Quotes that are part of the text, as in: "Ada" dress
            cells, used = next(csv.reader([lines[start]], delimiter=separator, skipinitialspace=True)), 1
        if not lines[start + used - 1].endswith("\n") and len(cells) < widths[0] == widths[1] and any(cells):
            yield start + 1, InputError(f"{path}:{start + 1}: the file ends in the middle of this row")
        elif any(stripped := [sys.intern(cell.strip()) for cell in cells]):
            widths = [widths[1], len(cells)]
            yield start + 1, stripped
        start += used


def _sheets(path: Path) -> Iterator[Iterator[_Cells]]:
    import openpyxl

    def rows(sheet: Any) -> Iterator[_Cells]:
        sheet.reset_dimensions()  # some programs write them wrongly
        try:
            for number, row in enumerate(sheet.iter_rows(), 1):
                if any(cells := [_shown(cell) for cell in row]):
                    yield number, cells
        except Exception as error:  # openpyxl raises many kinds for damaged files
            raise InputError(f"{path}: the workbook is damaged ({error})") from error

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > MAX_FILE_BYTES:
            raise ValueError(f"it unpacks to over {MAX_FILE_BYTES / 1e9:.0f} GB")
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except Exception as error:  # as above
        raise InputError(f"{path}: not a readable xlsx workbook ({error})") from error
    return map(rows, sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"))


def _shown(cell: Any) -> str:
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # an id whose zeros are only in its format
    return _as_text(cell.value)


def _json_records(path: Path, encoding: str) -> Iterator[tuple[str, Any]]:
    text = read_text(path, encoding)
    if path.suffix.lower() in JSON_LINES_SUFFIXES:
        yield from json_lines(text, path)
    elif text.strip():
        value = parse_json(text, path)
        if isinstance(value, dict):
            value = value.get("products", [value])
        for number, record in enumerate(value if isinstance(value, list) else [value], 1):
            yield f"{path}: record {number}", record


def _feed_items(path: Path) -> Iterator[tuple[str, Any]]:
    """RSS items or Atom entries. A repeated element gives a list."""
    from defusedxml import DefusedXmlException, ElementTree

    number = 0
    try:
        for _, element in ElementTree.iterparse(io.BytesIO(read_bytes(path).lstrip())):
            if element.tag.rpartition("}")[2] in ("item", "entry"):
                number += 1
                record: dict[str, list[str]] = {}
                for child in element:
                    text = " ".join(" ".join(child.itertext()).split()) or child.get("href", "")
                    values = record.setdefault(child.tag.rpartition("}")[2], [])
                    values += [text] if text not in values[:1] else []  # <title> beside <g:title>
                yield f"{path}: item {number}", record
                element.clear()
    except (ElementTree.ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise InputError(f"{path}: not a readable XML feed: {error}") from error
