"""Runs a user's Cypher: read-only unless asked, with a timeout, giving plain values."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

import neo4j
from neo4j.graph import Node, Path, Relationship

from fgkg.domain.errors import DatabaseError, InputError
from fgkg.graph.collections import has_other_collections, mark_stale
from fgkg.graph.database import Database, Row, rows
from fgkg.graph.guard import check_reach, uses_collection
from fgkg.graph.named_queries import find_named_query
from fgkg.graph.vector_indexes import build_named_indexes
from fgkg.graph.vocabulary import Words

_BULKY_PROPERTIES = ("embedding", "search_terms", "picture_hash", "uncorrected")
_PLAN_PREFIX = re.compile(r"\s*(EXPLAIN|PROFILE)\b", re.IGNORECASE)
_WRITES = re.compile(r"Create|Merge|Set|Remove|Delete|Foreach|ProcedureCall")
_ADDS = {"Create", "Merge", "LockingMerge", "SetProperty", "SetProperties", "SetLabels"}
_NEW_REVISIONS = """
MATCH (c:Fgkg) WHERE c.uid STARTS WITH 'Collection/' SET c.revision = randomUUID()
"""


class QueryResult(list[Row]):
    """The rows, each a dict. A node is its properties, without its embedding."""

    def __init__(
        self, found: Iterable[Row], columns: Iterable[str], changes: Mapping[str, int] | None = None
    ) -> None:
        super().__init__(found)
        self.columns = list(columns)
        self.changes = dict(changes or {})

    def to_dataframe(self) -> Any:
        """Needs pandas."""
        import pandas

        return pandas.DataFrame(list(self), columns=self.columns)


def run_query(
    database: Database,
    cypher: str,
    parameters: Mapping[str, Any],
    write: bool = False,
    timeout: float = 30,
    max_rows: int | None = None,
    all_collections: bool = True,
) -> QueryResult:
    """Runs Cypher or a named query. `EXPLAIN` and `PROFILE` give the steps of the plan as their rows.

    Without `all_collections`, Cypher must use `$collection` where there are other collections. A write marks
    what it may have changed as stale.
    """
    if not 0 < timeout < 1e9:
        raise InputError(f"the timeout should be a positive number of seconds; got {timeout}")
    if named := find_named_query(cypher.strip()):
        given = {name: value for name, value in parameters.items() if name != "collection"}
        bound = named.in_ontology(named.bind(given), Words(database, parameters["collection"]))
        has_choice = named.cypher_2026 != named.cypher
        cypher = named.cypher_2026 if has_choice and database.filters_in_index else named.cypher
        parameters = bound | {"collection": parameters["collection"]}
    check_reach(cypher)
    build_named_indexes(database, cypher, parameters)
    prefix = _PLAN_PREFIX.match(cypher)
    explain = neo4j.Query(f"EXPLAIN {cypher[prefix.end() if prefix else 0 :]}", timeout=timeout)
    with _explained_errors(timeout):
        planned = database.in_session(lambda session: session.run(explain, dict(parameters)).consume())
    steps = list(_steps(planned.plan or {}))
    if prefix and prefix[1].upper() == "EXPLAIN":
        return QueryResult(steps, ["operator", "details", "rows"])
    if not write and (planned.query_type != "r" or any("Terminate" in step["operator"] for step in steps)):
        raise InputError("this query would change the database; add --write to allow that")
    collection = parameters["collection"] if uses_collection(cypher) else None
    if not (all_collections or collection or named) and has_other_collections(
        database, parameters["collection"]
    ):
        raise InputError(
            "this Cypher would see every collection; use $collection in it, as in "
            "(p:Product {collection: $collection}), or add --all-collections"
        )

    # Not a managed transaction: the user's statement may be unsafe to run twice.
    with _explained_errors(timeout), database.session(write) as session:
        result = session.run(neo4j.Query(cypher, timeout=timeout), dict(parameters))
        columns = result.keys()
        found = [dict(zip(columns, map(_plain, record), strict=True)) for record in islice(result, max_rows)]
        summary = result.consume()
    changes = {name: count for name, count in vars(summary.counters).items() if type(count) is int}
    if changes:
        database.write(lambda tx: rows(tx, _NEW_REVISIONS))
        if any(map(_may_change_facts, steps)):
            database.write(lambda tx: mark_stale(tx, collection))
    if summary.profile:
        return QueryResult(_steps(summary.profile), ["operator", "details", "rows"], changes)
    return QueryResult(found, columns, changes)


@contextmanager
def _explained_errors(timeout: float) -> Iterator[None]:
    try:
        yield
    except (OverflowError, ValueError, TypeError) as error:
        raise InputError(f"Neo4j cannot take this query or its parameters: {error}") from error
    except DatabaseError as error:
        if "TimedOut" in (getattr(error.__cause__, "code", None) or ""):
            raise DatabaseError(f"the query took more than {timeout:g} s; raise --timeout") from error
        raise


def _may_change_facts(step: Row) -> bool:
    """False for a step that only reads, or adds the user's own nodes, edges and properties."""
    from fgkg.graph.schema import EDGE_TYPES, PROPERTIES

    if step["operator"] not in _ADDS:
        return bool(_WRITES.search(step["operator"]))
    facts = {name for names in PROPERTIES.values() for name in names} - {"price", "in_stock"}
    names = set(re.findall(r"[.:]`?(\w+)`?(?= =|[\]): {]|$)", step["details"] or ""))
    return "$(" in (step["details"] or "") or not names.isdisjoint({*facts, *EDGE_TYPES, "Fgkg"})


def _steps(plan: Mapping[str, Any]) -> Iterator[Row]:
    arguments = plan.get("args", {})
    yield {
        "operator": plan.get("operatorType", "").partition("@")[0],
        "details": arguments.get("Details"),
        "rows": arguments.get("Rows", round(arguments.get("EstimatedRows", 0))),
    }
    for child in plan.get("children", []):
        yield from _steps(child)


def _plain(value: Any) -> Any:
    """Only what JSON can hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Node):
        return {name: _plain(item) for name, item in sorted(value.items()) if name not in _BULKY_PROPERTIES}
    if isinstance(value, Relationship):
        return {"type": value.type} | _plain(dict(value))
    if isinstance(value, Path):
        steps = zip(value.relationships, value.nodes[1:], strict=True)
        return _plain([value.start_node, *(item for step in steps for item in step)])
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if hasattr(value, "iso_format"):
        return value.iso_format()
    return (
        [_plain(item) for item in value]
        if isinstance(value, list | tuple | bytes | bytearray)
        else str(value)
    )
