"""Whether the database is usable, found out without changing it."""

import os
from dataclasses import dataclass, field

from fgkg.domain.errors import DatabaseError
from fgkg.domain.files import home_folder
from fgkg.graph.migrations import checked_version
from fgkg.server.connection import connect, own_login
from fgkg.server.local import LocalServer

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


@dataclass(frozen=True)
class DatabaseStatus:
    server: str
    """`local`, or `own` where `NEO4J_URI` names one."""
    running: bool
    uri: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: str | None = None
    folder: str | None = None
    pid: int | None = None
    detail: str | None = None


def database_status() -> DatabaseStatus:
    if own := own_login():
        return DatabaseStatus("own", True, own.uri, own.username, detail=describe_database())
    server = local_server("see")
    login, process = server.login(), server.process()
    if not (login and process):
        return DatabaseStatus(
            "local", False, folder=str(server.folder), detail="starting" if process else None
        )
    return DatabaseStatus(
        "local",
        running=True,
        uri=login.uri,
        username=login.username,
        password=login.password,
        password_file=str(server.password_file),
        folder=str(server.folder),
        pid=process.pid,
        detail=describe_database(),
    )


def local_server(verb: str) -> LocalServer:
    if os.environ.get("NEO4J_URI"):
        raise DatabaseError(
            f"NEO4J_URI names a server of your own; {verb} it with Neo4j's tools, such as neo4j-admin"
        )
    return LocalServer(home_folder())
