"""Derives a product's category, colours, attributes, garment and embedding from what is stored about it."""

import json
from collections.abc import Sequence
from typing import Any

from fgkg.domain.catalogue import Product
from fgkg.domain.scene import Edits, Source
from fgkg.graph.changes import log_changes
from fgkg.graph.corrections import CORRECTIONS_OF, as_edits
from fgkg.graph.database import Row, Transaction, rows
from fgkg.graph.identity import term_uid, uid
from fgkg.graph.schema import STATED
from fgkg.graph.vocabulary import ensure_terms
from fgkg.ingest.product_facts import TITLE_MODEL, ProductFacts, ProductPhoto, product_facts
from fgkg.search.reindex import index_for_search

_EVIDENCE = """
UNWIND $uids AS uid
MATCH (p:Fgkg {uid: uid})
RETURN [key IN $stated | [key, p[key]]] AS stated, %s AS corrections,
p.category AS category, EXISTS { (p)<-[:CONTAINS]-() } AS is_worn,
[(p)-[pictured:PICTURED_IN]->(i:Fgkg) | i {
  .id, .model, position: pictured.position,
  worn: EXISTS { (i)<-[:SEEN_IN]-(:Fgkg) },
  garments: [(i)-[:SHOWS]->(g:Fgkg) | g {
    .id, .category, .score, .box, .source, .audience, .category_probabilities,
    attributes: [(g)-[r:HAS_ATTRIBUTE]->(a) |
      {name: a.name, group: coalesce(a.group, 'other'), score: coalesce(r.score, 1.0),
        source: coalesce(r.source, 'edited')}],
    colors: [(g)-[r:HAS_COLOR]->(c) |
      {name: c.name, shade: r.shade, hex: r.hex, share: coalesce(r.share, 1.0),
        source: coalesce(r.source, 'edited')}]
  }]
}] AS photos
""" % CORRECTIONS_OF.format("p")  # noqa: UP031 (the braces are Cypher's)
_STATED = ["id", "title", "category_from_title", "category_options", "color_from_title", *STATED.values()]
_CLEAR = """
UNWIND $uids AS uid
MATCH (:Fgkg {uid: uid})-[fact:IS_A|HAS_COLOR|HAS_ATTRIBUTE|APPEARS_AS]->(:Fgkg)
DELETE fact
"""
_LINK = """
UNWIND $links AS link
MATCH (p:Fgkg {{uid: link[0]}}), (target:Fgkg {{uid: link[1]}})
CREATE (p)-[fact:{kind}]->(target) SET fact = link[2]
"""
# The vector is copied inside the database, and only if it differs.
_DESCRIBE = """
UNWIND $products AS product
MATCH (p:Fgkg {uid: product.uid})
SET p.category = product.category, p.audience = product.audience
WITH p, head(COLLECT {
  UNWIND product.looks_like AS uid
  MATCH (source:Fgkg {uid: uid}) WHERE source.embedding IS NOT NULL
  RETURN source
}) AS source
FOREACH (_ IN CASE WHEN source IS NULL THEN [1] ELSE [] END | REMOVE p.embedding)
WITH p, source WHERE source IS NOT NULL AND (p.embedding IS NULL OR p.embedding <> source.embedding)
CALL db.create.setNodeVectorProperty(p, 'embedding', source.embedding)
"""
_PICTURED = "UNWIND $uids AS uid MATCH (p:Fgkg)-[:PICTURED_IN]->(:Fgkg {uid: uid}) RETURN DISTINCT p.id AS id"


def stated_product(node: Row) -> Product:
    """What the shop states, from a node's properties. They are not validated, as Cypher may have set them."""
    values = ((name, node.get(STATED.get(name, name))) for name in Product.model_fields)
    fields: dict[str, Any] = {name: value for name, value in values if value is not None}
    fields["extras"] = {key[2:]: str(value) for key, value in node.items() if key.startswith("x_")}
    return Product.model_construct(**fields)


def relink(tx: Transaction, collection: str, image_ids: Sequence[str]) -> None:
    """Call after changing these images' garments, in the same transaction."""
    found = rows(tx, _PICTURED, uids=[uid("Image", collection, image_id) for image_id in image_ids])
    refresh_products(tx, collection, [row["id"] for row in found])


def refresh_products(tx: Transaction, collection: str, product_ids: Sequence[str]) -> list[ProductFacts]:
    if not product_ids:
        return []
    uids = [uid("Product", collection, product_id) for product_id in product_ids]
    stored = rows(tx, _EVIDENCE, uids=uids, stated=_STATED)
    derived = list(map(_derive, stored))
    everything = [facts for facts, _ in derived]
    ensure_terms(
        tx,
        categories=(facts.category for facts in everything if facts.category),
        colors=(color.name for facts in everything for color in facts.colors),
        attributes={term.name: term.group for facts in everything for term in facts.attributes},
    )
    rows(tx, _CLEAR, uids=uids)
    links: dict[str, list[list[object]]] = {}
    for facts in everything:
        for kind, target, properties in _links(facts, collection):
            links.setdefault(kind, []).append([uid("Product", collection, facts.id), target, properties])
    for kind, of_kind in links.items():
        rows(tx, _LINK.format(kind=kind), links=of_kind)
    described = [
        {
            "uid": uid("Product", collection, facts.id),
            "category": facts.category,
            "audience": facts.audience,
            "looks_like": [
                uid(label, collection, node_id)
                for label, node_id in (("Garment", facts.worn_garment), ("Image", main_photo))
                if node_id
            ],
        }
        for facts, main_photo in derived
    ]
    rows(tx, _DESCRIBE, products=described)
    index_for_search(tx, uids)
    worn = [(row, facts) for row, facts in zip(stored, everything, strict=True) if row["is_worn"]]
    log_changes(tx, uids, same_pairs=all(row["category"] == facts.category for row, facts in worn))
    return everything


def _derive(row: Row) -> tuple[ProductFacts, str | None]:
    """The product's facts, and the id of its main photo."""
    photos = sorted(row["photos"], key=lambda photo: photo["position"])
    for garment in (garment for photo in photos for garment in photo["garments"]):
        garment["category_probabilities"] = json.loads(garment["category_probabilities"] or "{}")
        garment["colors"].sort(key=lambda color: (color["source"] != "edited", -color["share"]))
    facts = product_facts(
        stated_product(dict(row["stated"])),
        as_edits(row["corrections"]) or Edits(),
        [ProductPhoto.model_validate(photo) for photo in photos],
    )
    return facts, photos[0]["id"] if photos else None


def _links(facts: ProductFacts, collection: str) -> list[tuple[str, str, Row]]:
    def fact(source: Source | None, name: str, model: str | None = facts.model, **properties: object) -> Row:
        """A correction of the garment on sale is `inherited`, which tells it from the product's own."""
        inherited = (source == "edited" and name not in facts.corrected) or None
        model = model if source == "predicted" else None
        return {"source": source, "model": model, "inherited": inherited, **properties}

    links = [
        ("APPEARS_AS", uid("Garment", collection, name), fact("predicted", name)) for name in facts.garments
    ]
    if facts.category:
        provenance = fact(facts.category_source, facts.category, model=facts.category_model)
        links.append(("IS_A", term_uid("Category", facts.category), provenance))
    for color in facts.colors:
        seen = color.model_dump(include={"share", "shade", "hex"})
        provenance = fact(color.source, color.name, facts.color_model, **seen)
        links.append(("HAS_COLOR", term_uid("Color", color.name), provenance))
    for term in facts.attributes:
        model = TITLE_MODEL if term.name in facts.title_styles else facts.model
        provenance = fact(term.source, term.name, model, score=term.score)
        links.append(("HAS_ATTRIBUTE", term_uid("Attribute", term.name), provenance))
    return links
