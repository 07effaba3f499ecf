"""Opens the user's own server if `NEO4J_URI` names one, and the local server otherwise."""

import os
from collections.abc import Callable
from typing import TypeVar

import neo4j
from neo4j.exceptions import AuthError, DriverError, ServiceUnavailable, SessionExpired

from fgkg.domain.errors import DatabaseError
from fgkg.domain.files import home_folder
from fgkg.graph.database import Database
from fgkg.graph.migrations import migrate
from fgkg.server.local import LocalServer, Login

T = TypeVar("T")
_CONNECTION_LOST = (ServiceUnavailable, SessionExpired, AuthError)
"""The password changes with a restore."""


def own_login() -> Login | None:
    uri = os.environ.get("NEO4J_URI")
    if not uri:
        return None
    if "@" in uri:
        raise DatabaseError("NEO4J_URI must not hold a login; use NEO4J_USERNAME and NEO4J_PASSWORD")
    return Login(uri, os.environ.get("NEO4J_USERNAME") or "neo4j", os.environ.get("NEO4J_PASSWORD", ""))


class LocalDatabase(Database):
    """Starts its server again if that was killed, or has shut its store after a failed write."""

    def __init__(self, server: LocalServer) -> None:
        self.server, self.login = server, server.start()
        super().__init__(_driver(self.login, patience=2), self.login.uri, "neo4j")

    def in_session(self, use: Callable[[neo4j.Session], T]) -> T:
        driver = self.driver
        try:
            return super().in_session(use)
        except DatabaseError as error:
            if not (_store_failed(error) or isinstance(error.__cause__, _CONNECTION_LOST)):
                raise
            with self.server.locked():
                if self.driver is driver:  # or another thread has seen to it
                    if _store_failed(error):
                        self.server.kill(self.login)
                    self.login = self.server.start()
                    self.driver, self.address = _driver(self.login, patience=2), self.login.uri
                    driver.close()
        try:
            return super().in_session(use)
        except DatabaseError as error:
            if _store_failed(error):
                raise DatabaseError(f"Neo4j cannot write to its store; {self.server.advice()}") from error
            raise


def connect() -> Database:
    """Without looking at the schema."""
    if login := own_login():
        return Database(_driver(login, patience=3), login.uri, os.environ.get("NEO4J_DATABASE") or None)
    return LocalDatabase(LocalServer(home_folder()))


def open_database() -> Database:
    database = connect()
    try:
        migrate(database)
    except BaseException:
        database.close()
        raise
    return database


def _driver(login: Login, patience: float) -> neo4j.Driver:
    """`patience` is for how many seconds a failed transaction is tried again."""
    try:
        return neo4j.GraphDatabase.driver(
            login.uri,
            auth=(login.username, login.password) if login.password else None,
            connection_timeout=10,
            max_transaction_retry_time=patience,
            initial_retry_delay=0.2,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
    except (ValueError, DriverError) as error:
        raise DatabaseError(f"NEO4J_URI should look like neo4j://host:7687; got {login.uri!r}") from error


def _store_failed(error: DatabaseError) -> bool:
    code = getattr(error.__cause__, "code", None) or ""
    return code.startswith("Neo.DatabaseError.Transaction.") or code.endswith(".DatabaseUnavailable")
