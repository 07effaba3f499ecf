"""A collection's nodes with their edges, for the exports that write a graph."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.ontology import ATTRIBUTES, COLORS, FASHIONPEDIA_GARMENTS, GARMENTS, PARTS
from fgkg.export.provenance import SOURCES
from fgkg.graph import filtering
from fgkg.graph.database import Database, Row
from fgkg.graph.identity import term_uid, uid, uid_prefix
from fgkg.graph.scenes import id_pages

ITEM_LABELS = ("Image", "Garment", "Part", "Landmark", "Product", "Outfit")
CLASSES = tuple(dict.fromkeys((*FASHIONPEDIA_GARMENTS, *PARTS, *GARMENTS)))
_ONTOLOGY = {"Category": CLASSES, "Attribute": tuple(ATTRIBUTES), "Color": COLORS}
_OWN_TERMS = """
UNWIND ['Category/', 'Attribute/'] AS prefix
MATCH (term:Fgkg) WHERE term.uid STARTS WITH prefix AND NOT term.uid IN $ontology
  AND EXISTS { (term)<-[:IS_A|HAS_ATTRIBUTE]-(:Fgkg {collection: $collection}) }
RETURN term.uid AS uid ORDER BY uid
"""
# Categories are shared by all collections, so their WORN_WITH edges say whose they are.
_NODE = """
MATCH (n:Fgkg {{uid: uid}}) WHERE n.source IS NULL OR n.source IN $sources
RETURN n {{
  .uid, {fields},
  edges: [(n)-[r]->(end:Fgkg) WHERE coalesce(r.collection, $collection) = $collection AND NOT r:SUITS |
    [type(r), end.uid, coalesce(r.score, r.share, r.weight, 1.0), coalesce(r.source, n.source)]]
}} AS node
"""
_BELONGING = """
MATCH (n)-[:PICTURED_IN|SHOWS|HAS_PART|HAS_LANDMARK*0..]->(item:Fgkg)
UNWIND [item] + [(item)-[:IS_A|HAS_COLOR|HAS_ATTRIBUTE]->(term) | term]
  + [(outfit)-[:CONTAINS]->(item) | outfit] AS node
RETURN DISTINCT node.uid AS uid
"""


def read_nodes(
    database: Database, collection: str, chosen: Iterable[str] | None, sources: Collection[str], fields: str
) -> list[Row]:
    """The nodes with the chosen uids, or the whole collection; never a node of another collection.

    Each has its `uid`, the `fields` of a Cypher map projection on `n`, and its outgoing `edges` as type, end,
    weight and source. Nodes and edges that name a source outside `sources` are left out.
    """

    def is_kept(kind: str, source: str | None) -> bool:
        # WORN_WITH is counted over outfits of every source.
        return set(sources) == set(SOURCES) if kind == "WORN_WITH" else source in (None, *sources)

    def read(keys: list[str]) -> Iterator[Row]:
        cypher = _NODE.format(fields=fields)
        for row in database.read_each(cypher, keys, collection=collection, sources=list(sources)):
            node = row["node"]
            if node.get("embedding"):  # a list of Python floats takes eight times the memory
                node["embedding"] = np.array(node["embedding"], np.float32)
            node["edges"] = [edge for edge in node["edges"] if is_kept(edge[0], edge[3])]
            yield node

    terms = [term_uid(label, name) for label, names in _ONTOLOGY.items() for name in names]
    terms += [row["uid"] for row in database.read(_OWN_TERMS, ontology=terms, collection=collection)]
    if chosen is None:
        pages = ((label, ids) for label in ITEM_LABELS for ids in id_pages(database, label, collection))
        if items := list(read([uid(label, collection, id) for label, ids in pages for id in ids])):
            return [*items, *read(terms)]
        raise InputError(f"no nodes to export: the collection {collection!r} has none")
    prefixes, allowed = tuple(uid_prefix(label, collection) for label in ITEM_LABELS), set(terms)
    # Sorted, since Neo4j's order differs from run to run.
    if nodes := list(read(sorted({key for key in chosen if key.startswith(prefixes) or key in allowed}))):
        return nodes
    raise InputError(f"no nodes to export: the query should return nodes or paths of {collection!r}")


def passing_uids(database: Database, collection: str, filters: Filters) -> set[str]:
    """The products and photos that pass, with all that they show and are, and their outfits."""
    return {
        row["uid"]
        for kind in ("Product", "Image")
        for row in database.read(
            f"{filtering.scan(kind, filters)} {_BELONGING}", **filtering.parameters(kind, collection, filters)
        )
    }


def uids_in(value: object) -> Iterator[str]:
    """The uids of the nodes anywhere in a query's rows."""
    if isinstance(value, dict) and isinstance(value.get("uid"), str):
        yield value["uid"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from uids_in(item)


def label_of(key: str) -> str:
    return key.partition("/")[0]


def id_of(key: str) -> str:
    return key.split("/", 2)[2]
