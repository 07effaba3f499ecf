"""The shipped models, on the example pictures."""

import json

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image, ImageColor

import fgkg
from fgkg.domain.errors import ModelError
from fgkg.domain.geometry import decode_mask
from fgkg.domain.ontology import ATTRIBUTES, FACETS
from fgkg.domain.photo import Photo
from fgkg.pictures.scene import LEGEND_WIDTH, draw_scene
from fgkg.pictures.sheet import PALETTE
from fgkg.readers.photos import load_photo
from fgkg.vision.encoder.model import ImageEncoder
from fgkg.weights import shipped

pytestmark = pytest.mark.models
PHOTOS = ROOT / "examples" / "photos"


@pytest.fixture(scope="module")
def reader(new_client):
    return new_client().vision


@pytest.fixture(scope="module")
def scenes(reader):
    paths = sorted(PHOTOS.glob("*.jpg"))
    return dict(
        zip((path.stem for path in paths), reader.read([load_photo(path) for path in paths]), strict=True)
    )


def photo_of(picture, size=None):
    return Photo("0" * 64, "made.png", *(size or picture.size), picture)


def the(scene, *categories):
    (garment,) = [garment for garment in scene.garments if garment.category in categories]
    return garment


@pytest.mark.parametrize(
    ("name", "category", "color", "attribute"),
    [
        ("black-coat", "coat", "black", "plain"),
        ("blue-jeans", "pants", "blue", "plain"),
        ("brown-bag", "bag", "brown", "plain"),
        ("floral-dress", "dress", "red", "floral"),
        ("white-t-shirt", "top", "white", "short (length)"),
    ],
)
def test_a_product_shot_is_one_tagged_garment_and_no_outfit(scenes, name, category, color, attribute):
    (garment,) = scenes[name].garments
    assert (garment.category, garment.colors[0].name) == (category, color)
    assert attribute in [one.name for one in garment.attributes]
    assert np.array_equal(garment.embedding, scenes[name].embedding)
    assert scenes[name].outfits == []


def test_a_dressed_person_is_an_outfit_with_parts_and_relations(scenes):
    scene = scenes["t-shirt-and-jeans"]
    top, pants = the(scene, "top"), the(scene, "pants")
    assert [sorted(outfit) for outfit in scene.outfits] == [sorted(garment.id for garment in scene.garments)]
    assert (top.id, "above", pants.id) in [
        (edge.subject, edge.predicate, edge.object) for edge in scene.relations
    ]
    assert [part.category for part in top.parts].count("sleeve") == 2
    assert "stripe" in [attribute.name for attribute in top.attributes]
    assert [color.name for color in pants.colors] == ["blue"]
    assert {color.name for color in top.colors} <= {"white", "blue", "grey", "black"}, "skin got in"


def test_a_coat_is_over_the_dress_and_their_masks_do_not_mix(scenes):
    scene = scenes["coat-over-dress"]
    coat, dress = the(scene, "coat", "jacket"), the(scene, "dress")
    assert (coat.id, "over", dress.id) in [
        (edge.subject, edge.predicate, edge.object) for edge in scene.relations
    ]
    assert (coat.colors[0].name, dress.colors[0].name) == ("black", "red")
    coat_mask, dress_mask = (decode_mask(one.mask, scene.width, scene.height) for one in (coat, dress))
    assert coat_mask[380, 245] and dress_mask[380, 300]
    assert not (coat_mask & dress_mask).any()


def test_two_people_get_an_outfit_each(reader):
    both = Image.new("RGB", (800, 900))
    for place, name in enumerate(("t-shirt-and-jeans", "coat-over-dress")):
        both.paste(load_photo(PHOTOS / f"{name}.jpg").picture.crop((100, 0, 500, 900)), (400 * place, 0))
    (scene,) = reader.read([photo_of(both)])
    on_the_right = {garment.id: garment.box[0] > 400 for garment in scene.garments}
    assert [{on_the_right[one] for one in outfit} for outfit in scene.outfits] == [{False}, {True}]


def test_pictures_without_clothes_give_no_garments(reader):
    noise = np.random.default_rng(0).integers(0, 256, (300, 200, 3), np.uint8)
    pictures = [Image.fromarray(noise), Image.new("RGB", (640, 480), "white"), Image.new("RGB", (1, 1))]
    pictures.append(Image.linear_gradient("L").convert("RGB").resize((2000, 12)))
    assert [scene.garments for scene in reader.read([photo_of(one) for one in pictures])] == [[]] * 4


def test_attributes_suit_their_category_and_never_contradict(scenes):
    regions = [region for scene in scenes.values() for region in scene.regions() if region.attributes]
    assert len(regions) > 8
    for region in regions:
        facets = [FACETS[ATTRIBUTES[attribute.name].facet] for attribute in region.attributes]
        exclusive = [facet.name for facet in facets if facet.exclusive]
        assert all(region.category in facet.suits for facet in facets)
        assert len(set(exclusive)) == len(exclusive)


def test_a_scaled_down_photo_is_described_at_its_full_size(reader, scenes):
    (scene,) = reader.read([photo_of(load_photo(PHOTOS / "blue-jeans.jpg").picture, (1800, 2700))])
    large, small = scene.garments[0], scenes["blue-jeans"].garments[0]
    assert large.box == pytest.approx(np.multiply(small.box, 3), abs=0.5)
    assert decode_mask(large.mask, 1800, 2700).sum() == 9 * decode_mask(small.mask, 600, 900).sum()


def test_a_result_does_not_depend_on_the_other_photos_of_its_batch(reader, scenes):
    (alone,) = reader.read([load_photo(PHOTOS / "floral-dress.jpg")])
    assert alone.model_dump_json() == scenes["floral-dress"].model_dump_json()


def test_the_int8_encoder_agrees_with_pytorch(scenes):
    (exact,) = ImageEncoder("cpu", "eager").embed([load_photo(PHOTOS / "black-coat.jpg").picture])
    assert exact @ scenes["black-coat"].embedding > 0.95


def test_the_drawing_tints_the_garment_and_leaves_the_rest(scenes):
    picture = load_photo(PHOTOS / "white-t-shirt.jpg").picture
    drawn = draw_scene(picture, scenes["white-t-shirt"])
    assert drawn.size == (600 + LEGEND_WIDTH, 900)
    assert drawn.getpixel((300, 500)) != picture.getpixel((300, 500))
    assert drawn.getpixel((20, 850)) == picture.getpixel((20, 850))


def test_garments_with_one_corner_each_keep_their_number_in_view(scenes):
    scene = scenes["white-t-shirt"]
    garment = scene.garments[0].model_copy(update={"box": (100, 100, 300, 300), "mask": None, "parts": []})
    layered = scene.model_copy(update={"garments": [garment, garment], "relations": []})
    drawn = draw_scene(load_photo(PHOTOS / "white-t-shirt.jpg").picture, layered)
    assert [drawn.getpixel((x, 117)) for x in (110, 130)] == list(map(ImageColor.getrgb, PALETTE[:2]))


def test_weights_of_another_kind_are_refused(tmp_path):
    photos = [load_photo(PHOTOS / "brown-bag.jpg")]
    with pytest.raises(ModelError, match="holds attributes weights"):
        fgkg.connect(detector=str(shipped("attributes"))).vision.read(photos)
    (tmp_path / "cut.safetensors").write_bytes(shipped("detector").read_bytes()[:5000])
    with pytest.raises(ModelError, match="cannot read weights"):
        fgkg.connect(detector=str(tmp_path / "cut.safetensors")).vision.read(photos)


def test_a_hugging_face_checkpoint_detects_through_a_label_map(reader, tmp_path):
    labels = tmp_path / "labels.json"
    labels.write_text(json.dumps({"handbag": "bag", "suitcase": "bag"}))
    other = fgkg.connect(detector="facebook/detr-resnet-50", label_map=str(labels)).vision
    (scene,) = other.read([load_photo(PHOTOS / "brown-bag.jpg")])
    assert scene.garments[0].category == "bag"
    assert "brown" in [color.name for color in scene.garments[0].colors]
    assert scene.model != reader.model
