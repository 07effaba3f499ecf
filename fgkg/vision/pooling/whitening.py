"""Evens out the axes of product shots' vectors, since the faint ones tell similar products apart."""

from functools import cache

import numpy as np

from fgkg.vision.encoder.model import Vectors
from fgkg.weights import shipped
from fgkg.weights.files import read_weights


@cache
def _mean_and_axes() -> tuple[Vectors, Vectors]:
    mean, scaled = (
        read_weights(shipped("pooling"), "pooling", name, "np")[0][""].astype(np.float32)
        for name in ("mean", "unwhiten")
    )
    # The network's own half whitening, which did as well on validation as a full one.
    return mean, scaled.T / np.square(scaled).sum(1)


def whitened(vectors: Vectors) -> Vectors:
    """At unit length."""
    mean, axes = _mean_and_axes()
    moved = (vectors - mean) @ axes
    return np.asarray(moved / np.linalg.norm(moved, axis=-1, keepdims=True))
