"""Li et al., "OCPHN: Outfit Compatibility Prediction with Hypergraph Networks", 2022."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.geometric import HeteroData, SimpleConv, scatter
from fgkg.outfits.models.layers import AttentionScore
from fgkg.outfits.models.network import NetworkOutput, OutfitNetwork, Settings
from fgkg.outfits.tensors import Features, OutfitBatch

FEATURES = 128
ITEM_STATE = 48
CATEGORY_STATE = 16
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

    width = ITEM_STATE + CATEGORY_STATE

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, FEATURES, FEATURES)
        self.start = nn.Linear(2 * FEATURES, ITEM_STATE)
        self.category_vectors = nn.Parameter(0.1 * torch.randn(self.category_count, CATEGORY_STATE))
        self.gather = SimpleConv(aggr="sum")
        self.update = nn.GRUCell(self.width, self.width)
        self.score = AttentionScore(self.width)

    def initialise_along(self, items: Features, axes: Callable[[Tensor], Tensor]) -> None:
        """Initialises the first states as the features' projections on their leading `axes`."""
        self.start.weight.data = 0.5 * axes(torch.cat([items.image, items.text], 1))[:ITEM_STATE].contiguous()

    def encode_whitened(self, items: Features) -> Tensor:
        features = torch.cat([items.image, items.text], 1) * FEATURES**0.5
        return torch.cat([self.start(features), self.category_vectors[items.category]], 1).tanh()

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
