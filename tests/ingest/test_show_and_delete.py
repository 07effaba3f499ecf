from pathlib import Path

import pytest
from builders import count, garment, scene, snapshot, street, write_labelled_photos, write_photo
from PIL import Image

from fgkg.ingest.writes.scenes import write_scenes
from fgkg.ingest.writes.settle import settle


@pytest.fixture
def labelled(client, tmp_path):
    client.ingest(annotations=write_labelled_photos(tmp_path, [1, 2]))
    return tmp_path


def test_show_prints_a_tree(client, run):
    write_scenes(client.database, client.collection, [street("a")])
    lines = run("show", street("a").id[:8]).stdout.splitlines()
    assert lines[1:6] == [
        "└── outfit 1",
        "    ├── coat 0.90  a-0",
        "    │   ├── colours: black 75% #101010",
        "    │   ├── attributes: plain",
        "    │   ├── over: top",
    ]
    (record,) = run.rows("show", street("a").id)
    assert [found["category"] for found in record["garments"]] == ["coat", "top", "pants"]
    assert len(run("show", street("a").id, "--format", "csv").stdout.splitlines()) == 6
    assert "ingest it first" in run("show", "nothing.jpg", exit_code=1).stderr


def test_show_draws_but_never_over_the_photo(run, labelled):
    run("show", labelled / "1.png", "--out", labelled / "drawn.png")
    assert Image.open(labelled / "drawn.png").width >= 32
    assert (
        "the photo itself" in run("show", labelled / "1.png", "--out", labelled / "1.png", exit_code=1).stderr
    )


def test_deleting_an_image_takes_all_that_is_its_own(client, run, labelled):
    assert run.rows("delete", labelled / "1.png") == [{"images": 1, "products": 0, "outfits": 0}]
    assert [count(client, label) for label in ("Image", "Garment", "Part", "Outfit", "File")] == [
        1,
        2,
        1,
        1,
        1,
    ]
    assert client.query("worn-with", category="coat")[0]["outfits"] == 1
    assert (labelled / "1.png").exists()
    assert client.delete(labelled).images == 1
    assert count(client, "Feed") == 0


@pytest.mark.models
def test_deleting_an_upload_takes_its_file(client, run, tmp_path):
    (uploaded,) = client.upload([("mine.png", write_photo(tmp_path / "mine.png", 1).read_bytes())])
    assert Path(uploaded.scene.path).is_file()
    run("delete", "mine.png")
    assert not Path(uploaded.scene.path).exists()
    assert (tmp_path / "mine.png").is_file()


def test_an_unknown_name_deletes_nothing(client, run, labelled):
    assert "no product 'x'" in run("delete", labelled / "1.png", "--product", "x", exit_code=1).stderr
    run("delete", exit_code=2)
    run("delete", "", exit_code=1)
    run("delete", "--all", input="n\n", exit_code=1)
    assert count(client, "Image") == 2


def test_deleting_products_and_outfits(client, tmp_path):
    (tmp_path / "shop.csv").write_text("id,title,category\nA,Wool coat,coat\nB,Jeans,pants\nC,Cap,hat\n")
    (tmp_path / "looks.jsonl").write_text(
        '{"id": "one", "items": ["A", "B"]}\n{"id": "two", "items": ["A", "C"]}\n'
    )
    client.ingest(tmp_path / "looks.jsonl", tmp_path / "shop.csv")
    assert client.delete(outfits="one").outfits == 1
    assert [row["category"] for row in client.query("worn-with", category="coat")] == ["hat"]
    assert client.delete(products=["A", "C"]).products == 2
    assert (count(client, "Product"), count(client, "Outfit")) == (1, 0)


def test_deleting_a_collection_leaves_nothing_of_it_and_all_of_the_others(client, new_client, run, labelled):
    other = new_client()
    own_term = f"own {client.collection}"
    write_scenes(
        client.database, client.collection, [street("a"), scene("b", [garment("b", own_term, (0, 0, 9, 9))])]
    )
    write_scenes(other.database, other.collection, [street("a")])
    settle(other.database, other.collection)
    before = snapshot(other)
    assert run.rows("delete", "--all", "--yes")[0]["images"] == 4
    assert snapshot(client) == []
    assert not client.query("MATCH (n:Fgkg {name: $name}) RETURN n", name=own_term, all_collections=True)
    assert snapshot(other) == before
