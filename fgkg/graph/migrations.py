"""Brings a graph up to the schema in cypher/migrations/. Every statement there is safe to run twice."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files

from fgkg.domain.errors import DatabaseError
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import term_uid
from fgkg.graph.vocabulary import write_ontology

SCHEMA_UID = term_uid("Schema", "version")
_OUR_INDEXES = "SHOW INDEXES YIELD name WHERE name STARTS WITH 'fgkg_' RETURN name"
_AWAIT_INDEXES = "UNWIND $names AS name CALL db.awaitIndex(name, 3600) RETURN count(*)"
_SET_VERSION = "MERGE (s:Fgkg {uid: $uid}) SET s:Schema, s.version = $version"


def migrations() -> dict[int, str]:
    scripts = files("fgkg.cypher").joinpath("migrations").iterdir()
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
        for statement in filter(str.strip, scripts[version].split(";\n")):
            _with_retries(partial(_run, database, statement))
        _with_retries(partial(_await_indexes, database))
        database.write(write_ontology)
        if version == 2 and current:
            from fgkg.graph.migration_002 import convert

            convert(database)
        database.write(partial(_set_version, version=version))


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
