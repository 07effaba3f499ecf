"""Text and JSON files, with errors that name the place."""

import bz2
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import psutil
from pydantic import ValidationError

from fgkg.domain.errors import InputError

MAX_FILE_BYTES = 4_000_000_000
MAX_LINE_CHARACTERS = 50_000_000
MIN_FREE_MEMORY = 200_000_000
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
PACKED_SUFFIXES = (".gz", ".bz2", ".zip")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")


def check_size(what: object, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{what}: over the limit of {MAX_FILE_BYTES / 1e9:.0f} GB; split the file")


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turns what can go wrong in reading a file into an InputError that names it."""
    try:
        yield
    except MemoryError as error:
        raise InputError(f"{path}: it does not fit in memory; split the file") from error
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"it cannot be unpacked ({error})"
        raise InputError(f"{path}: {cause}") from error


def while_memory_lasts[T](items: Iterable[T]) -> Iterator[T]:
    """The items. Raises MemoryError in time, as Linux would kill the process without a word."""
    for number, item in enumerate(items, 1):
        if number % 10_000 == 0 and psutil.virtual_memory().available < MIN_FREE_MEMORY:
            raise MemoryError
        yield item


@contextmanager
def open_unpacked(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The file's content and its suffix in lower case. For `feed.xml.gz` they are those of `feed.xml`."""
    with naming_errors(path), ExitStack() as stack:
        check_size(path, path.stat().st_size)
        stream: IO[bytes] = stack.enter_context(path.open("rb"))
        suffix = path.suffix.lower()
        if suffix in PACKED_SUFFIXES:
            if suffix == ".zip":
                stream, name = _only_member(stream, path)
            else:
                stream, name = (
                    cast(IO[bytes], (gzip.open if suffix == ".gz" else bz2.open)(stream)),
                    path.stem,
                )
            suffix = Path(name).suffix.lower()
            check_size(path, stream.seek(MAX_FILE_BYTES + 1))  # stops at the end, and finds a cut-off file
            stream.seek(0)
        yield stream, suffix


def _only_member(stream: IO[bytes], path: Path) -> tuple[IO[bytes], str]:
    try:
        archive = zipfile.ZipFile(stream)
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
        if len(names) != 1:
            raise InputError(f"{path}: it holds {len(names)} files; unpack it first")
        return archive.open(names[0]), names[0]
    except (RuntimeError, ValueError) as error:  # a password, an unknown method or a damaged name
        raise zipfile.BadZipFile(error) from error


def text_lines(
    stream: IO[bytes], path: Path, encoding: str, limit: int = MAX_LINE_CHARACTERS
) -> Iterator[str]:
    """The lines from the start of the stream. A byte-order mark overrules the default encoding."""
    stream.seek(0)
    encoding = json.detect_encoding(stream.read(4)) if encoding == "utf-8-sig" else encoding
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding)
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; examples are cp1252 and utf-16") from error
    number = 1
    try:
        while line := text.readline(limit):
            if len(line) == limit:
                raise InputError(f"{path}:{number}: a line of over {limit:,} characters")
            number += 1
            yield line
    except UnicodeError as error:
        number += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{path}:{number}: not {name} text; save the file as UTF-8") from error
    finally:
        if not stream.closed:
            text.detach()  # or else it would close the stream


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    with open_unpacked(path) as (stream, _):
        return "".join(text_lines(stream, path, encoding, MAX_FILE_BYTES))


def parse_json(text: str, path: Path | str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}:{line}: not valid JSON at column {error.colno}: {error.msg}") from error
    except (RecursionError, ValueError, MemoryError) as error:
        cause = str(error) or "it does not fit in memory"
        raise InputError(f"{path}:{first_line}: not usable JSON: {cause}") from error


def read_json(path: Path) -> Any:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return parse_json(text, path)


def numbered_lines(text: str | Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. `splitlines` would also break at U+2028, which JSON strings may hold."""
    lines = (found[1] for found in _LINE.finditer(text)) if isinstance(text, str) else text
    return ((number, line.removesuffix("\n")) for number, line in enumerate(lines, 1) if line.strip())


def json_lines(text: str | Iterable[str], path: Path) -> Iterator[tuple[str, Any]]:
    """Each line's place, and its value or the InputError that it gave."""
    for number, line in numbered_lines(text):
        try:
            yield f"{path}:{number}", parse_json(line, path, number)
        except InputError as error:
            yield f"{path}:{number}", error


def first_complaint(error: ValidationError) -> str:
    """Such as `annotations[3].bbox: Field required`."""
    detail = error.errors(include_url=False)[0]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in detail["loc"])
    message = detail["msg"].removeprefix("Value error, ")
    return f"{place.lstrip('.')}: {message}" if place else message
