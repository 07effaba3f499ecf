"""Co-parsing on CCP with each photo's tags given, beside its baselines and with its parts switched off."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fgkg.coparsing.coparser import Coparser, label_names
from fgkg.coparsing.model import BACKGROUND, Indices
from fgkg.coparsing.mosaic import Mosaic
from fgkg.coparsing.settings import Settings
from fgkg.coparsing.unary import is_garment
from fgkg.datasets.ccp import Ccp
from fgkg.domain.arguments import Report
from fgkg.readers.photos import load_photo

LabelMap = NDArray[np.uint8]

FEWEST_PHOTOS = 5
"""Garment recall averages over the labels in at least this many of the measured photos."""

LOCATION_GRID = (44, 66)
FULL = "both phases"
ABLATIONS = {
    "unary terms alone": Settings(grouping=False, graph_cuts=False),
    "phase one, no exemplars": Settings(exemplars=False, graph_cuts=False),
    "phase one": Settings(graph_cuts=False),
    "phase two": Settings(grouping=False),
    "both, no cross-photo edges": Settings(cross_photo=False),
}


@dataclass(frozen=True)
class CoparsingScore:
    method: str
    pixel_accuracy: float
    garment_recall: float | None
    garment_iou: float | None
    unseen_recall: float | None = None
    unseen_iou: float | None = None
    """Means over the labels that the model was trained without."""
    recall_by_label: dict[str, float] | None = None


def score_maps(
    method: str,
    predicted: Iterable[LabelMap],
    truths: Sequence[LabelMap],
    labels: list[str],
    unseen: list[int],
) -> CoparsingScore:
    count = len(labels)
    confusion, photos = np.zeros((count, count)), np.zeros(count)
    for guess, truth in zip(predicted, truths, strict=True):
        pairs = np.bincount((truth.astype(np.intp) * count + guess).ravel(), minlength=count**2)
        confusion += pairs.reshape(count, count)
        photos += pairs.reshape(count, count).any(1)
    right = confusion.diagonal()
    recall = right / confusion.sum(1).clip(min=1)
    iou = right / (confusion.sum(1) + confusion.sum(0) - right).clip(min=1)
    garments = [at for at, label in enumerate(labels) if is_garment(label) and photos[at] >= FEWEST_PHOTOS]
    unseen = [at for at in unseen if photos[at]]
    means = [
        float(values[chosen].mean()) if chosen else None
        for chosen in (garments, unseen)
        for values in (recall, iou)
    ]
    by_label = {labels[at]: float(recall[at]) for at in np.flatnonzero(photos)}
    return CoparsingScore(
        method, float(right.sum() / confusion.sum()), means[0], means[1], means[2], means[3], by_label
    )


def _present(label_map: LabelMap) -> Indices:
    return np.flatnonzero(np.bincount(label_map.ravel()))


def location_baseline(ccp: Ccp, truths: Sequence[LabelMap]) -> Iterable[LabelMap]:
    """Each pixel takes the tag most often found at its place, in the training photos with that tag."""
    found = np.zeros((len(ccp.labels), *LOCATION_GRID[::-1]))
    photos = np.ones(len(ccp.labels))
    for name in ccp.names("train"):
        small = cv2.resize(ccp.label_map(name), LOCATION_GRID, interpolation=cv2.INTER_NEAREST_EXACT)
        found[small, *np.indices(small.shape)] += 1
        photos[_present(small)] += 1
    for truth in truths:
        tags = np.union1d(_present(truth), 0)
        best = tags[(found[tags] / photos[tags, None, None]).argmax(0)].astype(np.uint8)
        yield cv2.resize(best, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def measure_coparsing(
    coparser: Coparser, ccp: Ccp, photos: Sequence[str], ablation: bool, report: Report
) -> list[CoparsingScore]:
    labels = [BACKGROUND, *ccp.labels[1:]]
    unseen = [at for at, label in enumerate(labels) if label not in coparser.model.labels]
    # An unseen tag is given under a meaningless name, so that only the photos can locate it.
    tag_of = [f"unseen {at}" if at in unseen else label for at, label in enumerate(labels)]
    truths = [ccp.label_map(name) for name in photos]

    def read(index: int) -> Mosaic:
        tags = [tag_of[at] for at in _present(truths[index])]
        return coparser.read(load_photo(ccp.photo(photos[index])).picture, tags)

    mosaics = coparser.read_all(read, range(len(photos)), report)
    names = label_names([mosaic.tags for mosaic in mosaics])
    to_ccp = np.array([tag_of.index(name) for name in names])

    def scored(method: str, chosen: Iterable[Indices]) -> CoparsingScore:
        parts = zip(mosaics, chosen, truths, strict=True)
        painted = (
            mosaic.paint(to_ccp[one], (truth.shape[1], truth.shape[0])) for mosaic, one, truth in parts
        )
        return score_maps(method, painted, truths, labels, unseen)

    likeliest = (np.array(list(map(names.index, one.tags)))[one.looks.argmax(1)] for one in mosaics)
    rows = [
        score_maps("all background", map(np.zeros_like, truths), truths, labels, unseen),
        score_maps("location only", location_baseline(ccp, truths), truths, labels, unseen),
        scored("appearance only", likeliest),
    ]
    scores = coparser.score(mosaics, Settings())
    for method, settings in (ABLATIONS if ablation else {}).items():
        rows.append(scored(method, coparser.label(mosaics, scores, settings, report)))
    return [*rows, scored(FULL, coparser.label(mosaics, scores, Settings(), report))]
