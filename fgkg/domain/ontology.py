"""The vocabulary: categories, parts, attributes and colours."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

# In the order of Fashionpedia's ids: 0 to 26, then the parts as 27 to 45.
FASHIONPEDIA_GARMENTS = (
    "shirt", "top", "sweater", "cardigan", "jacket", "vest", "pants", "shorts", "skirt", "coat", "dress",
    "jumpsuit", "cape", "glasses", "hat", "headband", "tie", "glove", "watch", "belt", "leg warmer", "tights",
    "sock", "shoe", "bag", "scarf", "umbrella",
)  # fmt: skip
PARTS = (
    "hood", "collar", "lapel", "epaulette", "sleeve", "pocket", "neckline", "buckle", "zipper", "applique",
    "bead", "bow", "flower", "fringe", "ribbon", "rivet", "ruffle", "sequin", "tassel",
)  # fmt: skip
GARMENTS = (*FASHIONPEDIA_GARMENTS, "jewellery", "underwear", "swimwear")
CATEGORIES = (*GARMENTS, *PARTS)
PAIRED = frozenset({"shoe", "sock", "glove", "leg warmer"})
"""The categories that are two garments in a photo, but one item of an outfit."""

COLORS = (
    "black", "white", "grey", "beige", "brown", "red", "pink", "orange", "yellow", "green", "blue", "purple",
)  # fmt: skip

Slot = Literal["top", "outerwear", "bottom", "full body", "shoes", "bag", "accessory"]
_SLOTS: dict[Slot, tuple[str, ...]] = {
    "top": ("shirt", "top", "sweater"),
    "outerwear": ("cardigan", "jacket", "vest", "coat", "cape"),
    "bottom": ("pants", "shorts", "skirt"),
    "full body": ("dress", "jumpsuit"),
    "shoes": ("shoe",),
    "bag": ("bag",),
}
_SLOT_OF = {category: slot for slot, categories in _SLOTS.items() for category in categories}
UPPER_BODY = frozenset({*_SLOTS["top"], *_SLOTS["outerwear"], *_SLOTS["full body"]})
UPPER_BODY_PARTS = frozenset({"hood", "collar", "lapel", "epaulette", "sleeve", "neckline"})


def slot_of(category: str) -> Slot:
    """Where a garment is worn. Everything else, a user's own categories too, is an accessory."""
    return _SLOT_OF.get(category, "accessory")


def first_term(label: str) -> str:
    """Fashionpedia's `shirt, blouse` is our `shirt`."""
    return label.split(",")[0].strip().lower()


@dataclass(frozen=True)
class AttributeTerm:
    name: str
    group: str
    facet: str
    fashionpedia_id: int
    fashionpedia_name: str


@dataclass(frozen=True)
class Facet:
    """Attributes that answer one question, such as which pattern or how long the sleeves are."""

    name: str
    values: tuple[str, ...]
    categories: frozenset[str]
    exclusive: bool


def _read_attributes() -> tuple[dict[str, AttributeTerm], dict[str, Facet]]:
    """An attribute's name is Fashionpedia's, without the part in brackets if that leaves it unique."""
    tables = tomllib.loads(files(__package__).joinpath("attributes.toml").read_text("utf-8"))["facets"]
    rows = [
        (re.sub(r"\s*\([^)]*\)", "", full_name), group, facet, number, full_name)
        for facet, table in tables.items()
        for group, values in table["groups"].items()
        for number, full_name in values
    ]
    uses = Counter(row[0] for row in rows)
    terms = [AttributeTerm(short if uses[short] == 1 else rest[-1], *rest) for short, *rest in rows]
    facets = {}
    for facet, table in tables.items():
        names = tuple(term.name for term in terms if term.facet == facet)
        categories = frozenset(table.get("categories", GARMENTS))
        facets[facet] = Facet(facet, names, categories, exclusive=not table.get("several"))
    return {term.name: term for term in terms}, facets


ATTRIBUTES, FACETS = _read_attributes()


def exclusive_with(attribute: str) -> tuple[str, ...]:
    """The attribute, and those that cannot be true beside it."""
    term = ATTRIBUTES.get(attribute)
    return FACETS[term.facet].values if term and FACETS[term.facet].exclusive else (attribute,)
