"""The Category, Attribute and Color nodes, which all collections share, and the words that name them."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial

from fgkg.domain.errors import InputError
from fgkg.domain.kinds import Kind, color_or_shade, kinds_named
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, COLORS, FACETS, GROUPS, label_of
from fgkg.domain.synonyms import SHADES, phrase_key, resolve_attribute, synonyms_of
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import term_uid

_ENSURE_TERMS = """
FOREACH (term IN $categories | MERGE (n:Fgkg {uid: term.uid}) ON CREATE SET n:Category, n += term)
FOREACH (term IN $attributes | MERGE (n:Fgkg {uid: term.uid}) ON CREATE SET n:Attribute, n += term)
FOREACH (term IN $colors | MERGE (n:Fgkg {uid: term.uid}) ON CREATE SET n:Color, n += term)
"""
_DESCRIBE = "UNWIND $terms AS term MATCH (n:Fgkg {uid: term.uid}) SET n += term"
_LINK = (
    "UNWIND $pairs AS pair MATCH (a:Fgkg {{uid: pair[0]}}), (b:Fgkg {{uid: pair[1]}}) MERGE (a)-[:{0}]->(b)"
)
_MEMBERS = "MATCH (:Fgkg {uid: $uid})<-[:KIND_OF*]-(kind) RETURN DISTINCT kind.name AS name ORDER BY name"
_GROUPING = "MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix AND (n)<-[:KIND_OF]-() RETURN n.name AS name"
_SYNONYMS = """
MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix
UNWIND n.synonyms AS word
RETURN toStringOrNull(word) AS word, n.name AS name
"""
_DROP_UNUSED = """
MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix AND NOT n.name IN $built_in AND NOT EXISTS { (n)--() }
DELETE n
"""
_BUILT_IN = {"Category": CATEGORIES, "Attribute": tuple(ATTRIBUTES), "Color": COLORS}


def write_ontology(tx: Transaction) -> None:
    _merge(tx, [*CATEGORIES, *GROUPS], {name: term.group for name, term in ATTRIBUTES.items()}, COLORS)
    details: dict[tuple[str, str], dict[str, object]] = {
        **{("Category", name): {} for name in CATEGORIES},
        **{("Color", name): {"shades": [one for one in SHADES if SHADES[one] == name]} for name in COLORS},
        **{
            ("Attribute", name): {"label": term.label, "group": term.group, "facet": term.facet}
            for name, term in ATTRIBUTES.items()
        },
    }
    terms = [own | {"uid": term_uid(*term), "synonyms": synonyms_of(*term)} for term, own in details.items()]
    rows(tx, _DESCRIBE, terms=terms)
    category = partial(term_uid, "Category")
    kinds = [[category(kind), category(group)] for group, members in GROUPS.items() for kind in members]
    rows(tx, _LINK.format("KIND_OF"), pairs=kinds)
    suits = [
        [term_uid("Attribute", name), category(suited)]
        for name, term in ATTRIBUTES.items()
        for suited in sorted(FACETS[term.facet].suits)
    ]
    rows(tx, _LINK.format("SUITS"), pairs=suits)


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
        attributes=[
            term | {"group": attributes[term["name"]], "label": label_of(term["name"])}
            for term in terms("Attribute", attributes)
        ],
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


class Words:
    """Reads a filter's words by the ontology, with users' own terms, synonyms and `KIND_OF` edges."""

    def __init__(self, database: Database, collection: str) -> None:
        self.database, self.collection = database, collection
        self._members: dict[str, list[str]] = {}

    @cached_property
    def own_categories(self) -> list[str]:
        """With a user's own groups, which no item is of."""
        grouping = self.database.read(_GROUPING, prefix=term_uid("Category", ""))
        names = {row["name"] for row in grouping} - {*GROUPS, *CATEGORIES}
        return sorted(names | own_terms(self.database, self.collection, ["Category"]))

    def kinds(self, word: str) -> list[Kind]:
        return self._read("Category", word, lambda text: kinds_named(text, self.own_categories))

    def color(self, word: str) -> str:
        return self._read("Color", word, color_or_shade)

    def attribute(self, word: str, category: str | None) -> str:
        own = [] if word in ATTRIBUTES else own_terms(self.database, self.collection, ["Attribute"])
        return self._read("Attribute", word, lambda text: resolve_attribute(text, category, own))

    def members(self, category: str) -> list[str]:
        """The category and whatever is a kind of it, without the groups that no item is of."""
        if category not in self._members:
            found = self.database.read(_MEMBERS, uid=term_uid("Category", category))
            names = [category, *(row["name"] for row in found)]
            self._members[category] = [
                one for one in names if one not in GROUPS or one in self.own_categories
            ]
        return self._members[category] or [category]

    def _read[T](self, label: str, word: str, resolve: Callable[[str], T]) -> T:
        try:
            return resolve(word)
        except InputError:
            for row in self.database.read(_SYNONYMS, prefix=term_uid(label, "")):
                is_added = row["name"] not in _BUILT_IN[label] or row["word"] not in synonyms_of(
                    label, row["name"]
                )
                if is_added and phrase_key(row["word"] or "") == phrase_key(word):
                    return resolve(row["name"])
            raise
