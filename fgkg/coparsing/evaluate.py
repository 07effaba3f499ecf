"""Co-parsing on CCP with each photo's tags given, beside its baselines and with its parts switched off."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from sklearn.metrics import confusion_matrix

from fgkg.coparsing.coparser import Coparser, label_names, read_in_threads
from fgkg.coparsing.model import BACKGROUND, Indices, LabelMap, is_garment
from fgkg.coparsing.settings import Steps
from fgkg.coparsing.superpixels import SuperpixelGraph
from fgkg.coparsing.unary import unary_scores
from fgkg.datasets.ccp import Ccp
from fgkg.domain.arguments import Report
from fgkg.readers.photos import load_photo

MIN_PHOTOS = 5
"""Garment recall averages over the labels in at least this many of the measured photos."""

LOCATION_GRID = (44, 66)
ABLATIONS = {
    "unary terms alone": Steps(grouping=False, graph_cuts=False),
    "phase one, no exemplars": Steps(exemplars=False, graph_cuts=False),
    "phase one": Steps(graph_cuts=False),
    "phase two": Steps(grouping=False),
    "both, no cross-photo edges": Steps(cross_photo=False),
}


@dataclass(frozen=True)
class CoparsingScore:
    method: str
    pixel_accuracy: float
    garment_recall: float | None
    garment_iou: float | None
    unseen_recall: float | None
    unseen_iou: float | None
    """Means over the labels that the model was trained without."""
    recall_by_label: dict[str, float]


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
        pairs = confusion_matrix(truth.ravel(), guess.ravel(), labels=np.arange(count))
        confusion += pairs
        photos += pairs.any(1)
    right = confusion.diagonal()
    recall = right / confusion.sum(1).clip(min=1)
    iou = right / (confusion.sum(1) + confusion.sum(0) - right).clip(min=1)
    garments = [at for at, label in enumerate(labels) if is_garment(label) and photos[at] >= MIN_PHOTOS]
    unseen = [at for at in unseen if photos[at]]

    def means(chosen: list[int]) -> tuple[float | None, float | None]:
        return (float(recall[chosen].mean()), float(iou[chosen].mean())) if chosen else (None, None)

    accuracy = float(right.sum() / confusion.sum())
    by_label = {labels[at]: float(recall[at]) for at in np.flatnonzero(photos)}
    return CoparsingScore(method, accuracy, *means(garments), *means(unseen), by_label)


def location_baseline(ccp: Ccp, truths: Sequence[LabelMap]) -> Iterable[LabelMap]:
    """Each pixel takes the tag most often found at its place, in the training photos with that tag."""
    frequency = np.zeros((len(ccp.labels), *LOCATION_GRID[::-1]))
    photos = np.ones(len(ccp.labels))
    for name in ccp.names("train"):
        small = cv2.resize(ccp.label_map(name), LOCATION_GRID, interpolation=cv2.INTER_NEAREST_EXACT)
        frequency[small, *np.indices(small.shape)] += 1
        photos[np.unique(small)] += 1
    for truth in truths:
        tags = np.union1d(np.unique(truth), 0)
        best = tags[(frequency[tags] / photos[tags, None, None]).argmax(0)].astype(np.uint8)
        yield cv2.resize(best, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def measure_coparsing(
    coparser: Coparser, ccp: Ccp, photos: Sequence[str], ablation: bool, report: Report
) -> list[CoparsingScore]:
    labels = [BACKGROUND, *ccp.labels[1:]]
    unseen = [at for at, label in enumerate(labels) if label not in coparser.model.labels]
    # An unseen tag is given under a meaningless name, so that only the photos can locate it.
    tag_of = [f"unseen {at}" if at in unseen else label for at, label in enumerate(labels)]
    truths = [ccp.label_map(name) for name in photos]

    def read(index: int) -> SuperpixelGraph:
        tags = [tag_of[at] for at in np.unique(truths[index])]
        return coparser.read(load_photo(ccp.photo(photos[index])), tags)

    graphs = read_in_threads(read, range(len(photos)), report)
    names = label_names(graph.tags for graph in graphs)
    to_ccp = np.array([tag_of.index(name) for name in names])

    def scored(method: str, chosen: Iterable[Indices]) -> CoparsingScore:
        painted = (graph.paint(to_ccp[one]) for graph, one in zip(graphs, chosen, strict=True))
        return score_maps(method, painted, truths, labels, unseen)

    likeliest = (np.array(list(map(names.index, one.tags)))[one.probabilities.argmax(1)] for one in graphs)
    rows = [
        score_maps("all background", map(np.zeros_like, truths), truths, labels, unseen),
        score_maps("location only", location_baseline(ccp, truths), truths, labels, unseen),
        scored("appearance only", likeliest),
    ]
    scores = unary_scores(graphs, coparser.model)
    for method, steps in ((ABLATIONS if ablation else {}) | {"both phases": Steps()}).items():
        rows.append(scored(method, coparser.label(graphs, scores, steps, report)))
    return rows
