import json
from pathlib import Path

import pytest

from fgkg import InputError
from fgkg.domain.catalogue import OutfitItem
from fgkg.readers.outfits import read_outfits, split_named_by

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
