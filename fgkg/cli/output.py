"""Rows go to stdout; notes and progress go to stderr."""

import csv
import dataclasses
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from fgkg.domain.arguments import Report
from fgkg.domain.spreadsheet import spreadsheet_cell

_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
_LIST_ITEMS_SHOWN = 12
_SECONDS_BETWEEN_LOG_LINES = 10


def print_rows(
    rows: Iterable[Any], output_format: str = "table", columns: Sequence[str] | None = None
) -> None:
    """Rows are dicts, dataclasses or pydantic records. `columns` picks those of a table or CSV."""
    records = map(_as_dict, rows)
    if output_format == "jsonl":
        # `click.echo` would flush each line.
        sys.stdout.writelines(f"{_json(record)}\n" for record in records)
        sys.stdout.flush()
    elif output_format == "json":
        click.echo("[" + ",\n ".join(map(_json, records)) + "]")
    else:
        table = list(records)
        names = list(columns or dict.fromkeys(name for record in table for name in record))
        cells = [[record.get(name) for name in names] for record in table]
        (_print_csv if output_format == "csv" else _print_table)(names, cells)


def print_figures(verb: Callable[..., Iterable[Any]], output_format: str, **arguments: Any) -> None:
    """Runs one of the client's long verbs with a progress bar, then prints the rows that it returns."""
    with progress() as report:
        figures = verb(report=report, **arguments)
    print_rows(figures, output_format)


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def printable(text: str) -> str:
    """The text with line breaks and terminal escape codes spelt out, since titles may hold them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@contextmanager
def progress() -> Iterator[Report]:
    """Gives `report(stage, done, total)`: a bar on a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(stage: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _SECONDS_BETWEEN_LOG_LINES:
                last = time.monotonic()
                note(f"{stage}: {done:,} of {total:,}")

        yield log
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    bars = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True), transient=True
    )
    tasks: dict[str, TaskID] = {}

    def draw(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            bars.start()
            tasks[stage] = bars.add_task(stage)
        bars.update(tasks[stage], completed=done, total=total)

    try:
        yield draw
    finally:
        bars.stop()


def _as_dict(row: Any) -> Mapping[str, Any]:
    if isinstance(row, Mapping):
        return row
    return dataclasses.asdict(row) if dataclasses.is_dataclass(type(row)) else row.model_dump(mode="json")


def _print_csv(names: list[str], cells: list[list[Any]]) -> None:
    if names:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([spreadsheet_cell(cell) for cell in line] for line in [names, *cells])


def _print_table(names: list[str], cells: list[list[Any]]) -> None:
    """Lines are never cut to the terminal's width, so that ids and paths survive copying."""
    if not cells:
        note("No rows.")
        return
    lines = [[printable(_cell_text(cell)) for cell in line] for line in [names, *cells]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    click.echo("\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines))


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.4f}".rstrip("0").rstrip(".")
    if isinstance(value, list | tuple):
        more = len(value) - _LIST_ITEMS_SHOWN
        return ", ".join([*map(_cell_text, value[:_LIST_ITEMS_SHOWN]), *([f"and {more} more"] * (more > 0))])
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_cell_text(item)}" for key, item in value.items()) + "}"
    return str(value)
