"""Filters as Cypher on a node `n`. Only fixed text is joined here; every value is a parameter."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, Literal

from fgkg.domain.filters import COLOR_SHARE, Filters
from fgkg.graph.database import Database
from fgkg.graph.identity import uid_prefix
from fgkg.graph.vocabulary import own_terms

Kind = Literal["Image", "Garment", "Product"]
"""`Image` leaves out the photos of products, since the product stands for them."""


# The vocabulary's nodes are tested, not matched, or the planner might start from their millions of edges.
_HAS_COLOR = "any(name IN [({0})-[e:HAS_COLOR]->(c) WHERE e.share >= $share | c.name] WHERE name IN $colors)"
_ATTRIBUTES = "[({0})-[:HAS_ATTRIBUTE]->(a) | a.name]"


def parameters(kind: Kind, collection: str, filters: Filters) -> dict[str, Any]:
    values = {
        name: list(value) if isinstance(value, tuple) else value for name, value in asdict(filters).items()
    }
    return values | {"collection": collection, "prefix": uid_prefix(kind, collection), "share": COLOR_SHARE}


def passes(kind: Kind, filters: Filters) -> str:
    tests = [f"n:Fgkg{kind}", "n.collection = $collection"]
    if filters.exclude:
        tests.append("NOT n.id IN $exclude")
    if kind == "Product":
        tests += _offer_tests(filters)
    elif filters.on_offer:
        tests.append("false")
    if kind != "Image":
        return " AND ".join([*tests, *_garment_tests("n", filters)])
    tests.append("NOT (n)<-[:PICTURED_IN]-()")
    if filters.on_garment:
        tests.append(f"EXISTS {{ (n)-[:SHOWS]->(g) WHERE {' AND '.join(_garment_tests('g', filters))} }}")
    return " AND ".join(tests)


def _offer_tests(filters: Filters) -> Iterator[str]:
    if filters.min_price is not None:
        yield "n.price >= $min_price"
    if filters.max_price is not None:
        yield "n.price <= $max_price"
    if filters.in_stock is not None:
        yield "coalesce(n.in_stock, true) = $in_stock"


def _garment_tests(node: str, filters: Filters) -> Iterator[str]:
    if filters.categories:
        yield f"{node}.category IN $categories"
    if filters.colors:
        yield _HAS_COLOR.format(node)
    if filters.attributes:
        yield f"all(name IN $attributes WHERE name IN {_ATTRIBUTES.format(node)})"


def scan(kind: Kind, filters: Filters) -> str:
    """Every `n` that passes, found without the search indexes."""
    by_category = "m.collection = $collection AND m.category IN $categories"
    if not filters.categories:
        start = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix WITH n"
    elif kind == "Image":
        start = f"MATCH (m:Fgkg) WHERE {by_category} MATCH (n)-[:SHOWS]->(m) WITH DISTINCT n"
    else:
        start = f"MATCH (m:Fgkg) WHERE {by_category} WITH m AS n"
    # SKIP 0 keeps the tests out of the seek, which would else become a scan of the label.
    return f"{start} SKIP 0 WHERE {passes(kind, filters)}"


def resolved(database: Database, collection: str, filters: Filters) -> Filters:
    """The filters in the vocabulary's own names, the collection's added terms included."""
    own = sorted(own_terms(database, collection)) if filters.categories or filters.attributes else []
    return filters.in_ontology(own, own)
