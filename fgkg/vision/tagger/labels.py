"""What a catalogue or a stored garment says, as the tagger's labels."""

import re

from fgkg.datasets.attribute_sets import GRAPHIC
from fgkg.domain.catalogue import Product
from fgkg.domain.ontology import FACETS
from fgkg.domain.scene import Garment
from fgkg.vision.tagger.model import NONE
from fgkg.vision.tagger.questions import Labels

PATTERN_COLUMN = "graphical_appearance_name"
PATTERN_LABELS = {
    "solid": frozenset({"plain"}),
    "denim": frozenset({"plain"}),
    "melange": frozenset({"plain"}),
    "all over pattern": GRAPHIC | {"floral", "dot"},
    "front print": frozenset({"cartoon", "letters, numbers"}),
    "colour blocking": frozenset({"colour block"}),
}
"""H&M's pattern labels that stand for one or several of ours."""
_KNITTED_OR_NOT = {
    "knit|jumper": {"sweater"},
    "weave|woven|blouse|satin|chiffon": {"top", "shirt"},
    "": {"top"},
}
TYPE_LABELS = {
    "Sweater": _KNITTED_OR_NOT,
    "Top": _KNITTED_OR_NOT,
    "Jacket": {r"\bcoat|parka": {"coat"}, "": {"jacket", "coat"}},
    "Leggings/Tights": {"": {"pants", "tights"}},
}
"""H&M's types that span several categories, and the words of a description that say which."""


def product_labels(product: Product) -> Labels:
    description = product.description or ""
    categories = _possible_categories(product, description)
    labels = Labels(
        min(categories) if len(categories) == 1 else product.category,
        frozenset(product.attributes),
        # Only a shop's prose describes the cut; its titles leave most things out.
        text=f"{description or product.title or ''} | {product.shop_category or ''}",
        is_described=bool(description),
        answers={"category": categories},
        group=product.group or product.extras.get("product_code") or product.id.partition("-")[0],
    )
    if pattern := PATTERN_LABELS.get(product.extras.get(PATTERN_COLUMN, "").lower()):
        labels.answers["pattern"] = pattern
    if product.audience in ("women", "men", "children"):
        labels.answers["audience"] = frozenset({product.audience})
    if product.color_name and not product.color_from_title:
        is_metal = product.shade in ("gold", "silver")
        labels.answers["metal"] = frozenset({product.shade or NONE if is_metal else NONE})
        labels.answers["color"] = frozenset({product.color_name})
    return labels


def _possible_categories(product: Product, description: str) -> frozenset[str]:
    rules = TYPE_LABELS.get(product.shop_category or "", {}) if PATTERN_COLUMN in product.extras else {}
    described = (names for words, names in rules.items() if re.search(words, description, re.IGNORECASE))
    return frozenset(next(described, {product.category or ""}))


def garment_labels(garment: Garment) -> Labels:
    """Only what people stated, by annotation or correction: never a prediction."""
    attributes = [one for region in (garment, *garment.parts) for one in region.attributes]
    names = frozenset(one.name for one in attributes if one.source != "predicted")
    labels = Labels(garment.category, names, garment.source == "annotated" and bool(names), group=garment.id)
    edited = garment.edits.attributes if garment.edits else {}
    labels.is_correction, rejected = garment.source != "annotated", {one for one in edited if not edited[one]}
    if garment.source != "predicted":
        labels.answers["category"] = frozenset({garment.category})
    if garment.colors and garment.colors[0].source != "predicted":
        labels.answers["color"] = frozenset({garment.colors[0].name})
    for facet in FACETS.values():
        if rejected & set(facet.values) and names.isdisjoint(facet.values):
            labels.answers[facet.name] = frozenset({*facet.values, NONE} - rejected)
    return labels
