"""What a body can wear at once, whom an item is for, and what an outfit still lacks."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.ontology import GARMENTS, PAIRED, Slot, slot_of
from fgkg.outfits.reads import Facts

ANYWHERE = -1
"""The place of an item that never keeps another from being worn."""
_MAX_CLASH_SCORE = 0.19
_PLACES = {
    "bottom": "pair of trousers, shorts or skirt",
    "full body": "dress or jumpsuit",
    "shoes": "pair of shoes",
    "hat": "hat",
    "leggings": "pair of leggings",
}
"""The places on a body that take one item only, and what a message calls that item."""
_PLACE_NUMBERS = {place: number for number, place in enumerate(_PLACES)}
_NEVER_MISSED = frozenset({"underwear", "swimwear", "umbrella"})
_ESSENTIAL: tuple[Slot, ...] = ("bottom", "top", "shoes", "full body")
_OPTIONAL: tuple[Slot, ...] = ("bag", "outerwear", "accessory")
# Who may wear an item, as bits, so that `&` gives those who may wear two.
_WOMEN, _MEN, _GIRLS, _BOYS = 1, 2, 4, 8
_ANYONE = _WOMEN | _MEN | _GIRLS | _BOYS
_WEARERS = {
    "women": _WOMEN,
    "men": _MEN,
    "unisex": _WOMEN | _MEN,
    "children": _GIRLS | _BOYS,
    "female children": _GIRLS,
    "male children": _BOYS,
}


class Needs(NamedTuple):
    """All that the rules say about what may join an outfit."""

    missing: tuple[Slot, ...]
    """Its empty slots, the most needed first."""
    taken: frozenset[int]
    """The places on the body that it uses."""
    wearers: int

    @property
    def lacks(self) -> list[Slot]:
        """The empty slots that it cannot be worn without. A dress would do for both top and bottom."""
        return [slot for slot in self.missing if slot in ("bottom", "top", "shoes")]


def place_of(item: Facts) -> int:
    """The number of the place that it takes up. Leggings have their own, under other bottoms."""
    if item.category is None:
        return ANYWHERE
    if item.category == "pants" and item.is_leggings:
        return _PLACE_NUMBERS["leggings"]
    return _PLACE_NUMBERS.get("hat" if item.category == "hat" else slot_of(item.category), ANYWHERE)


def wearers_of(item: Facts) -> int:
    """An item without an audience is for anyone, but such a dress or skirt is for women and girls."""
    unstated = _WOMEN | _GIRLS if item.category in ("dress", "skirt") else _ANYONE
    return _WEARERS.get(item.audience or "", unstated)


def wearers_in(audience: str | None) -> int:
    return _WEARERS.get(audience or "", _ANYONE)


def clashing(places: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which outfits take up a place twice, from their items' places [outfits, items]."""
    ordered = np.sort(places, axis=1)
    return np.asarray(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != ANYWHERE)).any(1))


def capped(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The scores of outfits that cannot be worn: under 0.2, in the same order as before."""
    return _MAX_CLASH_SCORE * scores / np.hypot(scores, _MAX_CLASH_SCORE)


def clash(items: Sequence[Facts]) -> list[int]:
    """The positions of the items in the first place that is taken more than once, if any is."""
    places = [place_of(item) for item in items]
    crowded = [place for place in places if place != ANYWHERE and places.count(place) > 1]
    return [position for position, place in enumerate(places) if crowded and place == min(crowded)]


def clash_reason(items: Sequence[Facts]) -> str | None:
    """Why these items cannot be worn together, if so."""
    if not (positions := clash(items)):
        return None
    name = list(_PLACES.values())[place_of(items[positions[0]])]
    return f"only one {name} can be worn at a time: {', '.join(items[n].label for n in positions)}"


def slot_to_fill(category: str | None) -> Slot | None:
    """The slot that `complete` may offer this category for without being asked."""
    return None if category is None or category in _NEVER_MISSED else slot_of(category)


def is_essential(item: Facts) -> bool:
    """Whether it is a top, a bottom, a dress or shoes, and not an extra."""
    return slot_to_fill(item.category) in _ESSENTIAL


def needs_of(items: Sequence[Facts]) -> Needs:
    worn = {slot_of(item.category) for item in items if item.category in GARMENTS}
    if "full body" in worn:
        worn |= {"top", "bottom"}
    if worn & {"top", "bottom"}:
        worn.add("full body")
    missing = tuple(slot for slot in (*_ESSENTIAL, *_OPTIONAL) if slot not in worn)
    wearers = _ANYONE
    # Where the items disagree, the first with the narrowest audience decides.
    for own in sorted(map(wearers_of, items), key=int.bit_count):
        wearers = wearers & own or wearers
    return Needs(missing, frozenset(map(place_of, items)) - {ANYWHERE}, wearers)


def one_of_each_pair[T](items: Iterable[T], facts_of: Callable[[T], Facts]) -> list[T]:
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
