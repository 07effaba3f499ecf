"""The kinds of argument that many functions take."""

import os
from collections.abc import Callable, Iterable

AnyPath = str | os.PathLike[str]
Names = str | Iterable[str] | None
Report = Callable[[str, int, int], None]
"""A progress callback: it gets a stage's name, how much of it is done, and how much there is."""


def as_names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def no_report(stage: str, done: int, total: int) -> None:
    pass
