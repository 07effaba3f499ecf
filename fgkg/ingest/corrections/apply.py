"""Applies a person's corrections to a scene graph. Applying them twice changes nothing."""

from fgkg.domain.kinds import color_of
from fgkg.domain.landmarks import LANDMARKS, landmarks_of
from fgkg.domain.ontology import applies_to, exclusive_with, group_of
from fgkg.domain.scene import Attribute, Color, Garment, Region, SceneGraph

_CORRECTED = {"category", "score", "source", "attributes", "colors", "landmarks"} | {
    f"{name}_probabilities" for name in ("category", "attribute", "color")
}


def apply_edits(scene: SceneGraph) -> None:
    """Rejected regions stay in the scene: the writer sets their nodes aside."""
    for region in scene.regions():
        if edits := region.edits:
            if region.uncorrected is None:
                region.uncorrected = region.model_dump(mode="json", include=_CORRECTED)
            if edits.category:
                _set_category(region, edits.category)
            if edits.color and isinstance(region, Garment):
                _set_color(region, edits.color)
            for name, present in edits.attributes.items():
                _set_attribute(region, name, present)
    scene.garments.sort(key=lambda garment: -garment.score)


def uncorrect(*regions: Region) -> None:
    """Puts back what each region's edits replaced, where that is known. The edits themselves stay."""
    for region in regions:
        if region.uncorrected:
            before = type(region).model_validate({"id": region.id, "box": region.box} | region.uncorrected)
            for name in region.uncorrected:
                setattr(region, name, getattr(before, name))
            region.uncorrected = None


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


def _set_color(garment: Garment, word: str) -> None:
    """Renames the main colour, to a colour or a shade. Its `hex` stays, as a record of the pixels."""
    name = color_of(word)
    main, *others = garment.colors or [Color(name=name)]
    share = main.share + sum(color.share for color in others if color.name == name)
    others = [color for color in others if color.name != name]
    shade = None if word == name else word
    garment.colors = [Color(name=name, shade=shade, hex=main.hex, share=share, source="edited"), *others]
    garment.color_probabilities = {name: 1.0}


def _set_attribute(region: Region, name: str, present: bool) -> None:
    ruled_out = exclusive_with(name) if present else (name,)
    region.attributes = [attribute for attribute in region.attributes if attribute.name not in ruled_out]
    if present:
        region.attributes.append(Attribute(name=name, group=group_of(name), source="edited"))
    if isinstance(region, Garment):
        others = {key: value for key, value in region.attribute_probabilities.items() if key not in ruled_out}
        region.attribute_probabilities = others | ({name: 1.0} if present else {})
