"""Outfit files: JSON, JSON Lines and the sets of both Polyvore data sets."""

import difflib
import hashlib
import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fgkg.domain.arguments import AnyPath
from fgkg.domain.catalogue import Outfit, OutfitItem
from fgkg.domain.errors import InputError
from fgkg.domain.synonyms import stated_category
from fgkg.readers.catalogues.cells import is_url, photo_reference
from fgkg.readers.photos import photo_id
from fgkg.readers.splits import split_in, split_named
from fgkg.readers.text import JSON_LINES_SUFFIXES, first_complaint, json_lines, parse_json, read_text

MAX_ITEMS = 100
_ITEM_LISTS = ("items", "outfit", "items_index")


def read_outfits(path: AnyPath) -> list[Outfit]:
    """Every outfit of a file, in order. Raises InputError at the first bad one."""
    outfits = []
    for outfit in scan_outfits(path):
        if isinstance(outfit, InputError):
            raise outfit
        outfits.append(outfit)
    return outfits


def scan_outfits(path: AnyPath) -> Iterator[Outfit | InputError]:
    """Each outfit, or what is wrong with it."""
    file = Path(path).expanduser()
    folder = file.absolute().parent
    for place, value in outfit_values(file):
        try:
            yield value if isinstance(value, InputError) else parse_outfit(value, place, folder)
        except InputError as error:
            yield error


def outfit_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Each outfit's place, and its JSON or the InputError that its line gave."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    if path.suffix.lower() in JSON_LINES_SUFFIXES:
        yield from json_lines(text, path)
        return
    value = parse_json(text, path)
    if isinstance(value, dict) and isinstance(value.get("outfits"), list):
        value = value["outfits"]
    if isinstance(value, list) and value and is_outfit(value[0]):
        yield from ((f"{path}: outfit {number}", outfit) for number, outfit in enumerate(value, 1))
    else:
        yield str(path), value


def is_outfit(value: Any) -> bool:
    lists = [value.get(key) for key in _ITEM_LISTS] if isinstance(value, dict) else [value]
    return any(isinstance(items, list) for items in lists)


def parse_outfit(value: Any, place: str = "outfit", folder: Path = Path()) -> Outfit:
    """From decoded JSON. Photo paths are relative to `folder`."""
    fields = value if isinstance(value, dict) else {"items": value}
    listed = next((fields[key] for key in _ITEM_LISTS if key in fields), None)
    if not isinstance(listed, list):
        raise InputError(f'{place}: expected a list of items, or an object with "items"')
    if not 0 < len(listed) <= MAX_ITEMS:
        raise InputError(f"{place}: an outfit has up to {MAX_ITEMS} items, and this one has {len(listed)}")
    if "set_id" in fields:
        listed = [polyvore_item_id(fields, item) for item in listed]
    items = [
        _product(item)
        if type(item) is str and item.strip()
        else _item(item, f"{place}: item {number}", folder)
        for number, item in enumerate(listed, 1)
    ]
    try:
        return Outfit(
            id=fields.get("id", fields.get("set_id")), split=_split(fields), items=items, place=place
        )
    except ValidationError as error:
        raise InputError(f"{place}: {first_complaint(error)}") from error
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _split(fields: dict[str, Any]) -> str | None:
    """A mistyped key is refused, or a test outfit would be stored for training."""
    for key, value in fields.items():
        if key.strip().lower() == "split":
            return None if value in (None, "") else split_named(str(value))
        if isinstance(value, str) and _looks_like_split(key) and split_in(value):
            raise InputError(f'unknown key {key!r}; did you mean "split"?')
    return None


@lru_cache(maxsize=256)
def _looks_like_split(key: str) -> bool:
    return bool(difflib.get_close_matches(key.lower(), ["split"], cutoff=0.75))


def polyvore_item_id(outfit: dict[str, Any], item: Any) -> str:
    """Polyvore Outfits gives each item an id. Maryland Polyvore names it by its set and its index."""
    fields = item if isinstance(item, dict) else {"index": item}
    return str(fields.get("item_id") or f"{outfit['set_id']}_{fields.get('index')}")


def made_product_id(item: OutfitItem) -> str:
    """The id of the product that an item given as a photo or as text becomes when its outfit is ingested."""
    content = photo_id(item.image) if item.image and not is_url(item.image) else item.image
    return f"item-{digest([content, item.text, item.category and stated_category(item.category)])[:16]}"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


def split_named_by(path: Path) -> str:
    """`test` for test_outfits.jsonl, `valid` for valid_no_dup.json, and otherwise `train`."""
    return split_in(path.stem) or "train"


@lru_cache(maxsize=1 << 18)
def _product(name: str) -> OutfitItem:
    """Cached, because a large set names each product in many outfits."""
    return OutfitItem(product=name.strip())


def _item(value: Any, place: str, folder: Path) -> OutfitItem:
    if type(value) is int:
        return _product(str(value))
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected a product id or an object, not {str(value)[:60]!r}")
    fields = {"product" if key == "id" else key: field for key, field in value.items()}
    if unknown := fields.keys() - OutfitItem.model_fields.keys():
        raise InputError(f"{place}: unknown key {min(unknown)!r}; use {', '.join(OutfitItem.model_fields)}")
    if isinstance(image := fields.get("image"), str) and image:
        fields["image"] = photo_reference(image, str(folder.absolute()))
    try:
        return OutfitItem.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{place}: {first_complaint(error)}") from error
