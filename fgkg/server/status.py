"""Whether the database is usable, found out without changing it."""

from contextlib import closing
from dataclasses import dataclass, field

from fgkg.domain.errors import DatabaseError
from fgkg.domain.files import home_folder
from fgkg.graph.migrations import checked_version
from fgkg.server.connection import connect, own_login
from fgkg.server.local import LocalServer

_VERSION = "CALL dbms.components() YIELD name, versions WHERE name = 'Neo4j Kernel' RETURN versions"
_FAILED_INDEXES = "SHOW INDEXES YIELD name, state WHERE name STARTS WITH 'fgkg_' AND state = 'FAILED'"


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
    """Raises DatabaseError if the server runs but fgkg cannot use it."""
    if own := own_login():
        return DatabaseStatus("own", True, own.uri, own.username, detail=_describe())
    server = LocalServer(home_folder())
    if not server.pid():
        detail = "starting" if server.process() else None
        return DatabaseStatus("local", False, folder=str(server.folder), detail=detail)
    login = server.login()
    return DatabaseStatus(
        "local",
        running=True,
        uri=login.uri,
        username=login.username,
        password=login.password,
        password_file=str(server.password_file),
        folder=str(server.folder),
        pid=server.pid(),
        detail=_describe(),
    )


def local_server(verb: str) -> LocalServer:
    """The server for a command that cannot manage the user's own. `verb` names the command in the error."""
    if own_login():
        raise DatabaseError(f"NEO4J_URI names a server of your own; {verb} it with tools such as neo4j-admin")
    return LocalServer(home_folder())


def _describe() -> str:
    with closing(connect()) as database:
        if failed := [row["name"] for row in database.read(_FAILED_INDEXES)]:
            raise DatabaseError(f"these indexes have failed: {', '.join(failed)}; see Neo4j's debug.log")
        version = database.read(_VERSION)[0]["versions"][0]
        return f"Neo4j {version}, schema version {checked_version(database)}"
