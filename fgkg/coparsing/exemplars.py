"""Exemplar SVMs (Malisiewicz et al. 2011): one detector per confident region, slid over other photos."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from fgkg.coparsing.model import Floats, Indices
from fgkg.coparsing.superpixels import SuperpixelGraph
from fgkg.domain.geometry import box_ious

TEMPLATE = 4
"""A window is described by the features at this many points across and down."""

SHAPE = 10
NEGATIVES = 40
SCALES = (1.0, 0.8, 1.25)
_TEMPLATE_POINTS = (np.array([(x, y) for y, x in np.ndindex(TEMPLATE, TEMPLATE)]) + 0.5) / TEMPLATE


@dataclass(frozen=True)
class Exemplar:
    size: Floats
    """Its window's width and height, in feature cells."""
    shape: Floats
    """[SHAPE ** 2]: the share of each part of the window that the region fills."""
    weights: Floats
    """[TEMPLATE ** 2, feature width]. With `bias`, they give the calibrated logit of a match."""
    bias: float


def _offsets(size: Floats) -> Indices:
    """The cell of each template point from a window's corner, as x and y: [TEMPLATE ** 2, 2]."""
    return np.asarray(_TEMPLATE_POINTS * size, np.intp)


def _window_scores(features: Floats, weights: Floats, sizes: list[Floats]) -> list[Floats]:
    """For each size, the score of the window at every corner where it fits: [rows, columns]."""
    responses = (weights @ features.reshape(-1, features.shape[-1]).T).reshape(-1, *features.shape[:2])
    maps = []
    for size in sizes:
        offsets = _offsets(size)
        columns, rows = (features.shape[1::-1] - offsets[-1]).clip(min=0).tolist()
        total = np.zeros((rows, columns), np.float32)
        for response, (x, y) in zip(responses, offsets.tolist(), strict=True):
            total += response[y : y + rows, x : x + columns]
        maps.append(total)
    return maps


def _in_cells(photo: SuperpixelGraph) -> Floats:
    return np.multiply(photo.centres, photo.features.shape[1::-1], dtype=np.float32)


def window_of(photo: SuperpixelGraph, members: NDArray[np.bool_]) -> tuple[int, int, int, int]:
    """The whole feature cells around a region: x1, y1, x2, y2."""
    points = _in_cells(photo)[members].astype(int)
    (x1, y1), (x2, y2) = points.min(0).tolist(), (points.max(0) + 1).tolist()
    return x1, y1, x2, y2


def _in_window(photo: SuperpixelGraph, corner: Floats, size: Floats) -> tuple[NDArray[np.bool_], Indices]:
    """The superpixels inside a window, and the part of an exemplar's shape that each one falls on."""
    relative = (_in_cells(photo) - corner) / size
    inside = (relative.min(1) >= 0) & (relative.max(1) < 1)
    x, y = (relative[inside] * SHAPE).astype(np.intp).T
    return inside, y * SHAPE + x


def train_exemplar(photo: SuperpixelGraph, members: NDArray[np.bool_]) -> Exemplar | None:
    """The region is the one positive, and windows outside it are the negatives. None if there are too few."""
    features = photo.features.astype(np.float32)
    window = np.array(window_of(photo, members), np.float32)
    corner, size = window[:2], window[2:] - window[:2]
    offsets = _offsets(size)
    columns, rows = features.shape[1::-1] - offsets[-1]
    corners = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 2)
    overlaps = box_ious(np.c_[corners, corners + size], window)[:, 0]
    outside = np.flatnonzero(overlaps < 0.2)
    if len(outside) < 4:
        return None

    def templates(at: Indices) -> Floats:
        points = corners[at, None] + offsets
        return np.reshape(features[points[..., 1], points[..., 0]], (len(at), -1))

    # The hard negatives are those that look most like the region; the rest are spread over the photo.
    positive = np.array([overlaps.argmax()])
    similarity = _window_scores(features, templates(positive).reshape(len(offsets), -1), [size])[0].ravel()
    ranked = outside[np.argsort(-similarity[outside])]
    negatives = np.union1d(ranked[: NEGATIVES // 2], ranked[:: len(ranked) * 2 // NEGATIVES + 1])
    svm = LinearSVC(C=0.02, class_weight={1: 50}, dual=True, tol=1e-2, random_state=0)
    svm.fit(templates(np.r_[positive, negatives]), np.r_[1, np.zeros(len(negatives), int)])
    weights = svm.coef_.reshape(len(offsets), -1).astype(np.float32)

    # Calibration makes different exemplars' scores comparable: a window that overlaps the region is a match.
    raw = _window_scores(features, weights, [size])[0].reshape(-1, 1)
    logistic = LogisticRegression(alpha=0.1, class_weight="balanced", solver="newton-cholesky")
    logistic.fit(raw, overlaps >= 0.5)

    inside, parts = _in_window(photo, corner, size)
    filled, seen = (np.bincount(parts, counted, SHAPE**2) for counted in (members[inside], None))
    shape = np.where(seen > 0, filled / seen.clip(min=1), members[inside].mean()).astype(np.float32)
    slope = np.float32(logistic.coef_[0, 0])
    return Exemplar(size, shape, weights * slope, float(logistic.intercept_[0]))


def best_match(exemplar: Exemplar, photo: SuperpixelGraph, features: Floats) -> Floats:
    """The exemplar's shape, laid on its best window in another photo, times the probability of that match.

    `features` is the photo's, in float32. The result has one value per superpixel.
    """
    cover = np.zeros(len(photo.areas), np.float32)
    sizes = [exemplar.size * scale for scale in SCALES]
    maps = _window_scores(features, exemplar.weights, sizes)
    if fitting := [(scores, size) for scores, size in zip(maps, sizes, strict=True) if scores.size]:
        scores, size = max(fitting, key=lambda pair: pair[0].max())
        y, x = np.unravel_index(scores.argmax(), scores.shape)
        inside, parts = _in_window(photo, np.array([x, y], np.float32), size)
        cover[inside] = exemplar.shape[parts] * expit(scores[y, x] + exemplar.bias)
    return cover
