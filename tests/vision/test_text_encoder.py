"""The text encoder against the one in `transformers`."""

import pytest
import torch

from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.encoder.tokens import token_ids
from fgkg.vision.runtime.backbones import SIGLIP, pretrained

pytestmark = pytest.mark.models
SENTENCES = [
    "Boho dress for a wedding",
    "  crème brûlée\tcardigan,\n100% <b>wool</b> ",
    "花柄のワンピース ✨ \U00010000",
    "extraordinarily long " * 100,
    "",
]


def test_tokens_and_vectors_are_the_original_models():
    lowered = [sentence.lower() for sentence in SENTENCES]
    tokenizer = pretrained("AutoTokenizer", SIGLIP)
    tokens = tokenizer(lowered, padding="max_length", max_length=64, truncation=True).input_ids
    assert [token_ids([sentence])[0] for sentence in SENTENCES] == token_ids(SENTENCES) == tokens
    with torch.no_grad():
        vectors = pretrained("SiglipTextModel", SIGLIP)(torch.tensor(tokens)).pooler_output
    expected = torch.nn.functional.normalize(vectors).numpy()
    assert TextEncoder().embed(SENTENCES) == pytest.approx(expected, abs=1e-5)
