"""The change log and the index on disk, on a collection that counts as large from its first item."""

import subprocess
import sys

import pytest
from builders import street

import fgkg
from fgkg.graph import changes
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.outfits import item_cache, reads, scorer
from fgkg.outfits.snapshots import snapshot_folder

pytestmark = pytest.mark.models
FEED = """id,title,price
tee,white t-shirt,10
shirt,blue shirt,20
jeans,blue jeans,30
skirt,red skirt,40
boots,black boots,50
bag,brown bag,60
"""


@pytest.fixture(autouse=True)
def large(monkeypatch):
    monkeypatch.setattr(changes, "LARGE", 1)
    monkeypatch.setattr(item_cache, "_MAX_UNSAVED", 3)


@pytest.fixture
def whole_reads(monkeypatch):
    calls, read = [], reads.read_all_facts
    monkeypatch.setattr(reads, "read_all_facts", lambda *given: calls.append(given) or read(*given))
    return calls


def answers(client):
    found = [
        *client.complete(["tee"], 30, max_price=55),
        *client.complete(["tee"], 30, among="garments"),
    ]
    return {(one.id, one.category): round(one.score, 4) for one in found}


def from_nothing(client):
    with pytest.MonkeyPatch.context() as patch, fgkg.connect(client.collection) as fresh:
        patch.setattr(changes, "LARGE", 10**6)
        patch.setattr(item_cache, "read_snapshot", lambda *_: None)
        return answers(fresh)


def test_a_warm_client_and_a_new_one_follow_each_change_by_the_log(client, load, whole_reads):
    def photo(name, color):
        write_scenes(client.database, client.collection, [street(name, color)])

    load(FEED)
    photo("a", "black")
    before = answers(client)
    for change in (
        lambda: client.edit("jeans", color="green"),
        lambda: client.edit("shirt", category="jacket"),
        lambda: load("id,price\nbag,5\n", "prices.csv"),
        lambda: client.query(
            "MATCH (p:Product {collection: $collection, id: 'bag'}) SET p.price = 99", write=True
        ),
        lambda: load(FEED + "coat,camel coat,45\n"),
        lambda: load(FEED.replace("jeans,blue jeans,30\n", ""), sync=True),
        lambda: load(FEED),
        lambda: client.delete(products="skirt"),
        lambda: photo("b", "red"),
        lambda: photo("b", "green"),
        lambda: client.edit("a-0", reject=True),
        lambda: client.edit("a-0", undo=True),
        lambda: client.delete_photo(street("b").id),
    ):
        change()
        whole_reads.clear()
        with fgkg.connect(client.collection) as new:
            restored, warm = answers(new), answers(client)
        assert not whole_reads
        assert before != warm == restored == from_nothing(client)
        before = warm


def test_training_outfits_are_followed_too(client, whole_reads):
    def score(client):
        return client.complete([{"garment": "a-1"}], 5, category="pants")[0].score

    write_scenes(client.database, client.collection, [street("a"), street("b")])
    alone = score(client)
    whole_reads.clear()
    client.save_outfit([{"garment": id} for id in ("a-1", "a-2", "b-0")], "look")
    with fgkg.connect(client.collection) as new:
        assert alone != score(client) == pytest.approx(score(new))
    client.delete(outfits="look")
    assert score(client) == pytest.approx(alone) and not whole_reads


def test_what_the_log_does_not_tell_is_read_again(client, load):
    load(FEED)
    before = answers(client)
    client.query(
        "MATCH (p:Product {collection: $collection, id: 'jeans'}) SET p.title = 'pink jeans'", write=True
    )
    with fgkg.connect(client.collection) as new:
        assert before != answers(new) == answers(client) == from_nothing(client)


def test_a_log_that_went_another_way_tells_nothing(client, load):
    load(FEED)
    earlier = changes.read_state(client.database, client.collection)
    client.edit("tee", color="red")
    later = changes.read_state(client.database, client.collection)
    assert changes.changes_between(client.database, client.collection, earlier, later) == [
        f"Product/{client.collection}/tee"
    ]
    restored = earlier._replace(log="of a backup")
    assert changes.changes_between(client.database, client.collection, restored, later) is None


def test_what_is_deleted_leaves_the_index_and_a_collection_takes_its_log(client, load):
    load(FEED)
    client.warm_outfits()
    for deleted in (False, True):
        files = list(snapshot_folder(client.collection).rglob("*.npy"))
        assert files and any(b"red skirt" in file.read_bytes() for file in files) != deleted
        if not deleted:
            client.delete(products="skirt")
            client.warm_outfits()
    client.delete_collection()
    assert not snapshot_folder(client.collection).exists()
    left = "MATCH (e:FgkgChange) WHERE e.uids[0] CONTAINS $name RETURN e"
    assert not client.database.read(left, name=client.collection)


def test_outfits_score_the_same_in_threads_as_one_by_one(client, load, monkeypatch):
    load(FEED)
    outfits = [[top, other] for top in ("tee", "shirt") for other in ("jeans", "skirt", "boots", "bag")]
    client.save_outfit(["tee", "jeans", "boots"])
    monkeypatch.setattr(scorer, "_SCORED_AT_ONCE", 1)
    monkeypatch.setenv("FGKG_THREADS", "4")
    together = [one.score for one in client.compat(outfits)]
    assert together == pytest.approx([client.compat(outfit)[0].score for outfit in outfits], abs=1e-5)


def test_stored_items_and_sentences_need_no_torch(client, load):
    load(FEED)
    script = f"""
import fgkg, sys
client = fgkg.connect({client.collection!r})
client.compat(["tee", "jeans"], explain=True), client.complete(["tee"]), client.looks(occasion="office")
assert "torch" not in sys.modules
"""
    client.compat(["tee", "jeans"]), client.text_encoder.embed(["compiled"])
    subprocess.run([sys.executable, "-c", script], check=True)
