"""Each product's or garment's tags, as rows that a shop can import."""

import csv
from collections.abc import Iterable, Iterator
from typing import TextIO

from fgkg.domain.filters import Filters
from fgkg.domain.item import Item
from fgkg.domain.ontology import label_of
from fgkg.domain.spreadsheet import spreadsheet_cell
from fgkg.graph.database import Database, Row
from fgkg.graph.filtering import Kind, parameters, passes, resolved
from fgkg.graph.identity import uid
from fgkg.graph.items import ITEM_FIELDS, WITH_MAIN_IMAGE
from fgkg.graph.scenes import id_pages

PARTS_OF_MOST_GARMENTS = ("sleeve", "neckline")
_HEADER = "id,title,category,color,attributes,parts,tags,predicted,image,group,skus,shade,audience,labels"
_TAGS = f"""
WITH n AS item {WITH_MAIN_IMAGE}
RETURN item {{
    {ITEM_FIELDS}, .group, .audience, skus: coalesce(item.skus, []),
    image: coalesce(head(item.images), image.path)
  }} AS item,
  item {{.color, .x_pattern, .x_product_detail}} AS shop, [(feed)-[:LISTS]->(item) | feed.name] AS feeds,
  [(item)-[fact:IS_A]->() | fact {{name: item.category, .source}}] AS category,
  COLLECT {{
    MATCH (item)-[fact:HAS_COLOR]->(term) RETURN fact {{name: term.name, .shade, .source}}
    ORDER BY fact.source <> 'edited', fact.share DESC, term.name LIMIT 1
  }} AS color,
  COLLECT {{
    MATCH (item)-[fact:HAS_ATTRIBUTE]->(term) RETURN fact {{name: term.name, .source}} ORDER BY term.name
  }} AS attributes,
  COLLECT {{
    MATCH (item)-[:APPEARS_AS*0..1]->()-[:HAS_PART]->(part)
    RETURN part {{name: part.category, .source}} ORDER BY part.category
  }} AS parts
"""


class Tagged(Item):
    color: str | None
    """The main one."""
    attributes: list[str]
    parts: list[str]
    tags: list[str]
    """The category and all of those, in one list."""
    predicted: list[str]
    """The tags that come from a model, and neither from the shop nor from a person."""
    image: str | None
    """The main photo, as the catalogue names it."""
    group: str | None
    skus: list[str]
    shade: str | None
    audience: str | None
    labels: list[str]
    """The tags as a shopper would read them, such as "Long sleeves"."""


def read_tag_rows(database: Database, collection: str, label: Kind, filters: Filters) -> Iterator[Row]:
    """The facts of each item that passes the filters, in the order of their ids."""
    filters = resolved(database, collection, filters)
    cypher = f"MATCH (n:Fgkg {{uid: uid}}) WITH n SKIP 0 WHERE {passes(label, filters)} {_TAGS}"
    for ids in id_pages(database, label, collection):
        uids = [uid(label, collection, id) for id in ids]
        yield from database.read_each(cypher, uids, **parameters(label, collection, filters))


def tagged(row: Row) -> Tagged:
    facts = [*row["category"], *row["color"], *row["attributes"], *row["parts"]]
    stated = {fact["name"] for fact in facts if fact["source"] != "predicted"}
    shade = next((color["shade"] for color in row["color"]), None)
    parts = [part for part in _names(row["parts"]) if part not in PARTS_OF_MOST_GARMENTS]
    words = [*_names(row["category"]), *_names(row["color"]), *filter(None, [shade])]
    labels = [
        *map(str.capitalize, words),
        *map(label_of, _names(row["attributes"])),
        *map(str.capitalize, parts),
    ]
    return Tagged(
        **row["item"],
        color=next(iter(_names(row["color"])), None),
        attributes=_names(row["attributes"]),
        parts=_names(row["parts"]),
        tags=_names(facts),
        predicted=[tag for tag in _names(facts) if tag not in stated],
        shade=shade,
        labels=list(dict.fromkeys(labels)),
    )


def _names(facts: list[Row]) -> list[str]:
    return list(dict.fromkeys(fact["name"] for fact in facts))


def write_tags(items: Iterable[Tagged], out: TextIO) -> int:
    """Lists are joined by `|`, because two attributes have a comma in their names."""
    writer, columns, count = csv.writer(out), _HEADER.split(","), 0
    writer.writerow(columns)
    for item in items:
        cells = (getattr(item, name) for name in columns)
        writer.writerow(spreadsheet_cell("|".join(one) if isinstance(one, list) else one) for one in cells)
        count += 1
    return count
