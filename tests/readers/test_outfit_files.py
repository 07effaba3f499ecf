import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fgkg import InputError
from fgkg.datasets.outfit_questions import read_questions
from fgkg.domain.catalogue import OutfitItem
from fgkg.readers.outfits import parse_outfit, read_outfits, split_named_by
from fgkg.readers.polyvore import polyvore_items

ITEMS = ["007", {"image": "shoes.jpg"}, {"text": "black jacket"}, {"garment": "g1"}]


@pytest.mark.parametrize(
    "value", [ITEMS, {"items": ITEMS}, [ITEMS], [{"items": ITEMS}], {"outfits": [ITEMS]}]
)
def test_every_shape_gives_the_same_outfit(tmp_path, value):
    (tmp_path / "a.json").write_text(json.dumps(value), "utf-8-sig")
    (outfit,) = read_outfits(tmp_path / "a.json")
    assert outfit.items == [
        OutfitItem(product="007"),
        OutfitItem(image=str(tmp_path / "shoes.jpg")),
        OutfitItem(text="black jacket"),
        OutfitItem(garment="g1"),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('["a", "b"', ":3: not valid JSON at column 10"),
        ('["a", {"txt": "b"}]', ":3: item 2: unknown key 'txt'"),
        ('["a", null]', ":3: item 2: expected a product id"),
        ('[{"product": "a", "text": "b"}]', ":3: item 1: give exactly one"),
        ('{"things": []}', ":3: expected a list of items"),
        ('{"items": ["a"], "split": "tset"}', ":3: unknown split 'tset'; use train, valid or test"),
        ('{"items": ["a"], "spilt": "test"}', ":3: unknown key 'spilt'; did you mean"),
        (json.dumps(["a"] * 101), ":3: an outfit has up to 100 items"),
        pytest.param("[" * 100_000, ":3: not usable JSON", id="deep"),
    ],
)
def test_an_error_names_its_line_and_item(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text(f'["a", "b"]\n\n{line}\n')
    with pytest.raises(InputError, match=message):
        read_outfits(tmp_path / "a.jsonl")


def test_a_file_name_gives_the_split():
    names = ["test_no_dup.json", "valid_no_dup.json", "latest.jsonl", "festival.jsonl"]
    assert [split_named_by(Path(name)) for name in names] == ["test", "valid", "train", "train"]


@pytest.mark.parametrize(
    ("fields", "split"),
    [({"Split": " Validation"}, "valid"), ({"split": ""}, None), ({"slit": "side", "split": "TEST"}, "test")],
)
def test_a_split_may_be_spelt_in_several_ways(fields, split):
    assert parse_outfit({"items": ["a", "b"]} | fields).split == split


def test_polyvore_outfits_finds_its_items_one_folder_up(tmp_path):
    sets = [
        {"set_id": "1", "items": [{"item_id": "70", "index": 1}, {"item_id": "71", "index": 3}]},
        {"set_id": "2", "items": [{"item_id": 71, "index": 1}, {"item_id": "72", "index": 2}]},
    ]
    metadata = {
        "70": {"title": "Linen Shirt", "url_name": "linen shirt", "category_id": "17"},
        "71": {"title": "", "url_name": "suede loafers", "category_id": "47", "semantic_category": "shoes"},
    }
    for folder in ("disjoint", "images"):
        (tmp_path / folder).mkdir()
    (file := tmp_path / "disjoint/test.json").write_text(json.dumps(sets))
    with pytest.raises(InputError, match=r"polyvore_item_metadata\.json; put that beside it"):
        list(polyvore_items(file))
    (tmp_path / "polyvore_item_metadata.json").write_text(json.dumps(metadata))

    assert [
        (item["id"], item["name"], item["categoryid"], item["image"]) for _, item in polyvore_items(file)
    ] == [
        ("70", "Linen Shirt", "17", str(tmp_path / "images/70.jpg")),
        ("71", "suede loafers", "47", str(tmp_path / "images/71.jpg")),
        ("72", None, None, str(tmp_path / "images/72.jpg")),
    ]
    assert [[item.product for item in one.items] for one in read_outfits(file)] == [
        ["70", "71"],
        ["71", "72"],
    ]
    questions = file.with_name("fill_in_blank_test.json")
    questions.write_text(json.dumps([{"question": ["1_1"], "answers": ["2_2", "1_3"], "blank_position": 3}]))
    assert read_questions(questions).blanks == [(["70"], ["71", "72"])]


KEYS = st.sampled_from(
    ["items", "items_index", "set_id", "item_id", "id", "split", "image", "text", "product"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(VALUES)
def test_any_json_gives_an_outfit_or_an_error_with_its_place(value):
    try:
        outfit = parse_outfit(value, "here")
    except InputError as error:
        assert str(error).startswith("here: ")
    else:
        assert outfit.items and outfit.split in (None, "train", "valid", "test")
