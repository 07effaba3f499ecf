"""What a person did outlives a bad feed, a new model and an undo. The scenes here need no model."""

import pytest
from builders import count, garment, scene, snapshot, street, write_labelled_photos
from PIL import Image

from fgkg import InputError
from fgkg.graph.database import rows
from fgkg.ingest.writes.scenes import write_scenes

THREE = "id,title\nA,Merino jumper\nB,Slim jeans\nC,Ankle boots\n"


def predict(client, *scenes):
    write_scenes(client.database, client.collection, scenes or [street("a")])
    return client.scene(street("a").id)


def column(client, cypher, **parameters):
    return [next(iter(row.values())) for row in client.query(cypher, parameters)]


def products(client, value="p.id"):
    return column(client, f"MATCH (p:Product {{collection: $collection}}) RETURN {value} ORDER BY p.id")


def corrections(client):
    return sorted(
        (row["item"], row["field"], row["value"], row["present"]) for row in client.query("corrections")
    )


def attach_note(client, label, id=None):
    client.query(
        f"""MATCH (n:{label} {{collection: $collection}}) WHERE n.id = coalesce($id, n.id) WITH n LIMIT 1
        CREATE (:Note {{owner: $collection}})-[:ABOUT]->(n)""",
        id=id,
        write=True,
    )


def noted(client):
    """The label of each present node that has a note."""
    cypher = "MATCH (:Note {owner: $collection})-[:ABOUT]->(n:Fgkg) RETURN split(n.uid, '/')[0] AS label"
    return sorted(column(client, cypher))


def test_corrections_are_nodes_that_say_what_and_when(client):
    predict(client)
    client.edit("a-0", color="green", remove="plain")
    (first,) = column(client, "MATCH (c:Correction {collection: $collection, field: 'color'}) RETURN c.at")
    client.edit("a-0", name="Sunday coat")
    client.edit("a-2", reject=True)
    assert corrections(client) == [
        ("a-0", "color", "green", True),
        ("a-0", "name", "Sunday coat", True),
        ("a-0", "no-attribute", "plain", True),
        ("a-2", "rejected", True, False),
    ]
    assert first in [row["at"] for row in client.query("corrections")]
    assert column(client, "MATCH (g:Garment {collection: $collection, id: 'a-0'}) RETURN g.title") == [
        "Sunday coat"
    ]


@pytest.mark.parametrize(
    ("item", "change"),
    [
        ("a-0", {"category": "shoe", "color": "red", "add": "floral"}),
        ("a-0", {"reject": True}),
        ("a-1", {"remove": "stripe"}),
        ("a-0-1", {"category": "zipper"}),
        ("a-0-1", {"reject": True}),
    ],
)
@pytest.mark.parametrize("model", ["model-1", "coparse-1"])
def test_undo_restores_the_graph_with_no_model_and_no_file(client, item, change, model):
    predict(client, street("a", model=model))
    client.reindex()
    before = snapshot(client)
    client.edit(item, **change)
    assert snapshot(client) != before
    client.edit(item, undo=True)
    assert snapshot(client) == before


def test_undo_gives_the_latest_models_reading(client):
    predict(client)
    client.edit("a-0", color="green")
    predict(client, street("a", coat_color="red", model="model-2"))
    assert client.edit("a-0", undo=True).colors == ["red"]


def test_a_rejected_garment_comes_back_with_its_corrections_and_outfits(client):
    predict(client)
    client.edit("a-0", color="green")
    client.save_outfit(["a-0", "a-2"], "mine")
    client.edit("a-0", reject=True)
    stored = predict(client, street("a", model="model-2"))
    assert ([one.id for one in stored.garments], [one.id for one in stored.rejected]) == (
        ["a-1", "a-2"],
        ["a-0"],
    )
    assert (client.outfits()[0].absent, count(client, "Part")) == (["a-0"], 0)
    with pytest.raises(InputError, match="was rejected"):
        client.edit("a-0-0", reject=True)
    assert client.edit("a-0", undo=True).colors == ["green"]
    assert [item.id for item in client.outfits()[0].items] == ["a-0", "a-2"]
    assert client.scene(stored.id).outfits == [["a-0", "a-1", "a-2"]]


def test_own_edges_outlive_edits_and_new_predictions(client):
    predict(client)
    labels = ["Garment", "Image", "Landmark", "Outfit", "Part"]
    for label in labels:
        attach_note(client, label)
    client.edit("a-0", color="red")
    client.edit("a-1", reject=True)
    client.edit("a-1", undo=True)
    predict(client, street("a", model="model-2"))
    predict(client, scene("a", [garment("new", "hat", (0, 0, 9, 9))], model="model-3"))
    assert noted(client) == labels


def test_a_product_that_misses_a_night_returns_with_all_that_was_attached(client, load):
    load(THREE)
    load('{"id": "look", "items": ["A", "B", "C"]}', "look.json")
    client.edit("A", category="cardigan")
    attach_note(client, "Product", "B")
    before = snapshot(client)
    load("id,title\nC,Ankle boots\n", sync=True)
    assert (products(client), corrections(client)) == (["C"], [("A", "category", "cardigan", False)])
    assert [hit.id for hit in client.search(category="cardigan")] == []
    assert not load('{"id": "look", "items": ["A", "B", "C"]}', "look.json").skipped
    load(THREE, sync=True)
    assert (snapshot(client), noted(client)) == (before, ["Product"])


def test_only_what_holds_a_persons_work_is_kept_and_delete_removes_that_too(client, load):
    load(THREE)
    client.edit("A", color="red")
    client.query("MATCH (p:Product {collection: $collection, id: 'B'}) SET p.rating = 5", write=True)
    load("id,title\nD,Cap\n", sync=True)
    absent = "MATCH (n:Absent {collection: $collection}) RETURN n.id ORDER BY n.id"
    assert column(client, absent) == ["A", "B"]
    assert client.delete(products="A").products == 1
    assert (column(client, absent), corrections(client)) == (["B"], [])
    client.delete_collection()
    assert snapshot(client) == []


def test_a_photo_that_left_its_folder_returns_with_its_corrections(client, tmp_path):
    client.ingest(annotations=write_labelled_photos(tmp_path, [1, 2]))
    coat = client.show(tmp_path / "1.png").garments[0].id
    client.edit(coat, color="green")
    client.ingest(annotations=write_labelled_photos(tmp_path, [2]), sync=True)
    assert (count(client, "Image"), count(client, "Garment")) == (1, 2)
    client.ingest(annotations=write_labelled_photos(tmp_path, [1, 2]))
    assert client.show(tmp_path / "1.png").garments[0].colors[0].name == "green"
    client.ingest(annotations=write_labelled_photos(tmp_path, [2]), sync=True)
    assert (client.delete(tmp_path / "1.png").images, corrections(client)) == (1, [])


@pytest.mark.parametrize("copy_first", [False, True])
def test_a_photo_saved_again_keeps_its_corrections_also_beside_a_copy(client, tmp_path, copy_first):
    def ingest():
        client.ingest(annotations=write_labelled_photos(tmp_path, [1, 2]))

    ingest()
    (tmp_path / "2.png").write_bytes((tmp_path / "1.png").read_bytes())
    ingest()
    coat, pants = (one.id for one in client.show(tmp_path / "1.png").garments)
    client.edit(coat, color="green")
    client.save_outfit([coat, pants], "mine")
    attach_note(client, "Garment", pants)
    for name in ("2.png", "1.png"):
        Image.open(tmp_path / name).copy().save(tmp_path / name, compress_level=0)
        if copy_first or name == "1.png":
            ingest()
            assert client.show(tmp_path / name).garments[0].colors[0].name == "green"
    garments = client.show(tmp_path / "1.png").garments
    assert [item.id for item in client.outfits()[0].items] == [one.id for one in garments]
    assert (count(client, "Image"), noted(client)) == (1, ["Garment"])


FEED = "id,item_group_id,title,color,pattern,size,price,availability\n"


@pytest.mark.parametrize(
    ("nights", "ids"),
    [
        (["1,tee,T,Blue,Striped,S,9,", "2,tee,T,Blue,Floral,S,9,\n1,tee,T,Blue,Striped,S,9,"], ["tee:blue"]),
        (["1,tee,T,,,S,9,", "2,tee,T,Red,,S,9,\n1,tee,T,Blue,,S,9,"], ["tee"]),
        (["1,,T,Blue,,S,9,", "1,tee,T,Blue,,S,9,\n2,tee,T,Red,,S,9,"], ["1"]),
        (["1,tee,T,Blue,,S,9,", "1,tee,T,Navy,,S,9,\n2,tee,T,Blue,,S,9,"], ["tee:blue"]),
        (
            ["1,tee,T,Blue,Floral,S,9,\n2,tee,T,Blue,Dots,S,9,", "1,tee,T,Blue,Floral,S,9,"],
            ["tee:blue:floral"],
        ),
    ],
    ids=["second print", "colour option", "group", "renamed colour", "print leaves"],
)
def test_an_id_once_given_stays(client, load, nights, ids):
    first_sku = "MATCH (p:Product {collection: $collection}) WHERE '1' IN p.skus + p.id RETURN p.id"
    for night in [*nights, nights[-1]]:
        load(f"{FEED}{night}\n", sync=True)
        assert column(client, first_sku) == ids
        assert len(products(client)) == len(night.splitlines())


def test_a_price_list_updates_colourways_by_their_sizes_and_adds_nothing(client, load):
    load(f"{FEED}s,tee,T,Blue,,S,19,in stock\nm,tee,T,Blue,,M,19,in stock\n")
    summary = load("sku,price,in_stock\ns,25,no\nghost,1,yes\n", "prices.csv")
    assert products(client, "[p.id, p.price, p.in_stock]") == [["tee:blue", 25, True]]
    assert summary.counts["rows without a product"] == 1 and "ghost" in "".join(summary.notes)
    load("sku,price,in_stock\ns,25,no\nm,24,no\n", "prices.csv")
    assert products(client, "[p.id, p.price, p.in_stock, p.skus]") == [["tee:blue", 24, False, ["s", "m"]]]
    load("sku,name,color,size,price\ns,T Blue S,Bleu,S,9\nm,T Blue M,Bleu,M,8\n", "erp.csv")
    assert products(client, "[p.id, p.title, p.color, p.sizes, p.price]") == [
        ["tee:blue", "T", "Blue", ["S", "M"], 8]
    ]


def test_a_new_print_in_a_file_of_its_own_does_not_overwrite_the_first(client, load):
    load(f"{FEED}1,tee,T,Blue,Striped,S,9,\n")
    for _ in range(2):
        load(f"{FEED}2,tee,T,Blue,Floral,S,9,\n", "new-in.csv")
        assert products(client, "p.skus + p.stated_attributes") == [["1", "stripe"], ["2", "floral"]]


@pytest.mark.parametrize("skus", [("", "", ""), ("TEE", "TEE-BLUE", "TEE-RED")])
def test_a_shopify_product_keeps_its_id_when_it_gains_a_colour_option(client, load, skus):
    header = "Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Price\n"
    load(f"{header}tee,Tee,Title,Default Title,{skus[0]},9\n")
    for _ in range(2):
        load(f"{header}tee,Tee,Color,Blue,{skus[1]},9\ntee,,,Red,{skus[2]},9\n", sync=True)
        assert products(client, "[p.id, p.color]") == [["tee", "Blue"], ["tee:red", "Red"]]


def test_an_outfit_never_overwrites_another_sources(client, load):
    load(THREE)
    load('{"id": "1", "items": ["A", "B"]}', "spring.json")
    client.save_outfit(["A", "C"], "mine")
    summary = load('{"id": "1", "items": ["B", "C"]}\n{"id": "mine", "items": ["A", "B"]}\n', "autumn.jsonl")
    assert ["spring.json" in skipped.cause for skipped in summary.skipped] == [True, False]
    with pytest.raises(InputError, match="another outfit has the id '1'"):
        client.save_outfit(["A", "C"], "1")
    assert [[item.id for item in one.items] for one in client.outfits()] == [["A", "B"], ["A", "C"]]
    assert load('{"id": "1", "items": ["B", "C"]}', "spring.json").counts == {"outfits changed": 1}


@pytest.mark.parametrize(("kept", "asks"), [(80, False), (79, True)])
def test_a_sync_that_removes_over_a_fifth_changes_nothing_without_a_yes(
    client, run, load, tmp_path, kept, asks
):
    lines = [f"P{number},Coat {number}\n" for number in range(100)]
    load("id,title\n" + "".join(lines))
    shorter = "id,title\nnew,Cap\n" + "".join(lines[:kept])
    assert bool(load(shorter, sync=True, dry_run=True).notes[-1].count("will ask first")) == asks
    before = snapshot(client)
    if asks:
        assert "21 of the 100 products" in run("ingest", tmp_path / "feed.csv", "--sync", exit_code=1).stderr
        assert snapshot(client) == before
    run("ingest", tmp_path / "feed.csv", "--sync", *["--yes"] * asks)
    assert count(client, "Product") == kept + 1


def test_facts_written_in_cypher_count_at_once_and_become_corrections(client, load):
    predict(client)
    load(THREE)
    client.query(
        """MATCH (g:Garment {collection: $collection, id: 'a-0'})-[old:HAS_COLOR]->()
        MATCH (p:Product {collection: $collection, id: 'A'}), (c:Color {name: 'green'})
        DELETE old CREATE (g)-[:HAS_COLOR]->(c) SET g.category = 'jacket', p.category = 'cardigan'""",
        write=True,
    )
    for _ in range(2):
        assert [row["garment"] for row in client.query("with-part", category="jacket", color="green")] == [
            "a-0"
        ]
        assert [row["outer"] for row in client.query("layered", outer="jacket", inner="top")] == ["a-0"]
        assert [hit.id for hit in client.search(category="cardigan")] == ["A"]
        assert [hit.id for hit in client.search(category="jacket", color="green")] == [street("a").id]
        predict(client, street("a", model="model-2"))
        load(THREE.replace("Merino", "Wool"))
    client.reindex()
    assert [row["category"] for row in client.query("worn-with", category="jacket")] == ["pants", "top"]
    assert [fact[:3] for fact in corrections(client)] == [
        ("A", "category", "cardigan"),
        ("a-0", "category", "jacket"),
        ("a-0", "color", "green"),
    ]


def test_another_clients_change_counts_after_a_reindex(client):
    predict(client)
    cypher = """MATCH (g:Garment {collection: $collection, id: 'a-2'})-[old:IS_A]->()
        MATCH (c:Category {name: 'skirt'}) DELETE old CREATE (g)-[:IS_A]->(c)"""
    client.database.write(lambda tx: rows(tx, cypher, collection=client.collection))
    client.reindex()
    assert [row["garment"] for row in client.query("garments", category="skirt")] == ["a-2"]
    assert client.search(category="skirt") and not client.search(category="pants")


def test_a_value_that_cannot_be_read_is_named_and_can_be_mended(client, run):
    predict(client)
    cypher = "MATCH (g:Garment {collection: $collection, id: 'a-0'}) SET g.box = $box"
    assert "cannot read" in run("query", "--write", cypher, "-p", "box=wide").stderr
    run("query", "--write", cypher, "-p", "box=[0, 0, 9, 9]")
    assert "out of date" not in run("query", "summary").stderr


def test_a_write_of_ones_own_data_does_not_reindex(client, monkeypatch):
    predict(client)
    monkeypatch.setattr("fgkg.ingest.refresh.refresh", pytest.fail)
    attach_note(client, "Garment")
    client.query("MATCH (g:Garment {collection: $collection}) SET g.liked = true", write=True)
    assert noted(client) == ["Garment"]


def test_cypher_that_would_see_other_collections_is_refused(client, new_client, run):
    predict(client), predict(new_client())
    for cypher in (
        "MATCH (g:Garment) RETURN g.id LIMIT 1",
        "MATCH (g:Garment) RETURN '$collection' LIMIT 1 // $collection",
    ):
        assert "--all-collections" in run("query", cypher, exit_code=1).stderr
        assert run.rows("query", cypher, "--all-collections")
