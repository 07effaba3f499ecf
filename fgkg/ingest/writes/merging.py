"""Joins a new reading of a photo with the stored one, so that ids, labels and edits hold."""

import hashlib
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image

from fgkg.domain.geometry import box_ious, decode_mask, encode_mask
from fgkg.domain.ontology import exclusive_with
from fgkg.domain.scene import Garment, Proposal, Region, Relation, SceneGraph
from fgkg.ingest.corrections.apply import apply_edits, uncorrect

SAME_REGION_IOU = 0.5
_SAME_CATEGORY_BONUS = 0.3  # a jacket and the top under it can have nearly the same box


def merge_scenes(stored: SceneGraph | None, new: SceneGraph, in_use: Collection[str] = ()) -> SceneGraph:
    """The scene to store. `in_use` are the ids of stored regions that must stay even if `new` lacks them.

    Labels replace predictions and older labels. Predictions replace predictions, and only fill the gaps in
    labels. A graph with neither labels nor a model brings just the photo's embedding.
    """
    new = _marked_as_labels(new)
    if stored:
        uncorrect(*stored.regions())
        _resize(stored, new.width, new.height)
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
        merged.taken = new.taken or stored.taken
        merged.picture_hash = new.picture_hash or stored.picture_hash
    if any(region.edits for region in merged.regions()):
        merged = merged.model_copy(deep=True)
        apply_edits(merged)
    return merged


def is_coparsed(model: str | None) -> bool:
    """Whether the garments came from the user's own tags, in which case the detector never replaces them."""
    return (model or "").startswith("coparse-")


def with_free_ids(scene: SceneGraph, taken: Collection[str]) -> SceneGraph:
    """The scene, with another id for each region whose id is `taken` by a stored one."""
    if not any(region.id in taken for region in scene.regions()):
        return scene
    scene = scene.model_copy(deep=True)
    used, ids = {*taken, *(region.id for region in scene.regions())}, {}
    for region in scene.regions():
        free = region.id
        while region.id in taken and free in used:
            free += "n"
        ids[region.id] = free
        used.add(free)
    _rename(scene, ids)
    return scene


def match_regions(old: Sequence[Region], new: Sequence[Region]) -> dict[str, Region]:
    """For the id of each new region, the old one in its place: one to one, best overlap first.

    A rejection says "this is no hat", so it matches only a region of its own category, unless that
    category was an edit.
    """
    ious = box_ious([region.box for region in old], [region.box for region in new])
    pairs = []
    for row, column in zip(*(ious >= SAME_REGION_IOU).nonzero(), strict=True):
        same, edits = old[row].category == new[column].category, old[row].edits
        if same or not (edits and edits.rejected and not edits.category):
            pairs.append((-ious[row, column] - _SAME_CATEGORY_BONUS * same, row, column))
    matches: dict[str, Region] = {}
    taken = set()
    for _, row, column in sorted(pairs):
        if row not in taken and new[column].id not in matches:
            taken.add(row)
            matches[new[column].id] = old[row]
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
    # Labels outrank the rejection of a prediction.
    first_labels = new.annotation and not stored.annotation
    matches: dict[str, Region] = {}
    for old_regions, regions in ((stored.garments, new.garments), (_parts(stored), _parts(new))):
        standing = [one for one in old_regions if not (first_labels and one.edits and one.edits.rejected)]
        matches |= match_regions(standing, regions)
    for region in new.regions():
        if old := matches.get(region.id):
            region.edits = old.edits
            if isinstance(old, Garment) and isinstance(region, Garment) and old.category == region.category:
                kept = [point for point in old.landmarks if point.source == "predicted"]
                region.landmarks = region.landmarks or kept
    _rename(new, {region.id: matches.get(region.id, region).id for region in new.regions()})
    _keep_missed(stored, new, in_use)
    return new


def _keep_missed(stored: SceneGraph, new: SceneGraph, in_use: Collection[str]) -> None:
    """Keeps the regions that hold a person's work, although the new model missed them."""
    found = {region.id for region in new.regions()}
    garments = {garment.id: garment for garment in new.garments}
    for old in stored.garments:
        missed_parts = [part for part in old.parts if part.id not in found]
        edited_parts = [part for part in missed_parts if part.edits or part.id in in_use]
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
        garment.embedding, garment.audience = guess.embedding, guess.audience
        if all(color.source == "predicted" for color in garment.colors):
            garment.colors = [color for color in guess.colors if color.source == "predicted"]
            garment.color_probabilities = guess.color_probabilities
        stated = [attribute for attribute in garment.attributes if attribute.source != "predicted"]
        settled = {other for attribute in stated for other in exclusive_with(attribute.name)}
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


def _resize(scene: SceneGraph, width: int, height: int) -> None:
    """Moves the scene into the frame of its photo, which was saved again at this size."""
    if (scene.width, scene.height) == (width, height):
        return
    across, down = width / scene.width, height / scene.height
    boxes: list[Region | Proposal] = [*scene.regions(), *scene.doubts]
    for boxed in boxes:
        x1, y1, x2, y2 = boxed.box
        boxed.box = across * x1, down * y1, across * x2, down * y2
    for region in scene.regions():
        if region.mask:
            mask = Image.fromarray(decode_mask(region.mask, scene.width, scene.height))
            region.mask = encode_mask(np.asarray(mask.resize((width, height), Image.Resampling.NEAREST)) > 0)
    for point in (point for garment in scene.garments for point in garment.landmarks):
        point.x, point.y = across * point.x, down * point.y
    scene.width, scene.height = width, height


def _rename(scene: SceneGraph, ids: dict[str, str]) -> None:
    for region in scene.regions():
        region.id = ids[region.id]
    scene.outfits = [[ids[member] for member in outfit] for outfit in scene.outfits]
    scene.relations = _renamed(scene.relations, ids)


def _parts(scene: SceneGraph) -> list[Region]:
    return [part for garment in scene.garments for part in garment.parts]


def _renamed(relations: list[Relation], ids: dict[str, str]) -> list[Relation]:
    return [
        link.model_copy(update={"subject": ids[link.subject], "object": ids[link.object]})
        for link in relations
        if link.subject in ids and link.object in ids
    ]
