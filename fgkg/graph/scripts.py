"""Runs Cypher that changes the schema. Each statement ends with `;` at the end of a line."""

from collections.abc import Callable
from functools import partial

from fgkg.domain.errors import DatabaseError
from fgkg.graph.database import Database

_OUR_INDEXES = "SHOW INDEXES YIELD name WHERE name STARTS WITH 'fgkg_' RETURN name"
_AWAIT_INDEXES = "UNWIND $names AS name CALL db.awaitIndex(name, 3600) RETURN count(*)"


def run_script(database: Database, script: str) -> None:
    """Returns when all of fgkg's indexes are built."""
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
