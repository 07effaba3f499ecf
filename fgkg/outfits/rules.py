"""What a body can wear at once, and what an outfit still lacks."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.ontology import GARMENTS, PAIRED, Slot, slot_of
from fgkg.outfits.results import Piece

T = TypeVar("T")

_HIGHEST_CLASH = 0.19
_ONE_AT_A_TIME = {
    "bottom": "pair of trousers, shorts or skirt",
    "full body": "dress or jumpsuit",
    "shoes": "pair of shoes",
    "hat": "hat",
}
PLACES = tuple(_ONE_AT_A_TIME)
_NEVER_MISSED = frozenset({"underwear", "swimwear", "umbrella"})


def place_of(piece: Piece) -> int:
    """Which of `PLACES` it takes up, or -1. Leggings go under anything."""
    if piece.category is None or "legging" in (piece.title or "").lower():
        return -1
    place = "hat" if piece.category == "hat" else slot_of(piece.category)
    return PLACES.index(place) if place in PLACES else -1


def clashing(places: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which outfits take up a place twice, from their items' places [outfits, items]."""
    ordered = np.sort(places, axis=1)
    twice: NDArray[np.bool_] = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(1)
    return twice


def capped(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Under 0.2, in the same order as before."""
    return _HIGHEST_CLASH * scores / np.hypot(scores, _HIGHEST_CLASH)


def clash_reason(pieces: Sequence[Piece]) -> str | None:
    places = [place_of(piece) for piece in pieces]
    for place, name in enumerate(_ONE_AT_A_TIME.values()):
        if places.count(place) > 1:
            rivals = [piece.label for piece, taken in zip(pieces, places, strict=True) if taken == place]
            return f"only one {name} can be worn at a time: {', '.join(rivals)}"
    return None


def slot_to_fill(category: str | None) -> Slot | None:
    """The slot that `complete` may offer this category for without being asked."""
    return None if category is None or category in _NEVER_MISSED else slot_of(category)


def missing_slots(pieces: Iterable[Piece]) -> list[Slot]:
    """The most needed first."""
    worn = {slot_of(piece.category) for piece in pieces if piece.category in GARMENTS}
    if "full body" in worn:
        worn |= {"top", "bottom"}
    if worn & {"top", "bottom"}:
        worn.add("full body")
    order: list[Slot] = ["bottom", "top", "shoes", "full body", "bag", "outerwear", "accessory"]
    return [slot for slot in order if slot not in worn]


def one_of_each_pair(items: Iterable[tuple[T, Piece]]) -> list[T]:
    """Two shoes in one photo are one item of an outfit: the first stands for both."""
    kept = []
    waiting: set[tuple[str, str]] = set()
    for item, piece in items:
        if piece.kind != "product" and piece.box and piece.image_id and piece.category in PAIRED:
            waiting ^= {(piece.image_id, piece.category)}
            if (piece.image_id, piece.category) not in waiting:
                continue
        kept.append(item)
    return kept
