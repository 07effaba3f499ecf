"""Brings a graph up to the schema in cypher/migrations/. Every statement there is safe to run twice."""

from collections.abc import Callable
from functools import partial

from fgkg.domain.errors import DatabaseError
from fgkg.domain.files import CYPHER_FOLDER
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import term_uid
from fgkg.graph.vocabulary import write_ontology

SCHEMA_UID = term_uid("Schema", "version")
_OUR_INDEXES = "SHOW INDEXES YIELD name WHERE name STARTS WITH 'fgkg_' RETURN name"
_AWAIT_INDEXES = "UNWIND $names AS name CALL db.awaitIndex(name, 3600) RETURN count(*)"
_VECTOR_INDEX_NAMES = [f"fgkg_{kind}_embedding" for kind in ("image", "garment", "product")]
_VECTOR_INDEXES = """
SHOW VECTOR INDEXES YIELD name, properties, state WHERE name IN $names
RETURN name, size(properties) > 1 AS filters, state = 'ONLINE' AS online
"""
_SET_VERSION = "MERGE (s:Fgkg {uid: $uid}) SET s:Schema, s.version = $version"


def migrations() -> dict[int, str]:
    scripts = CYPHER_FOLDER.joinpath("migrations").iterdir()
    return dict(sorted((int(script.name.split("_")[0]), script.read_text("utf-8")) for script in scripts))


def checked_version(database: Database) -> int:
    """The graph's schema version, 0 before the first migration. One from a newer fgkg is refused."""
    found = database.read("MATCH (s:Fgkg {uid: $uid}) RETURN s.version AS version", uid=SCHEMA_UID)
    version, known = int(found[0]["version"]) if found else 0, max(migrations())
    if version > known:
        raise DatabaseError(
            f"this graph has schema version {version}, but this fgkg knows only {known}; upgrade fgkg"
        )
    return version


def migrate(database: Database) -> None:
    scripts, current = migrations(), checked_version(database)
    for version in [version for version in scripts if version > current]:
        _run_script(database, scripts[version])
        database.write(write_ontology)
        if version == 2 and current:
            from fgkg.graph.migration_002 import convert

            convert(database)
        database.write(partial(_set_version, version=version))
    if database.filters_in_index:
        _add_vector_filters(database)


def _add_vector_filters(database: Database) -> None:
    """No migration, since it is the server's upgrade that calls for it, and not fgkg's."""
    indexes = database.read(_VECTOR_INDEXES, names=_VECTOR_INDEX_NAMES)
    if sum(one["filters"] and one["online"] for one in indexes) < len(_VECTOR_INDEX_NAMES):
        drops = [f"DROP INDEX {one['name']} IF EXISTS;\n" for one in indexes if not one["filters"]]
        _run_script(
            database,
            "".join(drops) + CYPHER_FOLDER.joinpath("vector_filters.cypher").read_text("utf-8"),
        )


def _run_script(database: Database, script: str) -> None:
    for statement in filter(str.strip, script.split(";\n")):
        _with_retries(partial(_run, database, statement))
    _with_retries(partial(_await_indexes, database))


def _run(database: Database, statement: str) -> None:
    """Outside a transaction, so that a statement may commit in batches."""
    database.in_session(lambda session: session.run(statement).consume())


def _await_indexes(database: Database) -> None:
    database.read(_AWAIT_INDEXES, names=[row["name"] for row in database.read(_OUR_INDEXES)])


def _with_retries(step: Callable[[], None]) -> None:
    """Two first commands may race to create or drop one index, and `IF NOT EXISTS` does not cover that."""
    for attempts_left in (2, 1, 0):
        try:
            step()
            return
        except DatabaseError:
            if not attempts_left:
                raise


def _set_version(tx: Transaction, version: int) -> None:
    rows(tx, _SET_VERSION, uid=SCHEMA_UID, version=version)
