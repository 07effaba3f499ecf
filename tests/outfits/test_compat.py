"""`fgkg compat`, with the shipped models."""

import json
from collections import Counter
from pathlib import Path

import pytest
from builders import garment, scene, street, vector
from PIL import Image
from sklearn.metrics import roc_auc_score
from small_shop import COLORS, LOOK, MODELS, load_shop, score, write_json

import fgkg
from fgkg.domain.errors import InputError
from fgkg.graph.database import rows as run_in
from fgkg.graph.identity import uid
from fgkg.ingest.writes.scenes import write_scenes

pytestmark = pytest.mark.models

PHOTOS = Path(__file__).resolve().parents[2] / "examples" / "photos"


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    return load_shop(new_client(), tmp_path_factory.mktemp("shop"))


@pytest.mark.parametrize("model", MODELS)
def test_one_row_per_outfit_in_order(shop, run, tmp_path, model):
    outfits = [
        {"id": "mine", "items": LOOK},
        LOOK[::-1],
        ["red-dress", {"text": "silk kimono", "category": "kimono"}, "red-earrings", "white-earrings"],
    ]
    file = write_json(tmp_path, outfits, "outfits.jsonl")
    rows = run.rows("compat", file, "--model", model, "--collection", shop.collection)
    assert [row["outfit"] for row in rows] == ["mine", "2", "3"]
    assert all(0 < row["score"] < 1 and row["reason"] is None for row in rows)
    assert rows[0]["score"] == pytest.approx(rows[1]["score"], abs=1e-5)
    assert rows[2]["score"] == pytest.approx(score(shop, outfits[2], model=model), abs=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_what_cannot_be_worn_together_scores_low_and_says_why(shop, model):
    trousers, shoes, layered = shop.compat(
        [
            ["black-shirt", "black-jeans", {"text": "black trousers"}],
            ["black-dress", "black-boots", "white-boots"],
            [{"text": "black skirt"}, {"text": "black leggings"}],
        ],
        model=model,
    )
    assert trousers.score < 0.2 and "black-jeans, black trousers" in trousers.reason
    assert shoes.score < 0.2 and "one pair of shoes" in shoes.reason
    assert layered.reason is None


def test_a_stated_category_holds_for_its_own_outfit_alone(shop):
    relabelled, plain = shop.compat(
        [[{"product": "red-bag", "category": "shoes"}, "red-boots"], ["red-bag", "red-boots"]]
    )
    assert "red-bag, red-boots" in relabelled.reason and plain.reason is None


def test_text_needs_no_database(monkeypatch):
    monkeypatch.setenv("NEO4J_URI", "not-a-server")
    beach = [{"text": text} for text in ("floral bikini top", "denim shorts", "straw beach bag")]
    with fgkg.connect() as client:
        summer, winter = client.compat(
            [[*beach, {"text": "flat sandals"}], [*beach, {"text": "fur lined snow boots"}]]
        )
    assert summer.score > winter.score


def test_the_default_tells_real_polyvore_outfits_from_their_titles(client, shared):
    def lines(name):
        return [json.loads(line) for line in (shared / "polyvore" / name).read_text().splitlines()]

    titles = {product["id"]: product["title"] for product in lines("products.jsonl")}
    questions = lines("compat.jsonl")[:1000]
    scores = [
        scored.score
        for scored in client.compat([[{"text": titles[id]} for id in q["outfit"]] for q in questions])
    ]
    assert roc_auc_score([question["compatible"] for question in questions], scores) > 0.68
    assert 0.35 < sum(scores) / len(scores) < 0.65


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('["black-shirt", "red-bag"]\n["red-bag", "nope"]', "bad.jsonl:2: item 2: no product 'nope'"),
        ('[{"garment": "g"}, "red-bag"]', "bad.jsonl:1: item 1: no garment 'g'"),
        ('\n["black-shirt"]', "bad.jsonl:2: an outfit needs two items"),
        ('["black-shirt", "red-bag"]\n["black-shirt",', "bad.jsonl:2: not valid JSON"),
        ('["red-bag", {"image": "gone.jpg"}]', "bad.jsonl:1: item 2: "),
    ],
)
def test_errors_name_the_place(shop, run, tmp_path, content, message):
    (tmp_path / "bad.jsonl").write_text(content)
    result = run("compat", tmp_path / "bad.jsonl", "--collection", shop.collection, exit_code=1)
    assert message in result.stderr and not result.stdout


def test_a_wrong_model_is_an_error(shop, tmp_path):
    with pytest.raises(InputError, match="pairnet, ngnn, hypergraph"):
        shop.compat(LOOK, model="best")
    with pytest.raises(fgkg.FgkgError, match="cannot read weights"):
        shop.compat(LOOK, model=write_json(tmp_path, LOOK))


@pytest.mark.parametrize("model", MODELS)
def test_the_explanation_comes_from_the_model_that_scored(shop, model):
    outfit = [*LOOK, "green-bag"]
    scored = shop.compat(outfit, model=model, explain=True)[0]
    explanation = scored.explanation
    rests = [outfit[:place] + outfit[place + 1 :] for place in range(4)]
    without = [one.score for one in shop.compat(rests, model=model)]
    assert [node.score_without for node in explanation.nodes] == pytest.approx(without, abs=1e-5)
    assert without[explanation.weakest] == max(without)
    kind = outfit[explanation.weakest].split("-")[1]
    swaps = {
        f"{c}-{kind}": score(shop, [*rests[explanation.weakest], f"{c}-{kind}"], model=model)
        for c in COLORS[:3]
    }
    best = max(swaps, key=swaps.get)
    assert (explanation.swap and explanation.swap.id) == (best if swaps[best] > scored.score + 1e-6 else None)
    roles = Counter(node.role for node in explanation.nodes)
    assert roles == ({"key": 2, "mediator": 2} if model == "hypergraph" else {"item": 4})
    assert len(explanation.edges) == (10 if model == "hypergraph" else 12)


def test_a_clash_is_explained_by_one_of_its_items_and_drawn(shop, run, tmp_path):
    file = write_json(tmp_path, [*LOOK, "white-jeans"])
    [row] = run.rows(
        "compat", file, "--explain", "--out", tmp_path / "a.png", "--collection", shop.collection
    )
    assert row["weakest"].endswith("jeans") and not row["swap"].endswith("jeans")
    assert row["explanation"]["clashing"] == [1, 3]
    assert row["swap_score"] > row["score"]
    assert Image.open(tmp_path / "a.png").width > 5 * 180


def write(client, cypher, **parameters):
    client.database.change(
        client.collection, lambda tx: run_in(tx, cypher, collection=client.collection, **parameters)
    )


SET = "MATCH (n:Fgkg {collection: $collection, id: $id}) SET "
RECOLOR = """
MATCH (n:Fgkg {collection: $collection, id: $id}), (pink:Color {name: 'pink'})
CALL (n) { MATCH (n)-[old:HAS_COLOR]->() DELETE old }
CREATE (n)-[:HAS_COLOR {share: 1.0}]->(pink)
"""


def load_pictured_shop(client, folder):
    load_shop(client, folder)
    for id in [*LOOK, "red-bag", "white-shirt"]:
        key, values = uid("Product", client.collection, id), vector(id).tolist()
        write(client, "MATCH (p:Fgkg {uid: $uid}) SET p.embedding = $values", uid=key, values=values)


def test_storing_an_outfit_changes_neither_its_score_nor_its_explanation(client, tmp_path):
    load_pictured_shop(client, tmp_path)
    shoes = [garment(side, "shoe", (x, 350, x + 40, 400)) for side, x in (("left", 40), ("right", 100))]
    write_scenes(client.database, client.collection, [scene("shoes", shoes)])
    client.ingest(write_json(tmp_path, ["black-shirt", "black-jeans", "white-shirt"], "other.json"))
    base = ["black-shirt", "black-jeans"]
    left, right = {"garment": "left"}, {"garment": "right"}
    cases = [
        (LOOK, LOOK[::-1]),
        ([*base, {"text": "gold hoop earrings"}],) * 2,
        ([*base, {"product": "red-bag", "category": "hat"}],) * 2,
        ([*base, left, right], [right, *base]),
    ]
    for number, (stored, asked) in enumerate(cases):
        [before] = client.compat(asked, explain=True)
        twice = [{"id": f"{number}{copy}", "items": stored} for copy in "ab"]
        assert not client.ingest(write_json(tmp_path, twice, f"looks{number}.jsonl")).skipped
        [after] = client.compat(asked, explain=True)
        assert after.score == pytest.approx(before.score, abs=1e-5)
        without = [[node.score_without for node in one.explanation.nodes] for one in (before, after)]
        assert without[1] == pytest.approx(without[0], abs=1e-5)
    asked = [LOOK, base, [*base, "red-bag"]]
    alone = [score(client, outfit) for outfit in asked]
    assert [one.score for one in client.compat(asked)] == pytest.approx(alone, abs=1e-5)


def test_storing_an_outfit_does_not_change_its_score_in_complete(client, tmp_path):
    load_pictured_shop(client, tmp_path)
    before = score(client, LOOK)
    client.ingest(write_json(tmp_path, LOOK))
    scores = {one.id: one.score for one in client.complete(LOOK[:2], category="shoes")}
    assert scores["red-boots"] == pytest.approx(before, abs=1e-5)


@pytest.mark.parametrize(
    ("id", "cypher"),
    [
        ("black-shirt", RECOLOR),
        ("a-2", RECOLOR),
        ("black-shirt", SET + "n.category = 'coat'"),
        ("black-shirt", SET + "n.title = 'sequin blouse'"),
        ("black-shirt", SET + "n.embedding = n.embedding[..700] + [x IN n.embedding[700..] | -x]"),
        ("a-2", SET + "n.embedding = null"),
    ],
    ids=["colour", "garment's colour", "category", "title", "embedding", "no embedding"],
)
def test_a_change_made_in_cypher_counts(client, tmp_path, id, cypher):
    load_pictured_shop(client, tmp_path)
    write_scenes(client.database, client.collection, [street("a")])
    outfit = ["black-shirt", {"garment": "a-2"}, "red-boots"]
    before = score(client, outfit)
    write(client, cypher, id=id)
    with fgkg.connect(client.collection) as cold:
        assert before != pytest.approx(score(client, outfit), abs=1e-4)
        assert score(client, outfit) == pytest.approx(score(cold, outfit), abs=1e-5)


def test_the_cache_scores_as_the_named_querys_subgraph_does(client, tmp_path):
    load_pictured_shop(client, tmp_path)
    write_scenes(client.database, client.collection, [street("a")])
    looks = [LOOK, [*LOOK, "red-bag"], ["white-shirt", "black-jeans", {"garment": "a-0"}]]
    client.ingest(write_json(tmp_path, looks, "train.jsonl"))
    for ids in (LOOK, ["a-0", "black-jeans", "red-bag"], ["black-jeans", "white-jeans"]):
        graph = client.outfit_subgraph(ids)
        items = [{"garment": id} if id.startswith("a-") else id for id in ids]
        for model in MODELS:
            [direct], [cached] = client.compat(graph, model=model), client.compat(items, model=model)
            assert direct.score == pytest.approx(cached.score, abs=1e-5) and direct.reason == cached.reason


def test_a_subgraph_holds_the_items_facts_and_can_be_changed(client, run, tmp_path):
    load_pictured_shop(client, tmp_path)
    write_scenes(client.database, client.collection, [street("a")])
    client.ingest(write_json(tmp_path, LOOK))
    graph = client.outfit_subgraph(["a-0", "black-jeans"])
    assert graph.validate() and graph["item"].id == ["a-0", "black-jeans", "black-shirt", "red-boots"]
    assert graph["item"].given.tolist() == [True, True, False, False]
    assert graph["part"].name == ["pocket"] and "plain" in graph["attribute"].name
    assert graph["worn_with"].num_edges > 0 and graph["outfit"].num_nodes == 1
    rows = run.rows("query", "outfit-subgraph", "-p", "ids=a-0,black-jeans")
    assert [row["id"] for row in rows] == graph["item"].id
    before = score(client, graph)
    graph["color"].name = ["pink" for _ in graph["color"].name]
    graph["has_color"].predicted[:] = False
    assert score(client, graph) != pytest.approx(before, abs=1e-4)
    with pytest.raises(InputError, match="no product or garment 'nope'"):
        client.outfit_subgraph(["a-0", "nope"])
    with pytest.raises(InputError, match="not laid out"):
        client.compat(type(graph)())


def test_test_outfits_change_no_score_and_training_outfits_do(client, tmp_path):
    load_pictured_shop(client, tmp_path)
    titles_only = score(client, ["white-bag", "black-coat"])
    before = {model: score(client, LOOK, model=model) for model in MODELS}
    client.ingest(write_json(tmp_path, [LOOK, [*LOOK, "red-bag"]], "test.jsonl"))
    write_scenes(client.database, client.collection, [street("a")])
    assert {model: score(client, LOOK, model=model) for model in MODELS} == before
    client.ingest(write_json(tmp_path, [[*LOOK, "white-bag", "black-coat"], LOOK], "train.jsonl"))
    assert score(client, LOOK) > before["pairnet"]
    assert score(client, ["white-bag", "black-coat"]) == titles_only
    assert score(client, LOOK, model="ngnn") == before["ngnn"]


def test_a_warm_client_sees_every_change(client, tmp_path):
    load_shop(client, tmp_path)
    client.warm_outfits()
    assert client.complete(LOOK, max_price=10)
    before = score(client, LOOK)
    load_shop(client, tmp_path, price=20)
    assert not client.complete(LOOK, max_price=10) and score(client, LOOK) == before
    client.edit("red-boots", category="pants")
    with fgkg.connect(client.collection) as cold:
        assert score(client, LOOK) == pytest.approx(score(cold, LOOK), abs=1e-5) and score(cold, LOOK) < 0.2
    client.delete(products="red-boots")
    with pytest.raises(InputError, match="no product 'red-boots'"):
        client.compat(LOOK)


def test_another_collections_items_are_unknown(shop, client):
    with pytest.raises(InputError, match="no product 'black-shirt'"):
        client.compat(LOOK)
    assert client.complete([{"text": "white shirt"}]) == []


def test_two_shoes_of_one_photo_count_once(client):
    shoes = [garment(side, "shoe", (x, 350, x + 40, 400)) for side, x in (("left", 40), ("right", 100))]
    other = scene("c", [garment("boot", "shoe", (0, 0, 200, 400))])
    write_scenes(client.database, client.collection, [street("a"), scene("b", shoes), other])
    top, left, right, boot = ({"garment": id} for id in ("a-1", "left", "right", "boot"))
    pair, single, two = client.compat([[top, left, right], [top, left], [top, left, boot]])
    assert pair.score == pytest.approx(single.score) and not pair.reason and two.reason
    found = client.complete([top])
    assert sorted(one.category for one in found) == ["coat", "pants", "shoe", "shoe"]
    assert found[0].path == "/photos/a.jpg" and found[0].box == (40, 200, 160, 400)


def test_photos_of_items_and_of_a_dressed_person(client):
    photos = [{"image": str(PHOTOS / name)} for name in ("white-t-shirt.jpg", "blue-jeans.jpg")]
    [scored] = client.compat([*photos, {"text": "white trainers"}], explain=True)
    assert [item.category for item in scored.explanation.items] == ["top", "pants", "shoe"]
    assert scored.score > 0.2
    [person] = client.compat(PHOTOS / "t-shirt-and-jeans.jpg", explain=True)
    assert {"top", "pants"} <= {item.category for item in person.explanation.items} and not person.reason
    with pytest.raises(InputError, match="no dressed person"):
        client.compat(PHOTOS / "blue-jeans.jpg")
