"""The connection to Neo4j and its transactions, with the driver's errors turned into one line."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Self

import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError, ServiceUnavailable, SessionExpired

from fgkg.domain.batching import batches, in_threads
from fgkg.domain.errors import DatabaseError
from fgkg.graph.identity import uid

Row = dict[str, Any]
Session = neo4j.Session
Transaction = neo4j.ManagedTransaction | Session
"""In a session, each statement is a transaction of its own."""

_PAGE = 1000
_STORE_FAILURES = (
    "Neo.DatabaseError.Transaction.",
    "Neo.TransientError.General.DatabaseUnavailable",
    "Neo.TransientError.Database.DatabaseUnavailable",
)
_LOCK_COLLECTION = """
MERGE (c:Fgkg {uid: $uid})
SET c:Collection, c.collection = $collection, c.id = $collection, c.revision = randomUUID(), c.tallied = false
"""


class ConnectionLost(DatabaseError):
    """The server does not answer, or no longer accepts the login."""


class StoreFailed(DatabaseError):
    """The server has closed its store after a write that failed, as on a full disk."""


@dataclass(frozen=True)
class Login:
    uri: str
    username: str
    password: str = field(repr=False)


class Database:
    """One database on a server. `name` is None for the server's default database."""

    retry_seconds: float = 30
    """For how long a transient error is retried. This is the driver's default, which outlasts an election."""

    def __init__(self, login: Login, name: str | None = None) -> None:
        self.name = name
        self.connect(login)

    @classmethod
    def reached(cls, login: Login, name: str | None) -> Self:
        """A database whose server has answered. One that is down fails at once, without the retries."""
        database = cls(login, name)
        try:
            with database._plain_errors():
                database.driver.verify_connectivity()
            # The bookmark of a cluster's leader makes later reads see what earlier commands wrote.
            database.write(lambda tx: rows(tx, "RETURN 1"))
        except BaseException:
            database.close()
            raise
        return database

    def connect(self, login: Login) -> None:
        """Makes the driver, which opens its connections when they are first needed."""
        try:
            self.driver = neo4j.GraphDatabase.driver(
                login.uri,
                auth=(login.username, login.password) if login.password else None,
                connection_timeout=10,
                max_transaction_retry_time=self.retry_seconds,
                initial_retry_delay=0.2,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (ValueError, DriverError) as error:
            raise DatabaseError(f"NEO4J_URI should look like neo4j://host:7687; got {login.uri!r}") from error
        self.address = login.uri

    def read(self, cypher: str, /, **parameters: Any) -> list[Row]:
        return self.read_with(lambda tx: rows(tx, cypher, **parameters))

    def read_each(self, cypher: str, uids: Sequence[str], /, **parameters: Any) -> Iterator[Row]:
        """Runs `cypher` with `uid` bound to each of `uids`, a page at a time to bound the memory."""
        statement = f"UNWIND $uids AS uid {cypher}"
        pages = in_threads(lambda page: self.read(statement, uids=page, **parameters), batches(uids, _PAGE))
        return chain.from_iterable(pages)

    def read_with[T](self, work: Callable[[Transaction], T]) -> T:
        """Runs each of its statements alone: Neo4j's reads see others' commits within a transaction too."""

        def run(session: Session) -> T:
            # One round trip, where a transaction that the driver retries takes three.
            try:
                return work(session)
            except (Neo4jError, DriverError) as error:
                if not error.is_retryable():
                    raise
            return session.execute_read(work)

        return self.in_session(run, write=False)

    def write[T](self, work: Callable[[Transaction], T]) -> T:
        """Runs `work` in one transaction, and again after a transient error, so it must be idempotent."""
        return self.in_session(lambda session: session.execute_write(work))

    def change[T](self, collection: str, work: Callable[[Transaction], T]) -> T:
        """Like `write`, but holds the collection's lock, so no other writer changes what `work` reads."""

        def locked(tx: Transaction) -> T:
            lock_collection(tx, collection)
            return work(tx)

        return self.write(locked)

    def revision(self, collection: str) -> str | None:
        """A value that differs after every `change`, to key caches by. None if the collection is empty."""
        found = self.read(
            "MATCH (c:Fgkg {uid: $uid}) RETURN c.revision AS revision", uid=uid("Collection", collection, "")
        )
        return found[0]["revision"] if found else None

    @cached_property
    def filters_in_index(self) -> bool:
        """Whether a vector index can filter before it chooses its top k, as from Neo4j 2026 on."""
        agent = self.in_session(lambda session: session.run("RETURN 1").consume().server.agent)
        return bool(re.match(r"Neo4j/20(?!25)\d\d\.", agent))

    def close(self) -> None:
        self.driver.close()

    def in_session[T](self, use: Callable[[Session], T], write: bool = True) -> T:
        with self.session(write) as session:
            return use(session)

    @contextmanager
    def session(self, write: bool = True) -> Iterator[Session]:
        """A session for statements that must not be retried. Without `write`, the server refuses changes."""
        mode = neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS
        # Shared by all sessions, so that on a cluster each read sees every earlier write.
        bookmarks = self.driver.execute_query_bookmark_manager
        with (
            self._plain_errors(),
            self.driver.session(
                database=self.name, default_access_mode=mode, bookmark_manager=bookmarks
            ) as session,
        ):
            yield session

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except AuthError as error:
            raise ConnectionLost(
                f"Neo4j at {self.address} refused the login; check NEO4J_USERNAME and NEO4J_PASSWORD"
            ) from error
        except (ServiceUnavailable, SessionExpired) as error:
            raise ConnectionLost(f"cannot reach Neo4j at {self.address}; is it running?") from error
        except Neo4jError as error:
            kind = StoreFailed if (error.code or "").startswith(_STORE_FAILURES) else DatabaseError
            raise kind(f"Neo4j: {_first_line(error.message or error.code)}") from error
        except DriverError as error:
            raise DatabaseError(f"Neo4j at {self.address}: {_first_line(error)}") from error


def lock_collection(tx: Transaction, collection: str) -> None:
    """Keeps the collection's other writers waiting until the transaction ends."""
    rows(tx, _LOCK_COLLECTION, uid=uid("Collection", collection, ""), collection=collection)


class _UnloggedList(list[Any]):
    """A list with a short repr: the driver formats parameters for its log even when logging is off."""

    def __repr__(self) -> str:
        return f"<{len(self)} items>"


def rows(tx: Transaction, cypher: str, /, **parameters: Any) -> list[Row]:
    """Runs one statement to its end. Faster than the driver's `data()`, which visits every list item.

    The driver takes longer over a row than Neo4j does, so a bulk read can end in
    `RETURN collect({...}) AS rows`, and those maps are then its rows.
    """
    sent = {name: _UnloggedList(one) if isinstance(one, list) else one for name, one in parameters.items()}
    result = tx.run(cypher, sent)
    # They are sent by now. The result is in a reference cycle, and would keep whole batches in memory.
    for one in sent.values():
        if isinstance(one, _UnloggedList):
            one.clear()
    keys = result.keys()
    if list(keys) == ["rows"]:
        return [row for record in result for row in record[0]]
    return [dict(zip(keys, record, strict=True)) for record in result]


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0]
