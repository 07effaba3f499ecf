"""The pooling network: a photo's patch tokens and a garment's mask to the vector of its product shot.

SigLIP 2's own attention pooling, frozen, is steered by the mask and the category. That alone
describes the garment as it appears, and holds for kinds of garment that training never showed. A
perceptron then corrects it for the wearer, the pose and the backdrop.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Self, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.domain.ontology import GARMENTS, Slot, slot_of
from fgkg.vision.encoder.siglip import GRID, HEADS, WIDTH, AttentionPool
from fgkg.vision.pooling.regions import SUMMARY_SIZE, Regions
from fgkg.weights.files import pack, read_weights, unpack_into, write_weights

SLOTS: tuple[Slot, ...] = get_args(Slot)
GLIMPSE = 64
"""The width of each attention head's own learnt projection."""
HIDDEN = 768
DROPOUT = 0.2


class PoolingNetwork(nn.Module):
    def __init__(self, categories: Sequence[str] = GARMENTS) -> None:
        super().__init__()
        self.categories = list(categories)
        self.pool = AttentionPool().requires_grad_(False)
        self.slot_queries = nn.Parameter(torch.zeros(len(SLOTS), HEADS, WIDTH))
        self.queries = nn.Parameter(torch.zeros(HEADS, WIDTH))
        # Per head: the weight of SigLIP's own logits, of the mask, and of the patches around the mask.
        guidance = [torch.ones(HEADS), torch.linspace(1.5, 0, HEADS), torch.ones(HEADS)]
        self.guidance = nn.Parameter(torch.stack(guidance, 1))
        self.glimpses = nn.Parameter(torch.randn(HEADS, WIDTH, GLIMPSE) / WIDTH**0.5)
        self.standardise = nn.BatchNorm1d(WIDTH + HEADS * GLIMPSE + SUMMARY_SIZE + 6, eps=1e-4, affine=False)
        self.fuse = nn.Linear(self.standardise.num_features, HIDDEN)
        self.meanings = nn.EmbeddingBag(len(SLOTS) + len(categories) + 1, HIDDEN, mode="sum")
        self.mix = nn.Sequential(
            nn.LayerNorm(HIDDEN),
            nn.Linear(HIDDEN, 2 * HIDDEN),
            nn.GELU(),
            nn.Dropout(DROPOUT),
            nn.Linear(2 * HIDDEN, HIDDEN),
        )
        self.out = nn.Linear(HIDDEN, WIDTH)
        self.kept = nn.Parameter(torch.full((WIDTH,), 0.5))
        self.mean = nn.Buffer(torch.zeros(WIDTH))
        self.unwhiten = nn.Buffer(torch.eye(WIDTH))
        nn.init.normal_(self.meanings.weight, std=0.1)
        nn.init.zeros_(self.out.weight)

    def kinds(self, categories: Sequence[str]) -> Tensor:
        """[n, 2]: the number of each one's slot and category. Users' own categories share the last number."""
        numbers = {name: number for number, name in enumerate(self.categories)}
        return torch.tensor(
            [[SLOTS.index(slot_of(one)), numbers.get(one, len(numbers))] for one in categories]
        )

    def forward(self, tokens: Tensor, regions: Regions, kinds: Tensor) -> Tensor:
        """Vectors of about unit length, [n, WIDTH], from the last tokens, [n or 1, patches, WIDTH]."""
        around = functional.avg_pool2d(regions.coverage.view(-1, GRID, GRID), 3, 1, 1).flatten(1)
        masks = torch.stack([regions.coverage, around], 1)
        bias = 2 * self.guidance[:, 1:] @ (masks / masks.amax(2, keepdim=True) + 0.01).log()
        learnt = self.queries + functional.embedding(kinds[:, 0], self.slot_queries.flatten(1)).unflatten(
            1, (HEADS, -1)
        )
        queries = self.guidance[:, :1] * self.pool.queries + 0.1 * learnt
        pooled = (queries @ tokens.mT + bias).softmax(-1) @ tokens
        as_seen = self.pool.vector(pooled) * WIDTH**0.5
        glimpses = (pooled.transpose(0, 1) @ self.glimpses).transpose(0, 1).flatten(1)
        features = self.standardise(
            torch.cat([as_seen, glimpses, regions.summary, _outline(regions.coverage)], 1)
        )
        x = self.fuse(functional.dropout(features, DROPOUT, self.training))
        x = x + self.meanings(torch.stack([kinds[:, 0], len(SLOTS) + kinds[:, 1]], 1))
        correction: Tensor = self.out(x + self.mix(x)) @ self.unwhiten
        # 0.015 is about the deviation of one element of a product shot's vector.
        return torch.addcmul(self.mean + correction, self.kept, features[:, :WIDTH], value=0.015)

    def save(self, path: Path) -> None:
        tensors = pack(self.state_dict(), self.pool.state_dict(prefix="pool."))
        write_weights(path, "pooling", tensors, {"categories": self.categories})

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, settings = read_weights(path, "pooling")
        network = cls(settings["categories"])
        unpack_into(network, tensors, network.pool.state_dict(prefix="pool."), path)
        return network.eval()


def _outline(coverage: Tensor) -> Tensor:
    """[n, 6]: the mask's centre and spread across and down, its slimness, and its share of the last row."""
    grid = functional.normalize(coverage, p=1).view(-1, GRID, GRID)
    profiles = torch.stack([grid.sum(1), grid.sum(2)], 1)
    places = torch.linspace(-1, 1, GRID, device=coverage.device)
    centres = (profiles * places).sum(2)
    spreads = ((profiles * (places - centres[..., None]).square()).sum(2) + 0.002).log()
    return torch.cat([centres, spreads, spreads.diff(), profiles[:, 1, -1:]], 1)
