"""Tags as files that Shopify and Google Merchant Center import, and that change nothing else there."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import ATTRIBUTES, label_of
from fgkg.export.tags import PARTS_OF_MOST_GARMENTS, Tagged, tagged
from fgkg.graph.database import Row
from fgkg.readers.tables import find_table

_MAX_SHOPIFY_TAGS = 250
_HANDLE_COLUMNS = ("handle", "url_handle")


def write_shopify(rows: Iterable[Row], out: TextIO) -> int:
    """One row for each handle that gains a tag. Returns their number.

    Shopify's importer overwrites each column that the file has, and needs the title. So the title and the
    tags that the product has now are copied from the shop's own export, and the new tags are added to them.
    """
    tags_of: dict[str, list[str]] = defaultdict(list)
    feeds: set[str] = set()
    for row in rows:
        item = tagged(row)
        tags_of[item.group or item.id] += map(_without_commas, item.labels)
        feeds.update(row["feeds"])
    listed = _shopify_listings(feeds)
    if tags_of and not listed.keys() & tags_of.keys():
        raise InputError(
            "Shopify's importer replaces a product's tags, so fgkg needs the ones that it has now: "
            "ingest Shopify's product export, with its Tags column, and keep that file until this export"
        )
    writer, count = csv.writer(out, lineterminator="\n"), 0
    writer.writerow(["Handle", "Title", "Tags"])
    for handle in sorted(listed.keys() & tags_of.keys()):
        title, own = listed[handle]
        known = {tag.casefold() for tag in own}
        new = [tag for tag in dict.fromkeys(tags_of[handle]) if tag.casefold() not in known]
        if new := new[: max(0, _MAX_SHOPIFY_TAGS - len(own))]:
            writer.writerow([handle, title, ", ".join([*own, *new])])
            count += 1
    return count


def _shopify_listings(feeds: Iterable[str]) -> dict[str, tuple[str, list[str]]]:
    """Each handle's title and tags, from the ingested files that are Shopify exports. The newest wins."""
    files = [path for path in map(Path, feeds) if path.suffix.lower() in (".csv", ".xlsx") and path.is_file()]
    listed = {}
    for path in sorted(files, key=lambda path: path.stat().st_mtime):
        table = find_table(path, lambda keys: any(key in keys for key in _HANDLE_COLUMNS))
        column = next((key for key in _HANDLE_COLUMNS if key in table.columns), None)
        if column and "tags" in table.columns:
            # Some tools repeat the title on a product's later rows, but not its tags.
            heads = (row.cells for row in table.rows if {column, "title"} <= row.cells.keys())
            for cells in sorted(heads, key=lambda cells: "tags" in cells):
                tags = (tag.strip() for tag in cells.get("tags", "").split(","))
                listed[cells[column]] = cells["title"], list(filter(None, tags))
    return listed


def write_google(rows: Iterable[Row], out: TextIO) -> int:
    """A supplemental feed, with a row for each size's id. Returns the number of rows.

    Its values replace the primary feed's, so the shop's own colour and pattern are repeated unless a person
    corrected them, and the shop's own details come first.
    """
    writer, count = csv.writer(out, delimiter="\t", lineterminator="\n"), 0
    writer.writerow(["id", "color", "pattern", "product_detail"])
    for row in rows:
        item, shop = tagged(row), row["shop"]
        patterns = [
            fact | {"name": label_of(fact["name"])}
            for fact in row["attributes"]
            if _facet(fact["name"]) == "pattern"
        ]
        colors = [fact | {"name": (fact["shade"] or fact["name"]).capitalize()} for fact in row["color"]]
        details = ",".join(filter(None, [shop["x_product_detail"], *_details(item)]))
        cells = [_best(colors, shop["color"]), _best(patterns, shop["x_pattern"]), details]
        for id in item.skus if item.group and item.skus else [item.id]:
            writer.writerow([id, *(" ".join(cell.split()) for cell in cells)])
            count += 1
    return count


def _best(facts: list[Row], shops_own: str | None) -> str:
    """A person's correction, or else the shop's own words, or else what the model saw."""
    edited = [fact["name"] for fact in facts if fact["source"] == "edited"]
    return next(filter(None, [*edited, shops_own, *(fact["name"] for fact in facts)]), "")


def _details(item: Tagged) -> Iterator[str]:
    """Each is `section:name:value`, so none of the three may hold a colon or a comma."""
    named = [(_facet(name), label_of(name)) for name in item.attributes if _facet(name) != "pattern"]
    named += [("detail", part.capitalize()) for part in item.parts if part not in PARTS_OF_MOST_GARMENTS]
    for facet, value in named:
        yield f"Style:{facet.capitalize()}:{_without_commas(value).replace(':', ' ')}"


def _facet(attribute: str) -> str:
    return ATTRIBUTES[attribute].facet if attribute in ATTRIBUTES else "tag"


def _without_commas(name: str) -> str:
    return name.replace(",", " /")
