"""Products as the shop states them. What follows from that is in product_facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fgkg.domain.catalogue import Product
from fgkg.graph.changes import log_changes
from fgkg.graph.database import Row, Transaction, rows
from fgkg.graph.feeds import list_in_feed
from fgkg.graph.identity import uid, uids
from fgkg.graph.schema import STATED
from fgkg.ingest.writes.product_facts import refresh_products, stated_product
from fgkg.ingest.writes.resaved import resaves_among
from fgkg.ingest.writes.scenes import pass_on

_NO_FACT_OR_TERM = ("price", "currency", "in_stock", "x_")
"""A change to a property that starts like these leaves the product's edges and search terms as they are."""
_STATED = {"source", *(STATED.get(name, name) for name in Product.model_fields)}

_READ = """
UNWIND $uids AS uid
MATCH (p:Fgkg {uid: uid})
RETURN collect({
  id: p.id,
  properties: [key IN keys(p) WHERE NOT key IN ['embedding', 'search_terms', 'first_seen'] | [key, p[key]]],
  photos: [(p)-[r:PICTURED_IN]->(i:Fgkg) | [r.position, r.reference, i.id]],
  feeds: [(feed:Fgkg)-[:LISTS]->(p) | feed.name]
}) AS rows
"""
_WRITE = """
UNWIND $products AS product
MERGE (p:Fgkg {uid: product.uid})
ON CREATE SET p:Product:FgkgProduct, p.first_seen = datetime()
SET p += product
"""
# If a replaced photo is set aside, the `WAS` edge lets a delete of the product find it.
_PICTURE = """
MATCH (c:Fgkg {uid: $collection_uid})
UNWIND $products AS product
MATCH (p:Fgkg {uid: product.uid})
CALL (c, p, product) {
  MATCH (p)-[old:PICTURED_IN]->(i:Fgkg)
  DELETE old
  WITH c, p, i, product WHERE NOT i.uid IN [photo IN product.photos | photo.image]
  MERGE (c)-[:RELEASED]->(i)
  MERGE (p)-[:WAS {type: 'PICTURED_IN'}]->(i)
}
UNWIND product.photos AS photo
MATCH (i:Fgkg {uid: photo.image})
CREATE (p)-[:PICTURED_IN {position: photo.position, reference: photo.reference, source: 'catalogue'}]->(i)
"""


@dataclass
class StoredProduct:
    product: Product
    photos: dict[str, str] = field(default_factory=dict)
    """The image id of each path or URL that has been ingested, the main photo first."""
    feeds: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, row: Row) -> StoredProduct:
        """From a row of `read_products`."""
        return cls(stated_product(row["properties"]), _photos(row), row["feeds"])

    def same_as(self, other: StoredProduct | None) -> bool:
        return other is not None and self.same_photos(other) and _node(self.product) == _node(other.product)

    def same_photos(self, other: StoredProduct | None) -> bool:
        return list(self.photos.items()) == (list(other.photos.items()) if other else [])


def read_products(tx: Transaction, collection: str, product_ids: Sequence[str]) -> dict[str, Row]:
    found = rows(tx, _READ, uids=uids("Product", collection, product_ids))
    return {row["id"]: row | {"properties": dict(row["properties"])} for row in found}


def is_as_stored(row: Row, product: Product, images: Mapping[str, str], feed: str) -> bool:
    """A quick test for most of a nightly feed's products: this feed stated all of it, and just so."""
    stated = {name: value for name, value in row["properties"].items() if name in _STATED or name[:2] == "x_"}
    photos = [(reference, images.get(reference)) for reference in product.images]
    return feed in row["feeds"] and list(_photos(row).items()) == photos and stated == _node(product)


def _photos(row: Row) -> dict[str, str]:
    return {reference: image for _, reference, image in sorted(row["photos"])}


def write_products(
    tx: Transaction, collection: str, feed: str, changes: Sequence[tuple[StoredProduct | None, StoredProduct]]
) -> None:
    """Each change is what is stored, and what it should become. A new price touches that property alone."""
    pictured: list[Row] = []
    nodes, stale, replaced = [], [], []
    for old, new in changes:
        key = {"uid": uid("Product", collection, new.product.id)}
        before, after = _node(old.product) if old else {}, _node(new.product)
        changed = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
        if changed:
            nodes.append(key | {"collection": collection} | changed)
        if not new.same_photos(old):
            pictured.append(key | {"photos": _photo_links(collection, new.photos)})
            had, has = {*old.photos.values()} if old else set(), {*new.photos.values()}
            replaced += [(gone, come) for gone in sorted(had - has) for come in sorted(has - had)]
        if (
            old is None
            or not new.same_photos(old)
            or any(not name.startswith(_NO_FACT_OR_TERM) for name in changed)
        ):
            stale.append(new.product.id)
    if nodes:
        rows(tx, _WRITE, products=nodes)
    if pictured:
        rows(tx, _PICTURE, products=pictured, collection_uid=uid("Collection", collection))
        # Search finds a photo by itself only while no product has it.
        log_changes(
            tx, (photo["image"] for product in pictured for photo in product["photos"]), same_pairs=True
        )
    unlisted = [new.product.id for old, new in changes if new.feeds != (old.feeds if old else [])]
    list_in_feed(tx, collection, feed, "Product", unlisted)
    # Shops give a photo a new address each time that they save it.
    pass_on(tx, collection, resaves_among(tx, collection, replaced))
    refresh_products(tx, collection, stale)


def _node(product: Product) -> Row:
    values = product.model_dump(exclude_defaults=True, exclude={"extras"})
    node = {STATED.get(name, name): value for name, value in values.items()} | {"source": "catalogue"}
    return node | {f"x_{key}": value for key, value in product.extras.items()}


def _photo_links(collection: str, photos: dict[str, str]) -> list[Row]:
    return [
        {"position": position, "reference": reference, "image": uid("Image", collection, image_id)}
        for position, (reference, image_id) in enumerate(photos.items())
    ]
