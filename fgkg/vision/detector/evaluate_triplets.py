"""Recall@K of a written graph's triplets, as in FashionGraph, with each prediction counted once."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.geometry import box_areas, box_coverage
from fgkg.domain.scene import Garment, Part, Region, SceneGraph
from fgkg.readers.annotations.records import LabelledImage, LabelledRegion
from fgkg.readers.annotations.scenes import BELONGS_ABOVE
from fgkg.vision.detector.matching import agreeing_ious, match_greedily
from fgkg.vision.predictions import Figure

CUT_OFFS = (20, 50, 100)
Fits = NDArray[np.float64]
"""[predicted triplets best first, true triplets]: above 0 where they match."""


def scene_graph_figures(truth: Sequence[LabelledImage], scenes: Sequence[SceneGraph]) -> list[Figure]:
    """The baseline gives the same parts to the smallest garment that covers most of each."""

    def recalls(fits_of: Callable[[LabelledImage, SceneGraph], Fits]) -> tuple[list[float], int]:
        tables = [fits_of(image, scene) for image, scene in zip(truth, scenes, strict=True)]
        wanted = sum(fits.shape[1] for fits in tables)
        hits = [sum(sum(match_greedily(fits[:k])) for fits in tables) for k in CUT_OFFS]
        return [found / max(wanted, 1) for found in hits], wanted

    figures = []
    overlap_recalls = recalls(lambda image, scene: _belonging(image, scene, by_overlap=True))[0]
    for name, fits_of in (("belongs-to", _belonging), ("attribute", _attributes), ("colour", _colors)):
        values, wanted = recalls(fits_of)
        baselines = overlap_recalls if fits_of is _belonging else [None] * len(CUT_OFFS)
        figures += [
            Figure(measure=f"{name} R@{k}", value=value, baseline=baseline, count=wanted)
            for k, value, baseline in zip(CUT_OFFS, values, baselines, strict=True)
            if wanted
        ]
    return figures


def _ious(found: Sequence[Region], true: Sequence[LabelledRegion]) -> Fits:
    return agreeing_ious(*([(one.category, one.box) for one in regions] for regions in (found, true)))


def _belonging(image: LabelledImage, scene: SceneGraph, by_overlap: bool = False) -> Fits:
    garments = [region for region in image.regions if not region.is_part]
    parts = [region for region in image.regions if region.is_part]
    owns = box_coverage([part.box for part in parts], [garment.box for garment in garments]) > BELONGS_ABOVE
    pairs = [
        (part, _tightest(part, scene.garments) if by_overlap else garment)
        for garment in scene.garments
        for part in garment.parts
    ]
    pairs.sort(key=lambda pair: -pair[0].score * pair[0].owner_score * pair[1].score)
    right_owner = _ious([owner for _, owner in pairs], garments) @ owns.T > 0
    return np.asarray((_ious([part for part, _ in pairs], parts) * right_owner)[:, owns.any(1)])


def _tightest(part: Part, garments: Sequence[Garment]) -> Garment:
    boxes = [garment.box for garment in garments]
    return garments[int(np.lexsort((box_areas(boxes), -box_coverage(part.box, boxes)[0].round(1)))[0])]


def _attributes(image: LabelledImage, scene: SceneGraph) -> Fits:
    found = [(region, one.name, one.score) for region in scene.regions() for one in region.attributes]
    return _facts(found, [(region, one.name) for region in image.regions for one in region.attributes])


def _colors(image: LabelledImage, scene: SceneGraph) -> Fits:
    found = [(garment, one.name, one.share) for garment in scene.garments for one in garment.colors]
    return _facts(found, [(region, one.name) for region in image.regions for one in region.annotation.colors])


def _facts(found: Sequence[tuple[Region, str, float]], true: Sequence[tuple[LabelledRegion, str]]) -> Fits:
    found = sorted(found, key=lambda fact: -fact[0].score * fact[2])
    return agreeing_ious(
        [((region.category, name), region.box) for region, name, _ in found],
        [((region.category, name), region.box) for region, name in true],
    )
