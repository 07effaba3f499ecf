"""What the tagger writes, what it holds back, and how it learns a collection's own tags."""

import csv
import re
import shutil

import numpy as np
import pytest
import torch
from builders import garment, scene, vector
from conftest import ROOT
from PIL import Image

from fgkg.domain.scene import Relation
from fgkg.ingest.tagging.learn import tagger_file
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.readers.photos import load_photo
from fgkg.vision.tagger.fitting import Cases, fit_head
from fgkg.vision.tagger.listing import predicted_attributes
from fgkg.vision.tagger.model import Head, Tagger
from fgkg.vision.tagger.questions import Example, Labels
from fgkg.vision.tagger.tags import photo_context, tag_garments
from fgkg.weights import shipped

PHOTOS = ROOT / "examples" / "photos"


def sure_of(*names):
    """The shipped tagger, made sure of these attributes wherever it is asked about them."""
    tagger = Tagger.load(shipped("attributes"))
    for head in [*tagger.heads.values(), *tagger.worn_heads.values()]:
        head.bias[:, [value in names for value in head.values]] += 100
    return tagger


@pytest.mark.parametrize(
    ("box", "covered", "names"),
    [
        ((20, 40, 180, 300), False, {"wrist-length", "mini", "v-neck"}),
        ((20, 40, 180, 400), False, {"wrist-length", "v-neck"}),
        ((20, 0, 180, 300), False, {"wrist-length", "mini"}),
        ((20, 40, 180, 300), True, {"mini", "v-neck"}),
    ],
)
def test_what_is_hidden_or_cut_off_is_not_written(box, covered, names):
    dress, coat = garment("dress", "dress", box), garment("coat", "coat", (10, 30, 190, 320))
    over = [Relation(subject="coat", predicate="over", object="dress")] * covered
    sure = {"wrist-length", "mini", "v-neck"}
    tag_garments(scene("a", [dress, coat], relations=over, outfits=[["dress", "coat"]]), sure_of(*sure))
    assert (
        {one.name for one in dress.attributes} & sure == names == dress.attribute_probabilities.keys() & sure
    )


def test_cloth_is_plain_and_a_shoe_is_not():
    items = [garment(name, name, (20, 40, 180, 300)) for name in ("skirt", "shoe")]
    tag_garments(scene("a", items), sure_of("plain"))
    assert ["plain" in [one.name for one in item.attributes] for item in items] == [True, False]


def test_a_value_is_written_only_from_where_it_is_precise_enough():
    """The first number tells `clear` from `none`. Nothing tells `noise` from `none`."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    kinds = random.choice(3, 600, p=[0.3, 0.4, 0.3])
    vectors = random.normal(0, 0.03, (600, 8)).astype(np.float32)
    vectors[:, 0] += 0.2 * (kinds == 0)
    examples = [Example(Labels(group=str(number)), one) for number, one in enumerate(vectors)]
    start = Head(
        ["clear", "noise", "none"], np.zeros((3, 8), np.float32), np.zeros((1, 3), np.float32), [], "finish"
    )
    head = fit_head("finish", start, Cases.of("finish", start, examples, np.eye(3)[kinds].tolist()))
    assert head.checks["clear"][0] >= 0.8 and head.checks["clear"][1] > 150
    assert head.checks.get("noise", (0, 0))[1] < 15


def test_the_card_gives_the_precision_of_every_value_that_is_written():
    listed = predicted_attributes(Tagger.load(shipped("attributes")))
    card = shipped("attributes").with_suffix(".md").read_text("utf-8")
    assert len(listed) >= 160
    assert min(share for row in listed for share in (row.precision, row.worn_precision) if share) >= 0.8
    for row in listed:
        shares = [f"{share:.2f}" if share else "" for share in (row.precision, row.worn_precision)]
        assert re.search(rf"\| {re.escape(row.name)} \|[^|]*\| {shares[0]}[^|]*\| {shares[1]}", card), (
            row.name
        )


def with_motif(name, has_motif):
    """The photo's vector is of the dress and of a backdrop."""
    own = vector(name) + has_motif * vector("motif")
    own, photo = (one / np.linalg.norm(one) for one in (own, own + vector(f"backdrop {name}") / 2))
    return scene(name, [garment(f"{name}-0", "dress", (20, 40, 180, 300), embedding=own)], embedding=photo)


def tagged(client, name):
    return {card.id for card in client.browse("garment", attribute=name, limit=200).cards}


@pytest.mark.models
def test_an_own_tag_is_learnt_from_ten_items_without_their_photos(client, run):
    write_scenes(client.database, client.collection, [with_motif(str(n), n < 20) for n in range(100)])
    for number in range(10):
        client.edit(f"{number}-0", add="sun motif", new=True)
    client.edit("19-0", remove="sun motif")
    client.edit("50-0", add="moon motif", new=True)
    notes = run("train", "attributes").stderr
    assert "sun motif: learnt from 10 items" in notes and "moon motif: not learnt" in notes
    found, wanted = tagged(client, "sun motif"), {f"{number}-0" for number in range(19)}
    assert len(found & wanted) >= 15 and len(found - wanted) <= 2 and "19-0" not in found

    write_scenes(client.database, client.collection, [with_motif("late", True)])
    assert client.retag().changed == 1 and "late-0" in tagged(client, "sun motif")
    assert "sun motif" in [row["name"] for row in run.rows("attributes")]
    run("retag", "--attributes", "default")
    assert len(tagged(client, "sun motif")) == 10
    client.delete_collection()
    assert not tagger_file(client.collection).exists()


@pytest.mark.models
def test_a_new_tagger_retags_from_stored_vectors_and_serves_later_ingests(client, run, tmp_path):
    shutil.copy(PHOTOS / "black-coat.jpg", tmp_path)
    client.ingest(tmp_path)
    sure_of("parka").save(own := tmp_path / "own.safetensors")
    assert run.rows("retag", "--attributes", own) == [{"photos": 1, "changed": 1}]
    assert len(tagged(client, "parka")) == 1
    assert client.ingest(tmp_path).counts == {"photos unchanged": 1}
    client.ingest(PHOTOS / "coat-over-dress.jpg")
    assert client.show(PHOTOS / "coat-over-dress.jpg").model == client.show(tmp_path / "black-coat.jpg").model


@pytest.mark.models
def test_products_that_were_only_embedded_get_tags_and_an_audience(client, run, tmp_path):
    rows = f"id,image,gender\njeans,{PHOTOS}/blue-jeans.jpg,male\ndress,{PHOTOS}/floral-dress.jpg,\n"
    (tmp_path / "feed.csv").write_text(rows)
    run("ingest", tmp_path / "feed.csv", "--embed-only")
    sure_of("women").save(own := tmp_path / "own.safetensors")
    run("retag", "--attributes", own)
    dress, jeans = csv.DictReader(run("export", "tags").stdout.splitlines())
    assert (dress["audience"], jeans["audience"]) == ("women", "men")
    assert {"Dress", "Floral print"} <= set(dress["labels"].split("|")) and "jeans" in jeans["attributes"]


def test_the_whole_photo_counts_for_a_garment_as_far_as_it_is_of_that_garment():
    dress, belt = garment("dress", "dress", (0, 0, 200, 400)), garment("belt", "belt", (0, 190, 200, 210))
    worn = scene("a", [dress, belt], outfits=[["dress", "belt"]])
    on_a_duvet = scene("b", [garment("top", "top", (50, 100, 150, 300))])
    cases = (dress, worn), (belt, worn), (on_a_duvet.garments[0], on_a_duvet)
    shares = [np.linalg.norm(photo_context(*case)) for case in cases]
    assert shares == pytest.approx([0.907, 0.002, 0.0625], abs=1e-3)


@pytest.mark.models
def test_a_close_up_of_a_worn_dress_gets_its_category_and_print(client, tmp_path):
    photo = client.vision.read([load_photo(PHOTOS / "coat-over-dress.jpg")])[0]
    [box] = [one.box for one in photo.garments if one.category == "dress"]
    Image.open(PHOTOS / "coat-over-dress.jpg").crop(box).save(tmp_path / "close.png")
    found = client.vision.read([load_photo(tmp_path / "close.png")])[0].garments[0]
    assert found.category == "dress" and "floral" in [one.name for one in found.attributes]
