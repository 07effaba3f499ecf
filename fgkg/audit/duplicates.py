"""Products whose main photos are one picture, at most resized, recompressed or slightly cropped.

Vectors cannot tell a copy from a colourway or a look-alike, so they only propose pairs, and pixels decide.
"""

import base64
from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.cluster import MiniBatchKMeans

from fgkg.audit.findings import Listing, Suspect
from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.readers.photos import load_photo, same_picture
from fgkg.vision.detector.detections import Floats

MIN_COSINE = 0.8
NEIGHBOURS = 6
MAX_DIFFERENCE = 1.0
_CLUSTER_SIZE = 2000
_SIDE = 96
_FIRST_SCALES = (1.0, 1.11, 0.9)
"""Alignment only finds what is near its start, and either picture may be the cropped one."""
_MIN_OVERLAP = 0.65
_EDGE_TOLERANCE, _TINT_TOLERANCE = 19.0, 3.2
"""In CIELAB: of the worst hundredth of the pixels, and of the item's mean colour."""
_MIN_HASH_CORRELATION, _MAX_HASH_TINT = 0.5, 4.0


def duplicates(listings: Sequence[Listing], vectors: Floats, report: Report) -> Iterator[Suspect]:
    """Each product is paired with the first of its copies, so n copies give n - 1 findings."""
    pairs = [
        (first, second)
        for first, second in sorted(_near_pairs(vectors))
        if (listings[first].group is None or listings[first].group != listings[second].group)
        and _may_be_same(listings[first].picture_hash, listings[second].picture_hash)
    ]
    small, paired = lru_cache(512)(_small_picture), set()
    for number, (first, second) in enumerate(pairs, 1):
        report("comparing photos", number, len(pairs))
        one, other = listings[first], listings[second]
        if second in paired:
            continue
        try:
            apart = 0.0 if one.path == other.path else difference(small(one.path), small(other.path))
        except InputError:  # a file has gone, so only the stored hashes can tell
            hashes = one.picture_hash, other.picture_hash
            apart = 0.5 if hashes[0] and hashes[1] and same_picture(hashes[0], hashes[1]) else np.inf
        if apart < MAX_DIFFERENCE:
            paired.add(second)
            yield Suspect("duplicate", 1 - apart**2 / 2, second, other=first)


def _near_pairs(vectors: Floats) -> set[tuple[int, int]]:
    """Each vector with its nearest few. In a large catalogue, only within its two nearest clusters."""
    clusters = [np.arange(len(vectors))]
    if (count := len(vectors) // _CLUSTER_SIZE) > 4:
        distances = MiniBatchKMeans(count, random_state=0).fit_transform(vectors)
        nearest = distances.argpartition(2)[:, :2]
        clusters = [np.flatnonzero((nearest == number).any(1)) for number in range(count)]
    pairs = set()
    for members in (cluster for cluster in clusters if len(cluster) > 1):
        own, taken = vectors[members], min(NEIGHBOURS + 1, len(members))
        for start in range(0, len(members), 1000):
            cosines = own[start : start + 1000] @ own.T
            best = np.argpartition(cosines, -taken)[:, -taken:]
            rows, columns = np.nonzero(np.take_along_axis(cosines, best, 1) >= MIN_COSINE)
            ends = np.sort([members[start + rows], members[best[rows, columns]]], axis=0)
            pairs |= {(first, second) for first, second in ends.T.tolist() if first != second}
    return pairs


def _may_be_same(first: str | None, second: str | None) -> bool:
    """A loose test on the stored hashes, which spares reading nearly all photos."""
    if not (first and second) or first == second:
        return True
    one, other = (np.frombuffer(base64.b64decode(text), np.uint8).astype(float) for text in (first, second))
    tints = (one[144:] - other[144:]).reshape(2, -1).mean(1)
    one, other = one[:144] - one[:144].mean(), other[:144] - other[:144].mean()
    alike = one @ other >= _MIN_HASH_CORRELATION * np.linalg.norm(one) * np.linalg.norm(other)
    return bool(alike and np.abs(tints).max() <= _MAX_HASH_TINT)


def _small_picture(path: str | None) -> NDArray[np.float32]:
    return small_lab(load_photo(path or "").picture)


def small_lab(picture: Image.Image) -> NDArray[np.float32]:
    small = picture.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS, reducing_gap=3)
    lab = cv2.cvtColor(np.asarray(small, np.float32) / 255, cv2.COLOR_RGB2Lab)
    return np.asarray(cv2.GaussianBlur(lab, (0, 0), 0.8), np.float32)


def difference(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """How far two pictures differ once one is moved and scaled onto the other. A copy is under 1."""
    return min(_difference_from(scale, first, second) for scale in _FIRST_SCALES)


def _difference_from(scale: float, first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    shift = (1 - scale) * _SIDE / 2
    warp = np.array([[scale, 0, shift], [0, scale, shift]], np.float32)
    one, other = (np.ascontiguousarray(picture[..., 0]) for picture in (first, second))
    try:
        for blur in (11, 3):
            criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3
            cv2.findTransformECC(one, other, warp, cv2.MOTION_AFFINE, criteria, None, blur)
    except cv2.error:  # it found no way to align them
        return np.inf
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(second, warp, (_SIDE, _SIDE), flags=flags, borderValue=[np.nan] * 3)
    shared = np.isfinite(moved[..., 0])
    if shared.mean() < _MIN_OVERLAP:
        return np.inf
    own, gaps = first[shared], moved[shared] - first[shared]
    # The item is whatever differs most from the backdrop, which the top and bottom rows show.
    contrast = np.linalg.norm(own - np.median(first[[0, -1]].reshape(-1, 3), axis=0), axis=1)
    tint = np.linalg.norm(np.average(gaps, axis=0, weights=contrast + 1e-3))
    edges = np.percentile(np.linalg.norm(gaps, axis=1), 99) / np.clip(
        np.percentile(contrast, 99) / 60, 0.3, 1
    )
    return float(max(edges / _EDGE_TOLERANCE, tint / _TINT_TOLERANCE))
