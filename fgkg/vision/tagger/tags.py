"""Tags the garments of a scene from their vectors and boxes alone, so a stored scene needs no photo."""

import numpy as np

from fgkg.domain.geometry import box_areas
from fgkg.domain.ontology import ATTRIBUTES, FACETS, PAIRED, exclusive_with, group_of
from fgkg.domain.scene import Attribute, Garment, Region, SceneGraph
from fgkg.vision.detector.detections import Floats
from fgkg.vision.tagger.model import NONE, Tagger, View, with_photo

MIN_KEPT = 0.05
"""Lower probabilities are of no use to search."""
_EDGE = 0.01
"""A box this near the frame, as a share of the photo's height, is cut off by it."""
_MIN_HEIGHT_FOR_DETAILS = 0.5
_SLEEVED_LAYERS = frozenset({"sweater", "cardigan", "jacket", "coat", "cape"})
_NEVER_PLAIN = frozenset({"shoe", "belt"})
"""Shops say "plain" of cloth only."""
_OF_THE_CUT = frozenset(FACETS) - {"pattern", "material", "finish"}
"""The facets that a backdrop does not sway, as a floral duvet would the pattern."""


def tag_garments(scene: SceneGraph, tagger: Tagger) -> None:
    """Replaces the predicted attributes and audience of each garment that has a vector."""
    for garment in scene.garments:
        if garment.embedding is None:
            continue
        own = whole = garment.embedding, view_of(garment, scene)
        if scene.embedding is not None and _shows_one_item(scene):
            whole = scene.embedding, "shot"
        found, likely = _attributes(
            garment, tagger, own, whole, photo_context(garment, scene), hidden_facets(garment, scene)
        )
        settled = _set_predicted(garment, found)
        garment.attribute_probabilities = {name: p for name, p in likely.items() if name not in settled}
        garment.audience = tagger.answer("audience", *whole)
        for part in garment.parts:
            _set_predicted(part, [one for one in found if _describes(one.name, part.category)])


def view_of(garment: Garment, scene: SceneGraph) -> View:
    own, whole = garment.embedding, scene.embedding
    return "shot" if own is not None and whole is not None and np.array_equal(own, whole) else "worn"


def photo_context(garment: Garment, scene: SceneGraph) -> Floats | None:
    """The whole photo's vector, scaled by how much it is of this garment rather than of anything else.

    It is mostly of the clothes in a photo of a person, and also of the backdrop in any other.
    """
    if scene.embedding is None:
        return None
    shown = (
        box_areas([one.box for one in scene.garments]).sum() if scene.outfits else scene.width * scene.height
    )
    return np.asarray(
        scene.embedding * min(box_areas(garment.box).item() / max(shown, 1), 1) ** 2, np.float32
    )


def hidden_facets(garment: Garment, scene: SceneGraph) -> set[str]:
    """What the photo cannot show of the garment, as it is cut off by the frame or lies under another."""
    if view_of(garment, scene) == "shot":
        return set()
    hidden = set()
    if garment.box[3] > (1 - _EDGE) * scene.height:
        hidden |= {"length", "shape"}
    if garment.box[1] < _EDGE * scene.height:
        hidden |= {"neckline", "collar style"}
    if garment.box[3] - garment.box[1] < _MIN_HEIGHT_FOR_DETAILS * scene.height:
        hidden.add("waistband")
    waist = garment.box[1] + 0.1 * (garment.box[3] - garment.box[1])
    above = {
        link.subject for link in scene.relations if (link.predicate, link.object) == ("above", garment.id)
    }
    if any(other.id in above and other.box[3] > waist for other in scene.garments):
        hidden |= {"waistband", "waistline"}
    over = {link.subject for link in scene.relations if (link.predicate, link.object) == ("over", garment.id)}
    if any(other.id in over and other.category in _SLEEVED_LAYERS for other in scene.garments):
        hidden |= {"sleeve length", "sleeve style", "fit"}
    return hidden


def _shows_one_item(scene: SceneGraph) -> bool:
    categories = [garment.category for garment in scene.garments]
    return not scene.outfits and categories == categories[:1] * min(
        len(categories), 1 + (categories[0] in PAIRED)
    )


def _attributes(
    garment: Garment,
    tagger: Tagger,
    own: tuple[Floats, View],
    whole: tuple[Floats, View],
    photo: Floats | None,
    hidden: set[str],
) -> tuple[list[Attribute], dict[str, float]]:
    """Those to write, and all likely ones' probabilities. `whole` is the photo's if it shows nothing else."""
    found: list[Attribute] = []
    likely: dict[str, float] = {}
    taken = {NONE, *(["plain"] if garment.category in _NEVER_PLAIN else [])}
    for (vector, view), of_the_cut in ((own, False), (whole, True)):
        for head in tagger.attribute_heads(garment.category, view):
            if head.facet in hidden or (head.facet in _OF_THE_CUT) != of_the_cut:
                continue
            chances = head.probabilities(with_photo(vector, photo, head.photo_weight), garment.category)
            likely |= {
                name: round(p, 3) for name, p in chances.items() if p >= MIN_KEPT and name not in taken
            }
            if (name := head.written(chances)) and name not in taken:
                found.append(Attribute(name=name, group=group_of(name), score=round(chances[name], 3)))
                taken.update(exclusive_with(name))
    return found, likely


def _describes(attribute: str, part: str) -> bool:
    return attribute in ATTRIBUTES and part in FACETS[ATTRIBUTES[attribute].facet].categories


def _set_predicted(region: Region, found: list[Attribute]) -> set[str]:
    """Keeps what labels state, and returns the attributes that those settle."""
    stated = [attribute for attribute in region.attributes if attribute.source != "predicted"]
    settled = {name for attribute in stated for name in exclusive_with(attribute.name)}
    region.attributes = stated + [attribute for attribute in found if attribute.name not in settled]
    return settled
