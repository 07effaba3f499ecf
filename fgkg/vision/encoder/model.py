"""Pictures and sentences as unit vectors in one space, SigLIP 2's."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from fgkg.vision.encoder.vector_cache import Vectors, cached_vectors
from fgkg.vision.options import Runtime
from fgkg.vision.runtime.backbones import SIGLIP, pretrained
from fgkg.vision.runtime.runner import Network, Pixels, fingerprint, lazy_runner, resolve_device
from fgkg.weights import shipped

if TYPE_CHECKING:
    from torch import nn

EMBEDDING_MODEL = SIGLIP
EMBEDDING_SIZE = 768


def build_image_network() -> "nn.Module":
    from fgkg.vision.encoder.siglip import SiglipImageNetwork

    return SiglipImageNetwork(pretrained("SiglipVisionModel", SIGLIP))


def square_pixels(picture: Image.Image, side: int = 224) -> Pixels:
    """The picture squashed to a square rather than cropped, as in SigLIP 2's training."""
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR))


class ImageEncoder:
    """Embeds RGB pictures. With a `cache` file, or `FGKG_FEATURE_CACHE`, none is embedded twice."""

    def __init__(self, device: str = "auto", runtime: Runtime = "int8", cache: Path | None = None) -> None:
        self.cache = os.environ.get("FGKG_FEATURE_CACHE") or cache
        self.runtime = runtime
        self.network = Network("encoder", build_image_network, shipped("encoder"), stride=16)
        self.runner = lazy_runner(self.network, device, runtime)

    def embed(self, pictures: Sequence[Image.Image], side: int = 224) -> Vectors:
        if not pictures:
            return np.empty((0, EMBEDDING_SIZE), np.float32)
        pixels = np.stack([square_pixels(picture, side) for picture in pictures])
        if not self.cache:
            return self.runner(pixels)[0]
        keys = (self._cache_key_prefix + one.tobytes() for one in pixels)
        return cached_vectors(self.cache, keys, lambda missing: self.runner(pixels[missing])[0])

    @cached_property
    def _cache_key_prefix(self) -> bytes:
        return f"{fingerprint(self.network.weights)} {self.runtime}".encode()


class TextEncoder:
    """Embeds sentences next to the pictures that they describe."""

    def __init__(self, device: str = "auto") -> None:
        self.device = device

    @cached_property
    def _tokenizer_and_model(self) -> tuple[Any, Any]:
        model = pretrained("SiglipTextModel", SIGLIP).to(resolve_device(self.device))
        return pretrained("AutoTokenizer", SIGLIP), model

    def embed(self, sentences: Sequence[str]) -> Vectors:
        if sentences and (cache := os.environ.get("FGKG_FEATURE_CACHE")):
            keys = (f"{SIGLIP} {sentence}".encode() for sentence in sentences)
            return cached_vectors(cache, keys, lambda missing: self._embed([sentences[i] for i in missing]))
        return self._embed(sentences)

    def _embed(self, sentences: Sequence[str]) -> Vectors:
        import torch

        tokenizer, model = self._tokenizer_and_model
        vectors = [torch.empty(0, EMBEDDING_SIZE)]
        for start in range(0, len(sentences), 32):
            # The model was trained on lower case, padded to exactly 64 tokens.
            batch = [sentence.lower() for sentence in sentences[start : start + 32]]
            tokens = tokenizer(
                batch, padding="max_length", max_length=64, truncation=True, return_tensors="pt"
            )
            with torch.inference_mode():
                vectors.append(model(tokens.input_ids.to(model.device)).pooler_output.cpu())
        return torch.nn.functional.normalize(torch.cat(vectors), dim=1).numpy()
