"""Boxes against a COCO file: F1 of what is written, calibration, and average precision."""

import contextlib
import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fgkg.domain.errors import InputError
from fgkg.domain.ontology import PARTS
from fgkg.domain.scene import Box, SceneGraph
from fgkg.readers.annotations.records import LabelledImage
from fgkg.vision.detector.groups import read_groups
from fgkg.vision.detector.matching import agreeing_ious, match_greedily
from fgkg.vision.predictions import Figure, Prediction, share

Scored = tuple[str, float, Box]
PerImage = Sequence[Sequence[Scored]]
SCORE_BANDS = (0.3, 0.5, 0.7, 0.9, 1.001)


def detection_figures(
    truth: Sequence[LabelledImage], predictions: Sequence[Prediction], per_class: bool = False
) -> list[Figure]:
    """F1, calibration and AP. The baseline puts each common class at its median place."""
    written, usual = [_written(scene) for scene in predictions], _usual_boxes(truth)
    parts = {*PARTS, *(region.category for image in truth for region in image.regions if region.is_part)}
    figures = []
    for kind, is_part in (("garments", False), ("parts", True)):
        wanted = sum(region.is_part == is_part for image in truth for region in image.regions)
        if not wanted:
            continue
        ours, baseline = (
            [(score, hit) for name, score, hit in _with_hits(truth, found) if (name in parts) == is_part]
            for found in (written, usual)
        )
        hits = [hit for _, hit in ours]
        f1, simple_f1 = (2 * sum(hit for _, hit in rows) / (len(rows) + wanted) for rows in (ours, baseline))
        figures.append(Figure(measure=f"{kind} F1", value=f1, baseline=simple_f1, count=wanted))
        figures += share(f"{kind} precision", hits)
        figures.append(Figure(measure=f"{kind} recall", value=sum(hits) / wanted, count=wanted))
        for low, high in pairwise(() if is_part else SCORE_BANDS):
            band = [hit for score, hit in ours if low <= score < high]
            figures += share(f"garments right at scores {low:.1f} to {high:.1f}", band)

    counts = Counter(region.category for image in truth for region in image.regions)
    if not counts:
        raise InputError("the file has no annotations to measure against")
    ours_ap, simple_ap, written_ap = (
        _average_precisions(truth, found, list(counts))
        for found in ([scene.candidates for scene in predictions], usual, written)
    )
    figures += [
        Figure(measure="AP50", value=ours_ap[0].mean(), baseline=simple_ap[0].mean(), count=len(counts)),
        Figure(measure="AP", value=ours_ap.mean(), baseline=simple_ap.mean(), count=len(counts)),
        Figure(measure="AP50 of the written boxes alone", value=written_ap[0].mean(), count=len(counts)),
    ]
    if per_class:
        ap50 = dict(zip(counts, ours_ap[0], strict=True))
        figures += [
            Figure(measure=f"AP50 {name}", value=ap50[name], count=n) for name, n in counts.most_common()
        ]
    return figures


def in_groups(
    truth: Sequence[LabelledImage], predictions: Sequence[Prediction], file: Path
) -> tuple[list[LabelledImage], list[Prediction]]:
    """For a coarsely labelled set: each category becomes its group in the file, and the rest are left out."""
    group_of = {name: group for group, names in read_groups(file).items() for name in names}

    def regrouped(scene: Prediction) -> Prediction:
        kept = (one for one in scene.garments if one.category in group_of)
        garments = [one.model_copy(update={"category": group_of[one.category], "parts": []}) for one in kept]
        candidates = [(group_of[name], *rest) for name, *rest in scene.candidates if name in group_of]
        return scene.model_copy(update={"garments": garments, "candidates": candidates})

    def relabelled(image: LabelledImage) -> LabelledImage:
        kept = (one for one in image.regions if one.category in group_of)
        return replace(image, regions=[replace(one, category=group_of[one.category]) for one in kept])

    return list(map(relabelled, truth)), list(map(regrouped, predictions))


def _written(scene: SceneGraph) -> list[Scored]:
    return sorted(((one.category, one.score, one.box) for one in scene.regions()), key=lambda one: -one[1])


def _with_hits(truth: Sequence[LabelledImage], found: PerImage) -> Iterator[tuple[str, float, bool]]:
    """Each box's category and score, and whether it matches a true box."""
    for image, scored in zip(truth, found, strict=True):
        true = [(region.category, region.box) for region in image.regions]
        hits = match_greedily(agreeing_ious([(name, box) for name, _, box in scored], true))
        yield from ((name, score, hit) for (name, score, _), hit in zip(scored, hits, strict=True))


def _usual_boxes(truth: Sequence[LabelledImage]) -> list[list[Scored]]:
    places = defaultdict(list)
    for image in truth:
        for region in image.regions:
            places[region.category].append(np.divide(region.box, [image.width, image.height] * 2))
    common = {name: np.median(boxes, axis=0) for name, boxes in places.items() if len(boxes) > len(truth) / 4}
    return [
        [(name, 0.5, tuple(box * ([image.width, image.height] * 2))) for name, box in common.items()]
        for image in truth
    ]


def _average_precisions(truth: Sequence[LabelledImage], found: PerImage, names: list[str]) -> np.ndarray:
    """COCO's average precisions: [10 IoU thresholds from 0.5, classes]."""

    def as_coco(images: PerImage) -> COCO:
        rows = [
            [place, x1, y1, x2 - x1, y2 - y1, score, names.index(name)]
            for place, boxes in enumerate(images)
            for name, score, (x1, y1, x2, y2) in boxes
            if name in names
        ]
        coco = COCO()
        boxes = coco.loadNumpyAnnotations(np.reshape(rows, (-1, 7)))
        coco.dataset = {
            "images": [{"id": place} for place in range(len(images))],
            "categories": [{"id": index} for index in range(len(names))],
            "annotations": [{"id": n, "iscrowd": 0, "area": 0, **box} for n, box in enumerate(boxes, 1)],
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        true = as_coco([[(region.category, 1.0, region.box) for region in image.regions] for image in truth])
        evaluation = COCOeval(true, as_coco(found), "bbox")
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"][:, :, :, 0, -1].mean(1))
