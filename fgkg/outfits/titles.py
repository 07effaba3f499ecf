"""Titles as vectors."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from fgkg.vision.runtime.backbones import model_folder

TITLE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TITLE_SIZE = 384
_LONGEST_TITLE = 300


class TitleEncoder:
    """A bag of words: the sum of MiniLM's word-piece vectors, at unit length.

    Titles have little grammar, so the transformer above those vectors adds little. Without it a catalogue
    is encoded in seconds, and there are no title vectors to store or keep up to date.
    """

    @cached_property
    def _parts(self) -> tuple[Any, Tensor]:
        from tokenizers import Tokenizer

        folder = model_folder(TITLE_MODEL)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_padding()
        with safe_open(folder / "model.safetensors", "pt") as file:
            return tokenizer, file.get_tensor("embeddings.word_embeddings.weight")

    def embed(self, titles: Sequence[str | None]) -> Tensor:
        """[titles, 384], with zeros where there is no title."""
        if not any(titles):
            return torch.zeros(len(titles), TITLE_SIZE)
        tokenizer, table = self._parts
        texts = [(title or "")[:_LONGEST_TITLE].encode(errors="replace").decode() for title in titles]
        words = [encoding.ids for encoding in tokenizer.encode_batch(texts, add_special_tokens=False)]
        starts = torch.tensor([0, *accumulate(map(len, words[:-1]))])
        pieces = torch.tensor(list(chain.from_iterable(words)), dtype=torch.long)
        return functional.normalize(functional.embedding_bag(pieces, table, starts, mode="sum"), dim=1)
