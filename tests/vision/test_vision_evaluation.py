"""The measures of `fgkg eval detection`, `scene-graph`, `tags` and `street`."""

import json
from itertools import combinations

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays

from fgkg.datasets.ccp import CCP_NAMES, Ccp
from fgkg.domain.scene import Garment, Part
from fgkg.readers.annotations.sources import read_labelled_images
from fgkg.vision.detector import evaluate_street as street
from fgkg.vision.detector.evaluate import detection_figures, in_groups
from fgkg.vision.detector.evaluate_triplets import scene_graph_figures
from fgkg.vision.predictions import Prediction, Predictor
from fgkg.vision.tagger import evaluate as tags

PHOTOS = ROOT / "examples" / "photos"
TRUE_BOXES = {"top": [180, 158, 240, 262], "pants": [221, 400, 158, 412], "sleeve": [362, 172, 58, 104]}


@pytest.fixture
def labels(tmp_path):
    image = {"id": 1, "file_name": str(PHOTOS / "t-shirt-and-jeans.jpg"), "width": 600, "height": 900}
    coco = {
        "images": [image],
        "categories": [{"id": name, "name": name} for name in TRUE_BOXES],
        "annotations": [
            {"image_id": 1, "category_id": name, "bbox": box} for name, box in TRUE_BOXES.items()
        ],
    }
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    return tmp_path / "labels.json"


def found(kind, category, like, **fields):
    x, y, width, height = TRUE_BOXES[like]
    return kind(id=category, category=category, box=(x, y, x + width, y + height), **fields)


def measured(figures_of, labels, *garments):
    scene = Prediction(
        id="a", path="a", width=600, height=900, garments=list(garments), candidates=[], runtime="int8"
    )
    return {figure.measure: figure.value for figure in figures_of(read_labelled_images(labels), [scene])}


def test_a_double_and_a_wrong_name_each_count_against_f1(labels):
    garments = [found(Garment, "top", "top"), found(Garment, "top", "top"), found(Garment, "skirt", "pants")]
    figures = measured(detection_figures, labels, *garments)
    assert figures["garments F1"] == pytest.approx(2 / 5)
    assert figures["parts F1"] == 0
    assert figures["AP50 of the written boxes alone"] == pytest.approx(1 / 3)


def test_a_coarse_label_accepts_its_group_and_the_rest_is_left_out(labels, tmp_path):
    (groups := tmp_path / "groups.json").write_text('{"shirt": ["shirt", "top"]}')
    garments = [found(Garment, "shirt", "top"), found(Garment, "skirt", "pants")]
    figures = measured(lambda *both: detection_figures(*in_groups(*both, groups)), labels, *garments)
    assert figures["garments F1"] == 1 and "parts F1" not in figures


@pytest.mark.parametrize(("owner", "recall"), [("top", 1), ("pants", 0)])
def test_a_part_counts_only_with_its_right_owner(labels, owner, recall):
    garment = found(Garment, owner, owner, parts=[found(Part, "sleeve", "sleeve")] * 2)
    assert measured(scene_graph_figures, labels, garment)["belongs-to R@20"] == recall


@pytest.mark.models
def test_the_commands_measure_the_real_models_and_reuse_predictions(run, labels, tmp_path):
    store = tmp_path / "predictions.jsonl"
    rows = run.rows("eval", "detection", labels, "--predictions", store)
    rows += run.rows("eval", "scene-graph", labels, "--predictions", store)
    figures = {row["measure"]: row["value"] for row in rows}
    assert (figures["garments recall"], figures["belongs-to R@20"]) == (1, 1)
    assert len(store.read_text().splitlines()) == 1


@pytest.mark.models
def test_tags_are_measured_against_a_catalogue(run, tmp_path):
    rows = [
        "id,image,category,color",
        f"1,{PHOTOS}/blue-jeans.jpg,pants,blue",
        f"2,{PHOTOS}/brown-bag.jpg,hat,brown",
    ]
    (tmp_path / "products.csv").write_text("\n".join(rows))
    figures = {row["measure"]: row["value"] for row in run.rows("eval", "tags", tmp_path / "products.csv")}
    assert figures == {"category": 0.5, "colour": 1}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(arrays(bool, (4, 5)))
def test_the_largest_rectangle_is_the_largest(free):
    x1, y1, x2, y2 = street.largest_rectangle(free)
    boxes = [
        free[slice(*rows), slice(*columns)]
        for rows in combinations(range(5), 2)
        for columns in combinations(range(6), 2)
    ]
    assert free[y1:y2, x1:x2].all()
    assert (x2 - x1) * (y2 - y1) == max((box.size for box in boxes if np.all(box)), default=0)


def test_the_label_maps_are_the_published_ones(shared):
    published = json.loads((shared / "labels.json").read_text())
    groups = {label: street.group_of(names[0]) for label, names in CCP_NAMES.items()}
    assert {label: group for label, group in groups.items() if group} == {
        label: group for group, labels in published["ccp_groups"].items() for label in labels
    }
    assert (set(published["hm_types"]), set(published["hm_colors"])) == (
        tags.HM_TYPES,
        tags.HM_COLORS - {"Purple"},
    )


@pytest.mark.models
def test_street_photos_get_masks_that_beat_their_boxes(client, shared):
    ccp = Ccp(shared / "ccp")
    figures = street.street_figures(ccp, ccp.names("validation")[:2], Predictor(client.vision), 1)
    by_name = {figure.measure: figure for figure in figures}
    assert by_name["mask IoU, mean"].value > by_name["mask IoU, mean"].baseline
    assert by_name["garments with the right person"].value > 0.8
