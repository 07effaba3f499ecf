"""Filters as Cypher on a node `n`. Only fixed text is joined here; every value is a parameter."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from difflib import get_close_matches
from itertools import chain
from typing import Any, Literal, get_args

from fgkg.domain.errors import InputError
from fgkg.domain.filters import COLOR_SHARE, Condition, Filters
from fgkg.graph.database import Database
from fgkg.graph.identity import uid_prefix
from fgkg.graph.vocabulary import Words

Kind = Literal["Image", "Garment", "Product"]
"""`Image` leaves out the photos of products, since the product stands for them."""


# The vocabulary's nodes are tested, not matched, or the planner might start from their millions of edges.
_HAS_COLOR = """any(names IN [({0})-[e:HAS_COLOR]->(c) WHERE e.share >= $share | [c.name, e.shade]]
  WHERE names[0] IN $colors OR names[1] IN $colors)"""
_ATTRIBUTES = "[({0})-[:HAS_ATTRIBUTE]->(a) | a.name]"
# A list passes if one of its items does. Text is compared without case, and as a number beside `<` and `>`.
_WHERE = """all(test IN $where WHERE test.negated XOR any(value IN [] + coalesce(n[test.key], []) WHERE
  any(wanted IN test.values WHERE any(pair IN [CASE
    WHEN wanted.number IS NOT NULL AND (test.ordered OR value IS :: INTEGER | FLOAT)
    THEN [toFloatOrNull(value), wanted.number] ELSE [toLower(toStringOrNull(value)), wanted.text] END
  ] WHERE coalesce(
    test.less AND pair[0] < pair[1] OR test.equal AND pair[0] = pair[1] OR test.more AND pair[0] > pair[1],
    false
  )))))"""
_ANY_WITH = """
MATCH (n:Fgkg {collection: $collection}) WHERE n.id IS NOT NULL AND n[$key] IS NOT NULL RETURN 1 LIMIT 1
"""
_SOME_KEYS = """
UNWIND $prefixes AS prefix
CALL (prefix) { MATCH (n:Fgkg) WHERE n.uid STARTS WITH prefix RETURN n LIMIT 1000 }
UNWIND keys(n) AS key
RETURN DISTINCT key
"""


def parameters(kind: Kind, collection: str, filters: Filters) -> dict[str, Any]:
    values = {
        name: list(value) if isinstance(value, tuple) else value for name, value in asdict(filters).items()
    }
    values["where"] = [_condition(condition) for condition in filters.where]
    values["styles"] = [list(kind) for kind in filters.styles]
    values["audiences"] = [filters.audience, *["unisex"] * (filters.audience != "children")]
    return values | {"collection": collection, "prefix": uid_prefix(kind, collection), "share": COLOR_SHARE}


def _condition(condition: Condition) -> dict[str, Any]:
    def number(text: str) -> float | None:
        return float(text) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", text) else None

    operator = condition.operator
    tests = {"less": "<" in operator, "equal": "=" in operator, "more": ">" in operator}
    values = [{"text": text.lower(), "number": number(text)} for text in condition.values]
    return tests | {
        "key": condition.key,
        "values": values,
        "negated": operator == "!=",
        "ordered": tests["less"] or tests["more"],
    }


def passes(kind: Kind, filters: Filters) -> str:
    tests = [f"n:Fgkg{kind}", "n.collection = $collection"]
    if filters.exclude:
        tests.append("NOT n.id IN $exclude")
    if filters.where:
        tests.append(_WHERE)
    if kind == "Product":
        tests += price_tests(filters)
        if filters.in_stock is not None:
            tests.append("coalesce(n.in_stock, true) = $in_stock")
    elif filters.on_offer:
        tests.append("false")
    if kind != "Image":
        return " AND ".join([*tests, *_garment_tests("n", filters)])
    tests.append("NOT (n)<-[:PICTURED_IN]-()")
    if filters.on_garment or filters.audience:
        tests.append(f"EXISTS {{ (n)-[:SHOWS]->(g) WHERE {' AND '.join(_garment_tests('g', filters))} }}")
    return " AND ".join(tests)


def price_tests(filters: Filters) -> Iterator[str]:
    if filters.min_price is not None:
        yield "n.price >= $min_price"
    if filters.max_price is not None:
        yield "n.price <= $max_price"


def _garment_tests(node: str, filters: Filters) -> Iterator[str]:
    if filters.categories:
        yield f"{node}.category IN $categories"
    if filters.categories and filters.styles:
        yield (
            f"(none(style IN $styles WHERE style[0] = {node}.category) "
            f"OR any(name IN {_ATTRIBUTES.format(node)} WHERE [{node}.category, name] IN $styles))"
        )
    if filters.audience:
        yield f"coalesce({node}.audience, $audience) IN $audiences"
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
    if not filters.on_garment:
        return filters
    words = Words(database, collection)
    kinds = [kind for word in filters.categories for kind in words.kinds(word)]
    # With "shoes" beside "boots", any shoe will do.
    whole = {category for kind in kinds if not kind.attribute for category in words.members(kind.category)}
    categories = [category for kind in kinds for category in words.members(kind.category)]
    only = categories[0] if len(filters.categories) == 1 and kinds[0].category == categories[0] else None
    return replace(
        filters,
        categories=tuple(dict.fromkeys(categories)),
        styles=(*filters.styles, *(kind for kind in kinds if kind.attribute and kind.category not in whole)),
        colors=tuple(map(words.color, filters.colors)),
        attributes=tuple(words.attribute(word, only) for word in filters.attributes),
    )


def with_stored_keys(database: Database, collection: str, filters: Filters) -> Filters:
    """The filters with each condition's key as it is stored. A key that nothing has is an error."""
    if not filters.where:
        return filters
    prefixes = [uid_prefix(kind, collection) for kind in get_args(Kind)]
    common = {row["key"] for row in database.read(_SOME_KEYS, prefixes=prefixes)}

    def stored(key: str) -> str:
        plain = re.sub(r"[\W_]+", "_", key.lower()).strip("_")
        names = dict.fromkeys((key, plain, f"x_{plain}"))
        rare = (name for name in names if database.read(_ANY_WITH, collection=collection, key=name))
        if name := next(chain(filter(common.__contains__, names), rare), None):
            return name
        nearest = get_close_matches(plain, [name.removeprefix("x_") for name in common], cutoff=0.5)
        hint = f"; the nearest are {', '.join(nearest)}" if nearest else ""
        raise InputError(f"nothing in the collection {collection!r} has the property {key!r}{hint}")

    return replace(filters, where=tuple(replace(one, key=stored(one.key)) for one in filters.where))
