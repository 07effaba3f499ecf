"""Opens the user's own server if `NEO4J_URI` names one, and the local server otherwise."""

import os
from urllib.parse import urlsplit

import neo4j

from fgkg.domain.errors import DatabaseError
from fgkg.domain.folders import home_folder
from fgkg.graph.database import Database
from fgkg.graph.migrations import migrate
from fgkg.graph.server import LocalServer, Login


def own_login() -> Login | None:
    uri = os.environ.get("NEO4J_URI")
    if not uri:
        return None
    if "@" in uri:
        raise DatabaseError("NEO4J_URI must not hold a login; use NEO4J_USERNAME and NEO4J_PASSWORD")
    return Login(uri, os.environ.get("NEO4J_USERNAME") or "neo4j", os.environ.get("NEO4J_PASSWORD", ""))


def connect() -> Database:
    """Without looking at the schema."""
    if login := own_login():
        return Database(_driver(login, patience=5), login.uri, os.environ.get("NEO4J_DATABASE") or None)
    server = LocalServer(home_folder())
    login = server.start()
    return Database(
        _driver(login, patience=2), login.uri, "neo4j", lambda: _driver(server.start(), patience=2)
    )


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
        urlsplit(login.uri).port  # noqa: B018
        return neo4j.GraphDatabase.driver(
            login.uri,
            auth=(login.username, login.password) if login.password else None,
            connection_timeout=10,
            max_transaction_retry_time=patience,
            initial_retry_delay=0.2,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
    except (ValueError, neo4j.exceptions.DriverError) as error:
        raise DatabaseError(f"NEO4J_URI should look like neo4j://host:7687; got {login.uri!r}") from error
