from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import count, garment, scene, snapshot, street, vector

from fgkg import DatabaseError, InputError, ModelError
from fgkg.domain.scene import Attribute, Edits
from fgkg.graph.database import rows
from fgkg.graph.scenes import image_of, iter_scenes, read_scenes
from fgkg.ingest.writes.scenes import rewrite_scenes, write_scenes
from fgkg.ingest.writes.settle import settle


def write(client, *scenes):
    """Writes them, and reads the first one back."""
    write_scenes(client.database, client.collection, scenes)
    return read_scenes(client.database, client.collection, [scenes[0].id])[0]


def edit(client, stored, change):
    client.database.change(
        client.collection, lambda tx: rewrite_scenes(tx, client.collection, [stored.id], change)
    )


def test_a_scene_reads_back_as_it_was_written(client):
    written = street("a")
    assert write(client, written, scene("empty")).model_dump_json() == written.model_dump_json()
    assert {found.path for found in iter_scenes(client.database, client.collection)} == {
        "/photos/a.jpg",
        "/photos/empty.jpg",
    }
    assert image_of(client.database, client.collection, "a-0-1") == written.id


def test_writing_again_changes_nothing(client):
    write(client, street("a"), street("b"))
    before = snapshot(client)
    write(client, street("a"), street("b"), street("a"))
    assert snapshot(client) == before


def test_writers_that_race_for_new_photos_store_each_once(client, new_client):
    scenes = [street(f"p{number}") for number in range(12)]
    with ThreadPoolExecutor(3) as pool:
        orders = (scenes, scenes[::-1], scenes[6:] + scenes[:6])
        list(pool.map(lambda batch: write_scenes(client.database, client.collection, batch), orders))
    alone = new_client()
    write(alone, *scenes)
    assert snapshot(client) == snapshot(alone)


def test_the_lookups_of_parts_and_layers_follow_a_changed_category(client):
    def rename(stored):
        stored.garments[0].edits = Edits(category="jacket")

    edit(client, write(client, street("a")), rename)
    for category, wanted in (("coat", []), ("jacket", ["a-0"])):
        assert [row["garment"] for row in client.query("with-part", category=category)] == wanted
        assert [row["outer"] for row in client.query("layered", outer=category, inner="top")] == wanted


def test_every_node_has_the_label_and_every_fact_has_its_source_and_model(client):
    write(client, street("a", landmark_model="model-1"))
    facts = client.query(
        """
        MATCH (n {collection: $collection})-[r]->(m) WHERE n:Garment OR n:Outfit OR n:Image
        RETURN DISTINCT n:Fgkg AND m:Fgkg AS ours, r.source AS source, r.model AS model
        """
    )
    assert facts == [{"ours": True, "source": "predicted", "model": "model-1"}]


def test_a_failed_batch_leaves_nothing(client):
    with pytest.raises(DatabaseError):
        write(
            client,
            street("a"),
            scene("b", [garment("b-0", "hat", (0, 0, 9, 9), embedding=[float("nan")] * 768)]),
        )
    assert snapshot(client) == []


def test_collections_share_nothing(client, new_client):
    other = new_client()
    write(client, street("a"))
    write(other, street("a", coat_color="red"))
    assert write(client, scene("a", model=None)).garments[0].colors[0].name == "black"
    assert count(client, "Garment") == count(other, "Garment") == 3


@pytest.mark.parametrize("name", ["", " ", "a/b", "a\nb", "x" * 201])
def test_a_bad_collection_name_is_refused(client, name):
    with pytest.raises(InputError, match="collection's name"):
        client.in_collection(name)


def test_vectors_of_two_models_never_mix(client):
    write(client, street("a"))
    with pytest.raises(ModelError, match="another-encoder"):
        write(client, street("b", embedding_model="another-encoder"))
    assert count(client, "Image") == 1


def test_a_garment_keeps_its_id_when_a_new_model_finds_it_again(client):
    write(client, street("a"))
    found = [
        garment("a-0", "hat", (80, 0, 120, 20), score=0.95),
        garment("a-1", "jacket", (5, 25, 200, 290), "red"),
    ]
    stored = write(client, scene("a", found, model="model-2", outfits=[["a-0", "a-1"]]))
    hat, jacket = stored.garments
    assert (jacket.id, jacket.category, jacket.colors[0].name) == ("a-0", "jacket", "red")
    assert hat.id not in ("a-0", "a-1", "a-2")
    assert stored.outfits == [[hat.id, "a-0"]]
    assert (count(client, "Garment"), count(client, "Part"), count(client, "Outfit")) == (2, 0, 1)
    mirrored = client.query(
        "MATCH (g:Garment {collection: $collection})-[:IS_A]->(c) RETURN g.category = c.name AS same"
    )
    assert mirrored == [{"same": True}] * 2


def test_edits_and_rejections_hold_after_a_new_prediction(client):
    def correct(stored):
        coat, top, pants = stored.garments
        coat.edits = Edits(category="kimono", color="green", attributes={"floral": True})
        top.edits = Edits(attributes={"stripe": False})
        pants.edits = coat.parts[0].edits = Edits(rejected=True)

    edit(client, write(client, street("a")), correct)
    stored = write(client, street("a", model="model-2"))
    kimono, top = stored.garments
    assert (kimono.category, kimono.source, kimono.colors[0].name) == ("kimono", "edited", "green")
    assert [(attribute.name, attribute.source) for attribute in kimono.attributes] == [("floral", "edited")]
    assert [part.id for part in kimono.parts] == ["a-0-1"]
    assert (top.attributes, top.source) == ([], "predicted")
    assert stored.outfits == [["a-0", "a-1"]]
    assert (kimono.embedding == vector("a-0")).all()


def test_a_missed_garment_stays_if_it_was_edited_or_is_in_an_outfit(client):
    edit(
        client,
        write(client, street("a")),
        lambda stored: setattr(stored.garments[0], "edits", Edits(color="red")),
    )
    saved = "MATCH (g:Fgkg {uid: $uid}) CREATE (:Fgkg:Outfit {source: 'catalogue'})-[:CONTAINS]->(g)"
    client.database.write(lambda tx: rows(tx, saved, uid=f"Garment/{client.collection}/a-2"))
    assert [kept.id for kept in write(client, scene("a", model="model-2")).garments] == ["a-0", "a-2"]


@pytest.mark.parametrize("labels_first", [True, False])
def test_predictions_only_fill_the_gaps_in_labels(client, labels_first):
    label = garment("label", "coat", (0, 25, 200, 305), score=1.0, source="annotated", embedding=None)
    label.attributes = [Attribute(name="check", group="textile pattern", source="annotated")]
    readings = [scene("a", [label], model=None, embedding=None, embedding_model=None), street("a")]
    for reading in readings if labels_first else reversed(readings):
        stored = write(client, reading)
    (coat,) = stored.garments
    assert (coat.source, coat.box, coat.parts) == ("annotated", label.box, [])
    assert [(attribute.name, attribute.source) for attribute in coat.attributes] == [("check", "annotated")]
    assert [(color.name, color.source) for color in coat.colors] == [("black", "predicted")]
    assert coat.embedding is not None
    assert stored.embedding is not None


def test_an_embedding_alone_keeps_the_prediction(client):
    before = write(client, street("a"))
    assert write(client, scene("a", model=None)).model_dump_json() == before.model_dump_json()


def test_worn_with_counts_the_outfits(client):
    pair = scene(
        "b",
        [garment("b-0", "top", (0, 0, 9, 9)), garment("b-1", "skirt", (0, 9, 9, 20))],
        outfits=[["b-0", "b-1"]],
    )
    write(client, street("a"), street("c"), pair)
    settle(client.database, client.collection)
    assert [tuple(row.values()) for row in client.query("worn-with", category="top")] == [
        ("coat", 2, 2 / 3),
        ("pants", 2, 2 / 3),
        ("skirt", 1, 1 / 3),
    ]
