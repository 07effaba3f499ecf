"""Transactions on Neo4j, with the driver's errors turned into one line."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError, ServiceUnavailable, SessionExpired

from fgkg.domain.errors import DatabaseError
from fgkg.graph.identity import uid

T = TypeVar("T")
Row = dict[str, Any]
Transaction = neo4j.ManagedTransaction

_PAGE = 2000
_LOCK_COLLECTION = """
MERGE (c:Fgkg {uid: $uid})
SET c:Collection, c.collection = $collection, c.id = $collection, c.revision = randomUUID(), c.tallied = false
"""


class Database:
    def __init__(self, driver: neo4j.Driver, address: str, name: str | None = None) -> None:
        self.driver = driver
        self.address = address
        self.name = name

    def read(self, cypher: str, /, **parameters: Any) -> list[Row]:
        return self.read_with(lambda tx: rows(tx, cypher, **parameters))

    def read_each(self, cypher: str, uids: Sequence[str], /, **parameters: Any) -> Iterator[Row]:
        """Runs `cypher` with `uid` bound to each of `uids`, a page at a time to bound the memory."""
        for start in range(0, len(uids), _PAGE):
            page = list(uids[start : start + _PAGE])
            yield from self.read(f"UNWIND $uids AS uid {cypher}", uids=page, **parameters)

    def read_with(self, work: Callable[[Transaction], T]) -> T:
        return self.in_session(lambda session: session.execute_read(work))

    def write(self, work: Callable[[Transaction], T]) -> T:
        """All of `work` or none of it. It may be run again after a transient error."""
        return self.in_session(lambda session: session.execute_write(work))

    def change(self, collection: str, work: Callable[[Transaction], T]) -> T:
        """`write`, for one writer of the collection at a time: what `work` reads stays true till it ends."""

        def locked(tx: Transaction) -> T:
            lock_collection(tx, collection)
            return work(tx)

        return self.write(locked)

    def revision(self, collection: str) -> str | None:
        """Differs after every `change`, so it can key a cache. None if the collection is empty."""
        found = self.read(
            "MATCH (c:Fgkg {uid: $uid}) RETURN c.revision AS revision", uid=uid("Collection", collection, "")
        )
        return found[0]["revision"] if found else None

    def close(self) -> None:
        self.driver.close()

    def in_session(self, use: Callable[[neo4j.Session], T]) -> T:
        with self.plain_errors(), self.driver.session(database=self.name) as session:
            return use(session)

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except AuthError as error:
            raise DatabaseError(
                f"Neo4j at {self.address} refused the login; check NEO4J_USERNAME and NEO4J_PASSWORD"
            ) from error
        except (ServiceUnavailable, SessionExpired) as error:
            raise DatabaseError(f"cannot reach Neo4j at {self.address}; is it running?") from error
        except Neo4jError as error:
            raise DatabaseError(f"Neo4j: {_first_line(error.message or error.code)}") from error
        except DriverError as error:
            raise DatabaseError(f"Neo4j at {self.address}: {_first_line(error)}") from error


def lock_collection(tx: Transaction, collection: str) -> None:
    """Until the transaction ends."""
    rows(tx, _LOCK_COLLECTION, uid=uid("Collection", collection, ""), collection=collection)


class _UnloggedList(list[Any]):
    """The driver spells out parameters for its log even when that is off, which costs more than sending."""

    def __repr__(self) -> str:
        return f"<{len(self)} items>"


def rows(tx: Transaction, cypher: str, /, **parameters: Any) -> list[Row]:
    """Runs one statement to its end. Faster than the driver's `data()`, which visits every list item."""
    sent = {name: _UnloggedList(one) if isinstance(one, list) else one for name, one in parameters.items()}
    result = tx.run(cypher, sent)
    keys = result.keys()
    return [dict(zip(keys, record, strict=True)) for record in result]


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0]
