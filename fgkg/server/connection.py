"""Opens the user's own server if `NEO4J_URI` names one, and the local server otherwise."""

import os
from collections.abc import Callable

from fgkg.domain.errors import DatabaseError
from fgkg.domain.files import home_folder
from fgkg.graph.database import ConnectionLost, Database, Login, Session, StoreFailed
from fgkg.graph.migrations import migrate
from fgkg.server.local import LocalServer


class LocalDatabase(Database):
    """The local server's database. Starts the server again if it was killed or its store has failed."""

    retry_seconds = 2  # it has no other leader to wait for

    def __init__(self, server: LocalServer) -> None:
        super().__init__(server.start(), "neo4j")
        self.server, self._pid = server, server.pid()

    def in_session[T](self, use: Callable[[Session], T], write: bool = True) -> T:
        driver = self.driver
        try:
            return super().in_session(use, write)
        except (ConnectionLost, StoreFailed) as error:
            with self.server.lock():
                if self.driver is driver:  # or another thread has reconnected already
                    if isinstance(error, StoreFailed) and self.server.pid() == self._pid:
                        self.server.kill()
                    self.connect(self.server.start())
                    self._pid = self.server.pid()
                    driver.close()
        try:
            return super().in_session(use, write)
        except StoreFailed as error:
            raise DatabaseError(f"Neo4j cannot write to its store; {self.server.advice()}") from error


def own_login() -> Login | None:
    """The login for the user's own server, or None where the local one is used."""
    uri = os.environ.get("NEO4J_URI")
    if not uri:
        return None
    if "@" in uri:
        raise DatabaseError("NEO4J_URI must not hold a login; use NEO4J_USERNAME and NEO4J_PASSWORD")
    return Login(uri, os.environ.get("NEO4J_USERNAME") or "neo4j", os.environ.get("NEO4J_PASSWORD", ""))


def connect() -> Database:
    """The database as it is. `open_database` also migrates it."""
    if login := own_login():
        return Database.reached(login, os.environ.get("NEO4J_DATABASE") or None)
    return LocalDatabase(LocalServer(home_folder()))


def keep_server_running() -> None:
    """Keeps the local server, if that is the one in use, from stopping when idle."""
    if not own_login():
        LocalServer(home_folder()).keep_running()


def open_database() -> Database:
    database = connect()
    try:
        migrate(database)
    except BaseException:
        database.close()
        raise
    return database
