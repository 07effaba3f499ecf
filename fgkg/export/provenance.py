"""Keeps only the facts that come from some sources, such as labels without predictions."""

from collections.abc import Collection, Iterable, Iterator
from typing import get_args

from fgkg.domain.arguments import as_names
from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph, Source

SOURCES: tuple[str, ...] = get_args(Source)


def checked_sources(sources: Collection[str]) -> set[str]:
    chosen = set(as_names(sources))
    if unknown := chosen - set(SOURCES):
        raise InputError(f"unknown source {min(unknown)!r}; they are {', '.join(SOURCES)}")
    return chosen


def only_from(scenes: Iterable[SceneGraph], sources: Collection[str]) -> Iterator[SceneGraph]:
    """A photo that loses every garment is left out, or it would pass for one with no clothes."""
    wanted = checked_sources(sources)
    for scene in scenes:
        scene.garments = [garment for garment in scene.garments if garment.source in wanted]
        for garment in scene.garments:
            garment.parts = [part for part in garment.parts if part.source in wanted]
            garment.colors = [color for color in garment.colors if color.source in wanted]
            garment.landmarks = [point for point in garment.landmarks if point.source in wanted]
        for region in scene.regions():
            region.attributes = [attribute for attribute in region.attributes if attribute.source in wanted]
        scene.doubts = scene.doubts if "predicted" in wanted else []
        kept = {garment.id for garment in scene.garments}
        scene.relations = [
            link for link in scene.relations if link.source in wanted and {link.subject, link.object} <= kept
        ]
        outfits = ([member for member in outfit if member in kept] for outfit in scene.outfits)
        scene.outfits = list(filter(None, outfits))
        if kept or ("annotated" if scene.annotation else "predicted") in wanted:
            yield scene
