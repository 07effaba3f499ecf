"""The vocabulary: categories, parts, attributes and colours."""

import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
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

GROUPS = {
    "clothing": (
        "shirt", "top", "sweater", "outerwear", "bottoms", "dress", "jumpsuit", "underwear", "swimwear",
    ),
    "outerwear": ("jacket", "coat", "cardigan", "vest", "cape"),
    "bottoms": ("pants", "shorts", "skirt"),
    "knitwear": ("sweater", "cardigan"),
    "footwear": ("shoe",),
    "hosiery": ("tights", "sock", "leg warmer"),
    "headwear": ("hat", "headband"),
    "accessories": (
        "headwear", "glasses", "tie", "glove", "watch", "belt", "bag", "scarf", "umbrella", "jewellery",
    ),
}  # fmt: skip
"""Categories that no item has, and what is a `KIND_OF` each."""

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
_CLOTHES = UPPER_BODY | set(_SLOTS["bottom"])
UPPER_BODY_PARTS = frozenset({"hood", "collar", "lapel", "epaulette", "sleeve", "neckline"})


def slot_of(category: str) -> Slot:
    """Where a garment is worn. Everything else, a user's own categories too, is an accessory."""
    return _SLOT_OF.get(category, "accessory")


def kinds_of(category: str) -> list[str]:
    """A group's categories, however deep; any other category stands for itself."""
    return [kind for one in GROUPS[category] for kind in kinds_of(one)] if category in GROUPS else [category]


def first_term(label: str) -> str:
    """Fashionpedia's `shirt, blouse` is our `shirt`."""
    return label.split(",")[0].strip().lower()


@dataclass(frozen=True)
class AttributeTerm:
    name: str
    group: str
    facet: str
    number: int
    full_name: str
    """Fashionpedia's, which like the number is what COCO files have."""
    label: str
    """What a shopper reads."""


@dataclass(frozen=True)
class Facet:
    """Attributes that answer one question, such as which pattern or how long the sleeves are."""

    name: str
    values: tuple[str, ...]
    categories: frozenset[str]
    exclusive: bool

    @cached_property
    def suits(self) -> frozenset[str]:
        """The categories that may have its values. A garment has those of its parts, such as a collar's."""
        if not self.categories <= set(PARTS):
            return self.categories
        return self.categories | (UPPER_BODY if self.categories <= UPPER_BODY_PARTS else _CLOTHES)


def _read_attributes() -> tuple[dict[str, AttributeTerm], dict[str, Facet]]:
    """An attribute's name is Fashionpedia's, without the part in brackets if that leaves it unique."""
    vocabulary = tomllib.loads(files(__package__).joinpath("attributes.toml").read_text("utf-8"))
    tables = vocabulary["facets"]
    rows = [
        (re.sub(r"\s*\([^)]*\)", "", full_name), group, facet, number, full_name)
        for facet, table in tables.items()
        for group, values in table["groups"].items()
        for number, full_name in values
    ]
    uses = Counter(row[0] for row in rows)
    terms = []
    for short, group, facet, number, full_name in rows:
        name = short if uses[short] == 1 else full_name
        label = vocabulary["labels"].get(name) or tables[facet].get("label", "{}").format(short).capitalize()
        terms.append(AttributeTerm(name, group, facet, number, full_name, label))
    facets = {}
    for facet, table in tables.items():
        names = tuple(term.name for term in terms if term.facet == facet)
        categories = frozenset(table.get("categories", GARMENTS))
        facets[facet] = Facet(facet, names, categories, exclusive=not table.get("several"))
    # Exports number the attributes in this order, so Fashionpedia's come first.
    return {term.name: term for term in sorted(terms, key=lambda term: term.number >= 500)}, facets


ATTRIBUTES, FACETS = _read_attributes()


OWN_ATTRIBUTE_GROUP = "other"


def label_of(name: str) -> str:
    """What a shopper reads for an attribute, a user's own too."""
    return ATTRIBUTES[name].label if name in ATTRIBUTES else name[:1].upper() + name[1:]


def group_of(attribute: str) -> str:
    return ATTRIBUTES[attribute].group if attribute in ATTRIBUTES else OWN_ATTRIBUTE_GROUP


def applies_to(attribute: str, category: str) -> bool:
    """A user's own terms go with anything."""
    term = ATTRIBUTES.get(attribute)
    return term is None or category not in CATEGORIES or category in FACETS[term.facet].suits


def exclusive_with(attribute: str) -> tuple[str, ...]:
    """The attribute, and those that cannot be true beside it."""
    term = ATTRIBUTES.get(attribute)
    return FACETS[term.facet].values if term and FACETS[term.facet].exclusive else (attribute,)
