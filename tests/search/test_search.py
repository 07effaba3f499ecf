import json

import numpy as np
import pytest
from PIL import Image
from search.scenes import BOXES, direction, garment, ids, scene, store

from fgkg.domain.errors import InputError
from fgkg.domain.scene import Proposal
from fgkg.readers.photos import load_photo, photo_id
from fgkg.vision.pooling.whitening import whitened

FIVE = [
    scene("wanted", garment("jacket", "black"), garment("dress", "red", "floral"), embedding=direction(1)),
    scene("swapped", garment("jacket", "red", "floral"), garment("dress", "black"), embedding=direction(2)),
    scene("belted", garment("dress", "blue", score=0.99), garment("belt", "brown"), embedding=direction(3)),
    scene(
        "pocketed coat", garment("coat", "green", score=0.6, pocket=True, jacket=0.3), embedding=direction(4)
    ),
    scene(
        "pocketed skirt",
        garment("coat", "beige"),
        garment("skirt", "white", pocket=True),
        embedding=direction(5),
    ),
]


@pytest.fixture(scope="module")
def five(new_client):
    client = new_client()
    store(client, *FIVE)
    return client


def test_a_sentence_finds_its_own_photo_and_not_the_swapped_one(five):
    result = five.search("a black jacket over a floral dress")
    assert result.understood == "black jacket over floral dress"
    assert result[0].id == "wanted"
    assert result[0].score > 0.8 > 0.3 > result[1].score
    assert five.search("floral jacket over a black dress")[0].id == "swapped"


def test_a_hit_says_which_box_matched_which_object(five):
    graph = {
        "objects": [
            {"id": "j", "category": "Jackets", "color": "black"},
            {"id": "d", "category": "dress"},
            {"id": "h", "category": "hat"},
        ],
        "relations": [["d", "under", "j"]],
    }
    hit = five.search(graph=graph)[0]
    found = [(match.object, match.id, match.box, round(match.score, 2)) for match in hit.matches]
    assert found == [
        ("j", "wanted-0", BOXES["jacket"], 0.81),
        ("d", "wanted-1", BOXES["dress"], 0.9),
        ("h", None, None, 0),
    ]
    assert [(link.subject, link.predicate, link.score > 0.8) for link in hit.relations] == [
        ("j", "over", True)
    ]


def test_a_runner_up_class_is_found(five):
    hit = five.search("green jacket")[0]
    assert (hit.id, hit.matches[0].category) == ("pocketed coat", "coat")


def test_what_was_too_unlikely_to_write_still_counts(client):
    proposed = scene("proposed", garment("coat", "red"))
    rejected = scene("rejected", garment("coat", "red", pocket=True))
    pocket = Proposal(category="pocket", score=0.2, box=(80, 200, 120, 240))
    proposed.doubts = rejected.doubts = [pocket]
    store(client, scene("bare", garment("coat", "red")), proposed, rejected)
    client.edit("rejected-1", reject=True)
    first, second, third = client.search("coat with a pocket")
    assert (first.id, first.matches[1].box, first.matches[1].id) == ("proposed", pocket.box, None)
    assert second.score == third.score < first.score
    assert ids(client.search("coat", category="pocket")) == []


def test_two_objects_never_share_a_box(five):
    hit = next(hit for hit in five.search("a coat and a jacket") if hit.id == "pocketed coat")
    assert [match.id for match in hit.matches] == ["pocketed coat-0", None]


def test_parts_and_negation_belong_to_their_garment(five):
    assert five.search("coat with pockets")[0].id == "pocketed coat"
    assert five.search("coat without pockets")[0].id == "pocketed skirt"
    assert five.search("dress")[0].id == "belted"
    assert set(ids(five.search("dress without a belt", k=2))) == {"wanted", "swapped"}
    assert five.search("a dress that is not blue or black")[0].id == "wanted"


def test_the_list_stops_where_nothing_matches(five):
    assert ids(five.search("hat")) == []
    assert ids(five.search("pink coat")) == ["pocketed skirt", "pocketed coat"]
    assert ids(five.search("something green")) == ["pocketed coat"]
    assert "belted" not in ids(five.search("dress without a belt"))


def test_a_complete_graph_prefers_photos_with_nothing_else(five):
    graph = {"objects": [{"category": "coat"}]}
    assert five.search(graph=graph)[0].id == "pocketed skirt"
    assert five.search(graph=graph | {"complete": True})[0].id == "pocketed coat"


def test_filters_hold_for_one_garment(five):
    assert ids(five.search("jacket", category="dress", color="red")) == ["wanted"]
    assert ids(five.search("jacket", category="dress", color="black", attribute="flowery")) == []
    assert set(ids(five.search(category="outerwear", color=["green", "beige"]))) == {
        "pocketed coat",
        "pocketed skirt",
    }


def test_weights_decide_between_the_matrices_and_the_embedding(five):
    photo = FIVE[0].model_copy(update={"id": "new", "embedding": direction(3)})
    assert five.search(image=photo)[0].id == "belted"
    best, second = five.search(image=photo, weights={"embedding": 0}, k=2)
    assert (best.id, second.id, best.score) == ("wanted", "swapped", pytest.approx(1))
    assert second.similarities == pytest.approx({"objects": 1, "attributes": 0, "colors": 0})
    with pytest.raises(InputError, match="there is no weight 'shape'"):
        five.search(image=photo, weights={"shape": 1})


def test_without_products_a_category_finds_single_garments(client):
    store(
        client,
        scene(
            "near",
            garment("top", "red", embedding=direction(1)),
            garment("skirt", "red", embedding=direction(2)),
        ),
        scene("far", garment("skirt", "red", embedding=direction(1))),
    )
    street = scene(
        "street",
        garment("top", "red", embedding=direction(1)),
        garment("skirt", "red", embedding=direction(2)),
    )
    result = client.search(image=street, category="skirt")
    assert [[match.id for match in hit.matches] for hit in result] == [["near-1"], ["far-0"]]
    with pytest.raises(InputError, match="no hat was found in the photo; it shows top, skirt"):
        client.search(image=street, category="hat")


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"objects": [{"category": "jaket"}]}, "unknown category 'jaket'; the nearest are jacket"),
        (
            {"objects": [{"category": "dress", "color": "bleu"}]},
            "unknown colour 'bleu'; the nearest are blue",
        ),
        ({"objects": [{"id": "a"}], "relations": [["a", "over", "b"]]}, "a relation names 'b'"),
        ({"objects": [{"id": "a"}, {"id": "a"}]}, "two objects have the id 'a'"),
        ({"objects": [{"id": "a"}, {"id": "b"}], "relations": [["a", "near", "b"]]}, "'over' or 'above'"),
        (
            {"objects": [{"id": "a"}, {"id": "b"}], "relations": [["a", "has_part", "b"]]},
            "a garment and its part",
        ),
        ({"objects": [{"categroy": "dress"}]}, "categroy"),
        ({"objects": [{}] * 65}, "at most 64"),
        ({"objects": []}, "no objects"),
    ],
)
def test_a_bad_query_graph_is_explained(five, graph, message):
    with pytest.raises(InputError, match=message):
        five.search(graph=graph)


def test_the_command_prints_rows_and_draws_the_groundings(client, run, tmp_path):
    photo, query, sheet = tmp_path / "photo.png", tmp_path / "query.json", tmp_path / "sheet.png"
    Image.new("RGB", (300, 500), "white").save(photo)
    query.write_text(json.dumps({"objects": [{"category": "jacket"}]}))
    assert "is empty" in run("search", "dress", exit_code=1).stderr
    store(client, scene(photo_id(photo), garment("jacket", "black")).model_copy(update={"path": str(photo)}))

    (row,) = run.rows("search", "--graph", query, "--out", sheet)
    assert (row["path"], row["score"]) == (str(photo), pytest.approx(0.9))
    # The photo is scaled by 0.8 into a tile at (12 + 30, 46); the jacket's left edge is at 60.
    assert Image.open(sheet).getpixel((42 + 49, 46 + 150)) == (0x00, 0x72, 0xB2)
    assert (
        "Understood: black jacket, no hat" in run("search", "black", "jacket", "without", "a", "hat").stderr
    )
    assert client.search("jacket")[0]._repr_png_().startswith(b"\x89PNG")
    assert "no products" in run("search", "dress", "--max-price", 5, exit_code=1).stderr
    run("search", "dress", "--graph", query, exit_code=2)


@pytest.mark.models
def test_a_product_stands_for_its_photo_and_sells_one_garment(client, tmp_path):
    top, skirt = direction(1), direction(2)
    for name, worn in {"a": (top, skirt), "b": (-top, skirt + direction(3))}.items():
        path = tmp_path / f"{name}.png"
        Image.new("L", (300, 500), ord(name)).save(path)
        seen = scene(
            photo_id(path),
            garment("top", "red", embedding=worn[0]),
            garment("skirt", "blue", embedding=worn[1]),
            embedding=direction(4),
        )
        seen.path, seen.model, seen.outfits = (
            str(path),
            client.vision.model,
            [[one.id for one in seen.garments]],
        )
        store(client, seen)
    (tmp_path / "products.csv").write_text("id,image,category\nT,a.png,top\nS,b.png,skirt\n")
    client.ingest(tmp_path / "products.csv")

    assert [(hit.kind, hit.id) for hit in client.search("blue skirt")] == [("product", "S")]
    (hit,) = client.search(image=tmp_path / "a.png", category="skirt")
    query, product = (whitened(one / np.linalg.norm(one)) for one in (skirt, skirt + direction(3)))
    assert (hit.id, hit.similarities["embedding"]) == ("S", pytest.approx(query @ product, abs=0.05))
    shopped = [(result.garment.category, ids(result)) for result in client.shop(tmp_path / "a.png")]
    assert shopped == [("top", ["T"]), ("skirt", ["S"])]
    assert [ids(result) for result in client.shop(tmp_path / "a.png", category="bottoms")] == [["S"]]


@pytest.mark.models
def test_photos_with_only_an_embedding_are_found_by_words_and_by_photo(client, shared):
    paths = [shared / "ccp" / "photos" / f"{name}.jpg" for name in ("0001", "0002")]
    photos = [load_photo(path) for path in paths]
    vectors = client.vision.encoder.embed(
        [Image.new("RGB", (64, 64), "red"), *(photo.picture for photo in photos)]
    )
    stored = [
        scene(name, embedding=vector)
        for name, vector in zip(("red", "first", "second"), vectors, strict=True)
    ]
    store(client, *(one.model_copy(update={"model": None}) for one in stored))

    assert client.search("a blank red square")[0].id == "red"
    assert "red" not in ids(client.search("a woman in the street"))
    assert client.search(image=paths[1])[0].id == "second"
