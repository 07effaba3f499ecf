"""Stored products, garments and images, read as `Item` records."""

from collections.abc import Iterable, Sequence

from fgkg.domain.item import Item, SavedOutfit
from fgkg.graph.database import Database
from fgkg.graph.identity import uid_end, uid_prefix, uids

ITEM_FIELDS = """
  .id, .title, .category, .price, .currency, .in_stock, .box,
  kind: CASE WHEN item:Image THEN 'photo' WHEN item:Garment THEN 'garment' ELSE 'product' END,
  image_id: image.id, path: image.path
"""
"""The body of a map projection on `item`, which needs `WITH_MAIN_IMAGE` before it."""
WITH_MAIN_IMAGE = """
WITH *, CASE WHEN item:Image THEN item ELSE
  head(COLLECT { MATCH (item)-[e:PICTURED_IN|SHOWS]-(i:Image) RETURN i ORDER BY e.position }) END AS image
"""
_EXISTING = "MATCH (n:Fgkg|FgkgAbsent {uid: uid}) RETURN collect(n {.id, present: n:Fgkg}) AS rows"
_NTH = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix RETURN 1 SKIP $skip LIMIT 1"
_BY_SKU = """
MATCH (p:Fgkg) WHERE p.uid STARTS WITH $prefix AND p.skus IS NOT NULL
UNWIND p.skus AS sku
WITH sku, collect(p.id) AS ids WHERE size(ids) = 1
RETURN sku, ids[0] AS id
"""
_ITEMS = f"""
MATCH (item:Fgkg {{uid: uid}}) {WITH_MAIN_IMAGE}
RETURN collect({{uid: uid, item: item {{{ITEM_FIELDS}}}}}) AS rows
"""
_SAVED_OUTFITS = """
MATCH (o:Fgkg) WHERE o.uid > $after AND o.uid < $end AND o.source IN ['catalogue', 'edited']
WITH o ORDER BY o.uid LIMIT $limit
RETURN o.id AS id, COLLECT { MATCH (o)-[e:CONTAINS]->(n) RETURN n.uid ORDER BY e.position } AS members,
  COLLECT { MATCH (o)-[e:WAS]->(n) RETURN n.id ORDER BY e.position } AS absent
"""


def read_saved_outfits(database: Database, collection: str, after: str, limit: int) -> list[SavedOutfit]:
    """In the order of their ids, from the one after `after`."""
    prefix = uid_prefix("Outfit", collection)
    end = uid_end("Outfit", collection)
    found = database.read(_SAVED_OUTFITS, after=prefix + after, end=end, limit=limit)
    items = read_items(database, list({member: None for row in found for member in row["members"] if member}))
    return [SavedOutfit(**row, items=[items[key] for key in row["members"] if key in items]) for row in found]


def read_items(database: Database, item_uids: Sequence[str]) -> dict[str, Item]:
    """The item of each uid that exists."""
    return {row["uid"]: Item(**row["item"]) for row in database.read_each(_ITEMS, item_uids)}


def existing_ids(
    database: Database, collection: str, label: str, ids: Iterable[str], absent_too: bool = False
) -> set[str]:
    found = database.read_each(_EXISTING, uids(label, collection, ids))
    return {row["id"] for row in found if absent_too or row["present"]}


def has_at_least(database: Database, collection: str, label: str, count: int) -> bool:
    return bool(database.read(_NTH, prefix=uid_prefix(label, collection), skip=count - 1))


def products_by_sku(database: Database, collection: str) -> dict[str, str]:
    return {row["sku"]: row["id"] for row in database.read(_BY_SKU, prefix=uid_prefix("Product", collection))}
