"""Outfits as arrays of item numbers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
Floats = NDArray[np.float32]
OutfitRows = Sequence[Sequence[int]]
"""Outfits, each as the rows of its items."""
Scorer = Callable[[OutfitRows], NDArray[np.float64]]
PADDING = -1
_PAIRS_PER_BATCH = 8000


def flattened(outfits: OutfitRows) -> tuple[Rows, Rows]:
    """All members in one array, and each outfit's size."""
    sizes = np.fromiter(map(len, outfits), np.int64, len(outfits))
    return np.fromiter(chain.from_iterable(outfits), np.int64, sizes.sum()), sizes


def padded(outfits: OutfitRows) -> Rows:
    items, sizes = flattened(outfits)
    members = np.full((len(outfits), sizes.max()), PADDING)
    members[np.arange(sizes.max()) < sizes[:, None]] = items
    return members


def batches_by_size(items: Rows, sizes: Rows) -> Iterator[tuple[Rows, Rows]]:
    """Outfits of one size at a time, so that none is padded: their positions, and their members."""
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes).tolist():
        positions = np.flatnonzero(sizes == size)
        step = max(1, _PAIRS_PER_BATCH // size**2)
        for start in range(0, len(positions), step):
            chosen = positions[start : start + step]
            yield chosen, items[starts[chosen, None] + np.arange(size)]


def unit_rows(vectors: Floats) -> Floats:
    """Rows of zeros stay so."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))
