"""Tables, as programs write them and as people save them: CSV, TSV, xlsx, JSON, JSON Lines and RSS."""

import csv
import io
import json
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from fgkg.domain.errors import InputError
from fgkg.readers.text import JSON_LINES_SUFFIXES, check_size, json_lines, parse_json, read_bytes, read_text

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_XML_SUFFIXES = (".xml", ".rss")
_JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *_WORKBOOK_SUFFIXES, *_XML_SUFFIXES, *_JSON_SUFFIXES)
MAX_HEADER_ROW = 30  # titles and notes may stand above the header
MAX_CELL_CHARACTERS = 2_000_000

HeaderTest = Callable[[Collection[str]], bool]
_Grid = Iterator[tuple[int, list[str] | InputError]]
"""Each row's line number, with its cells or the reason that it cannot be read."""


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
    rows: list[Row] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    """One for each row that could not be read."""

    @property
    def header(self) -> str:
        return ", ".join(self.columns.values())[:200]


@lru_cache(maxsize=10_000)  # labels go through it too, and repeat on every row
def column_key(name: str) -> str:
    """A key that is the same for "Image Src", "image_src" and "IMAGE-SRC"."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def read_table(path: str | Path, required: Collection[str]) -> Table:
    """The table whose header has these column keys."""
    table = find_table(Path(path).expanduser(), set(required).issubset)
    if not table.columns.keys() >= set(required):
        raise InputError(f"{path}: expected the columns {', '.join(required)}, but found {table.header}")
    return table


def find_table(path: Path, is_header: HeaderTest, encoding: str = "utf-8-sig") -> Table:
    """The table under the first row whose keys pass the test, which also settles the sheet and the separator.

    If no row passes, the result has the columns of the row that is most like a header.
    """
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        table = _from_grids(path, _sheets(path), is_header)
    elif suffix in _XML_SUFFIXES + _JSON_SUFFIXES:
        records = _feed_items(path) if suffix in _XML_SUFFIXES else _json_records(path, encoding)
        table = table_of_records(records)
        if table.problems and not table.rows:
            raise table.problems[0]
    else:
        lines = io.StringIO(read_text(path, encoding), newline=None).readlines()
        table = _from_grids(path, (_split(path, lines, mark) for mark in ",;\t|"), is_header)
    if not table.columns:
        raise InputError(f"{path}: the file is empty")
    return table


def table_of_records(records: Iterable[tuple[str, Any]]) -> Table:
    """A table from each record's place, and its decoded JSON object or an InputError."""
    table = Table({})
    for place, record in records:
        if not isinstance(record, dict):
            unreadable = isinstance(record, InputError)
            table.problems.append(record if unreadable else InputError(f"{place}: expected a JSON object"))
            continue
        for name in record:
            table.columns.setdefault(column_key(name), name)
        cells = {column_key(name): text for name, value in record.items() if (text := _as_text(value))}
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


def _from_grids(path: Path, grids: Iterable[_Grid], is_header: HeaderTest) -> Table:
    widest: list[str] = []
    for grid in grids:
        for _, cells in islice(grid, MAX_HEADER_ROW):
            if isinstance(cells, InputError):
                continue
            if is_header({column_key(cell) for cell in cells}):
                return _under_header(path, cells, grid)
            widest = max(widest, list(filter(None, cells)), key=len)
    return Table({column_key(name): name for name in widest})


def _under_header(path: Path, header: list[str], grid: _Grid) -> Table:
    keys, uses = [], Counter[str]()
    for number, name in enumerate(header, 1):
        key = column_key(name) or f"column_{number}"
        uses[key] += 1
        keys.append(key if uses[key] == 1 else f"{key}_{uses[key]}")
    table = Table({key: name for key, name in zip(keys, header, strict=True) if name})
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


def _split(path: Path, lines: list[str], separator: str) -> _Grid:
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


def _sheets(path: Path) -> Iterator[_Grid]:
    import openpyxl  # slow to import, and seldom needed

    def rows(sheet: Any) -> _Grid:
        sheet.reset_dimensions()  # some programs write them wrongly
        try:
            for number, row in enumerate(sheet.iter_rows(), 1):
                if any(cells := [_cell_text(cell) for cell in row]):
                    yield number, cells
        except Exception as error:  # openpyxl raises many kinds for damaged files
            raise InputError(f"{path}: the workbook is damaged ({error})") from error

    content = io.BytesIO(read_bytes(path))
    try:
        check_size("unpacked", sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except Exception as error:  # as above
        raise InputError(f"{path}: not a readable xlsx workbook ({error})") from error
    return map(rows, sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"))


def _cell_text(cell: Any) -> str:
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
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not a readable XML feed: {error}") from error
