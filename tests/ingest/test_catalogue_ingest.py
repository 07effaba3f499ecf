import json
from pathlib import Path

import pytest
from builders import count, snapshot, street, vector, write_photo

from fgkg.ingest.writes.scenes import write_scenes
from fgkg.readers.photos import photo_id

SHOP = Path(__file__).resolve().parents[2] / "examples" / "shop"
RANGE = """id,title,category,color,price,fabric
01,Tee,T-shirts,Navy,10,cotton
02,Slim,Jeans,,20,
03,Mac,Coats,,30,
"""


def products(client, columns="p.id"):
    found = client.query(
        f"MATCH (p:Product {{collection: $collection}}) RETURN [{columns}] AS row ORDER BY p.id"
    )
    return [row["row"] if "," in columns else row["row"][0] for row in found]


def seen(client, path, seed, name="a", **fields):
    """A photo that the graph already holds, as the present model's work."""
    write_photo(path, seed)
    known = {"id": photo_id(path), "path": str(path), "model": client.vision.model}
    scene = street(name, **fields).model_copy(update=known)
    write_scenes(client.database, client.collection, [scene])
    return scene


def test_a_catalogue_is_stored_once(client, load):
    assert load(RANGE).counts == {"products added": 3}
    facts = "p.category, p.color, p.price, p.x_fabric, [(p)-[r:HAS_COLOR]->(c) | c.name + ' ' + r.source]"
    assert products(client, facts)[0] == ["top", "Navy", 10, "cotton", ["blue catalogue"]]
    assert products(client, "[(p)-[:IS_A]->(c) | c.name]") == [["top"], ["pants"], ["coat"]]
    before = snapshot(client), client.database.revision(client.collection)
    assert load(RANGE).counts == {"products unchanged": 3}
    assert (snapshot(client), client.database.revision(client.collection)) == before


def test_a_blank_cell_clears_and_a_missing_column_keeps(client, load):
    load(RANGE)
    load("id,price\n01,7\n02,8\n", "prices.csv")
    assert products(client, "p.title, p.category, p.color, p.price, p.x_fabric")[0] == [
        "Tee",
        "top",
        "Navy",
        7,
        "cotton",
    ]
    load("id,title,color,fabric\n01,Tee,,\n", sync=True)
    assert products(client, "p.category, p.color, p.x_fabric, COUNT { (p)-[:HAS_COLOR]->() }") == [
        ["top", None, None, 0]
    ]


def test_a_product_appears_as_the_garment_on_sale_and_a_new_price_runs_no_model(client, load, tmp_path):
    seen(client, tmp_path / "a.png", 1)
    load("id,category,price,image\ntee,top,10,a.png\nchinos,pants,20,a.png\n")
    assert products(client, "[(p)-[:APPEARS_AS]->(g) | g.id]") == [["a-2"], ["a-1"]]
    assert products(client, "p.embedding")[1] == pytest.approx(vector("a-1"))
    summary = load("id,category,price,image\ntee,top,5,a.png\nchinos,pants,20,a.png\n")
    assert summary.counts == {"photos unchanged": 1, "products changed": 1, "products unchanged": 1}


def test_progress_never_goes_back(client, tmp_path, monkeypatch):
    monkeypatch.setattr("fgkg.ingest.products._PER_TRANSACTION", 1)
    for number in range(3):
        seen(client, tmp_path / f"{number}.png", number, name=str(number))
    (feed := tmp_path / "feed.csv").write_text("id,image\n" + "".join(f"p{n},{n}.png\n" for n in range(3)))
    counts = []
    client.ingest(feed, report=lambda stage, done, total: counts.append(done))
    assert counts == sorted(counts) and counts[-1] == 3


def test_a_new_prediction_reaches_the_product_but_not_what_the_shop_said(client, load, tmp_path):
    seen(client, tmp_path / "a.png", 1)
    load("id,category,color,image\n1,coat,,a.png\n2,coat,Camel,a.png\n")
    seen(client, tmp_path / "a.png", 1, coat_color="green")
    assert products(client, "[(p)-[:HAS_COLOR]->(c) | c.name]") == [["green"], ["beige"]]


def test_a_replaced_photo_goes_and_an_unreadable_one_stays(client, load, tmp_path):
    seen(client, tmp_path / "a.png", 1)
    load("id,category,image\n1,coat,a.png\n")
    (tmp_path / "a.png").unlink()
    (skipped,) = load("id,category,image\n1,coat,a.png\n").skipped
    assert skipped.where.endswith("feed.csv:2")
    assert products(client, "[(p)-[:APPEARS_AS]->(g) | g.id]") == [["a-0"]]
    seen(client, tmp_path / "b.png", 2, "b")
    load("id,category,image\n1,coat,b.png\n")
    assert (products(client, "[(p)-[:APPEARS_AS]->(g) | g.id]"), count(client, "Image")) == ([["b-0"]], 1)


def test_sync_removes_only_what_left_this_file(client, load):
    load(RANGE)
    load("id,title\n03,Mac\n04,Cap\n", "other.csv")
    shorter = "id,title\n01,Tee\n"
    assert load(shorter, sync=True, dry_run=True).counts["products removed"] == 1
    load(shorter)
    assert products(client) == ["01", "02", "03", "04"]
    load(shorter, sync=True)
    assert products(client) == ["01", "03", "04"]


@pytest.mark.parametrize(
    "broken",
    [
        "",
        "id,title\n",
        "<html>502</html>",
        "id,title,price\n01,Tee,10\n02,Slim,soon\n03,Mac,30\n",
        'id,title,price\n01,Tee,10\n02,"Sl',
        "id,title,price\n01,Tee,10\n02,Sl",
    ],
)
def test_sync_loses_nothing_to_a_broken_file(client, load, broken):
    load(RANGE)
    assert load(broken, sync=True).skipped
    assert products(client) == ["01", "02", "03"]


def test_a_dry_run_shows_the_mapping_and_writes_nothing(client, run):
    result = run("ingest", SHOP / "outfits.jsonl", SHOP / "products.csv", "--dry-run", "--format", "csv")
    assert "Trainers -> shoe (1)" in result.stderr
    assert {"products added,18", "outfits added,6"} <= set(result.stdout.splitlines())
    assert snapshot(client) == []


def test_two_shops_share_nothing(client, new_client, load, tmp_path):
    load(RANGE)
    before, other = snapshot(client), new_client()
    (tmp_path / "feed.csv").write_text("id,title\n01,Hat\n")
    other.ingest(tmp_path / "feed.csv", sync=True)
    other.delete_collection()
    assert (snapshot(client), snapshot(other)) == (before, [])


def worn_with(client):
    cypher = "MATCH (a)-[w:WORN_WITH {collection: $collection}]->(b) WHERE a.name < b.name"
    return {
        (row["a"], row["b"]): row["n"]
        for row in client.query(f"{cypher} RETURN a.name AS a, b.name AS b, w.count AS n")
    }


def test_outfits_make_the_fashion_graph_and_test_outfits_do_not(client, load):
    load(RANGE)
    summary = load(
        '["01", "02"]\n["02", "01"]\n["01", "09"]\n["01"]\n["01", {"text": "red skirt"}]\n', "a.jsonl"
    )
    assert [(skip.where[-9:], skip.cause[:23]) for skip in summary.skipped] == [
        ("a.jsonl:3", "item 2: no product '09'"),
        ("a.jsonl:4", "an outfit needs at leas"),
    ]
    assert worn_with(client) == {("pants", "top"): 1, ("skirt", "top"): 1}
    load('["01", "03"]\n["01", "02"]\n', "test.jsonl")
    assert (worn_with(client), count(client, "Outfit")) == ({("pants", "top"): 1, ("skirt", "top"): 1}, 3)

    load('["02", "03"]\n', "a.jsonl", sync=True)
    assert ("skirt", "top") not in worn_with(client)
    assert products(client) == ["01", "02", "03"]


def test_an_outfit_may_name_a_sku_or_a_garment(client, load, tmp_path):
    seen(client, tmp_path / "a.png", 1)
    load("id,item_group_id,color\ns,G,Red\nm,G,Red\n")
    load('{"id": "look", "items": ["m", {"garment": "a-2"}]}', "a.json")
    cypher = "MATCH (:Outfit {collection: $collection, id: 'look', split: 'train'})-[:CONTAINS]->(n)"
    assert sorted(row["id"] for row in client.query(f"{cypher} RETURN n.id AS id")) == ["G:red", "a-2"]


def test_polyvore_sets_give_products_and_outfits(client, load):
    items = [
        {
            "index": 1,
            "name": "chunky knit",
            "price": -1.0,
            "categoryid": 18,
            "image": "http://shop.example/1",
        },
        {"index": 3, "name": "concealer", "price": 28.0, "categoryid": 188},
    ]
    summary = load(json.dumps([{"set_id": "9", "items": items}]), "train_no_dup.json", download=False)
    assert summary.counts == {"photos not downloaded": 1, "products added": 2, "outfits added": 1}
    assert products(client, "p.id, p.category, p.price") == [["9_1", "cardigan", None], ["9_3", None, 28]]


def test_test_questions_are_never_stored(load):
    (skipped,) = load('{"outfit": ["01", "02"], "compatible": true}\n', "compat.jsonl").skipped
    assert "test questions" in skipped.cause
