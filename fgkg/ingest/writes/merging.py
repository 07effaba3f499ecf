"""Joins a new reading of a photo with the stored one, so that ids, labels and edits hold."""

import hashlib
from collections.abc import Collection, Sequence

from fgkg.domain.geometry import box_ious
from fgkg.domain.scene import Garment, Region, Relation, SceneGraph
from fgkg.ingest.corrections.apply import apply_edits, rivals_of

SAME_REGION_IOU = 0.5
_SAME_CATEGORY_BONUS = 0.3  # a jacket and the top under it can have nearly the same box


def merge_scenes(stored: SceneGraph | None, new: SceneGraph, in_use: Collection[str] = ()) -> SceneGraph:
    """`in_use` are the ids of stored garments that must stay even if `new` lacks them.

    Labels replace predictions and older labels. Predictions replace predictions, and only fill the gaps in
    labels. A graph with neither labels nor a model brings just the photo's embedding.
    """
    new = _marked_as_labels(new)
    if stored is None:
        merged = new
    elif new.annotation:
        merged = _carry_over(stored, new.model_copy(deep=True), in_use)
        _fill_gaps(merged, stored)
        merged.model = None if stored.annotation else stored.model
    elif (new.model is None and not new.garments) or (
        is_coparsed(stored.model) and not is_coparsed(new.model)
    ):
        merged = stored
    elif stored.annotation:
        merged = stored
        _fill_gaps(merged, new)
        merged.model = new.model
    else:
        merged = _carry_over(stored, new.model_copy(deep=True), in_use)
    if stored:
        latest = new if new.embedding is not None else stored
        merged.embedding, merged.embedding_model = latest.embedding, latest.embedding_model
    if merged.rejected or any(region.edits for region in merged.regions()):
        merged = merged.model_copy(deep=True)
        apply_edits(merged)
    return merged


def is_coparsed(model: str | None) -> bool:
    """Whether the garments came from the user's own tags, in which case the detector never replaces them."""
    return (model or "").startswith("coparse-")


def match_regions(
    old: Sequence[Region], new: Sequence[Region], rejected: Sequence[Region] = ()
) -> dict[str, Region]:
    """For the id of each new region, the old one in its place: one to one, best overlap first.

    A rejection says "this is no hat", so it matches only a region of its own category, unless that
    category was an edit.
    """
    known = [*old, *rejected]
    ious = box_ious([region.box for region in known], [region.box for region in new])
    pairs = []
    for row, column in zip(*(ious >= SAME_REGION_IOU).nonzero(), strict=True):
        same = known[row].category == new[column].category
        if same or row < len(old) or known[row].edits:
            pairs.append((-ious[row, column] - _SAME_CATEGORY_BONUS * same, row, column))
    matches: dict[str, Region] = {}
    taken = set()
    for _, row, column in sorted(pairs):
        if row not in taken and new[column].id not in matches:
            taken.add(row)
            matches[new[column].id] = known[row]
    return matches


def _marked_as_labels(scene: SceneGraph) -> SceneGraph:
    """Makes every fact of a labelled photo say that it is a label."""
    if not scene.annotation and all(garment.source != "annotated" for garment in scene.garments):
        return scene
    scene = scene.model_copy(deep=True)
    scene.annotation = scene.annotation or hashlib.sha256(repr(scene.garments).encode()).hexdigest()[:16]
    for relation in scene.relations:
        relation.source = "annotated"
    for garment in scene.garments:
        for point in garment.landmarks:
            point.source = "annotated"
    return scene


def _carry_over(stored: SceneGraph, new: SceneGraph, in_use: Collection[str]) -> SceneGraph:
    """Gives `new` the ids and edits of the regions that it found again, and those that must stay."""
    rejected = [] if new.annotation and not stored.annotation else stored.rejected
    matches = match_regions(stored.garments, new.garments, rejected)
    matches |= match_regions(_parts(stored), _parts(new), rejected)
    taken = {region.id for region in [*stored.regions(), *stored.rejected]}
    reserved = taken | {region.id for region in new.regions()}
    renamed = {}
    for region in new.regions():
        new_id = region.id
        if old := matches.get(new_id):
            region.id, region.edits = old.id, old.edits
            if isinstance(old, Garment) and isinstance(region, Garment) and old.category == region.category:
                kept = [point for point in old.landmarks if point.source == "predicted"]
                region.landmarks = region.landmarks or kept
        elif new_id in taken:
            while region.id in reserved:
                region.id += "n"
            reserved.add(region.id)
        renamed[new_id] = region.id
    new.outfits = [[renamed[member] for member in outfit] for outfit in new.outfits]
    new.relations = _renamed(new.relations, renamed)
    new.rejected = stored.rejected
    _keep_missed(stored, new, in_use)
    return new


def _keep_missed(stored: SceneGraph, new: SceneGraph, in_use: Collection[str]) -> None:
    """Keeps the garments that someone edited or put in an outfit, although the new model missed them."""
    found = {region.id for region in new.regions()}
    garments = {garment.id: garment for garment in new.garments}
    for old in stored.garments:
        missed_parts = [part for part in old.parts if part.id not in found]
        edited_parts = [part for part in missed_parts if part.edits]
        if old.id in found:
            garments[old.id].parts += edited_parts
        elif old.edits or edited_parts or old.id in in_use:
            garments[old.id] = old.model_copy(update={"parts": missed_parts})
            companions = {member for outfit in stored.outfits if old.id in outfit for member in outfit}
            next((outfit for outfit in new.outfits if companions.intersection(outfit)), []).append(old.id)
    new.garments = sorted(garments.values(), key=lambda garment: -garment.score)
    for link in stored.relations:
        ends = {link.subject, link.object}
        if ends <= garments.keys() and not ends <= found:
            new.relations.append(link)


def _fill_gaps(labelled: SceneGraph, predicted: SceneGraph) -> None:
    """Gives labels the colours, vectors and layering that they lack, still marked as predicted."""
    matches = match_regions(predicted.garments, labelled.garments)
    for garment in labelled.garments:
        guess = matches.get(garment.id)
        if not isinstance(guess, Garment):
            continue
        garment.embedding = guess.embedding
        if all(color.source == "predicted" for color in garment.colors):
            garment.colors = [color for color in guess.colors if color.source == "predicted"]
            garment.color_probabilities = guess.color_probabilities
        stated = [attribute for attribute in garment.attributes if attribute.source != "predicted"]
        settled = {rival for attribute in stated for rival in rivals_of(attribute.name)}
        if guess.category == garment.category:
            guesses = [attribute for attribute in guess.attributes if attribute.source == "predicted"]
            garment.attributes = stated + [
                attribute for attribute in guesses if attribute.name not in settled
            ]
            garment.attribute_probabilities = {
                name: value for name, value in guess.attribute_probabilities.items() if name not in settled
            }
    if all(link.source == "predicted" for link in labelled.relations):
        guessed = [link for link in predicted.relations if link.source == "predicted"]
        labelled.relations = _renamed(guessed, {guess.id: own_id for own_id, guess in matches.items()})


def _parts(scene: SceneGraph) -> list[Region]:
    return [part for garment in scene.garments for part in garment.parts]


def _renamed(relations: list[Relation], ids: dict[str, str]) -> list[Relation]:
    return [
        link.model_copy(update={"subject": ids[link.subject], "object": ids[link.object]})
        for link in relations
        if link.subject in ids and link.object in ids
    ]
