"""Whether the database is usable, found out without changing it."""

from fgkg.domain.errors import DatabaseError
from fgkg.graph.connection import connect
from fgkg.graph.migrations import checked_version

_VERSION = (
    "CALL dbms.components() YIELD name, versions WHERE name = 'Neo4j Kernel' RETURN versions[0] AS version"
)
_BROKEN_INDEXES = (
    "SHOW INDEXES YIELD name, state WHERE name STARTS WITH 'fgkg_' AND state = 'FAILED' RETURN name"
)


def describe_database() -> str:
    """Raises DatabaseError if fgkg cannot use it."""
    database = connect()
    try:
        version = database.read(_VERSION)[0]["version"]
        schema = checked_version(database)
        if broken := [row["name"] for row in database.read(_BROKEN_INDEXES)]:
            raise DatabaseError(f"these indexes have failed: {', '.join(broken)}; see Neo4j's debug.log")
        return f"Neo4j {version}, schema version {schema}"
    finally:
        database.close()
