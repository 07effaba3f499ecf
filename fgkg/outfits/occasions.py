"""How well each item suits an occasion that is given in ordinary words."""

import logging
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import Slot
from fgkg.domain.synonyms import category_in, words_of
from fgkg.outfits.arrays import Rows
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.reads import ItemLabel, read_similarities
from fgkg.outfits.rules import slot_to_fill
from fgkg.vision.encoder.text import TextEncoder

notes = logging.getLogger(__name__)
DRESS_SHARE = 1 / 3
_MAX_CHARACTERS = 200
PRESETS = tomllib.loads(files(__package__).joinpath("occasions.toml").read_text("utf-8"))
_NOUNS: dict[Slot, str] = {
    "top": "a top",
    "bottom": "trousers or a skirt",
    "full body": "a dress",
    "outerwear": "a jacket",
    "shoes": "shoes",
    "bag": "a bag",
    "accessory": "an accessory",
}


@dataclass(frozen=True)
class Occasion:
    """The user's words, and all that the presets which they name say. occasions.toml explains the fields."""

    words: str
    suits: tuple[str, ...]
    avoids: tuple[str, ...]
    never: tuple[str, ...]
    outerwear: Literal["needed", "optional", "none"]
    dress_share: float

    @classmethod
    def of(cls, words: str) -> Occasion:
        if not words_of(words) or len(words) > _MAX_CHARACTERS:
            raise InputError("an occasion is a few words, such as office, beach or cold weather")
        presets = [preset for preset in PRESETS.values() if set(preset["names"]) & set(words_of(words))]
        if not presets:
            notes.info("%r is not an occasion that fgkg knows, so only photos and titles are matched", words)
        suits, avoids, never = (
            tuple(phrase for preset in presets for phrase in preset.get(key, ()))
            for key in ("suits", "avoids", "never")
        )
        wanted = {preset.get("outerwear") for preset in presets}
        return cls(
            words,
            suits,
            # A beach wedding's sandals stay, and so do a winter wedding's boots.
            tuple(phrase for phrase in avoids if phrase not in suits),
            never,
            "needed" if "needed" in wanted else "none" if "none" in wanted else "optional",
            max(
                (preset["dress_share"] for preset in presets if "dress_share" in preset), default=DRESS_SHARE
            ),
        )


def suitability(
    cache: ItemCache, label: ItemLabel, occasion: Occasion, encoder: TextEncoder
) -> NDArray[np.float64]:
    """For each row of the cache: about 0 for its slot's usual item, and minus infinity if it is ruled out."""
    by_slot: dict[Slot | None, list[int]] = defaultdict(list)
    for kind, number in cache.kinds(label).items():
        by_slot[slot_to_fill(kind.category)] += cache.table.of_kinds([number]).tolist()
    values = np.zeros(len(cache.table))
    for slot in _NOUNS:
        if pictured := [row for row in by_slot[slot] if cache.table.facts(row).checksum is not None]:
            values[pictured] = _from_photos(cache, np.array(pictured), _direction(occasion, slot, encoder))
        suits = _any_of([occasion.words, *_in_slot(occasion.suits, slot)])
        avoids = _any_of([*occasion.never, *_in_slot(occasion.avoids, slot)])
        for row in by_slot[slot]:
            item = cache.table.facts(row)
            words = " ".join(words_of(f"{item.text or ''} {item.color or ''} {item.category}"))
            values[row] += -np.inf if avoids.search(words) else bool(suits.search(words))
    return values


def _in_slot(phrases: Iterable[str], slot: Slot) -> list[str]:
    return [phrase for phrase in phrases if slot_to_fill(category_in(phrase)) == slot]


def _any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    """Finds any of the phrases, in the singular or the plural. Shorts are not anything short, though."""
    stems = (" ".join(words_of(phrase)) for phrase in phrases)
    stems = (stem if stem == "shorts" else stem.removesuffix("s") for stem in stems)
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, stems)) or '(?!)'})s?\b")


@lru_cache(1024)
def _direction(occasion: Occasion, slot: Slot, encoder: TextEncoder) -> NDArray[np.float32]:
    """The direction in the photos' vector space from what does not suit the occasion to what does."""

    def mean(first: str, phrases: Iterable[str]) -> NDArray[np.float32]:
        own = _in_slot(phrases, slot)
        return np.asarray(encoder.embed([f"a product photo of {one}" for one in (first, *own)]).mean(0))

    noun = _NOUNS[slot]
    return mean(f"{noun} for {occasion.words}", occasion.suits) - mean(noun, occasion.avoids)


def _from_photos(cache: ItemCache, rows: Rows, direction: NDArray[np.float32]) -> NDArray[np.float64]:
    """Standard scores, since a similarity means something only beside those of the same kind of item."""
    found = read_similarities(cache.database(), [cache.table.uids[row] for row in rows.tolist()], direction)
    return np.asarray((found - found.mean()) / (found.std() + 1e-9))
