"""Pictures and sentences as unit vectors in one space, SigLIP 2's."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fgkg.vision.options import Runtime
from fgkg.vision.runtime.backbones import SIGLIP
from fgkg.vision.runtime.runner import Network, Pixels, resolve_device
from fgkg.weights import shipped

if TYPE_CHECKING:
    from torch import Tensor, nn

Vectors = NDArray[np.float32]
EMBEDDING_MODEL = SIGLIP
EMBEDDING_SIZE = 768
SIDE = 224


def build_image_network() -> nn.Module:
    from fgkg.vision.encoder.siglip import SiglipImageNetwork

    return SiglipImageNetwork()


def square_pixels(picture: Image.Image, side: int = SIDE) -> Pixels:
    """The picture squashed to a square rather than cropped, as in SigLIP 2's training."""
    from fgkg.vision.pixels import as_pixels, scaled

    return scaled(as_pixels(picture), (side, side), "bilinear").numpy()


class Encoded(NamedTuple):
    """One picture's encoder pass. The tensors are on the encoder's device."""

    picture: Tensor
    square: Tensor
    """The encoder's input."""
    vector: Vectors
    early_tokens: Tensor
    tokens: Tensor
    """[patches, 768], row by row."""


class ImageEncoder:
    """Embeds RGB pictures. With a `cache` file, or `FGKG_FEATURE_CACHE`, `embed` embeds none twice."""

    def __init__(self, device: str = "auto", runtime: Runtime = "int8", cache: Path | None = None) -> None:
        self.cache = os.environ.get("FGKG_FEATURE_CACHE") or cache
        module, weights = "fgkg.vision.encoder.siglip", shipped("encoder")
        self.runner = Network(module, build_image_network, weights, 16, device, runtime)

    def encode(self, pictures: Sequence[Image.Image]) -> list[Encoded]:
        from fgkg.vision.pixels import as_pixels

        device = resolve_device(self.runner.device)
        return self.encode_pixels([as_pixels(picture, device) for picture in pictures])

    def encode_pixels(self, pictures: Sequence[Tensor]) -> list[Encoded]:
        from fgkg.vision.pixels import scaled

        squares = [scaled(picture, (SIDE, SIDE), "bilinear") for picture in pictures]
        outputs = zip(pictures, squares, self.runner.each(squares), strict=True)
        return [
            Encoded(picture, square, vector.cpu().numpy(), *tokens)
            for picture, square, (vector, *tokens) in outputs
        ]

    def embed(self, pictures: Sequence[Image.Image], side: int = SIDE) -> Vectors:
        if not pictures:
            return np.empty((0, EMBEDDING_SIZE), np.float32)
        pixels = np.stack([square_pixels(picture, side) for picture in pictures])
        if not self.cache:
            return self.runner(pixels)[0]
        keys = (self.runner.version.encode() + one.tobytes() for one in pixels)
        return cached_vectors(self.cache, keys, lambda missing: self.runner(pixels[missing])[0])


def cached_vectors(
    cache: str | Path, inputs: Iterable[bytes], compute: Callable[[list[int]], Vectors]
) -> Vectors:
    """One vector per input. `compute` gets the indices of those that the SQLite `cache` lacks."""
    keys = [hashlib.sha256(content).digest() for content in inputs]
    with closing(sqlite3.connect(cache, timeout=60)) as table, table:
        table.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        rows = [table.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone() for key in keys]
        if missing := [index for index, row in enumerate(rows) if row is None]:
            for index, vector in zip(missing, compute(missing), strict=True):
                rows[index] = (vector.tobytes(),)
                table.execute("REPLACE INTO vectors VALUES (?, ?)", [keys[index], *rows[index]])
    return np.stack([np.frombuffer(row[0], np.float32) for row in rows])
