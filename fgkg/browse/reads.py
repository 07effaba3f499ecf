"""Pages of photos, garments and products, and the counts beside their filters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from fgkg.browse.cards import Card, CardKind, Count, Facets, Page, Totals, Vocabulary
from fgkg.browse.pairs import PAIR
from fgkg.domain.errors import InputError
from fgkg.domain.filters import COLOR_SHARE, Filters
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, COLORS, FACETS, GARMENTS, GROUPS, PARTS
from fgkg.domain.synonyms import SHADES
from fgkg.graph.database import Database, Row
from fgkg.graph.filtering import Kind, parameters, passes, resolved, scan
from fgkg.graph.identity import uid, uid_end, uid_prefix
from fgkg.graph.items import ITEM_FIELDS, WITH_MAIN_IMAGE
from fgkg.graph.vocabulary import own_terms

MAX_CARDS = 500
_MAX_NAMES_IN_A_ROW = 12
_LABELS: dict[CardKind, Kind] = {"photo": "Image", "garment": "Garment", "product": "Product"}
_FILTERED: dict[CardKind, Kind] = _LABELS | {"photo": "Garment"}
"""What the filters test for each kind of card: a photo passes if one of its garments does."""
_CARD = f"""item {{
  {ITEM_FIELDS},
  shows: COLLECT {{ MATCH (item)-[:SHOWS]->(g) WITH g ORDER BY g.score DESC RETURN DISTINCT g.category }},
  colors: COLLECT {{
    MATCH (item)-[:SHOWS*0..1]->(g)-[e:HAS_COLOR]->(color) WHERE e.share >= $share
    RETURN {{name: color.name, hex: CASE WHEN e.source <> 'edited' THEN e.hex END}}
    ORDER BY g.score DESC, e.source <> 'edited', e.share DESC LIMIT 5
  }},
  products: [(item)<-[:PICTURED_IN|APPEARS_AS]-(product) | product.id]
}} AS card"""
_IN_ORDER = "MATCH ({0}:Fgkg) WHERE {0}.uid > $after AND {0}.uid < $end WITH {0} ORDER BY {0}.uid SKIP 0"
_HAS_WORDS = """all(word IN $words WHERE any(
  text IN [{0}.id, {0}.title, {0}.path, {0}.category] + coalesce({0}.skus, [])
  WHERE toLower(text) CONTAINS word))"""
_FIRST = "WITH {0} ORDER BY {0}.uid LIMIT $limit WITH {0} AS item"
_HAS_A_TILE = f"n = head({PAIR})"
_CARD_OF_UID = f"""
MATCH (n:Fgkg {{uid: uid}})
WITH uid, coalesce(head([(n)-[:HOLDS]->(i) | i]), n) AS n
WITH uid, head({PAIR}) AS item {WITH_MAIN_IMAGE}
RETURN uid, {_CARD}
"""
_FACETS = {
    "categories": "WITH item, n.category AS name, null AS group WHERE name IS NOT NULL",
    "colors": "MATCH (n)-[e:HAS_COLOR]->(t) WHERE e.share >= $share WITH item, t.name AS name, null AS group",
    "attributes": "MATCH (n)-[:HAS_ATTRIBUTE]->(t) WITH item, t.name AS name, t.group AS group",
}
_COUNT = (
    f"MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefix AND {_HAS_WORDS.format('n')} RETURN count(n) AS count"
)


def read_page(
    database: Database, collection: str, kind: CardKind, filters: Filters, text: str, after: str, limit: int
) -> Page:
    """The cards come in the order of their ids, so that the index finds a page however far along it is."""
    if not 1 <= limit <= MAX_CARDS:
        raise InputError(f"limit is from 1 to {MAX_CARDS}, not {limit}")
    node, filters = "item", resolved(database, collection, filters)
    if filters.categories:
        chosen = f"{_matching(kind, filters)} WITH DISTINCT item WHERE item.uid > $after"
    elif kind == "photo":
        shows = f"EXISTS {{ (item)-[:SHOWS]->(n) WHERE {passes('Garment', filters)} }}"
        chosen = f"{_IN_ORDER.format(node)} WHERE {shows if filters != Filters() else 'true'}"
    else:
        node = "n"  # Neo4j would read and sort every node if `n` were renamed before the limit
        chosen = f"{_IN_ORDER.format(node)} WHERE {passes(_LABELS[kind], filters)} AND {_HAS_A_TILE}"
    prefix = uid_prefix(_LABELS[kind], collection)
    found = database.read(
        f"{chosen} AND {_HAS_WORDS.format(node)} {_FIRST.format(node)} {WITH_MAIN_IMAGE} RETURN {_CARD}",
        **_parameters(kind, collection, filters, text),
        after=prefix + after,
        end=uid_end(_LABELS[kind], collection),
        limit=limit + 1,
    )
    cards = [Card(**row["card"]) for row in found[:limit]]
    return Page(cards=cards, next=cards[-1].id if len(found) > limit else None)


def read_facets(
    database: Database, collection: str, kind: CardKind, filters: Filters, text: str = ""
) -> Facets:
    filters = resolved(database, collection, filters)
    return _facets(database, collection, database.revision(collection), kind, filters, text)


def read_totals(database: Database, collection: str) -> Totals:
    revision = database.revision(collection)
    return Totals(
        **{kind: _count(database, uid_prefix(_LABELS[kind], collection), revision) for kind in _LABELS}
    )


# `revision` is only part of these two caches' keys: it differs after every change to the collection.
@lru_cache(maxsize=256)
def _count(database: Database, prefix: str, revision: str | None, text: str = "") -> int:
    return int(database.read(_COUNT, prefix=prefix, words=text.lower().split())[0]["count"])


@lru_cache(maxsize=256)
def _facets(
    database: Database, collection: str, revision: str | None, kind: CardKind, filters: Filters, text: str
) -> Facets:
    def read(cypher: str, wanted: Filters) -> list[Row]:
        matching = f"{_matching(kind, wanted)} WITH n, item WHERE {_HAS_WORDS.format('item')}"
        return database.read(f"{matching} {cypher}", **_parameters(kind, collection, wanted, text))

    def counts(facet: str, others: Filters) -> list[Count]:
        cypher = (
            f"{_FACETS[facet]} RETURN name, group, count(DISTINCT item) AS count ORDER BY count DESC, name"
        )
        return [Count(**row) for row in read(cypher, others)]

    if kind == "photo" and filters == Filters():  # those without garments count too
        total = _count(database, uid_prefix("Image", collection), revision, text)
    else:
        total = read("RETURN count(DISTINCT item) AS count", filters)[0]["count"]
    return Facets(
        total=total,
        categories=counts("categories", replace(filters, categories=())),
        colors=counts("colors", replace(filters, colors=())),
        attributes=counts("attributes", filters),
    )


def _matching(kind: CardKind, filters: Filters) -> str:
    """Cypher for each node `n` that passes the filters, with the node `item` whose card shows it."""
    card = "MATCH (item)-[:SHOWS]->(n)" if kind == "photo" else f"WITH n, n AS item WHERE {_HAS_A_TILE}"
    return f"{scan(_FILTERED[kind], filters)} {card}"


def _parameters(kind: CardKind, collection: str, filters: Filters, text: str) -> dict[str, Any]:
    return parameters(_FILTERED[kind], collection, filters) | {"words": text.lower().split()}


def read_vocabulary(database: Database, collection: str) -> Vocabulary:
    attributes = {
        name: sorted(value for facet in FACETS.values() if name in facet.suits for value in facet.values)
        for name in CATEGORIES
    }
    return Vocabulary(
        garments=sorted(GARMENTS),
        parts=sorted(PARTS),
        groups=sorted(GROUPS),
        colors=list(COLORS),
        shades=SHADES,
        labels={name: term.label for name, term in ATTRIBUTES.items()},
        facets={name: term.facet for name, term in ATTRIBUTES.items()},
        attributes=attributes,
        own_terms=sorted(own_terms(database, collection)),
    )


def cards_for(database: Database, collection: str, rows: Sequence[Mapping[str, Any]]) -> list[Card | None]:
    """For each row, the first product or garment that it names by id, or else its first photo."""
    names = [list(islice(_names_in(list(row.values())), _MAX_NAMES_IN_A_ROW)) for row in rows]
    labels = ("File", "Image", "Product", "Garment")
    name_of = {uid(label, collection, name): name for row in names for name in row for label in labels}
    found = database.read_each(_CARD_OF_UID, list(name_of), share=COLOR_SHARE)
    cards = {name_of[row["uid"]]: Card(**row["card"]) for row in found}
    named = ([cards[name] for name in row if name in cards] for row in names)
    return [min(row, key=lambda card: card.kind == "photo", default=None) for row in named]


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, str) and len(value) < 4096:  # no path is longer
        yield value
    elif isinstance(value, dict):
        yield from _names_in(value.get("id"))
    elif isinstance(value, list):
        for item in value:
            yield from _names_in(item)
