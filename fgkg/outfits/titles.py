"""Titles as vectors: the sum of MiniLM's word-piece vectors, at unit length.

Titles have little grammar, so the transformer above those vectors adds little. Without it a catalogue is
encoded in seconds, and there are no title vectors to store or keep up to date.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from safetensors import safe_open
from scipy import sparse
from tokenizers import Tokenizer

from fgkg.outfits.arrays import Floats, flattened, unit_rows
from fgkg.vision.runtime.backbones import model_folder

TITLE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TITLE_SIZE = 384
_MAX_CHARACTERS = 300


@cache
def _vocabulary() -> tuple[Tokenizer, Floats]:
    folder = model_folder(TITLE_MODEL)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    with safe_open(folder / "model.safetensors", "np") as file:
        return tokenizer, file.get_tensor("embeddings.word_embeddings.weight")


def embed_titles(titles: Sequence[str | None]) -> Floats:
    """[titles, 384], with zeros where there is no title."""
    if not any(titles):
        return np.zeros((len(titles), TITLE_SIZE), np.float32)
    tokenizer, vectors = _vocabulary()
    texts = [(title or "")[:_MAX_CHARACTERS].encode(errors="replace").decode() for title in titles]
    encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
    tokens, counts = flattened([encoding.ids for encoding in encodings])
    bags = np.ones(len(tokens), np.float32), tokens, np.pad(counts.cumsum(), (1, 0))
    return unit_rows(sparse.csr_array(bags, (len(titles), len(vectors))) @ vectors)
