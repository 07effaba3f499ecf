"""Sentences as unit vectors, next to the pictures that they describe."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import safe_open

from fgkg.vision.encoder.model import EMBEDDING_SIZE, Vectors, cached_vectors
from fgkg.vision.encoder.tokens import TOKENS, token_ids
from fgkg.vision.runtime.backbones import SIGLIP, model_folder
from fgkg.vision.runtime.sessions import ArrayRunner, compiled_file, session_runner
from fgkg.vision.runtime.versions import code_fingerprint

_AT_ONCE = 16


class TextEncoder:
    """It always runs in ONNX Runtime on the CPU: a few sentences take less time than importing PyTorch."""

    @cached_property
    def _run(self) -> ArrayRunner:
        version = code_fingerprint("fgkg.vision.encoder.text_tower")
        return session_runner(compiled_file(f"vision.encoder.text-{version}", _compile))

    def embed(self, sentences: Sequence[str]) -> Vectors:
        if sentences and (cache := os.environ.get("FGKG_FEATURE_CACHE")):
            keys = (f"{SIGLIP} {sentence}".encode() for sentence in sentences)
            return cached_vectors(cache, keys, lambda missing: self._embed([sentences[i] for i in missing]))
        return self._embed(sentences)

    def _embed(self, sentences: Sequence[str]) -> Vectors:
        vectors = [np.empty((0, EMBEDDING_SIZE), np.float32)]
        for start in range(0, len(sentences), _AT_ONCE):
            tokens = np.array(token_ids(sentences[start : start + _AT_ONCE]))
            vectors += self._run(_token_vectors(tokens))
        return np.concatenate(vectors)


def _token_vectors(tokens: np.ndarray) -> Vectors:
    """Read one by one from the checkpoint, since the whole table is twice the size of the network."""
    distinct, places = np.unique(tokens, return_inverse=True)
    with safe_open(model_folder(SIGLIP) / "model.safetensors", "np") as file:
        table = file.get_slice("text_model.embeddings.token_embedding.weight")
        return np.asarray(np.stack([table[token] for token in distinct.tolist()])[places])


def _compile(out: Path) -> None:
    from fgkg.vision.encoder.text_tower import export_text_tower

    export_text_tower(TOKENS, out)
