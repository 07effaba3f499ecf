"""What a body can wear at once, and what an outfit still lacks."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.ontology import GARMENTS, PAIRED, Slot, slot_of
from fgkg.outfits.reads import Facts

T = TypeVar("T")

ANYWHERE = -1
"""The place of an item that never keeps another from being worn."""
_MAX_CLASH_SCORE = 0.19
_PLACES = {
    "bottom": "pair of trousers, shorts or skirt",
    "full body": "dress or jumpsuit",
    "shoes": "pair of shoes",
    "hat": "hat",
}
"""The places on a body that take one item only, and what a message calls that item."""
_PLACE_NUMBERS = {place: number for number, place in enumerate(_PLACES)}
_NEVER_MISSED = frozenset({"underwear", "swimwear", "umbrella"})


def place_of(item: Facts) -> int:
    """The number of the place that it takes up. Leggings go under anything."""
    if item.category is None or "legging" in (item.text or "").lower():
        return ANYWHERE
    return _PLACE_NUMBERS.get("hat" if item.category == "hat" else slot_of(item.category), ANYWHERE)


def clashing(places: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which outfits take up a place twice, from their items' places [outfits, items]."""
    ordered = np.sort(places, axis=1)
    return np.asarray(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != ANYWHERE)).any(1))


def capped(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The scores of outfits that cannot be worn: under 0.2, in the same order as before."""
    return _MAX_CLASH_SCORE * scores / np.hypot(scores, _MAX_CLASH_SCORE)


def clash_reason(items: Sequence[Facts]) -> str | None:
    """Why these items cannot be worn together, if so."""
    places = [place_of(item) for item in items]
    for place, name in enumerate(_PLACES.values()):
        if places.count(place) > 1:
            labels = [item.label for item, taken in zip(items, places, strict=True) if taken == place]
            return f"only one {name} can be worn at a time: {', '.join(labels)}"
    return None


def slot_to_fill(category: str | None) -> Slot | None:
    """The slot that `complete` may offer this category for without being asked."""
    return None if category is None or category in _NEVER_MISSED else slot_of(category)


def missing_slots(items: Iterable[Facts]) -> list[Slot]:
    """The most needed first."""
    worn = {slot_of(item.category) for item in items if item.category in GARMENTS}
    if "full body" in worn:
        worn |= {"top", "bottom"}
    if worn & {"top", "bottom"}:
        worn.add("full body")
    order: list[Slot] = ["bottom", "top", "shoes", "full body", "bag", "outerwear", "accessory"]
    return [slot for slot in order if slot not in worn]


def one_of_each_pair(items: Iterable[T], facts_of: Callable[[T], Facts]) -> list[T]:
    """The items without second shoes, socks or gloves of a photo, since a pair is one item of an outfit."""
    kept = []
    unmatched: set[tuple[str, str]] = set()
    for item in items:
        facts = facts_of(item)
        if facts.image_id and facts.category in PAIRED:
            unmatched ^= {(facts.image_id, facts.category)}
            if (facts.image_id, facts.category) not in unmatched:
                continue
        kept.append(item)
    return kept
