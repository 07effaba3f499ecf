import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fgkg import InputError
from fgkg.domain.geometry import decode_mask
from fgkg.readers.annotations.sources import read_label_sets, read_labelled_images

ROW = "1 0.5 0.25 0.5 0.25\n"
NAMES = "names: [hat, Trousers]\n"
LIST = "hat\nTrousers\n"


def write(folder, files):
    """A file without text is a photo of 40 x 80 pixels, stored sideways."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            exif = Image.Exif()
            exif[274] = 8
            Image.new("RGB", (80, 40)).save(folder / name, exif=exif)
        else:
            (folder / name).write_bytes(text.encode())
    return folder / next(iter(files))


def read_rows(folder, rows, config=NAMES):
    (labels,) = read_label_sets(
        [write(folder, {"data.yaml": config, "images/a.jpg": None, "labels/a.txt": rows})]
    )
    return labels.images[0].regions, "\n".join(labels.notes)


LAYOUTS = {
    "Ultralytics": {
        "set.yml": "path: ../sets/x\ntrain: [images/train]\ntest:\nnames:\n  0: hat\n  1: Trousers\n",
        "images/train/x/a.jpg": None,
        "labels/train/x/a.txt": ROW,
    },
    "Roboflow": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\n" + NAMES,
        "train/images/a_jpg.rf.0f.jpg": None,
        "train/labels/a_jpg.rf.0f.txt": ROW,
    },
    "another machine's paths": {
        "data.yaml": "\ufefftrain: D:\\sets\\Train\\Images\r\n" + NAMES,
        "train/Images/A.JPG": None,
        "train/Labels/a.TXT": "\ufeff\r\n1\t0,5  0,25 0,5 0,25\r\n\r\n",
    },
    "CVAT for Ultralytics": {
        "data.yaml": "path: .\ntrain: train.txt\n" + NAMES,
        "images/train/a.jpg": None,
        "labels/train/a.txt": ROW,
        "train.txt": "data/images/train/a.jpg\n",
    },
    "CVAT for Darknet": {
        "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\n",
        "obj_train_data/a.jpg": None,
        "obj_train_data/a.txt": ROW,
        "obj.names": LIST,
        "train.txt": "data/obj_train_data/a.jpg\n",
    },
    "Label Studio": {"classes.txt": LIST, "images/a.png": None, "labels/a.txt": ROW, "notes.json": "{}"},
    "labelImg": {"labels/classes.txt": LIST, "images/a.jpg": None, "labels/a.txt": ROW},
    "one folder": {"classes.txt": "hat \r\r\nTrousers", "a.jpg": None, "a.txt": ROW},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_loads_from_its_file_or_its_folder(tmp_path, layout):
    file = write(tmp_path, LAYOUTS[layout])
    for source in (file, tmp_path):
        (image,) = read_labelled_images(source)
        assert (image.path, image.width, image.height) == (tmp_path / list(LAYOUTS[layout])[1], 40, 80)
        assert [(region.category, region.box) for region in image.regions] == [("pants", (10, 10, 30, 30))]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_export_without_photos_takes_them_from_another_folder(tmp_path, layout):
    files = LAYOUTS[layout]
    file = write(tmp_path / "export", {name: text for name, text in files.items() if text})
    with pytest.raises(InputError, match="their photo is missing"):
        read_labelled_images(file)
    photo = write(tmp_path / "photos", {list(files)[1].rpartition("/")[2]: None, "other.jpg": None})
    assert [(one.path, len(one.regions)) for one in read_labelled_images(file, photo.parent)] == [(photo, 1)]


def test_polygons_confidences_keypoints_and_repeated_rows(tmp_path):
    polygon = "1 0.25 0.125 0.75 0.125 0.75 0.375 0.25 0.375"
    regions, _ = read_rows(tmp_path, f"{ROW}{ROW}{ROW.strip()} 0.9\n{polygon}\n{polygon} 0.9")
    assert [region.box for region in regions] == [(10, 10, 30, 30)] * 4
    assert [one.mask and decode_mask(one.mask, 40, 80).sum() for one in regions] == [None, None, 400, 400]
    (posed,), _ = read_rows(tmp_path, ROW.strip() + " 0.3 0.2 2 0.6 0.2 2", NAMES + "kpt_shape: [2, 3]")
    assert (posed.box, posed.mask) == ((10, 10, 30, 30), None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2 0.5 0.5 0.1 0.1", "class has no name"),
        ("0 20 20 10 10", "not shares of the photo"),
        ("0 nan 0.5 0.1 0.1", "not shares of the photo"),
        ("0 0.5 0.5 0.1", "not a class number and then a box"),
        ("0 0.5 0.5 0 0.1", "smaller than a pixel"),
    ],
)
def test_an_unusable_row_is_named_and_the_rest_load(tmp_path, row, cause):
    regions, notes = read_rows(tmp_path, ROW + row)
    assert len(regions) == 1
    assert cause in notes and "a.txt:2" in notes


def test_photos_without_label_files_and_the_choice_of_split(tmp_path):
    files = {"data.yaml": "train: train/images\nval: valid/images\ntest: test/images\n" + NAMES}
    files |= dict.fromkeys(
        ["train/images/a.jpg", "train/images/b.jpg", "valid/images/a.jpg", "test/images/c.jpg"]
    )
    file = write(tmp_path, files | {"train/labels/a.txt": ROW, "valid/labels/a.txt": ""})
    (labels,) = read_label_sets([file])
    assert [(one.split, len(one.regions)) for one in labels.images] == [
        ("train", 1),
        ("train", 0),
        ("valid", 0),
    ]
    assert "showing no garment" in labels.notes[1] and "c.jpg" in labels.notes[2]
    assert read_labelled_images(file, use="train") == labels.images[:2]
    assert read_labelled_images(file, use="test") == labels.images[2:]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("nc: 2", "expected `names`"),
        ("names: [a", "not valid YAML"),
        ('names: ["\\ud800"]', ".* half of a character"),
    ],
)
def test_a_bad_data_yaml_is_named(tmp_path, config, cause):
    with pytest.raises(InputError, match=rf"data\.yaml: {cause}"):
        read_rows(tmp_path, ROW, config)


WORDS = st.sampled_from(["0", "1", "x", "1e999", "-"]) | st.floats(-0.5, 1.5).map(str)


@settings(derandomize=True, deadline=None)
@given(st.lists(WORDS, max_size=11))
def test_no_row_spoils_its_neighbour_or_leaves_the_photo(tmp_path_factory, words):
    regions, _ = read_rows(tmp_path_factory.getbasetemp() / "any row", ROW + " ".join(["0", *words]))
    assert regions[0].box == (10, 10, 30, 30)
    for x1, y1, x2, y2 in (region.box for region in regions):
        assert 0 <= x1 < x2 <= 40 and 0 <= y1 < y2 <= 80
