"""After each fault, a rerun gives the graph of a clean run. Faults of the server are in test_server.py."""

import random
import signal
import time

import pytest
from builders import count, snapshot, write_labelled_photos, write_photo
from processes import finish, start_fgkg, wait_until

pytestmark = pytest.mark.models

PHOTOS = 150
SMALL_BATCHES = "import fgkg.ingest.overlap as overlap; overlap.WRITE_BATCH = 4"
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect") and "127.0.0.1" not in repr(arguments):
        print("network:", arguments, file=sys.stderr)
        raise OSError("offline")
sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_labelled_photos(tmp_path_factory.mktemp("photos"), range(PHOTOS))


@pytest.fixture(scope="module")
def clean(new_client, labels):
    client = new_client()
    client.ingest(annotations=labels)
    return snapshot(client)


def start_ingest(client, labels):
    return start_fgkg(
        "ingest", "--annotations", labels, "--collection", client.collection, prelude=SMALL_BATCHES
    )


def test_killed_at_random_moments(client, labels, clean):
    moments = random.Random(0)
    for _ in range(3):
        before, ingest = count(client, "Image"), start_ingest(client, labels)
        wait_until(lambda: count(client, "Image") > before or ingest.poll() is not None)  # noqa: B023
        time.sleep(moments.uniform(0, 0.1))
        ingest.kill()
        ingest.communicate()
        assert not client.query(
            """
            MATCH (i:Fgkg) WHERE i.uid STARTS WITH 'Image/' + $collection + '/'
              AND (COUNT { (i)-[:SHOWS]->()-[:HAS_PART*0..1]->() } <> 3 OR COUNT { (i)<-[:HOLDS]-() } <> 1)
            RETURN i.path
            """
        )
    assert client.ingest(annotations=labels).counts["photos unchanged"] > 0
    assert snapshot(client) == clean


def test_ctrl_c(client, labels, clean):
    ingest = start_ingest(client, labels)
    wait_until(lambda: count(client, "Image"))
    ingest.send_signal(signal.SIGINT)
    assert finish(ingest, exit_code=130).stderr.endswith("Interrupted.\n")
    client.ingest(annotations=labels)
    assert snapshot(client) == clean


def test_two_ingests_at_once_over_the_same_photos(client, new_client, labels):
    files = [labels, write_labelled_photos(labels.parent, range(PHOTOS + 10, PHOTOS - 50, -1), "more.json")]
    for ingest in [start_ingest(client, file) for file in files]:
        finish(ingest)
    in_turn = new_client()
    in_turn.ingest(*files, annotations=True)
    assert snapshot(client) == snapshot(in_turn)


def test_with_its_downloads_cached_it_runs_offline(client, tmp_path):
    client.ingest(write_photo(tmp_path / "warm.png", 1))
    photo = write_photo(tmp_path / "new.png", 2)
    ingest = start_fgkg(
        "ingest", photo, "--collection", client.collection, "--device", "cpu", prelude=NO_NETWORK
    )
    assert "network:" not in finish(ingest).stderr
    assert count(client, "Image") == 2
