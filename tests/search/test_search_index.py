"""The index follows the graph, on disk too. Its collections count as large from their first item."""

import shutil

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from search.scenes import direction, garment, ids, scene, store

import fgkg
from fgkg.domain.files import collection_folder
from fgkg.graph import changes
from fgkg.search.index import codes, follower, segment
from fgkg.search.index.table import Clause, IndexTable
from fgkg.search.terms import _packed

FEED = "id,title,price\ntee,white t-shirt,10\ncoat,black coat,20\njeans,blue jeans,30\n"


@pytest.fixture(autouse=True)
def large(monkeypatch):
    monkeypatch.setattr(changes, "LARGE", 1)
    monkeypatch.setattr(follower, "_MAX_UNSAVED", 4)
    monkeypatch.setattr(follower, "_PAGE", 2)
    monkeypatch.setattr(segment, "MAX_ROWS", 4)


@pytest.fixture
def whole_reads(monkeypatch):
    calls, read = [], follower.id_pages
    monkeypatch.setattr(follower, "id_pages", lambda *given: calls.append(given) or read(*given))
    return calls


def photo(number, color="black", category="coat"):
    worn = garment(category, color, score=0.9 - number / 100, embedding=direction(number))
    return scene(f"photo{number}", worn, garment("dress", "red"), embedding=direction(number))


def answers(client):
    queries = {"text": "black coat"}, {"image": photo(0)}, {"image": photo(0), "category": "coat"}
    return [{(hit.id, round(hit.score, 3)) for hit in client.search(k=30, **query)} for query in queries]


def from_nothing(client, tmp_path):
    with pytest.MonkeyPatch.context() as patch, fgkg.connect(client.collection) as fresh:
        patch.setattr(follower, "collection_folder", lambda *_: tmp_path / "indexes")
        shutil.rmtree(tmp_path / "indexes", ignore_errors=True)
        return answers(fresh)


def files_of(client):
    return list(collection_folder("indexes", client.collection).glob("search-*/*.np?"))


def test_a_warm_client_and_a_new_one_follow_each_change_by_the_log(client, load, whole_reads, tmp_path):
    store(client, *map(photo, range(9)))
    before = answers(client)
    for change in (
        lambda: client.edit("photo1-0", color="green"),
        lambda: store(client, *map(photo, range(9, 14))),
        lambda: store(client, photo(2, category="jacket")),
        lambda: client.edit("photo3-0", reject=True),
        lambda: client.edit("photo3-0", undo=True),
        lambda: client.delete_photo("photo4"),
        lambda: load(FEED),
        lambda: client.edit("coat", color="red"),
        lambda: load(FEED.replace("coat,black coat,20\n", ""), sync=True),
        lambda: load(FEED),
        lambda: client.delete(products="coat"),
    ):
        whole_reads.clear()
        change()
        with fgkg.connect(client.collection) as new:
            restored, warm = answers(new), answers(client)
        assert not whole_reads
        assert before != warm == restored == from_nothing(client, tmp_path)
        before = warm


def test_a_change_in_cypher_counts_after_a_reindex(client):
    store(client, *map(photo, range(6)))
    assert ids(client.search(image=photo(0), weights={"embedding": 100}, k=1)) == ["photo0"]
    by_hand = """MATCH (i:Image {collection: $collection, id: 'photo5'})-[:SHOWS]->(g {category: 'coat'})
    SET g.category = 'cape', i.embedding = $vector"""
    vector = direction(99)
    client.database.write(
        lambda tx: tx.run(by_hand, collection=client.collection, vector=list(vector)).consume()
    )
    assert client.reindex() == 6
    assert ids(client.search("cape", k=1)) == ["photo5"]
    table = client._search_index().tables("Image")["Image"]
    assert table.cosines(np.flatnonzero(table.alive), vector).max() == pytest.approx(1, abs=0.01)


def test_what_is_deleted_leaves_the_files_at_once(client):
    store(client, *map(photo, range(6)))
    client.warm_search()
    store(client, *map(photo, range(1, 4), ["white"] * 3, strict=True))  # its old rows stay on disk, dead
    client.warm_search()
    assert any(b"photo1" in file.read_bytes() for file in files_of(client))
    client.delete_photo("photo1")
    assert files_of(client) and not any(b"photo1" in file.read_bytes() for file in files_of(client))
    client.delete_collection()
    assert not files_of(client)


@pytest.mark.parametrize("pattern", ["*.npy", "*.npz"])
def test_damaged_files_are_built_again(client, pattern):
    store(client, *map(photo, range(6)))
    before = answers(client)
    for file in (file for file in files_of(client) if file.match(pattern)):
        start = file.read_bytes()[:200]
        file.unlink()
        file.write_bytes(start)
    with fgkg.connect(client.collection) as new:
        assert answers(new) == before


def test_a_warm_client_saves_all_again_after_the_files_were_deleted(client, whole_reads):
    store(client, *map(photo, range(9)))
    client.warm_search()
    shutil.rmtree(collection_folder("indexes", client.collection))
    store(client, *map(photo, range(9, 12)))
    whole_reads.clear()
    warm = answers(client)
    with fgkg.connect(client.collection) as new:
        assert answers(new) == warm and not whole_reads


def test_a_folder_that_cannot_be_written_only_makes_it_slower(client, tmp_path, monkeypatch, caplog):
    store(client, *map(photo, range(6)))
    (tmp_path / "file").touch()
    monkeypatch.setattr(follower, "collection_folder", lambda *_: tmp_path / "file" / "indexes")
    assert ids(client.search("black coat", k=2)) == ["photo0", "photo1"]
    assert "search index was not saved" in caplog.text


@pytest.mark.models
def test_a_photo_is_a_hit_of_its_own_only_while_no_product_has_it(client, load, tmp_path):
    def kinds():
        return [hit.kind for hit in client.search("black coat")]

    (tmp_path / "photos").mkdir()
    path = shutil.copy(ROOT / "examples" / "photos" / "black-coat.jpg", tmp_path / "photos")
    client.ingest(tmp_path / "photos")
    assert kinds() == ["photo"]
    load(f"id,title,image\ncoat,Coat,{path}\n")
    assert kinds() == ["product"]
    load("id,title,image\ncoat,Hat,\n")
    assert kinds() == ["photo"]


def test_codes_give_cosines_to_a_hundredth_and_near_ones_better():
    random = np.random.default_rng(0)
    # As in real embeddings, a few numbers are far larger than the rest.
    vectors = random.normal(size=(700, 768)).astype(np.float32) + 15 * (np.arange(768) % 200 == 0)
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    encoded, rows = codes.encode(vectors), np.arange(700)
    assert np.std(codes.cosines(*encoded, rows, direction(1)) - vectors @ direction(1)) < 0.005
    assert codes.cosines(*encoded, rows, 3 * vectors[5])[5] == pytest.approx(1, abs=1e-4)
    assert np.isnan(codes.cosines(*codes.encode(0 * vectors), rows, vectors[0])).all()


TERMS = st.dictionaries(st.sampled_from("abc"), st.sampled_from([0.25, 0.5, 1.0]))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("pqrstué"), st.none() | TERMS, max_size=4)))
def test_a_table_holds_the_latest_terms_of_each_item(batches):
    table, latest = IndexTable(), {}
    for number, batch in enumerate(batches):
        kept = {uid: terms for uid, terms in batch.items() if terms is not None}
        vectors = codes.encode(np.ones((len(kept), 2), np.float32))
        new = segment.Segment.of(list(kept), list(map(_packed, kept.values())), *vectors)
        table = table.replacing(segment.keys_of(batch), [new])
        table = table.compacted() if number % 2 else table
        latest = {uid: terms for uid, terms in (latest | batch).items() if terms is not None}
    rows = np.flatnonzero(table.alive)
    totals = table.total([Clause({"a": 1, "b": 0.5}, np.positive), Clause({"c": 1}, np.negative)])[rows]
    wanted = {uid: max(one.get("a", 0), one.get("b", 0) / 2) - one.get("c", 0) for uid, one in latest.items()}
    assert len(rows) == len(latest)
    assert dict(zip(table.uids(rows), totals, strict=True)) == pytest.approx(wanted, abs=1e-4)
