"""The locator's network: a coarse map of each category, and of dressed people, from SigLIP 2's tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.vision.encoder.model import Encoded
from fgkg.vision.encoder.siglip import GRID, WIDTH
from fgkg.weights.files import pack, read_weights, unpack_into, write_weights

HIDDEN = 128


def features_of(encoded: Encoded) -> Tensor:
    """[patches, 2 * WIDTH]: the last tokens, and earlier ones that keep more to their own patch."""
    return torch.cat([encoded.early_tokens[:, -WIDTH:], encoded.tokens], 1)


def box_cells(boxes: Tensor) -> Tensor:
    """[..., GRID, GRID]: the share of each cell inside each box, which is in shares of the picture."""
    edges = torch.arange(GRID, device=boxes.device)
    inside = (GRID * boxes[..., None] - edges).clamp(0, 1)
    across, down = (inside[..., 2:, :] - inside[..., :2, :]).unbind(-2)
    return down[..., :, None] * across[..., None, :]


class LocatorNetwork(nn.Module):
    """To logits [batch, categories + 1, GRID, GRID]. The last map is of the boxes around people's clothes."""

    def __init__(self, categories: Sequence[str]) -> None:
        super().__init__()
        self.categories = list(categories)
        self.mean, self.deviation = nn.Buffer(torch.zeros(2 * WIDTH)), nn.Buffer(torch.ones(2 * WIDTH))
        self.fuse = nn.Linear(2 * WIDTH, HIDDEN)
        self.from_photo = nn.Sequential(
            nn.BatchNorm1d(WIDTH, eps=1e-7, affine=False), nn.Dropout(0.3), nn.Linear(WIDTH, HIDDEN)
        )
        self.context = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(1, HIDDEN), nn.GELU(), nn.Conv2d(HIDDEN, HIDDEN, 3, 1, rate, rate))
            for rate in (1, 2)
        )
        self.out = nn.Conv2d(HIDDEN, len(categories) + 1, 1)
        nn.init.constant_(self.get_parameter("out.bias"), -4)

    def forward(self, features: Tensor, vectors: Tensor) -> Tensor:
        kept = functional.dropout(torch.ones_like(features[:, :1]), 0.2, self.training) / self.deviation
        x = self.fuse((features - self.mean) * kept) + 0.3 * self.from_photo(vectors)[:, None]
        x = x.unflatten(1, (GRID, GRID)).permute(0, 3, 1, 2)
        for layer in self.context:
            x = x + layer(x)
        logits: Tensor = self.out(functional.gelu(x))
        return logits

    def save(self, path: Path) -> None:
        write_weights(path, "locator", pack(self.state_dict(), {}), {"categories": self.categories})

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, settings = read_weights(path, "locator")
        network = cls(settings["categories"])
        unpack_into(network, tensors, {}, path)
        return network.eval()
