import pytest
from builders import snapshot, street

from fgkg import InputError
from fgkg.ingest.writes import settle
from fgkg.ingest.writes.scenes import write_scenes


def predict(client, **fields):
    write_scenes(client.database, client.collection, [street("a", **fields)])
    return client.show(street("a").id)


def test_a_products_edits_outlast_the_catalogue_until_they_are_undone(client, run, tmp_path):
    feed = tmp_path / "feed.csv"
    feed.write_text("id,category,color,pattern\n1,Tops,Black,Solid\n")
    client.ingest(feed)
    run("edit", "1", "--category", "jumper", "--attribute", "striped")
    feed.write_text("id,category,color,pattern\n1,Shirts,Green,Dots\n")
    client.ingest(feed)
    (item,) = client.tags()
    assert (item.tags, item.predicted) == (["sweater", "green", "stripe"], [])
    (undone,) = run.rows("edit", "1", "--undo")
    assert (undone["category"], undone["attributes"]) == ("shirt", ["dot"])


def test_a_garments_edits_and_rejections_outlast_a_new_model(client):
    predict(client)
    client.edit("a-0", category="jacket", remove="plain")
    client.edit("a-0", color="gray")
    client.edit("a-0-1", reject=True)
    assert client.edit("a-2", reject=True).rejected
    coat, top = predict(client, model="model-2", coat_color="red").garments
    assert (coat.category, coat.source, coat.colors[0].name, coat.attributes) == (
        "jacket",
        "edited",
        "grey",
        [],
    )
    assert ([part.id for part in coat.parts], top.source) == (["a-0-0"], "predicted")
    assert not client.query("MATCH ()-[:WORN_WITH {collection: $collection}]->(c {name: 'pants'}) RETURN c")


def test_a_garment_that_was_renamed_and_then_rejected_stays_away(client):
    predict(client)
    client.edit("a-2", category="skirt")
    client.edit("a-2", reject=True)
    assert [garment.id for garment in predict(client, model="model-2").garments] == ["a-0", "a-1"]


def test_undo_lets_the_next_prediction_through(client):
    predict(client)
    client.edit("a-0", category="jacket")
    client.edit("a-2", reject=True)
    client.edit("a-0", undo=True)
    client.edit("a-2", undo=True)
    assert [garment.category for garment in predict(client).garments] == ["coat", "top", "pants"]


def test_a_term_of_ones_own_is_asked_for_once(client, new_client):
    other = new_client()
    predict(client), predict(other)
    assert client.edit("a-0", category="Haori", new=True).category == "haori"
    assert client.edit("a-1", category="haori").category == "haori"
    with pytest.raises(InputError, match="unknown category 'haori'"):
        other.edit("a-0", category="haori")


def test_a_bad_edit_changes_nothing(client):
    predict(client)
    before = snapshot(client)
    for item, changes, message in [
        ("nothing", {"color": "red"}, "no product, garment or part 'nothing'"),
        ("a-0", {"category": "jaket"}, "the nearest are jacket"),
        ("a-0", {"category": "sleeve"}, "a garment cannot be a sleeve"),
        ("a-0-0", {"color": "red"}, "parts have no colour"),
        ("a-0", {"color": "red", "add": ["stripe", "dot"]}, "contradict"),
        ("a-0", {}, "give a category"),
    ]:
        with pytest.raises(InputError, match=message):
            client.edit(item, **changes)
    assert snapshot(client) == before


def test_only_a_change_of_category_counts_the_outfits_again(client, load, monkeypatch):
    def partners(category):
        return {row["category"] for row in client.query("worn-with", category=category)}

    write_scenes(client.database, client.collection, [street("a")])
    load("id,title,price\ntee,white t-shirt,1\nhat,red hat,2\n")
    client.save_outfit(["tee", "hat"])
    counts, count = [], settle._count_worn_with
    monkeypatch.setattr(settle, "_count_worn_with", lambda *given: counts.append(count(*given)))
    client.edit("a-0", color="green"), client.edit("tee", color="green")
    load("id,title,price\ntee,long white t-shirt,3\nhat,red hat,2\ncape,black cape,4\n")
    assert not counts
    client.edit("tee", category="vest")
    assert partners("hat") == {"vest"}
    client.edit("a-0", category="cape")
    assert partners("cape")
