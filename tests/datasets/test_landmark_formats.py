import json

import numpy as np
import pytest

from fgkg.datasets.deepfashion import read_landmarks
from fgkg.domain.errors import InputError
from fgkg.domain.landmarks import LANDMARKS


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def labelled(garment):
    pairs = zip(LANDMARKS, garment.points.tolist(), strict=True)
    return {name: tuple(point) for name, point in pairs if not np.isnan(point[0])}


def official(folder, variation="", suffix="", box_prefix=""):
    top = f"1 {variation} 0 010 011  0 020 011  1 005 030  2 000 000  0 009 050  0 021 050"
    bottom = f"2 {variation} 0 010 012  0 020 012  0 008 060  0 022 060"
    return write(
        folder,
        {
            f"Anno/list_landmarks{suffix}.txt": "3\nimage_name  clothes_type  variation_type ...\n"
            f"img/a.jpg {top}\nimg/b.jpg {bottom}\n\nimg/c.jpg {top}\n",
            f"Anno/list_bbox{suffix}.txt": "3\nimage_name x_1 y_1 x_2 y_2\n"
            + "".join(f"img/{name}.jpg {box_prefix} 001 002 030 070\n" for name in "cba"),
            "Eval/list_eval_partition.txt": "3\nimage_name evaluation_status\n"
            "img/a.jpg train\nimg/b.jpg test\nimg/c.jpg val\n",
        },
    )


@pytest.mark.parametrize(
    "layout",
    [{}, {"variation": "3"}, {"variation": "1", "suffix": "_inshop", "box_prefix": "1 2"}],
    ids=["deepfashion", "fld", "in-shop"],
)
def test_official_lists(tmp_path, layout):
    official(tmp_path, **layout)
    (top,), (bottom,) = read_landmarks(tmp_path, "train"), read_landmarks(tmp_path, "test")
    assert (top.path, top.box) == (tmp_path / "img/a.jpg", (1, 2, 30, 70))
    assert labelled(top) == {
        "left collar": (10, 11), "right collar": (20, 11), "left sleeve": (5, 30),
        "left hem": (9, 50), "right hem": (21, 50),
    }  # fmt: skip
    assert [LANDMARKS[at] for at in np.flatnonzero(top.occluded)] == ["left sleeve"]
    assert list(labelled(bottom)) == ["left waistline", "right waistline", "left hem", "right hem"]


@pytest.mark.parametrize(
    ("slots", "attributes", "last"),
    [
        (4, "5 2 2 3 2 2", "right hem"),
        (6, "5 0 2 0 2 2", "right hem"),
        (8, "5 0 1 0 2 2", "right hem"),
        (4, "5 0 2 0 2 2", "right sleeve"),
        (6, "5 0 1 0 2 2", "right waistline"),
    ],
    ids=["bottom", "top", "dress", "top with a hidden hem", "dress with a hidden hem"],
)
def test_packed_rows_are_spread_by_clothes_type(tmp_path, slots, attributes, last):
    points = " ".join(f"{slot} {slot}" if slot <= slots else "0 0" for slot in range(1, 9))
    tables = {"": "img/0.jpg", "_bbox": "0 0 9 9", "_attr": attributes, "_landmards": points}
    write(tmp_path, {f"split/train{name}.txt": text for name, text in tables.items()})
    found = labelled(read_landmarks(tmp_path, "train")[0])
    assert len(found) == slots
    assert found[last] == (slots, slots)


def test_deepfashion2_points_are_reduced_to_ours(tmp_path):
    dense = [[number, 2 * number, 2] for number in range(1, 26)]
    dense[1][2], dense[14] = 1, [0, 0, 0]
    item = {"category_id": 1, "bounding_box": [0, 0, 30, 60], "landmarks": np.ravel(dense).tolist()}
    write(tmp_path, {"validation/annos/7.json": json.dumps({"source": "shop", "item1": item})})
    (tmp_path / "validation/image").mkdir()
    (garment,) = read_landmarks(tmp_path, "test")
    assert garment.path == tmp_path / "validation/image/7.jpg"
    assert labelled(garment) == {
        "left collar": (2, 4), "right collar": (6, 12), "left sleeve": (9.5, 19),
        "right sleeve": (22.5, 45), "right hem": (17, 34),
    }  # fmt: skip
    assert garment.occluded.tolist() == [True] + [False] * 7


def test_bad_labels_name_their_place(tmp_path):
    with pytest.raises(InputError, match="holds no landmark labels"):
        read_landmarks(tmp_path, "train")
    write(official(tmp_path), {"Anno/list_landmarks.txt": "img/a.jpg 1 0 10 11\n img/b.jpg 2 x"})
    for split, name in (("train", "a"), ("test", "b")):
        with pytest.raises(InputError, match=f"img/{name}.jpg needs a box, a clothes type"):
            read_landmarks(tmp_path, split)


@pytest.mark.parametrize(
    ("category", "count", "left_hem", "right_hem"), [(10, 29, 17, 19), (11, 37, 21, 23), (12, 19, 12, 14)]
)
def test_a_deepfashion2_waist_is_two_points_above_the_hem(tmp_path, category, count, left_hem, right_hem):
    dense = [value for number in range(1, count + 1) for value in (number, 0, 2)]
    item = {"category_id": category, "bounding_box": [0, 0, 40, 60], "landmarks": dense}
    write(tmp_path, {"annos/1.json": json.dumps({"item1": item})})
    numbers = read_landmarks(tmp_path, "test")[0].points[4:, 0].tolist()
    assert numbers == [left_hem - 2, right_hem + 2, left_hem, right_hem]
