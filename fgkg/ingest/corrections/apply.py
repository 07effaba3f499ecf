"""Applies a person's corrections to a scene graph. Applying them twice changes nothing."""

from fgkg.domain.landmarks import LANDMARKS, landmarks_of
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, FACETS
from fgkg.domain.scene import Attribute, Color, Garment, Region, SceneGraph

OWN_ATTRIBUTE_GROUP = "other"


def apply_edits(scene: SceneGraph) -> None:
    rejected = {region.id for region in scene.rejected}
    scene.garments = [garment for garment in scene.garments if garment.id not in rejected]
    for garment in scene.garments:
        garment.parts = [part for part in garment.parts if part.id not in rejected]
    for region in scene.regions():
        if edits := region.edits:
            if edits.category:
                _set_category(region, edits.category)
            if edits.color and isinstance(region, Garment):
                _set_color(region, edits.color)
            for name, present in edits.attributes.items():
                _set_attribute(region, name, present)

    present_ids = {garment.id for garment in scene.garments}
    scene.garments.sort(key=lambda garment: -garment.score)
    scene.relations = [link for link in scene.relations if {link.subject, link.object} <= present_ids]
    outfits = [[member for member in outfit if member in present_ids] for outfit in scene.outfits]
    scene.outfits = [outfit for outfit in outfits if outfit]


def rivals_of(attribute: str) -> tuple[str, ...]:
    """The attribute, and those that cannot be true beside it."""
    term = ATTRIBUTES.get(attribute)
    return FACETS[term.facet].values if term and FACETS[term.facet].exclusive else (attribute,)


def applies_to(attribute: str, category: str) -> bool:
    term = ATTRIBUTES.get(attribute)
    return term is None or category not in CATEGORIES or category in FACETS[term.facet].categories


def _set_category(region: Region, category: str) -> None:
    region.attributes = [
        attribute
        for attribute in region.attributes
        if attribute.source != "predicted" or applies_to(attribute.name, category)
    ]
    if isinstance(region, Garment):
        region.category_probabilities = {category: 1.0}
        region.attribute_probabilities = {
            name: value
            for name, value in region.attribute_probabilities.items()
            if applies_to(name, category)
        }
        names = {LANDMARKS[index] for index in landmarks_of(category)}
        region.landmarks = [
            point for point in region.landmarks if point.source != "predicted" or point.name in names
        ]
    region.category, region.score, region.source = category, 1.0, "edited"


def _set_color(garment: Garment, name: str) -> None:
    """Renames the main colour. The shade was measured, so it stays."""
    main, *others = garment.colors or [Color(name=name)]
    share = main.share + sum(color.share for color in others if color.name == name)
    others = [color for color in others if color.name != name]
    garment.colors = [Color(name=name, hex=main.hex, share=share, source="edited"), *others]
    garment.color_probabilities = {name: 1.0}


def _set_attribute(region: Region, name: str, present: bool) -> None:
    ruled_out = rivals_of(name) if present else (name,)
    region.attributes = [attribute for attribute in region.attributes if attribute.name not in ruled_out]
    if present:
        group = ATTRIBUTES[name].group if name in ATTRIBUTES else OWN_ATTRIBUTE_GROUP
        region.attributes.append(Attribute(name=name, group=group, source="edited"))
    if isinstance(region, Garment):
        others = {key: value for key, value in region.attribute_probabilities.items() if key not in ruled_out}
        region.attribute_probabilities = others | ({name: 1.0} if present else {})
