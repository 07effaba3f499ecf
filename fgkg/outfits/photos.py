"""The photos that outfits name, as scene graphs."""

import logging
from collections.abc import Iterable

from fgkg.domain.catalogue import Outfit
from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.outfits.loose import prominence
from fgkg.readers.photos import load_photo
from fgkg.vision.reader import SceneReader

notes = logging.getLogger(__name__)
_KEPT_SCENES = 64


class OutfitPhotos:
    """Reads the photos that outfits name, and stores nothing.

    It remembers the latest, since an outfit is often scored, completed and drawn in turn.
    """

    def __init__(self, reader: SceneReader) -> None:
        self._reader = reader
        self._latest: dict[tuple[str, str], SceneGraph] = {}

    def scenes(self, outfits: Iterable[Outfit], person: int | None) -> dict[str, SceneGraph]:
        """By path, each with one person's outfit at most. `person` counts from the left, from 1."""
        scenes = {}
        for outfit in outfits:
            for number, item in enumerate(outfit.items, 1):
                if item.image and item.image not in scenes:
                    try:
                        scene = self._scene(load_photo(item.image))
                        scenes[item.image] = with_one_person(scene, person, len(outfit.items) == 1)
                    except InputError as error:
                        raise InputError(f"{outfit.place}: item {number}: {error}") from error
        return scenes

    def _scene(self, photo: Photo) -> SceneGraph:
        key = photo.id, photo.path
        if (scene := self._latest.get(key)) is None:
            [scene] = self._reader.read([photo])
            self._latest = dict([*self._latest.items(), (key, scene)][-_KEPT_SCENES:])
        return scene


def with_one_person(scene: SceneGraph, person: int | None, is_outfit: bool) -> SceneGraph:
    """The scene with one person's outfit at most: the most prominent's, or the one with this number.

    With a number, which counts from the left, the other people's garments go too. A photo of one item
    among several, where `is_outfit` is false, need not show that many people.
    """
    people = [[garment for garment in scene.garments if garment.id in outfit] for outfit in scene.outfits]
    if person is not None and (is_outfit or len(people) > 1) and not 1 <= person <= len(people):
        raise InputError(f"{scene.path}: no person {person}; found {len(people)}")
    if len(people) < 2:
        return scene
    if person is None:
        worn = max(people, key=lambda garments: sum(map(prominence, garments)))
        notes.info(
            "%s: %d people; using number %d from the left, and --person picks another",
            *(scene.path, len(people), people.index(worn) + 1),
        )
        return scene.model_copy(update={"outfits": [scene.outfits[people.index(worn)]]})
    return scene.model_copy(update={"outfits": [scene.outfits[person - 1]], "garments": people[person - 1]})
