import json

import numpy as np
import pytest
from PIL import Image

from fgkg import InputError
from fgkg.domain.geometry import decode_mask, encode_mask
from fgkg.readers.coco import annotated_scene, read_labelled_images
from fgkg.readers.photos import load_photo

CATEGORIES = [
    {"id": 1, "name": "top, t-shirt, sweatshirt"},
    {"id": 2, "name": "Kimono"},
    {"id": 3, "name": "sleeve"},
    {"id": 4, "name": "obi knot", "supercategory": "garment parts"},
]


def scene_of(folder, *annotations, size=(40, 60), **more):
    (folder / "images").mkdir(exist_ok=True)
    Image.new("RGB", size).save(folder / "images" / "a.png")
    images = [{"id": 7, "file_name": "a.png", "width": 40, "height": 60}]
    listed = [{"id": number, "image_id": 7} | fields for number, fields in enumerate(annotations)]
    file = folder / "labels.json"
    file.write_text(json.dumps({"images": images, "annotations": listed, "categories": CATEGORIES} | more))
    (labelled,) = read_labelled_images(file)
    return annotated_scene(labelled, load_photo(labelled.path))


def test_polygons_and_both_kinds_of_rle_give_the_same_mask_and_box(tmp_path):
    mask = np.zeros((60, 40), bool)
    mask[10:50, 5:7] = True
    forms = [
        [[5, 10, 7, 10, 7, 50, 5, 50]],
        {"size": [60, 40], "counts": encode_mask(mask)},
        {"size": [60, 40], "counts": [310, 40, 20, 40, 1990]},
    ]
    scene = scene_of(tmp_path, *({"category_id": 1, "segmentation": form} for form in forms))
    assert [garment.box for garment in scene.garments] == [(5, 10, 7, 50)] * 3
    assert all((decode_mask(garment.mask, 40, 60) == mask).all() for garment in scene.garments)


def test_each_part_has_one_owner(tmp_path):
    scene = scene_of(
        tmp_path,
        {"category_id": 1, "bbox": [0, 0, 20, 30]},
        {"category_id": 2, "bbox": [0, 20, 40, 40]},
        {"category_id": 3, "bbox": [0, 0, 5, 25]},
        {"category_id": 4, "bbox": [10, 25, 10, 20]},
        {"category_id": 3, "bbox": [30, 10, 10, 20]},
    )
    owned = {
        one.category: [(part.category, part.owner_score) for part in one.parts] for one in scene.garments
    }
    assert owned == {"top": [("sleeve", 1)], "kimono": [("obi knot", 1), ("sleeve", 0.5)]}
    assert {region.source for region in scene.regions()} == {"annotated"}


def test_attributes_are_found_by_name_not_by_number(tmp_path):
    attributes = [{"id": 1, "name": "plain (pattern)"}, {"id": 2, "name": "Gauze", "supercategory": "woven"}]
    label = {"category_id": 1, "bbox": [0, 0, 9, 9], "attribute_ids": [1, 2]}
    (garment,) = scene_of(tmp_path, label, attributes=attributes).garments
    assert [(a.name, a.group) for a in garment.attributes] == [
        ("plain", "textile pattern"),
        ("gauze", "woven"),
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"category_id": 9, "bbox": [0, 0, 1, 1]}, "no category has the id 9"),
        ({"category_id": 1, "bbox": [0, 0, 1]}, "bbox should be"),
        ({"category_id": 1}, "neither a bbox nor"),
        ({"category_id": 1, "segmentation": {"size": [60, 40], "counts": "99"}}, "should add up"),
        ({"category_id": 1, "segmentation": [[0, 0, 1e12, 0, 5, 5]]}, "in pixels of its image"),
        ({"bbox": [0, 0, 1, 1]}, "Field required"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, fields, cause):
    with pytest.raises(InputError, match=rf"annotations\[0\].*{cause}"):
        scene_of(tmp_path, fields)


def test_labels_for_another_size_are_refused(tmp_path):
    with pytest.raises(InputError, match="annotated at 40 x 60 pixels, but the upright photo has 60 x 40"):
        scene_of(tmp_path, size=(60, 40))


def test_the_official_fashionpedia_sample(shared):
    labelled = read_labelled_images(shared / "fashionpedia" / "sample" / "sample.json")[0]
    scene = annotated_scene(labelled, load_photo(labelled.path))
    dress = scene.garments[2]
    assert [garment.category for garment in scene.garments] == ["shoe", "shoe", "dress"]
    assert [part.category for part in dress.parts] == ["sleeve", "sleeve", "neckline"]
    assert "fit and flare" in [attribute.name for attribute in dress.attributes]
    assert scene.outfits == [[garment.id for garment in scene.garments]]
