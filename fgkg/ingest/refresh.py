"""Brings all that is derived up to date, after the graph was changed in Cypher or migrated."""

import logging
from collections.abc import Sequence
from functools import partial

from pydantic import ValidationError

from fgkg.domain.errors import DatabaseError
from fgkg.domain.machine import rare_garbage_collection
from fgkg.domain.scene import Edits
from fgkg.graph.changes import clear_log
from fgkg.graph.collections import mark_fresh, stale_collections
from fgkg.graph.corrections import CORRECTIONS_OF, as_edits, write_edits
from fgkg.graph.database import Database, Row, Transaction, rows
from fgkg.graph.identity import term_uid, uids
from fgkg.graph.scenes import id_pages
from fgkg.graph.vocabulary import ensure_terms
from fgkg.ingest.writes.product_facts import refresh_products
from fgkg.ingest.writes.settle import settle
from fgkg.readers.text import first_complaint
from fgkg.search.reindex import reindex

_ITEMS = """
UNWIND $uids AS uid
MATCH (:Fgkg {uid: uid})-[:SHOWS|HAS_PART*0..2]->(n:Fgkg) WHERE NOT n:Image
"""
# An edge without a source was written by a person.
_COMPLETE_EDGES = f"""{_ITEMS}
CALL (n) {{ MATCH (n)-[e:IS_A|HAS_COLOR|HAS_ATTRIBUTE|HAS_PART|ABOVE|OVER]->() WHERE e.source IS NULL
  SET e.source = 'edited' }}
CALL (n) {{ MATCH (n)-[e:HAS_COLOR]->() WHERE e.share IS NULL SET e.share = 1.0 }}
CALL (n) {{ MATCH (n)-[e:HAS_ATTRIBUTE|HAS_PART|ABOVE|OVER]->() WHERE e.score IS NULL SET e.score = 1.0 }}
"""
_READ = f"""{_ITEMS}
RETURN n.uid AS uid, n.category AS category, n.source = 'edited' AS edited,
  [(n)-[e:IS_A]->(c) | [c.name, e.source = 'edited' AND e.inherited IS NULL]] AS mirrors,
  COLLECT {{ MATCH (n)-[e:HAS_COLOR]->(c)
    RETURN [CASE WHEN e.source = 'edited' AND e.shade IN c.shades THEN e.shade ELSE c.name END,
      e.source = 'edited' AND e.inherited IS NULL]
    ORDER BY e.share DESC, e.source <> 'edited', c.name }} AS colors,
  [(n)-[e:HAS_ATTRIBUTE {{source: 'edited'}}]->(a) WHERE e.inherited IS NULL | a.name] AS attributes,
  {CORRECTIONS_OF.format("n")} AS corrections, [(p)-[:APPEARS_AS]->(n) | p.id] AS products
"""
# What a change in Cypher replaced is not known, which `uncorrected` records as an empty map.
_ADOPT = """
UNWIND $items AS item
MATCH (n:Fgkg {uid: item.uid})
SET n.category = item.category, n.uncorrected = CASE WHEN NOT n:Product THEN coalesce(n.uncorrected, '{}') END
WITH n, item WHERE item.remirror
CALL (n) { MATCH (n)-[old:IS_A]->(:Fgkg) DELETE old }
MATCH (c:Fgkg {uid: item.term})
CREATE (n)-[:IS_A {source: 'edited'}]->(c)
"""
_MIRROR = f"""{_ITEMS}
CALL (n) {{ MATCH (n)-[:HAS_PART]->(p:Fgkg) WHERE coalesce(p.garment_category <> n.category, true)
  SET p.garment_category = n.category }}
CALL (n) {{ MATCH (n)-[e:OVER]->(under)
  WHERE coalesce([e.outer, e.inner] <> [n.category, under.category], true)
  SET e.collection = n.collection, e.outer = n.category, e.inner = under.category }}
"""


def refresh(database: Database, collection: str) -> int:
    """Makes corrections of the facts that a person wrote, and rebuilds the rest. Counts the items indexed."""
    if database.revision(collection) is None:
        return 0
    try:
        return _refresh(database, collection)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        cause = first_complaint(error) if isinstance(error, ValidationError) else error
        raise DatabaseError(
            f"the collection {collection!r} holds a value that fgkg cannot read: {cause}"
        ) from error
    finally:
        database.change(collection, partial(clear_log, collection=collection))
        settle(database, collection)


@rare_garbage_collection()
def _refresh(database: Database, collection: str) -> int:
    # Products come first: a change to a garment derives its product again, from the product's corrections.
    for label in ("Product", "Image"):
        for ids in id_pages(database, label, collection):
            database.change(
                collection, partial(_adopt, collection=collection, keys=uids(label, collection, ids))
            )
    return reindex(database, collection)


def refresh_stale(database: Database) -> None:
    """Refreshes each collection that is marked stale, also if an earlier attempt was cut short."""
    for collection, mark in stale_collections(database).items():
        try:
            refresh(database, collection)
            mark_fresh(database, collection, mark)
        except DatabaseError as error:  # the command goes on, since it may be the query that mends the value
            logging.getLogger(__name__).warning("Search is out of date, as %s", error)


def _adopt(tx: Transaction, collection: str, keys: Sequence[str]) -> None:
    rows(tx, _COMPLETE_EDGES, uids=keys)
    edits, items, products = {}, [], set()
    for row in rows(tx, _READ, uids=keys):
        earlier = as_edits(row["corrections"]) or Edits()
        category, now = _written_edits(row, earlier)
        remirror = not row["uid"].startswith("Part") and [name for name, _ in row["mirrors"]] != [
            category
        ] * bool(category)
        if now != earlier or remirror:
            edits[row["uid"]] = now
            items.append(
                {
                    "uid": row["uid"],
                    "category": category,
                    "remirror": remirror,
                    "term": term_uid("Category", category or ""),
                }
            )
            products.update(row["products"])
    if items:
        ensure_terms(
            tx, categories=(item["category"] for item in items if item["category"] and item["remirror"])
        )
        rows(tx, _ADOPT, items=items)
        write_edits(tx, edits)
        refresh_products(tx, collection, sorted(products))
    rows(tx, _MIRROR, uids=keys)


def _written_edits(row: Row, earlier: Edits) -> tuple[str | None, Edits]:
    """An item's category, and its corrections with those that were written in Cypher on top."""
    edits, category = earlier.model_copy(deep=True), row["category"]
    mirrored = [name for name, _ in row["mirrors"]]
    if new_edges := [name for name, edited in row["mirrors"] if edited and name != earlier.category]:
        category = edits.category = new_edges[0]
    elif (
        row["edited"] or earlier.category or (category not in mirrored and not row["uid"].startswith("Part"))
    ):
        edits.category = category
    for name, edited in row["colors"][:1]:
        edits.color = name if edited or earlier.color else None
    kept = {
        name: present for name, present in edits.attributes.items() if present == (name in row["attributes"])
    }
    edits.attributes = kept | dict.fromkeys(row["attributes"], True)
    return category, edits
