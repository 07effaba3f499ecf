"""Li et al., "OCPHN: Outfit Compatibility Prediction with Hypergraph Networks", 2022."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.arrays import PADDING
from fgkg.outfits.features import Settings
from fgkg.outfits.model import NetworkOutput
from fgkg.outfits.models.geometric import HeteroData, SimpleConv, scatter
from fgkg.outfits.models.layers import (
    SCORE_TO_LOGIT,
    AttentionScore,
    compare_styles,
    keep_style_weights,
    mean_by_outfit,
    state_inputs,
    style_weights,
)
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.tensors import Features, Outfits

STEPS = 2
_SPREAD = 1.0
"""A mediator hears only the key nodes, so in the first step those take in all the others."""


def key_nodes(state: Tensor, outfits: Outfits) -> Tensor:
    """Marks the two least similar nodes of each hyperedge."""
    members, present = functional.normalize(state, dim=1)[outfits.node], outfits.members != PADDING
    longest = members.shape[1]
    places = torch.arange(longest, device=state.device)
    pairs = present[:, None] & (places[:, None] < places)
    farthest = (members @ members.mT).masked_fill(~pairs, torch.inf).flatten(1).argmin(1)
    first = farthest // longest
    keys = outfits.node.gather(1, torch.stack([first, farthest - first * longest], 1))
    return (keys[outfits.outfit] == torch.arange(state.shape[0], device=state.device)[:, None]).any(1)


class Hypergraph(OutfitNetwork):
    """Each outfit is a hyperedge. Its two key nodes link to each other, and every mediator links to both.

    A node's first state joins its item's features with a learned category vector. Messages are averaged
    over that graph, a GRU updates the states, and attention over the nodes gives the score.
    """

    released_widths: ClassVar = {"image": 128, "text": 128, "features": 128, "state": 48, "category": 16}
    new_widths: ClassVar = {
        "image": 384, "text": 192, "encoders": 6, "style": 64, "features": 0, "state": 64, "category": 48,
    }  # fmt: skip

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.width = self.widths["state"] + self.widths["category"]
        self.start = nn.Linear(self.widths["style"] + 2 * self.widths["features"], self.widths["state"])
        self.category_vectors = nn.Parameter(0.6 * torch.randn(self.category_count, self.widths["category"]))
        self.gather = SimpleConv(aggr="sum")
        self.update = nn.GRUCell(self.width, self.width)
        self.score = AttentionScore(self.width)
        start = torch.zeros(self.width, self.widths["style"])
        compare_styles(start, self.update, self.score, _SPREAD)
        self.start.weight.data[:, : start.shape[1]], self.start.bias.data[:] = (
            start[: self.widths["state"]],
            0,
        )
        self.calibration[:] = torch.tensor(SCORE_TO_LOGIT)

    def prepare_training(self) -> None:
        self.start.requires_grad_(False)
        keep_style_weights([self.update, self.score], self.width, self.widths["style"])

    def inputs(self, items: Features, style: Callable[[Features], Tensor]) -> Tensor:
        width = self.widths["features"]
        features = torch.cat([items.image[:, :width], items.text[:, :width]], 1)
        return state_inputs(features * width**0.5, style(items))

    def content(self, inputs: Tensor, category: Tensor) -> Tensor:
        return torch.cat([self.start(inputs), self.category_vectors[category]], 1).tanh()

    def forward(self, graph: HeteroData, outfits: Outfits) -> NetworkOutput[Tensor]:
        state = graph["member"].x.index_select(0, outfits.item)
        keys = key_nodes(state.detach(), outfits)
        source, target = outfits.edge_index.unbind()
        linked = (keys[source] | keys[target]).float()
        weight = linked / scatter(linked, target, dim_size=state.shape[0])[target]
        for _ in range(STEPS):
            state = self.update(self.gather(state, outfits.edge_index, weight), state)
        attention, terms = self.score(state)
        return NetworkOutput(mean_by_outfit(terms, outfits), attention, weight + linked - 1, keys)

    def shortlist_weights(self) -> list[float]:
        return style_weights(self.widths["style"], self.width)
