"""From outfits as users give them to the members that a scorer takes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fgkg.domain import synonyms
from fgkg.domain.arguments import AnyPath
from fgkg.domain.catalogue import Outfit, OutfitItem
from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph
from fgkg.graph.identity import uid
from fgkg.graph.items import products_by_sku
from fgkg.outfits import loose
from fgkg.outfits.rules import one_of_each_pair
from fgkg.outfits.scorer import OutfitScorer
from fgkg.readers.outfits import is_outfit, made_product_id, parse_outfit, read_outfits
from fgkg.readers.photos import PHOTO_SUFFIXES

Outfits = AnyPath | Outfit | Mapping[str, Any] | Sequence[Any]


def as_outfits(given: Outfits) -> list[Outfit]:
    """From an outfit file, a photo of a dressed person, or the decoded JSON of one outfit or several."""
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if path.suffix.lower() in PHOTO_SUFFIXES:
            return [Outfit(items=[OutfitItem(image=str(path.absolute()))], place=str(path))]
        return read_outfits(path)
    several = isinstance(given, Sequence) and given and (isinstance(given[0], Outfit) or is_outfit(given[0]))
    return [
        value.model_copy(update={"place": value.place or f"outfit {number}"})
        if isinstance(value, Outfit)
        else parse_outfit(value, f"outfit {number}")
        for number, value in enumerate(given if several and isinstance(given, Sequence) else [given], 1)
    ]


def outfit_names(outfits: Sequence[Outfit]) -> list[str]:
    return [outfit.id or str(number) for number, outfit in enumerate(outfits, 1)]


def resolve(
    scorer: OutfitScorer, outfits: Sequence[Outfit], scenes: Mapping[str, SceneGraph]
) -> list[list[int]]:
    """Each outfit's members. `scenes` has the outfits' photos by path. An unknown id is an error."""
    stored = _stored_members(scorer, outfits)

    def member(item: OutfitItem, outfit: Outfit) -> int:
        if id(item) in stored:
            return stored[id(item)]
        if item.image or item.text:
            scene = scenes[item.image] if item.image else None
            return scorer.add_item(
                *loose.described(made_product_id(item), _stated_category(item), item.text, scene)
            )
        raise InputError(
            f"{outfit.place}: item {outfit.items.index(item) + 1}: no {_label(item).lower()} "
            f"{item.product or item.garment!r} in the collection {scorer.cache.collection!r}"
        )

    def members(outfit: Outfit) -> list[int]:
        first = outfit.items[0]
        if len(outfit.items) == 1 and first.image and not (first.category or first.text):
            worn = loose.worn_items(scenes[first.image])
            if len(worn) > 1:
                return [scorer.add_item(*item) for item in worn]
        found = [member(item, outfit) for item in outfit.items]
        has_garments = any(item.garment or item.image for item in outfit.items)
        return one_of_each_pair(found, scorer.facts) if has_garments else found

    return [members(outfit) for outfit in outfits]


def _stored_members(scorer: OutfitScorer, outfits: Sequence[Outfit]) -> dict[int, int]:
    """The products and garments that exist, by the `id()` of their mention, since hashing one is slow."""
    cache = scorer.cache
    named = {id(item): item for outfit in outfits for item in outfit.items if item.product or item.garment}
    uids = {
        key: uid(_label(item), cache.collection, item.product or item.garment or "")
        for key, item in named.items()
    }
    rows = cache.find(set(uids.values()))
    # The SKU of one size names its product, as it does in an ingested outfit.
    if skus := {key: item.product for key, item in named.items() if item.product and uids[key] not in rows}:
        ids = products_by_sku(cache.database(), cache.collection)
        uids |= {key: uid("Product", cache.collection, ids[sku]) for key, sku in skus.items() if sku in ids}
        rows = cache.find(set(uids.values()))
    members = {key: rows[uids[key]] for key in uids if uids[key] in rows}
    for key, row in members.items():
        if (category := _stated_category(named[key])) and category != cache.table.facts(row).category:
            [members[key]] = scorer.add_copies([row], category)  # for this outfit alone
    return members


def _label(item: OutfitItem) -> str:
    return "Product" if item.product else "Garment"


def _stated_category(item: OutfitItem) -> str | None:
    if item.category:
        return synonyms.stated_category(item.category)
    return synonyms.category_in(item.text) if item.text else None
