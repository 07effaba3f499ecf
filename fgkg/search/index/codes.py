"""Embeddings at four bits a number, from which a cosine can be estimated to about 0.004.

As in RaBitQ (Gao and Long 2024), a vector is rotated so that its numbers are of one size, and then rounded.
Dividing by the rounded vector's product with the true one leaves the least error where cosines are highest.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Codes = NDArray[np.uint8]
"""[vectors, half the dimensions]: the first half of the numbers in the low bits, the second in the high."""

_STEP = 0.335
"""In standard deviations: the best for 16 even levels of a normal distribution."""
_MIDDLE = 7.5
_BLOCK = 512
"""This many vectors fit in a core's cache as floats."""


def _rotated_units(vectors: Floats) -> Floats:
    """By the Hartley transform, which is orthogonal and needs no stored matrix."""
    spectrum = np.fft.fft(vectors)
    rotated = spectrum.real - spectrum.imag
    return np.asarray(rotated / np.linalg.norm(rotated, axis=-1, keepdims=True).clip(1e-20), np.float32)


def encode(vectors: Floats) -> tuple[Codes, Floats]:
    """The codes, and the scale of each. A vector of zeros has the scale NaN, and so has its cosine."""
    units = _rotated_units(vectors)
    levels = np.floor(units * (units.shape[1] ** 0.5 / _STEP) + 8).clip(0, 15)
    products = np.einsum("ij,ij->i", levels - _MIDDLE, units)
    low, high = np.split(levels.astype(np.uint8), 2, axis=1)
    return low | high << 4, np.where(products > 0, products, np.nan).astype(np.float32) ** -1


def cosines(codes: Codes, scales: Floats, rows: NDArray[np.intp], vector: Floats) -> Floats:
    unit = _rotated_units(vector)
    low, high = np.split(unit, 2)
    # A byte is its low bits plus 16 times its high ones, so the high ones need no unpacking.
    of_bytes, of_low_bits = high / 16, low - high / 16
    products = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = codes.take(rows[start : start + _BLOCK], axis=0)
        products[start : start + _BLOCK] = (
            block.astype(np.float32) @ of_bytes + (block & 15).astype(np.float32) @ of_low_bits
        )
    return np.asarray((products - _MIDDLE * unit.sum()) * scales[rows])
