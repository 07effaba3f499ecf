import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from fgkg import InputError
from fgkg.domain.geometry import decode_mask, encode_mask
from fgkg.readers.annotations import shapes
from fgkg.readers.annotations.scenes import annotated_scene
from fgkg.readers.annotations.sources import read_label_sets, read_labelled_images
from fgkg.readers.photos import load_photo

CATEGORIES = [
    {"id": 1, "name": "top, t-shirt, sweatshirt"},
    {"id": 2, "name": "Kimono"},
    {"id": 3, "name": "sleeve"},
    {"id": 4, "name": "obi knot", "supercategory": "garment parts"},
]


BOX = {"category_id": 1, "bbox": [2, 3, 10, 20]}


def add_photo(path, size=(40, 60), orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[274] = orientation
    Image.new("RGB", size).save(path, exif=exif)
    return path


def write_labels(file, *annotations, image=None, **more):
    images = [{"id": 7, "file_name": "a.png", "width": 40, "height": 60} | (image or {})]
    listed = [{"id": number, "image_id": 7} | fields for number, fields in enumerate(annotations)]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"images": images, "annotations": listed, "categories": CATEGORIES} | more))
    return file


def read(folder, *annotations, size=(40, 60), orientation=1, **more):
    """The first image of a file with these annotations, and the file's notes."""
    add_photo(folder / "images/a.png", size, orientation)
    (labels,) = read_label_sets([write_labels(folder / "labels.json", *annotations, **more)])
    return labels.images[0], "\n".join(labels.notes)


def scene_of(folder, *annotations, **more):
    labelled, _ = read(folder, *annotations, **more)
    return annotated_scene(labelled, load_photo(labelled.path))


def test_polygons_and_both_kinds_of_rle_give_the_same_mask_and_box(tmp_path):
    mask = np.zeros((60, 40), bool)
    mask[10:50, 5:7] = True
    forms = [
        [[5, 10, 7, 10, 7, 50, 5, 50]],
        [5, 10, 7, 10, 7, 50, 5, 50],
        [[5, 10], [7, 10], [7, 50], [5, 50]],
        [[[5, 10], [7, 10], [7, 50], [5, 50]], [], [1, 1]],
        {"size": [60, 40], "counts": encode_mask(mask)},
        {"size": [60, 40], "counts": [310, 40, 20, 40, 1990]},
    ]
    scene = scene_of(tmp_path, *({"category_id": 1, "segmentation": form} for form in forms))
    assert [garment.box for garment in scene.garments] == [(5, 10, 7, 50)] * 6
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
        (BOX | {"category_id": 9}, "no category has their category_id"),
        (BOX | {"image_id": 9}, "no image has their image_id"),
        (BOX | {"bbox": [0, 0, 1]}, "neither a bbox nor"),
        (BOX | {"bbox": [50, 0, 9, 9]}, "outside the photo"),
        (BOX | {"bbox": [0.1, 0.1, 0.5, 0.5]}, "smaller than a pixel"),
        (BOX | {"iscrowd": 1}, "crowd regions"),
        ({"category_id": 1}, "neither a bbox nor"),
        ({"bbox": [0, 0, 1, 1]}, "lacks a field"),
    ],
)
def test_an_unusable_annotation_is_named_and_the_rest_load(tmp_path, fields, cause):
    image, notes = read(tmp_path, BOX, fields)
    assert [region.box for region in image.regions] == [(2, 3, 12, 23)]
    assert any(cause in line and "1, first annotations[1]" in line for line in notes.splitlines())
    with pytest.raises(InputError, match=f"none of its labels can be used.*{cause}"):
        read(tmp_path, fields, fields)


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"segmentation": {"size": [60, 40], "counts": "99"}}, "should add up"),
        ({"segmentation": [[0, 0, 1e12, 0, 5, 5]]}, "in pixels of its image"),
        ({"segmentation": [[0, 0, 9, 0, 5, 5, 1]]}, "a polygon should be"),
        ({"attribute_ids": [9999]}, "no attribute has them"),
        ({"colors": "red"}, "annotations[0].colors"),
        ({"attributes": {"colour": "multi"}}, "colour = multi"),
        ({"segmentation": None, "attribute_ids": None, "iscrowd": None}, ""),
        ({"image_id": "7", "category_id": 1.0, "bbox": ["2", "3", "10.0", "20"]}, ""),
        ({"bbox": [12, 23, -10, -20]}, ""),
    ],
)
def test_an_odd_field_does_not_cost_the_box(tmp_path, fields, note):
    image, notes = read(tmp_path, BOX | fields)
    assert [(region.box, region.mask) for region in image.regions] == [((2, 3, 12, 23), None)]
    assert note in notes and bool(note) == bool(notes)


def test_a_box_over_the_edge_is_cut(tmp_path):
    image, notes = read(tmp_path, BOX | {"bbox": [-3, 50, 20, 30]})
    assert image.regions[0].box == (0, 50, 17, 60)
    assert "cut at the photo's edge" in notes


def test_cvat_masks_rotations_and_attributes(tmp_path):
    chosen = {
        "Pattern": "Checked", "colour": "navy/white", "sleeve_length": "long", "neckline": "__undefined__",
        "pleated": True, "ruched": False, "season": "Summer", "occluded": False, "rotation": 90,
    }  # fmt: skip
    painted = {"size": [60, 40], "counts": [310, 40, 20, 40, 1990]}
    image, notes = read(
        tmp_path,
        {"category_id": 1, "bbox": [10, 10, 10, 20], "attributes": chosen},
        {"category_id": 1, "segmentation": painted, "iscrowd": 1, "attributes": {"occluded": False}},
        image={"width": 0, "height": 0},
    )
    turned, masked = image.regions
    assert turned.box == pytest.approx((5, 15, 25, 25))
    assert [one.name for one in turned.attributes] == ["check", "wrist-length", "pleat", "summer"]
    assert [(one.name, one.share) for one in turned.annotation.colors] == [("blue", 0.5), ("white", 0.5)]
    assert masked.mask and not notes


@pytest.mark.parametrize(
    "meanings",
    [
        {
            "Jeans": ["pants", "jeans"],
            "Jumpers": ["sweater"],
            "mini_skirt": ["skirt", "mini"],
            "vest": ["vest"],
            "safety vest": ["safety vest"],
            "scarf/tie": ["scarf"],
        },
        {
            "short_sleeved_shirt": ["top", "short (length)"],
            "long sleeve outwear": ["jacket", "wrist-length"],
            "vest": ["top", "tank"],
            "sling_dress": ["dress", "sleeveless"],
            "trousers": ["pants"],
        },
    ],
    ids=["ordinary words", "DeepFashion2"],
)
def test_class_names_go_through_the_synonyms(tmp_path, meanings):
    categories = [{"id": name, "name": name} for name in meanings]
    labels = [BOX | {"category_id": name} for name in meanings]
    image, notes = read(tmp_path, *labels, categories=categories)
    found = [[region.category, *(one.name for one in region.attributes)] for region in image.regions]
    assert found == list(meanings.values())
    assert "-> pants" in notes


def test_a_category_of_the_users_own_comes_back_from_an_export(tmp_path):
    more = {"categories": [{"id": 1, "name": "sandal"}], "info": {"description": "Exported by fgkg"}}
    assert read(tmp_path, BOX, **more)[0].regions[0].category == "sandal"


@pytest.mark.parametrize(
    ("labels", "photo", "written"),
    [
        ("annotations/instances_Train.json", "images/Train/x/a.png", "x/a.png"),
        ("annotations/instances_val2017.json", "val2017/a.png", "a.png"),
        ("instances_attributes_train2020.json", "train/a.png", "a.png"),
        ("valid/_annotations.coco.json", "valid/a.png", "a.png"),
        ("result.json", "images/1f2e3d4c-a.png", "../../media/upload/3/1f2e3d4c-a.png"),
        ("result.json", "images/A.PNG", "images\\a.png"),
    ],
)
def test_an_export_finds_its_photos_from_its_file_or_its_folder(tmp_path, labels, photo, written):
    add_photo(tmp_path / photo)
    add_photo(tmp_path / "images/other/a.png")
    write_labels(tmp_path / labels, BOX, image={"file_name": written})
    for source in (tmp_path / labels, tmp_path):
        assert [image.path for image in read_labelled_images(source)] == [tmp_path / photo]


@pytest.mark.parametrize(
    "written",
    ["/data/upload/3/1f2e3d4c-a%20b.png", "/data/local-files/?d=x%5Ca%20b.png", "s3://x/a b.png?v=2"],
)
def test_label_studios_addresses_find_the_original_photos(tmp_path, written):
    photo = add_photo(tmp_path / "originals/deep/a b.png")
    file = write_labels(tmp_path / "export/result.json", BOX, image={"file_name": written, "width": None})
    (image,) = read_labelled_images(file, tmp_path / "originals")
    assert (image.path, image.width, image.height) == (photo, 40, 60)


def test_training_and_testing_take_their_own_splits(tmp_path):
    for split in ("train", "valid"):
        add_photo(tmp_path / split / "a.png")
        write_labels(tmp_path / split / "_annotations.coco.json", BOX)
    for use, folders in ((None, ["train", "valid"]), ("train", ["train"]), ("test", ["valid"])):
        assert [image.path.parent.name for image in read_labelled_images(tmp_path, use=use)] == folders


SIDEWAYS = {"size": (60, 40), "orientation": 6, "image": {"width": 60, "height": 40}}


def test_an_unturned_size_with_labels_on_the_upright_photo(tmp_path):
    image, _ = read(tmp_path, BOX | {"bbox": [2, 3, 10, 50]}, **SIDEWAYS)
    assert (image.width, image.height, image.regions[0].box) == (40, 60, (2, 3, 12, 53))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_on_the_stored_photo_are_turned_with_it(tmp_path, orientation):
    stored = Image.new("1", (60, 40))
    stored.paste(1, (20, 3, 55, 13))
    stored.getexif()[274] = orientation
    expected = ImageOps.exif_transpose(stored)
    label = {"category_id": 1, "bbox": [20, 3, 35, 10], "segmentation": [[20, 3, 55, 3, 55, 13, 20, 13]]}
    (region,) = read(tmp_path, label, **SIDEWAYS | {"orientation": orientation})[0].regions
    assert region.box == expected.getbbox()
    assert (decode_mask(region.mask, 40, 60) == np.asarray(expected)).all()


def test_labels_that_fit_both_ways_follow_the_other_photos_or_are_refused(tmp_path):
    with pytest.raises(InputError, match="its labels could be for either"):
        scene_of(tmp_path, BOX, **SIDEWAYS)
    add_photo(tmp_path / "b.png", (60, 40), 6)
    images = [
        {"id": at, "file_name": name, "width": 60, "height": 40} for at, name in ((7, "a.png"), (8, "b.png"))
    ]
    telling = BOX | {"image_id": 8, "bbox": [0, 0, 9, 55]}
    assert scene_of(tmp_path, BOX, telling, **SIDEWAYS, images=images).garments[0].box == (2, 3, 12, 23)


def test_label_studio_draws_upright_but_scales_polygons_by_the_stored_size(tmp_path):
    right_half = {"category_id": 1, "bbox": [30, 0, 30, 40], "segmentation": [[30, 0, 60, 0, 60, 40, 30, 40]]}
    image, _ = read(tmp_path, BOX, right_half, **SIDEWAYS, info={"contributor": "Label Studio"})
    assert [region.box for region in image.regions] == [(2, 3, 12, 23), (20, 0, 40, 60)]


@settings(derandomize=True, deadline=None)
@given(arrays(bool, (9, 70)))
def test_the_counts_of_any_mask_are_read_back(mask):
    counts = encode_mask(mask)
    assert sum(shapes.decode_counts(counts)[1::2]) == mask.sum()
    assert shapes.rle_mask({"size": [9, 70], "counts": counts}, 70, 9) == (counts if mask.any() else None)


NUMBERS = st.integers(-50, 100) | st.floats() | st.integers()
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=4) | st.lists(NUMBERS, min_size=4, max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["counts", "rotation", "color", "x"]), inner, max_size=2)
        | st.fixed_dictionaries({"size": st.just([60, 40]), "counts": inner})
    ),
    max_leaves=6,
)
FIELDS = [
    "id",
    "category_id",
    "bbox",
    "segmentation",
    "iscrowd",
    "attributes",
    "attribute_ids",
    "owner_id",
    "outfit",
]


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=3))
def test_no_annotation_spoils_its_neighbour_or_leaves_the_photo(tmp_path_factory, fields):
    scene = scene_of(tmp_path_factory.getbasetemp() / "any annotation", BOX, BOX | fields)
    assert scene.garments[0].box == (2, 3, 12, 23)
    for x1, y1, x2, y2 in (region.box for region in scene.regions()):
        assert 0 <= x1 < x2 <= 40 and 0 <= y1 < y2 <= 60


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
