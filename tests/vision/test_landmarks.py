import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from builders import garment, scene
from PIL import Image

from fgkg.domain.landmarks import LANDMARKS, landmarks_of, normalised_error
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Landmark
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.vision.landmarks.heatmaps import SIDE, cell_centres, crop, decode, frame_of
from fgkg.vision.landmarks.loss import mined_loss
from fgkg.vision.landmarks.mddnet import BRANCH_RATES, CHANNELS, MultiDepthDilated

PHOTOS = Path(__file__).resolve().parents[2] / "examples" / "photos"
DRESS_BOX = (105, 65, 495, 830)
DRESS_POINTS = [(250, 70), (350, 70), (212, 82), (388, 82), (218, 332), (382, 332), (108, 805), (492, 805)]


def test_a_garment_has_only_the_landmarks_of_its_type():
    counts = {category: len(landmarks_of(category)) for category in ("top", "coat", "skirt", "dress", "shoe")}
    assert counts == {"top": 6, "coat": 6, "skirt": 4, "dress": 8, "shoe": 0}


def test_the_error_is_averaged_per_landmark_first():
    distances = np.full((3, 8), np.nan)
    distances[:, 0], distances[0, 1] = 0.1, 0.5
    assert normalised_error(distances) == pytest.approx(0.3)


@pytest.mark.parametrize("scale", [1, 4])
def test_a_point_survives_cropping_and_decoding_to_a_fraction_of_a_cell(scale):
    pixels = np.zeros((1200, 900, 3), np.uint8)
    pixels[404:414, 329:339] = 255
    photo = Photo("", "", 900 * scale, 1200 * scale, Image.fromarray(pixels))
    frame = frame_of(np.multiply((200, 200, 700, 1000), scale))
    spot = crop(photo, frame)[..., 0].ravel().astype(float)
    centre = spot @ cell_centres(SIDE) / spot.sum()
    logits = -((cell_centres(64) - centre) ** 2).sum(1) / (2 * 0.03**2)
    points, scores = decode(logits.reshape(1, 64, 64), frame)
    # A heatmap cell is 10 by 16 pixels here.
    assert points[0] / scale == pytest.approx((334, 409), abs=1)
    assert scores[0] > 0.99


def test_decoding_stays_on_the_heavier_of_two_peaks():
    logits = np.full((1, 64, 64), -30.0)
    logits[0, 32, 10], logits[0, 32, 50] = np.log(0.7), np.log(0.3)
    points, scores = decode(logits, np.array([[32.0, 0, 32], [0, 32, 32]]))
    assert points[0] == pytest.approx((10.5, 32.5), abs=0.6)
    assert scores[0] == pytest.approx(0.7)


@pytest.mark.models
def test_mining_picks_per_photo_or_over_the_batch():
    losses = torch.tensor([[9.0, 8, 7, 100], [3, 2, 1, 100]])
    labelled = losses < 100
    assert mined_loss(losses, labelled, "none") == pytest.approx(5)
    assert mined_loss(losses, labelled, "ohkm") == pytest.approx((9 + 8 + 3 + 2) / 4)
    assert mined_loss(losses, labelled, "b-ohkm") == pytest.approx((9 + 8 + 7 + 3) / 4)


@pytest.mark.models
def test_dilated_blocks_see_further_than_plain_ones_of_the_same_size():
    reach, size = {}, {}
    for kind, rates in BRANCH_RATES.items():
        torch.manual_seed(0)
        block = MultiDepthDilated(rates).eval()
        features = torch.randn(1, CHANNELS, 25, 25, requires_grad=True)
        block(features)[0, :, 12, 12].sum().backward()
        reach[kind] = 12 - int(features.grad.abs().sum((0, 1, 2)).nonzero().min())
        size[kind] = sum(weights.numel() for weights in block.parameters())
    assert reach == {"mdd": 10, "plain": 7}
    assert size["plain"] == pytest.approx(size["mdd"], rel=0.05)


def stored_points(client):
    rows = client.database.read(
        "MATCH (g:Fgkg:Garment {collection: $collection})-[:HAS_LANDMARK]->(l)"
        "RETURN g.category AS category, l.name AS name, l.x AS x, l.y AS y",
        collection=client.collection,
    )
    return {(row["category"], row["name"]): (row["x"], row["y"]) for row in rows}


@pytest.mark.models
def test_ingest_adds_landmarks_to_photos_that_are_already_there(run, client, new_client, tmp_path):
    boxes = {
        "floral-dress": [105, 65, 390, 765],
        "blue-jeans": [155, 60, 290, 780],
        "brown-bag": [50, 145, 500, 575],
    }
    labels = {
        "images": [
            {"id": at, "file_name": f"{name}.jpg", "width": 600, "height": 900}
            for at, name in enumerate(boxes)
        ],
        "annotations": [
            {"id": at, "image_id": at, "category_id": at, "bbox": box}
            for at, box in enumerate(boxes.values())
        ],
        "categories": [{"id": at, "name": name} for at, name in enumerate(["dress", "pants", "bag"])],
    }
    for name in boxes:
        shutil.copy(PHOTOS / f"{name}.jpg", tmp_path)
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    ingest = ("ingest", tmp_path / "labels.json", "--annotations", "--runtime", "eager")
    run(*ingest)
    assert stored_points(client) == {}

    assert "non-commercial research" in run(*ingest, "--landmarks").stderr
    points = stored_points(client)
    assert set(points) == {("dress", name) for name in LANDMARKS} | {
        ("pants", name) for name in LANDMARKS[4:]
    }
    assert np.abs(np.subtract([points["dress", name] for name in LANDMARKS], DRESS_POINTS)).max() < 45
    assert run.rows("query", "flare", "--param", "category=dress")[0]["hem_to_waist"] > 1.8

    other = new_client()
    run(*ingest, "--landmarks", "--collection", other.collection)
    assert stored_points(other) == points


def test_named_queries_measure_garments(run, client):
    def dress(name, hem, score=0.9):
        places = [
            (90, 0),
            (110, 0),
            (90, 50),
            (170, 80),
            (80, 80),
            (120, 80),
            (100 - hem, 200),
            (100 + hem, 200),
        ]
        points = [
            Landmark(name=label, x=x, y=y, score=score)
            for label, (x, y) in zip(LANDMARKS, places, strict=True)
        ]
        return scene(name, [garment(name, "dress", (0, 0, 200, 200), landmarks=points)])

    scenes = [dress("straight", 10), dress("flared", 60), dress("unsure", 90, score=0.1)]
    write_scenes(client.database, client.collection, scenes)

    def measured(query, column, *parameters):
        rows = run.rows("query", query, "--param", "category=dress", *parameters)
        return [(row["garment"], row[column]) for row in rows]

    assert measured("flare", "hem_to_waist") == [("flared", 3), ("straight", 0.5)]
    lengths = measured("length", "length_to_shoulders", "--param", "shoulders_per_collar=2")
    assert dict(lengths) == {"flared": 5, "straight": 5}
    assert measured("sleeve-length", "sleeve_to_length") == [("straight", 0.5), ("flared", 0.49)]


@pytest.mark.parametrize("options", [["--adapt"], ["--blocks", "plain"]])
@pytest.mark.models
def test_trained_weights_can_be_measured(run, tmp_path, options):
    points = " ".join(f"{int(at == 2)} {x} {y}" for at, (x, y) in enumerate(DRESS_POINTS))
    rows = {"Anno/list_landmarks.txt": f"3 1 {points}", "Anno/list_bbox.txt": " ".join(map(str, DRESS_BOX))}
    for folder in ("img", "Anno", "Eval"):
        (tmp_path / folder).mkdir()
    for name in "abc":
        shutil.copy(PHOTOS / "floral-dress.jpg", tmp_path / f"img/{name}.jpg")
    for name, row in rows.items():
        (tmp_path / name).write_text("".join(f"img/{photo}.jpg {row}\n" for photo in "abc"))
    (tmp_path / "Eval/list_eval_partition.txt").write_text(
        "img/a.jpg train\nimg/b.jpg train\nimg/c.jpg test\n"
    )
    weights = tmp_path / "landmarks.safetensors"

    validation = run.rows(
        "train", "landmarks", tmp_path, "--out", weights, "--runtime", "eager", *options, "--epochs", 2
    )
    test = run.rows("eval", "landmarks", tmp_path, "--weights", weights, "--runtime", "eager")
    assert [(row["points"], row["count"]) for row in test[:3]] == [
        ("all", 8),
        ("visible", 7),
        ("occluded", 1),
    ]
    assert test[0]["error"] == pytest.approx(validation[0]["error"])
    assert test[0]["median_position"] == pytest.approx(0)
    shipped = run.rows("eval", "landmarks", tmp_path, "--runtime", "eager")
    assert shipped[0]["error"] < 0.06 < test[0]["error"]
