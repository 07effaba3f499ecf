"""Garments' vectors from the photo's one encoder pass, and how they are trained and measured."""

import csv

import numpy as np
import pytest
import torch
from conftest import ROOT
from PIL import Image

from fgkg.domain.errors import InputError
from fgkg.domain.geometry import decode_mask
from fgkg.domain.photo import Photo
from fgkg.readers.photos import load_photo
from fgkg.vision.detector.detections import Detection
from fgkg.vision.encoder.model import build_image_network, square_pixels
from fgkg.vision.pooling import collages
from fgkg.vision.pooling.evaluate import street_to_shop_figures
from fgkg.vision.pooling.examples import product_among
from fgkg.vision.pooling.network import PoolingNetwork
from fgkg.vision.pooling.train import train_pooling
from fgkg.vision.predictions import Predictor
from fgkg.vision.runtime.backbones import SIGLIP, pretrained

pytestmark = pytest.mark.models
PHOTOS = ROOT / "examples" / "photos"
SHOTS = ("black-coat", "blue-jeans", "brown-bag", "floral-dress", "striped-t-shirt", "white-t-shirt")
WORN = {
    "t-shirt-and-jeans": {"top": "striped-t-shirt", "pants": "blue-jeans"},
    "coat-over-dress": {"coat": "black-coat", "dress": "floral-dress"},
}


def picture_of(name):
    return load_photo(PHOTOS / f"{name}.jpg").picture


@pytest.fixture(scope="module")
def reader(new_client):
    return new_client().vision


@pytest.fixture(scope="module")
def nearest_shot(reader):
    shots = reader.encoder.embed([picture_of(name) for name in SHOTS])
    return lambda vector: SHOTS[(shots @ vector).argmax()]


@pytest.fixture
def passes(reader, monkeypatch):
    """The number of pictures in each call for patch tokens."""
    counts, encode = [], reader.encoder.encode_pixels
    monkeypatch.setattr(
        reader.encoder, "encode_pixels", lambda some: counts.append(len(some)) or encode(some)
    )
    return counts


@pytest.fixture
def pairs(tmp_path):
    rows = [(shot, worn) for worn, shots in WORN.items() for shot in shots.values()]
    with (tmp_path / "pairs.csv").open("w", newline="") as file:
        paths = [[PHOTOS / f"{name}.jpg" for name in row] for row in rows]
        csv.writer(file).writerows([["shot", "worn"], *paths, [PHOTOS / "white-t-shirt.jpg", ""]])
    return tmp_path / "pairs.csv"


def read(reader, picture):
    return reader.read([Photo("0" * 64, "made.png", *picture.size, picture)])[0]


def test_each_garment_of_two_people_is_nearest_its_own_shot_from_one_pass(reader, nearest_shot, passes):
    both = Image.new("RGB", (800, 900))
    for place, name in enumerate(WORN):
        both.paste(picture_of(name).crop((100, 0, 500, 900)), (400 * place, 0))
    # The detector often confuses a coat with a jacket, and the vector must be right under either name.
    found = {
        garment.category.replace("jacket", "coat"): nearest_shot(garment.embedding)
        for garment in read(reader, both).garments
    }
    assert found.items() >= (WORN["t-shirt-and-jeans"] | WORN["coat-over-dress"]).items()
    assert passes == [1]


def test_a_pair_of_shoes_shares_one_unit_vector(reader):
    garments = read(reader, picture_of("coat-over-dress")).garments
    left, right = (garment.embedding for garment in garments if garment.category == "shoe")
    assert left == pytest.approx(right, abs=1e-6)
    assert np.linalg.norm(left) == pytest.approx(1)


def test_a_small_person_gets_a_pass_of_their_own(reader, nearest_shot, passes):
    picture = picture_of("t-shirt-and-jeans")
    near, margins = read(reader, picture).garments, [(0, 900), (1500, 300)]
    wide = Image.fromarray(np.pad(np.asarray(picture), [*margins, (0, 0)], mode="edge"))
    masks = torch.tensor(np.stack([np.pad(decode_mask(one.mask, 600, 900), margins) for one in near]))
    vectors = reader.pooler.outfit_vectors(
        *reader.encoder.encode([wide]), masks, [one.category for one in near]
    )
    found = {one.category: nearest_shot(vector) for one, vector in zip(near, vectors, strict=True)}
    assert found.items() >= WORN["t-shirt-and-jeans"].items()
    assert passes == [1, 1, 1]


def test_a_box_a_users_own_category_and_an_empty_mask_all_give_a_vector(reader, nearest_shot):
    (encoded,), masks = (
        reader.encoder.encode([picture_of("t-shirt-and-jeans")]),
        torch.zeros(3, 900, 600).bool(),
    )
    masks[:2, 400:812, 221:379] = True
    vectors = reader.pooler.outfit_vectors(encoded, masks, ["pants", "hakama", "hat"])
    assert nearest_shot(vectors[0]) == "blue-jeans"
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)


def test_an_item_on_a_dark_floor_is_pooled_and_finds_its_shot(reader, nearest_shot):
    picture = picture_of("floral-dress")
    shot = read(reader, picture)
    floor = np.random.default_rng(0).normal((90, 60, 35), 12, (30, 4, 3)).astype(np.uint8)
    mask = Image.fromarray(decode_mask(shot.garments[0].mask, 600, 900))
    snapshot = read(reader, Image.composite(picture, Image.fromarray(floor).resize(picture.size), mask))
    (dress,) = snapshot.garments
    assert nearest_shot(dress.embedding) == "floral-dress"
    assert not np.allclose(dress.embedding, snapshot.embedding)


def test_our_encoder_gives_siglips_own_vector():
    pixels = torch.tensor(square_pixels(picture_of("brown-bag")))[None]
    with torch.no_grad():
        theirs = pretrained("SiglipVisionModel", SIGLIP)(pixels.permute(0, 3, 1, 2) / 127.5 - 1).pooler_output
        ours = build_image_network().eval()(pixels)[0]
    assert torch.cosine_similarity(ours, theirs).item() > 0.99999


def test_street_to_shop_ranks_all_the_shots_for_each_worn_photo(reader, pairs):
    figures = {one.measure: one for one in street_to_shop_figures(pairs, None, Predictor(reader))}
    assert (figures["recall at 1"].value, figures["recall at 1"].count) == (1, 4)
    assert figures["recall at 1"].baseline <= 0.5, "one photo's vector cannot find two products"
    pairs.write_text("shot,worn\na.jpg,\n")
    with pytest.raises(InputError, match="no row has both"):
        street_to_shop_figures(pairs, None, Predictor(reader))


@pytest.mark.parametrize("fresh", [True, False])
def test_training_writes_a_network_that_loads(reader, pairs, tmp_path, fresh):
    catalogue, out = tmp_path / "products.csv", tmp_path / "pooling.safetensors"
    catalogue.write_text(f"id,category,image\n1,bag,{PHOTOS / 'brown-bag.jpg'}\n")
    train_pooling(pairs, [catalogue], (PHOTOS, PHOTOS), out, 3, 3, reader, fresh)
    network = PoolingNetwork.load(out)
    assert network.unwhiten.equal(reader.pooler.network.unwhiten) != fresh
    assert network.out.weight.abs().max() > 0 and network.unwhiten.isfinite().all()
    assert not out.with_suffix(".checkpoint").exists()


def test_the_product_is_the_detection_of_its_slot_or_both_shoes():
    found = [Detection(np.zeros(4), {name: 0.8}) for name in ("pants", "shoe", "top", "shoe")]
    assert product_among(found, {"sweater": 0.9, "jacket": 0.1}, worn=True) == ("top", [2])
    assert product_among(found, {"shoe": 1.0}, worn=True) == ("shoe", [1, 3])
    assert product_among(found, {"hat": 1.0}, worn=True) == ("hat", [])


def test_a_collage_keeps_only_what_still_shows_of_each_garment():
    full = np.full((20, 20), 255, np.uint8)
    collage = collages.Collage(np.zeros((100, 100, 3), np.uint8), np.random.default_rng(0))
    for number, (across, extent) in enumerate([(0.3, 20), (0.3, 40), (0.55, 30)]):
        piece = collages.Piece(
            np.full((20, 20, 3), 80 * number, np.uint8), full, full, "top", number, 0, None
        )
        collage.paste(piece, (across, 0.5), extent, 0)
    assert [piece.product for piece, _ in collage.shown()] == [1, 2]
    assert all(np.ptp(collage.pixels[mask == 1]) == 0 for _, mask in collage.shown())
