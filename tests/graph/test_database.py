"""Single reads, which take one round trip unless they must be tried again."""

import gc
import weakref

import neo4j
import pytest
from neo4j.exceptions import SessionExpired

from fgkg.domain.errors import DatabaseError


def test_a_read_is_tried_again_when_its_server_goes_away(client, monkeypatch):
    def expired(*_):
        raise SessionExpired("the server left the cluster")

    database = client.database
    monkeypatch.setattr(neo4j.Session, "run", expired)
    monkeypatch.setattr(database, "connect", lambda _: pytest.fail("it gave up on the connection"))
    assert database.read("RETURN $n + 1 AS n", n=1) == [{"n": 2}]


def test_a_read_cannot_write(client):
    with pytest.raises(DatabaseError, match="read access mode"):
        client.database.read("CREATE (:Note)")


def test_pages_come_back_in_order(client):
    names = [str(number) for number in range(9500)]
    assert [row["uid"] for row in client.database.read_each("RETURN uid", names)] == names


def test_a_batch_is_freed_as_soon_as_it_is_sent(client):
    class Item(dict):
        """A plain dict cannot be watched."""

    batch = [Item(number=1)]
    watched = weakref.ref(batch[0])
    gc.disable()
    try:
        assert client.database.read("RETURN $batch[0].number AS number", batch=batch) == [{"number": 1}]
        assert batch.pop() == {"number": 1}
        assert watched() is None
    finally:
        gc.enable()
