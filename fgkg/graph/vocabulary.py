"""The Category, Attribute and Color nodes, which all collections share."""

from collections.abc import Iterable, Mapping

from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, COLORS
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import term_uid

_ENSURE_TERMS = """
FOREACH (term IN $categories | MERGE (n:Fgkg {uid: term.uid}) ON CREATE SET n:Category, n += term)
FOREACH (term IN $attributes | MERGE (n:Fgkg {uid: term.uid}) ON CREATE SET n:Attribute, n += term)
FOREACH (term IN $colors | MERGE (n:Fgkg {uid: term.uid}) ON CREATE SET n:Color, n += term)
"""
_DROP_UNUSED = """
MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix AND NOT n.name IN $built_in AND NOT EXISTS { (n)--() }
DELETE n
"""
_BUILT_IN = {"Category": CATEGORIES, "Attribute": tuple(ATTRIBUTES), "Color": COLORS}


def write_ontology(tx: Transaction) -> None:
    _merge(tx, CATEGORIES, {name: term.group for name, term in ATTRIBUTES.items()}, COLORS)


def ensure_terms(
    tx: Transaction,
    categories: Iterable[str] = (),
    attributes: Mapping[str, str] | None = None,
    colors: Iterable[str] = (),
) -> None:
    """Creates a user's own terms. `attributes` maps each name to its group."""
    own_categories, own_colors = set(categories) - set(CATEGORIES), set(colors) - set(COLORS)
    own_attributes = {name: group for name, group in (attributes or {}).items() if name not in ATTRIBUTES}
    if own_categories or own_attributes or own_colors:
        _merge(tx, own_categories, own_attributes, own_colors)


def drop_unused_terms(tx: Transaction) -> None:
    """Deletes the users' own terms that no item uses any more."""
    for label, built_in in _BUILT_IN.items():
        rows(tx, _DROP_UNUSED, prefix=term_uid(label, ""), built_in=list(built_in))


def _merge(
    tx: Transaction, categories: Iterable[str], attributes: Mapping[str, str], colors: Iterable[str]
) -> None:
    def terms(label: str, names: Iterable[str]) -> list[dict[str, str]]:
        return [{"uid": term_uid(label, name), "name": name} for name in sorted(names)]

    rows(
        tx,
        _ENSURE_TERMS,
        categories=terms("Category", categories),
        attributes=[term | {"group": attributes[term["name"]]} for term in terms("Attribute", attributes)],
        colors=terms("Color", colors),
    )


_OWN_TERMS = """
UNWIND $kinds AS kind
MATCH (term:Fgkg) WHERE term.uid STARTS WITH kind.prefix AND NOT term.name IN kind.built_in
  AND EXISTS { (term)<-[:IS_A|HAS_ATTRIBUTE]-(:Fgkg {collection: $collection}) }
RETURN term.name AS name
"""


def own_terms(
    database: Database, collection: str, labels: Iterable[str] = ("Category", "Attribute")
) -> set[str]:
    """The categories and attributes outside the ontology that the collection uses."""
    kinds = [{"prefix": term_uid(label, ""), "built_in": list(_BUILT_IN[label])} for label in labels]
    return {row["name"] for row in database.read(_OWN_TERMS, kinds=kinds, collection=collection)}
