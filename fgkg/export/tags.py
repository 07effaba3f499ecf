"""Each product's or garment's tags, as rows that a shop can import."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from typing import Self, TextIO

from fgkg.domain.spreadsheet import spreadsheet_cell
from fgkg.graph.database import Row


@dataclass(frozen=True)
class Tagged:
    id: str
    title: str | None
    category: str | None
    color: str | None
    """The main one."""
    attributes: list[str]
    parts: list[str]
    tags: list[str]
    """All of those in one list."""
    predicted: list[str]
    """The tags that come from a model, and neither from the shop nor from a person."""
    image: str | None
    group: str | None
    skus: list[str]

    @classmethod
    def of(cls, row: Row) -> Self:
        category = [{"name": row["category"], "source": row["category_source"]}] if row["category"] else []
        facts = [*category, *row["colors"][:1], *row["attributes"], *row["parts"]]
        tags = list(dict.fromkeys(fact["name"] for fact in facts))
        stated = {fact["name"] for fact in facts if fact["source"] != "predicted"}
        return cls(
            **{name: row[name] for name in ("id", "title", "category", "image", "group", "skus")},
            color=row["colors"][0]["name"] if row["colors"] else None,
            attributes=[fact["name"] for fact in row["attributes"]],
            parts=list(dict.fromkeys(fact["name"] for fact in row["parts"])),
            tags=tags,
            predicted=[tag for tag in tags if tag not in stated],
        )


def write_tags(items: Iterable[Tagged], out: TextIO) -> int:
    """Lists are joined by `|`, because two attributes have a comma in their names."""
    writer = csv.writer(out)
    writer.writerow(field.name for field in fields(Tagged))
    count = 0
    for item in items:
        writer.writerow(
            spreadsheet_cell("|".join(cell) if isinstance(cell, list) else cell) for cell in astuple(item)
        )
        count += 1
    return count
