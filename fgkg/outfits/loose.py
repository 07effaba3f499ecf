"""Items that are not stored: a garment in a photo, a whole photo, or a text."""

import logging
from collections.abc import Iterable

from fgkg.domain.scene import Garment, SceneGraph, Vector
from fgkg.domain.synonyms import color_in
from fgkg.outfits.reads import Facts, are_leggings, tags_in_title, tags_of
from fgkg.outfits.results import Member
from fgkg.outfits.rules import ANYWHERE, one_of_each_pair, place_of

LooseItem = tuple[Member, Facts, Vector | None]
"""An item, what the models read of it, and its embedding."""
notes = logging.getLogger(__name__)


def described(identity: str, category: str | None, text: str | None, scene: SceneGraph | None) -> LooseItem:
    """The photo's most prominent garment of the category, or else the whole photo, or else the text."""
    if scene is None:
        item = Member(kind="text", id=text or "", title=text, category=category)
        return item, _facts(item, identity), None
    if garments := [garment for garment in scene.garments if category in (None, garment.category)]:
        return garment_item(max(garments, key=prominence), scene, identity, text)
    if category is None:
        notes.info("%s: found no garment, so the whole photo stands for the item", scene.path)
    item = Member(kind="photo", id=scene.path, title=text, category=category, path=scene.path)
    return item, _facts(item, identity), scene.embedding


def worn_items(scene: SceneGraph) -> list[LooseItem]:
    """What the photo's one person wears, or nothing if it shows no outfit.

    A person can wear what they wear, so of two garments found in one place only the more prominent is kept.
    """
    worn = [garment for garment in scene.garments if any(garment.id in outfit for outfit in scene.outfits)]
    categories = [garment.category for garment in worn]
    items, taken = [], set()
    for garment in sorted(worn, key=prominence, reverse=True):
        item = garment_item(garment, scene, scene.id, None, categories)
        if (place := place_of(item[1])) == ANYWHERE or place not in taken:
            items.append(item)
            taken.add(place)
    return one_of_each_pair(items, lambda item: item[1])


def prominence(garment: Garment) -> float:
    left, top, right, bottom = garment.box
    return garment.score * (right - left) * (bottom - top)


def garment_item(
    garment: Garment, scene: SceneGraph, identity: str, title: str | None, worn_with: Iterable[str] = ()
) -> LooseItem:
    item = Member(kind="photo", id=scene.path, title=title, category=garment.category)
    item.image_id, item.path, item.box = scene.id, scene.path, garment.box
    words = [title, *(attribute.name for attribute in garment.attributes)]
    facts = _facts(item, identity)._replace(is_leggings=are_leggings(words, worn_with))
    main = next((one for one in garment.colors[:1] if facts.color in (None, one.name)), None)
    color, shade = (main.name, main.shade) if main else (facts.color, None)
    tags = tags_of(
        color, shade, (one.name for one in garment.attributes), (one.category for one in garment.parts)
    )
    return item, facts._replace(color=color, audience=garment.audience, tags=tags), garment.embedding


def _facts(item: Member, identity: str) -> Facts:
    color, is_leggings = color_in(item.title or ""), are_leggings([item.title])
    tags = tags_in_title(item.title or "", item.category)
    return Facts(
        item.label, identity, item.category, item.title, item.image_id, color, None, is_leggings, None, tags
    )
