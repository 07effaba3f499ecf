"""The items of Maryland Polyvore (Han et al. 2017) and Polyvore Outfits (Vasileva et al. 2018).

The first describes each item in its set. The second has `disjoint/train.json` and the like, with only ids,
and one folder up the items' descriptions and `images/`.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from fgkg.domain.errors import InputError
from fgkg.readers.outfits import outfit_values, polyvore_item_id
from fgkg.readers.splits import split_in
from fgkg.readers.text import read_json

METADATA = "polyvore_item_metadata.json"


def polyvore_items(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each item once, with its place, as a record with the columns of the `polyvore` profile."""
    metadata, seen = cache(_read_metadata), set()
    for place, outfit, item in _set_items(path):
        if (item_id := polyvore_item_id(outfit, item)) in seen:
            continue
        seen.add(item_id)
        if item.get("item_id"):
            yield place, _described(item_id, *metadata(path))
        else:
            unpriced = {"price": None} if item.get("price") == -1 else {}
            yield place, item | unpriced | {"id": item_id, "set_id": outfit["set_id"]}


def question_items(questions: Path) -> dict[str, str]:
    """The product id of each `<set_id>_<index>` in a question file of Polyvore Outfits; otherwise empty."""
    sets = questions.with_name(f"{split_in(questions.stem)}.json")
    if sets == questions or not sets.is_file():
        return {}
    return {
        f"{outfit['set_id']}_{item.get('index')}": polyvore_item_id(outfit, item)
        for _, outfit, item in _set_items(sets)
    }


def _set_items(path: Path) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    for place, outfit in outfit_values(path):
        match outfit:
            case {"set_id": _, "items": [*items]}:
                pass
            # The NGNN paper's files keep only each item's index and category.
            case {"set_id": _, "items_index": [*indices], "items_category": [*categories]}:
                items = [
                    {"index": at, "categoryid": kind} for at, kind in zip(indices, categories, strict=False)
                ]
            case _:
                continue  # reading the outfits reports it
        yield from ((place, outfit, item) for item in items if isinstance(item, dict))


def _read_metadata(path: Path) -> tuple[dict[str, Any], Path]:
    """The items' descriptions by id, and the folder of their photos."""
    for folder in path.absolute().parents[:2]:
        if (folder / METADATA).is_file():
            if not isinstance(items := read_json(folder / METADATA), dict):
                raise InputError(f"{folder / METADATA}: expected an object with each item under its id")
            return items, folder / "images"
    raise InputError(f"{path}: its items are described in {METADATA}; put that beside it, or one folder up")


def _described(item_id: str, metadata: dict[str, Any], photos: Path) -> dict[str, Any]:
    fields = metadata[item_id] if isinstance(metadata.get(item_id), dict) else {}
    return {
        "id": item_id,
        "name": fields.get("title") or fields.get("url_name"),
        "description": fields.get("description"),
        "categoryid": fields.get("category_id"),
        "type": fields.get("semantic_category"),
        "image": str(photos / f"{item_id}.jpg") if photos.is_dir() else None,
    }
