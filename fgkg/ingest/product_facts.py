"""What is true of a product: its edits first, then what the shop states, then what its photos show."""

from collections.abc import Sequence

from pydantic import BaseModel

from fgkg.domain.catalogue import Product
from fgkg.domain.filters import COLOR_SHARE
from fgkg.domain.kinds import color_of
from fgkg.domain.ontology import GARMENTS, PAIRED, applies_to, exclusive_with, group_of, slot_of
from fgkg.domain.scene import Attribute, Color, Edits, Garment, Source
from fgkg.domain.synonyms import head_noun, styles_named

TITLE_MODEL = "title"
"""The `model` of a category or colour that was guessed from words."""
_RUNNER_UP = 0.1


class ProductPhoto(BaseModel):
    id: str
    model: str | None = None
    garments: list[Garment] = []
    worn: bool = False
    """A dressed person is in it."""


class ProductFacts(BaseModel):
    id: str
    category: str | None = None
    category_source: Source | None = None
    category_model: str | None = None
    colors: list[Color] = []
    color_model: str | None = None
    attributes: list[Attribute] = []
    title_styles: list[str] = []
    """The attributes that its title names: "Chelsea boots" are boots."""
    audience: str | None = None
    garments: list[str] = []
    """The garment on sale in each photo; both of a pair."""
    model: str | None = None
    """What predicted the colours and attributes that come from a photo."""
    worn_garment: str | None = None
    """The garment on sale in the main photo, if a person wears it there."""
    corrected: set[str | None] = set()
    """The names that the product's own corrections give."""


def product_facts(product: Product, edits: Edits, photos: Sequence[ProductPhoto]) -> ProductFacts:
    """`photos` has the main one first."""
    facts = ProductFacts(id=product.id, category=edits.category or product.category)
    facts.corrected = {edits.category, edits.color and color_of(edits.color), *edits.attributes}
    options = [] if edits.category else product.category_options
    if edits.category:
        facts.category_source = "edited"
    elif product.category_from_title or options:
        facts.category_source, facts.category_model = "predicted", TITLE_MODEL
    elif product.category:
        facts.category_source = "catalogue"

    undecided, shown = bool(options) or facts.category is None, None
    for photo in photos:
        allowed = options if undecided else [facts.category or ""]
        on_sale = garments_on_sale(
            photo, allowed, color_of(edits.color) if edits.color else product.color_name
        )
        facts.garments += [garment.id for garment in on_sale]
        if not on_sale or shown:
            continue
        shown, facts.model = on_sale[0], photo.model
        facts.worn_garment = shown.id if photo.worn and photo is photos[0] else None
        if undecided and (not options or shown.category in options):
            facts.category, facts.category_source, undecided = shown.category, shown.source, False
            facts.category_model = photo.model if shown.source == "predicted" else None

    facts.colors = _colors(product, edits, shown)
    facts.color_model = TITLE_MODEL if product.color_from_title and not edits.color else facts.model
    facts.title_styles = styles_named(head_noun(product.title or "").words, facts.category)
    facts.attributes = _attributes(product, edits, shown, facts)
    facts.audience = product.audience or (shown.audience if shown else None)
    return facts


def garments_on_sale(photo: ProductPhoto, categories: Sequence[str], color: str | None) -> list[Garment]:
    """The garment that a product photo is there to show. With no categories, the most prominent one."""
    known = [category for category in categories if category in GARMENTS]
    slots = {slot_of(category) for category in known} - {"accessory"}

    def nearly(garment: Garment) -> bool:
        chance = sum(garment.category_probabilities.get(category, 0) for category in known)
        return slot_of(garment.category) in slots or chance >= _RUNNER_UP

    def prominence(garment: Garment) -> float:
        x1, y1, x2, y2 = garment.box
        right_color = any(found.name == color for found in garment.colors[:1])
        return garment.score * (x2 - x1) * (y2 - y1) * (4 if right_color else 1)

    # Alone in its photo, a garment is the product whatever it was taken for. On a person it may not be.
    anything = not known or not photo.worn
    candidates = (
        [garment for garment in photo.garments if garment.category in categories]
        or [garment for garment in photo.garments if nearly(garment)]
        or (photo.garments if anything else [])
    )
    ranked = sorted(candidates, key=lambda garment: (-prominence(garment), garment.id))
    if ranked and ranked[0].category in PAIRED:
        return [garment for garment in ranked if garment.category == ranked[0].category][:2]
    return ranked[:1]


def _colors(product: Product, edits: Edits, shown: Garment | None) -> list[Color]:
    measured = shown.colors if shown else []
    names = [color_of(edits.color)] if edits.color else product.color_names
    hexes = {color.name: color.hex for color in measured}
    # Where the shop says only "Blue", the photo may still show that it is navy.
    shades = {} if edits.color else {color.name: color.shade for color in measured}
    if names and (shade := edits.color or product.shade) and shade != names[0]:
        shades[names[0]] = shade
    source: Source = "edited" if edits.color else "predicted" if product.color_from_title else "catalogue"
    # A shop names no shares. The first colour gets the largest, and each enough for a filter to count it.
    rest = max(1 / (len(names) + 0.5), COLOR_SHARE)
    shares = [max(1 - rest * (len(names) - 1), 1.2 * COLOR_SHARE), *[rest] * (len(names) - 1)]
    stated = zip(names, shares, strict=False)
    return [
        Color(name=name, shade=shades.get(name), hex=hexes.get(name), share=round(share, 2), source=source)
        for name, share in stated
    ] or measured


def _attributes(
    product: Product, edits: Edits, shown: Garment | None, facts: ProductFacts
) -> list[Attribute]:
    def stated(name: str, source: Source) -> Attribute:
        return Attribute(name=name, group=group_of(name), source=source)

    def fits(name: str) -> bool:
        return facts.category is None or applies_to(name, facts.category)

    seen = [attribute for attribute in (shown.attributes if shown else ()) if fits(attribute.name)]
    # A shop's "jeans" no longer holds once the product is corrected to a skirt.
    candidates = [
        *(stated(name, "edited") for name, present in reversed(edits.attributes.items()) if present),
        *(stated(name, "catalogue") for name in product.attributes if not edits.category or fits(name)),
        *(attribute for attribute in seen if attribute.source != "predicted"),
        *(stated(name, "predicted") for name in facts.title_styles),
        *seen,
    ]
    ruled_out = {name for name, present in edits.attributes.items() if not present}
    kept = []
    for attribute in candidates:
        if attribute.name not in ruled_out:
            kept.append(attribute)
            ruled_out.update(exclusive_with(attribute.name))
    return kept
