"""Li et al., "OCPHN: Outfit Compatibility Prediction with Hypergraph Networks", 2022."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.geometric import HeteroData, SimpleConv, scatter
from fgkg.outfits.models.layers import SCORE_TO_LOGIT, AttentionScore, initialise_as_a_product, state_inputs
from fgkg.outfits.models.network import NetworkOutput, OutfitNetwork, Settings
from fgkg.outfits.tensors import Features, OutfitBatch

STEPS = 2


def key_nodes(state: Tensor, outfits: OutfitBatch) -> Tensor:
    """Marks the two least similar nodes of each hyperedge."""
    members = functional.normalize(state, dim=1)[outfits.node]
    longest = members.shape[1]
    pairs = (outfits.present[:, :, None] & outfits.present[:, None]).triu(1)
    farthest = (members @ members.mT).masked_fill(~pairs, torch.inf).flatten(1).argmin(1)
    places = torch.stack([farthest // longest, farthest % longest], 1)
    keys = torch.zeros_like(outfits.item, dtype=torch.bool)
    keys[outfits.node.gather(1, places)] = True
    return keys


class Hypergraph(OutfitNetwork):
    """Each outfit is a hyperedge. Its two key nodes link to each other, and every mediator links to both.

    A node's first state joins its item's features with a learned category vector. Messages are averaged
    over that graph, a GRU updates the states, and attention over the nodes gives the score.
    """

    released_widths: ClassVar = {"image": 128, "text": 128, "features": 128, "state": 48, "category": 16}
    new_widths: ClassVar = {
        "image": 384, "text": 192, "encoders": 4, "style": 96, "features": 0, "state": 96, "category": 32,
    }  # fmt: skip

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.width = self.widths["state"] + self.widths["category"]
        self.start = nn.Linear(self.widths["style"] + 2 * self.widths["features"], self.widths["state"])
        self.category_vectors = nn.Parameter(0.3 * torch.randn(self.category_count, self.widths["category"]))
        self.gather = SimpleConv(aggr="sum")
        self.update = nn.GRUCell(self.width, self.width)
        self.score = AttentionScore(self.width)
        initialise_as_a_product(self.update, self.score)
        nn.init.eye_(self.start.weight).data *= 0.5
        self.calibration[:] = torch.tensor(SCORE_TO_LOGIT)

    def inputs(self, items: Features, style: Callable[[Features], Tensor]) -> Tensor:
        width = self.widths["features"]
        features = torch.cat([items.image[:, :width], items.text[:, :width]], 1)
        return state_inputs(features * width**0.5, style(items))

    def content(self, inputs: Tensor, category: Tensor) -> Tensor:
        return torch.cat([self.start(inputs), self.category_vectors[category]], 1).tanh()

    def forward(self, graph: HeteroData, outfits: OutfitBatch) -> NetworkOutput:
        state = graph["member"].x.index_select(0, outfits.item)
        keys = key_nodes(state.detach(), outfits)
        edge_index = outfits.edge_index[:, keys[outfits.edge_index].any(0)]
        weight = 1 / edge_index[1].bincount()[edge_index[1]]
        for _ in range(STEPS):
            state = self.update(self.gather(state, edge_index, weight), state)
        attention, terms = self.score(state)
        score = scatter(terms, outfits.outfit, reduce="mean")
        return NetworkOutput(score, attention, edge_index, weight, keys)
