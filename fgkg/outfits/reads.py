"""Bulk reads of what outfit models are trained and scored on. Items are named by uid."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.ontology import COLORS, FACETS
from fgkg.domain.synonyms import BETWEEN_KINDS, color_in, head_noun, shade_in, styles_named
from fgkg.graph.database import Database, Row
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.scenes import id_pages
from fgkg.vision.encoder.model import EMBEDDING_SIZE

ItemLabel = Literal["Product", "Garment"]
COLOR_TAGS = [f"color {name}" for name in COLORS]
PRINT_TAGS = [f"attribute {name}" for name in FACETS["pattern"].values if name != "plain"]

_LEGGINGS = re.compile(r"\b(?:(?:l|j|tr)eggings?|tights)\b", re.IGNORECASE)

BY_UID = "MATCH (n:Fgkg {uid: uid})"
_IMAGE_ID = "CASE WHEN n:Garment THEN head([(i)-[:SHOWS]->(n) | i.id]) END"
# The columns of the named query outfit-subgraph, cut down to what is quick to read for a whole catalogue.
_FACTS = f"""
RETURN collect(n {{
  .uid, .id, .category, .title, .shop_category, .audience, .gender, image_id: {_IMAGE_ID},
  colors: [(n)-[e:HAS_COLOR]->(c) | e {{name: c.name, .shade, .share, .source}}],
  attributes: [(n)-[:HAS_ATTRIBUTE]->(a) | a.name],
  parts: [(n)-[:APPEARS_AS*0..1]->()-[:HAS_PART]->(part) | part.category],
  seen_with: CASE WHEN n.category = 'pants' AND n:Garment THEN
    [(n)<-[:CONTAINS]-(o)-[:CONTAINS]->(other) WHERE (o)-[:SEEN_IN]->() | other.category] END,
  checksum: CASE WHEN size(n.embedding) = size($probe)
    THEN vector.similarity.euclidean(n.embedding, $probe) END
}}) AS rows
"""
_PROBE = np.random.default_rng(0).normal(0, EMBEDDING_SIZE**-0.5, EMBEDDING_SIZE).tolist()
"""A change to any number of an embedding changes its distance from this vector."""
_OUTFITS = f"""
MATCH (o:Fgkg) WHERE o.uid STARTS WITH $prefix AND coalesce(o.split, '') = coalesce($split, '')
  AND COUNT {{ (o)-[:CONTAINS]->() }} > 1
RETURN [(o)-[:CONTAINS]->(n) | [n.uid, coalesce({_IMAGE_ID}, n.id)]] AS members ORDER BY o.uid
"""
_WORN_WITH = """
MATCH (a:Fgkg) WHERE a.uid STARTS WITH $categories
MATCH (a)-[w:WORN_WITH]->(b) WHERE w.collection IN $collections
RETURN a.name AS source, b.name AS target, sum(w.count) AS count
"""


class Facts(NamedTuple):
    """What the models and the rules read of an item: light enough to keep for a whole catalogue."""

    label: str
    """What a message calls it: a stored item's id."""
    identity: str
    """What tells whether an outfit is a stored one: a product's id, or the id of a garment's photo.

    So it makes no difference which shoe of a pair is named.
    """
    category: str | None
    text: str | None
    """Its title, with its stated or corrected colour where the title leaves that out."""
    image_id: str | None
    """The photo that it was found in, for a garment."""
    color: str | None = None
    """Its main one."""
    audience: str | None = None
    """As stored, but `female children` or `male children` where the gender is known too."""
    is_leggings: bool = False
    """Counts only for pants."""
    checksum: float | None = None
    """Changes with a stored embedding, and is far cheaper to read."""
    tags: tuple[str, ...] = ()
    """Its main colour and that one's shade, its attributes and its parts, as in "part pocket"."""


def tags_of(
    color: str | None, shade: str | None, attributes: Iterable[str], parts: Iterable[str]
) -> tuple[str, ...]:
    named = {"color": [color], "shade": [shade], "attribute": attributes, "part": parts}
    return tuple(
        sorted({sys.intern(f"{kind} {name}") for kind, names in named.items() for name in names if name})
    )


def tags_in_title(title: str, category: str | None) -> tuple[str, ...]:
    color = color_in(title)
    return tags_of(
        color, color and shade_in(title, color), styles_named(head_noun(title).words, category), ()
    )


def are_leggings(words: Iterable[str | None], seen_with: Iterable[str | None] = ()) -> bool:
    """Whether pants go under other bottoms: by what they are called, or what a photo shows them with."""
    return any(_LEGGINGS.search(str(text)) for text in words) or not {"shorts", "skirt"}.isdisjoint(seen_with)


def read_facts(database: Database, uids: Sequence[str]) -> dict[str, Facts]:
    """By uid, for those that exist."""
    return {row["uid"]: as_facts(row) for row in database.read_each(BY_UID + _FACTS, uids, probe=_PROBE)}


def read_all_facts(database: Database, collection: str, label: ItemLabel) -> dict[str, Facts]:
    pages = id_pages(database, label, collection, 20_000)
    return read_facts(database, [uid(label, collection, id) for page in pages for id in page])


def read_embeddings(database: Database, uids: Sequence[str], size: int) -> NDArray[np.float32]:
    """[uids, size], with zeros for an item without a photo."""
    vectors = np.zeros((len(uids), size), np.float32)
    positions = {uid: position for position, uid in enumerate(uids)}
    for row in database.read_each(f"{BY_UID} RETURN collect(n {{.uid, .embedding}}) AS rows", uids):
        vectors[positions[row["uid"]]] = row["embedding"] or 0
    return vectors


def read_similarities(
    database: Database, uids: Sequence[str], vector: NDArray[np.float32]
) -> NDArray[np.float64]:
    """How near each item's embedding is to the vector, from 0 to 1, measured in the database."""
    cypher = (
        f"OPTIONAL {BY_UID} RETURN coalesce(vector.similarity.cosine(n.embedding, $vector), 0.5) AS value"
    )
    return np.array([row["value"] for row in database.read_each(cypher, uids, vector=vector.tolist())])


def read_outfit_members(database: Database, collection: str, split: str | None) -> list[dict[str, str]]:
    """Each outfit of this split, as its members' identities by uid. Those in photos have the split None."""
    found = database.read(_OUTFITS, prefix=uid_prefix("Outfit", collection), split=split)
    return [dict(sorted(row["members"])) for row in found]


def read_worn_with(database: Database, collections: Sequence[str]) -> dict[tuple[str, str], int]:
    """The fashion graph: in how many outfits of these collections two categories meet."""
    found = database.read(_WORN_WITH, categories=uid_prefix("Category", ""), collections=list(collections))
    return {(row["source"], row["target"]): row["count"] for row in found}


def as_facts(row: Row) -> Facts:
    colors = [
        (one["source"] != "predicted", one["share"] or 1, one["name"], one["shade"] or "")
        for one in row["colors"]
    ]
    is_stated, _, color, shade = max(colors, default=(False, 0, "", ""))
    title, category = row["title"], row["category"]
    text = title or (category if is_stated or not row["image_id"] else None)
    if is_stated and not re.search(rf"\b{re.escape(color)}\b", (title or "").lower()):
        text = f"{color} {text or ''}"
    audience, gender = row.get("audience"), row.get("gender")
    kinds = BETWEEN_KINDS.split((row["shop_category"] or "").rpartition(">")[2])
    words = [title, *row["attributes"], *(kinds if all(map(_LEGGINGS.search, kinds)) else ())]
    return Facts(
        label=row["id"],
        identity=row["image_id"] or row["id"],
        category=category,
        text=text,
        image_id=row["image_id"],
        color=color or None,
        audience=f"{gender} children"
        if audience == "children" and gender in ("female", "male")
        else audience,
        is_leggings=are_leggings(words, row["seen_with"] or ()),
        checksum=row.get("checksum"),
        tags=tags_of(color, shade, row["attributes"], row["parts"]),
    )
