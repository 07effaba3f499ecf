"""Text and JSON files, with errors that name the place."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fgkg.domain.errors import InputError

MAX_FILE_BYTES = 4_000_000_000
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")


def check_size(what: object, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{what}: {size / 1e9:.1f} GB; the limit is {MAX_FILE_BYTES / 1e9:.0f} GB")


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    try:
        return read_bytes(path).decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{path}:{line}: not {name} text; save the file as UTF-8") from error
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; examples are cp1252 and utf-16") from error


def parse_json(text: str, path: Path | str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}:{line}: not valid JSON at column {error.colno}: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}:{first_line}: not usable JSON: {error}") from error


def read_json(path: Path) -> Any:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    return parse_json(text, path)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. `splitlines` would also break at U+2028, which JSON strings may hold."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def json_lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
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
