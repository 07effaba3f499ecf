"""`fgkg audit`, on the example pictures with faults put in."""

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image, ImageOps

from fgkg import InputError
from fgkg.audit import duplicates

PHOTOS = ROOT / "examples" / "photos"


def recolored(picture):
    return Image.merge("RGB", picture.split()[::-1])


@pytest.fixture(scope="module")
def client(new_client, tmp_path_factory):
    client, folder = new_client(), tmp_path_factory.mktemp("shop")
    dress = Image.open(PHOTOS / "floral-dress.jpg")
    ImageOps.scale(ImageOps.crop(dress, (20, 10, 5, 30)), 0.6).save(folder / "copy.jpg", quality=50)
    recolored(dress).save(folder / "blue.jpg")
    (folder / "feed.csv").write_text(f"""id,category,color,image
dress,dress,red,{PHOTOS}/floral-dress.jpg
dress-again,dress,red,copy.jpg
dress-blue,dress,blue,blue.jpg
jeans,shoes,blue,{PHOTOS}/blue-jeans.jpg
coat,coat,yellow,{PHOTOS}/black-coat.jpg
no-photo,hat,red,
""")
    client.ingest(folder / "feed.csv")
    return client


@pytest.mark.models
def test_it_finds_the_faults_and_nothing_else(run):
    rows = run.rows("audit")
    assert {(row["problem"], row["id"], row["stated"], row["seen"], row["other"]) for row in rows} == {
        ("duplicate", "dress-again", None, None, "dress"),
        ("category", "jeans", "shoe", "pants", None),
        ("color", "coat", "yellow", "black", None),
    }
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    assert run.rows("audit", "--limit", 1) == rows[:1]
    assert [row["id"] for row in run.rows("audit", "--category", "outerwear")] == ["coat"]


@pytest.mark.models
def test_what_a_person_confirmed_is_not_flagged_again(client):
    client.edit("coat", color="yellow")
    assert not client.audit("color")
    client.edit("coat", undo=True)
    assert len(client.audit("color")) == 1


def test_mistakes_are_named(new_client):
    with pytest.raises(InputError, match="no products"):
        new_client().audit()
    with pytest.raises(InputError, match="duplicate, category, color"):
        new_client().audit("price")


def test_copies_are_proposed_across_the_clusters_of_a_large_catalogue(monkeypatch):
    monkeypatch.setattr(duplicates, "_CLUSTER_SIZE", 100)
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1000, 256))
    vectors[500:] = vectors[:500] + random.normal(0, 0.1, (500, 256))
    found = duplicates._near_pairs(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    assert len(found) > 490 and found <= {(number, number + 500) for number in range(500)}
