"""Tables, as programs write them and as people save them: CSV, TSV, xlsx, JSON, JSON Lines, RSS, Atom."""

import csv
import json
import re
import sys
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

from defusedxml import ElementTree

from fgkg.domain.errors import InputError
from fgkg.readers.text import (
    JSON_LINES_SUFFIXES,
    MAX_FILE_BYTES,
    PACKED_SUFFIXES,
    check_size,
    json_lines,
    open_unpacked,
    parse_json,
    text_lines,
    while_memory_lasts,
)

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_XML_SUFFIXES = (".xml", ".rss", ".atom")
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".json", *JSON_LINES_SUFFIXES)
TABLE_SUFFIXES = _TEXT_SUFFIXES + _WORKBOOK_SUFFIXES + _XML_SUFFIXES + PACKED_SUFFIXES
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
    with open_unpacked(path) as (stream, suffix):
        if suffix in _WORKBOOK_SUFFIXES:
            table = _from_grids(path, _sheets(stream, path), is_header)
        elif suffix in _XML_SUFFIXES:
            table = table_of_records(_feed_items(stream, path))
        elif suffix in JSON_LINES_SUFFIXES:
            table = table_of_records(json_lines(text_lines(stream, path, encoding), path))
        elif suffix == ".json":
            text = "".join(text_lines(stream, path, encoding, MAX_FILE_BYTES))
            table = table_of_records(_json_records(text, path))
        else:
            grids = (_split(path, text_lines(stream, path, encoding), mark) for mark in ",;\t|")
            table = _from_grids(path, grids, is_header)
    if table.problems and not table.columns:
        raise table.problems[0]
    if not table.columns:
        raise InputError(f"{path}: the file is empty")
    return table


def table_of_records(records: Iterable[tuple[str, Any]]) -> Table:
    """A table from each record's place, and its decoded JSON object or an InputError."""
    table = Table({})
    for place, record in while_memory_lasts(records):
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
    for line, cells in while_memory_lasts(grid):
        if isinstance(cells, InputError):
            table.problems.append(cells)
        elif any(cells[len(keys) :]):
            cause = f"{len(cells)} cells under {len(keys)} columns; quote a cell that holds the separator"
            table.problems.append(InputError(f"{path}:{line}: {cause}"))
        elif cells != header:  # files that were joined repeat it
            filled = {key: cell for key, cell in zip(keys, cells, strict=False) if cell}
            table.rows.append(Row(f"{path}:{line}", filled))
    return table


def _split(path: Path, lines: Iterator[str], separator: str) -> _Grid:
    """The rows that are not blank. After a stray quote it goes on at the next line, so one row is lost."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    unread = deque[str]()
    number, widths = 1, [0, 0]
    while True:
        cells: list[str] | None
        cells, taken, error = _next_row(unread, lines, separator)
        if not taken:
            return
        if error or (separator == "\t" and _swallowed_tabs(cells, taken, max(widths) - 1)):
            unread.extendleft(reversed(taken[1:]))
            taken = taken[:1]
            cells = _cells_with_stray_quotes(taken[0], separator)
        if cells is None:
            cause = "a cell is too long, or its quote" if "limit" in error else "a quote"
            yield number, InputError(f"{path}:{number}: {cause} is never closed")
        elif not taken[-1].endswith("\n") and len(cells) < widths[0] == widths[1] and any(cells):
            yield number, InputError(f"{path}:{number}: the file ends in the middle of this row")
        elif any(stripped := [sys.intern(cell.strip()) for cell in cells]):
            widths = [widths[1], len(cells)]
            yield number, stripped
        number += len(taken)


def _next_row(unread: deque[str], lines: Iterator[str], separator: str) -> tuple[list[str], list[str], str]:
    """The cells of the next row, the lines that it took, and what is wrong with its quotes."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        while line := unread.popleft() if unread else next(lines, ""):
            taken.append(line)
            yield line

    try:
        return (
            next(csv.reader(take(), delimiter=separator, strict=True, skipinitialspace=True), []),
            taken,
            "",
        )
    except csv.Error as error:
        return [], taken, str(error)


def _swallowed_tabs(cells: list[str], taken: list[str], tabs: int) -> bool:
    """Whether a title's opening quote and a later inch mark were taken for the quotes around one cell.

    Feeds do not quote, but spreadsheets do, and then a cell's first and last line share one row's tabs.
    """
    first, last = taken[0].count("\t"), taken[-1].count("\t")
    return tabs >= first and 2 * min(first, last) > tabs and any("\t" in cell for cell in cells)


def _cells_with_stray_quotes(line: str, separator: str) -> list[str] | None:
    """The cells of a line whose quotes are part of the text, as in: "Ada" dress. None if they are unclear."""
    if len(line) >= MAX_CELL_CHARACTERS:
        return None
    if separator == "\t":
        cells = line.removesuffix("\n").split("\t")
        return [
            cell[1:-1].replace('""', '"') if re.fullmatch('"([^"]|"")*+"', cell) else cell for cell in cells
        ]
    return (
        None if line.count('"') % 2 else next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    )


def _sheets(stream: IO[bytes], path: Path) -> Iterator[_Grid]:
    import openpyxl  # slow to import, and seldom needed

    def rows(sheet: Any) -> _Grid:
        sheet.reset_dimensions()  # some programs write them wrongly
        try:
            for number, row in enumerate(sheet.iter_rows(), 1):
                if any(cells := [_cell_text(cell) for cell in row]):
                    yield number, cells
        except Exception as error:  # openpyxl raises many kinds for damaged files
            raise InputError(f"{path}: the workbook is damaged ({error})") from error

    try:
        check_size("unpacked", sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except Exception as error:  # as above
        raise InputError(f"{path}: not a readable xlsx workbook ({error})") from error
    return map(rows, sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"))


def _cell_text(cell: Any) -> str:
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # an id whose zeros are only in its format
    return _as_text(cell.value)


def _json_records(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    value = parse_json(text, path) if text.strip() else []
    if isinstance(value, dict):
        is_wrapped = len(value) == 1 and isinstance(value.get("product"), dict)
        value = value["product"] if is_wrapped else value.get("products", value)
    for number, record in enumerate(value if isinstance(value, list) else [value], 1):
        yield f"{path}: record {number}", record


def _feed_items(stream: IO[bytes], path: Path) -> Iterator[tuple[str, Any]]:
    """RSS items or Atom entries."""
    start = stream.read(4096)
    stream.seek(len(start) - len(start.lstrip()))  # PHP often prints blank lines before the XML declaration
    number = 0
    try:
        for _, element in ElementTree.iterparse(stream):
            if element.tag.rpartition("}")[2] in ("item", "entry"):
                number += 1
                yield f"{path}: item {number}", _feed_record(element)
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not a readable XML feed: {error}") from error


def _feed_record(item: Any) -> dict[str, list[str]]:
    """Each element's values. Google's `<g:id>` and `<g:title>` win over Atom's `<id>` and `<title>`."""
    general: dict[str, list[str]] = {}
    google: dict[str, list[str]] = {}
    for child in item:
        namespace, _, name = child.tag.rpartition("}")
        text = " ".join(" ".join(child.itertext()).split())
        if not text and child.get("rel", "alternate") == "alternate":
            text = child.get("href", "")
        values = (google if text and "base.google.com" in namespace else general).setdefault(name, [])
        if text not in values[:1]:
            values.append(text)
    return general | google
