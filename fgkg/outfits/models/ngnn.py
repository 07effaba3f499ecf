"""NGNN: Cui et al., "Dressing as a Whole", WWW 2019."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fgkg.outfits.geometric import HeteroData, SimpleConv, scatter
from fgkg.outfits.models.layers import AttentionScore, CategoryLinear
from fgkg.outfits.models.network import NetworkOutput, OutfitNetwork, Settings
from fgkg.outfits.tensors import Features, OutfitBatch

FEATURES = 96
STATE = 32
STEPS = 3
IMAGE_SHARE = 0.7
"""The paper's beta."""


class Channel(nn.Module):
    """`h = tanh(W[c] f)`, then `STEPS` times `h = GRU(W_in[c_i] sum_j A_ij W_out[c_j] h_j, h)`."""

    def __init__(self, categories: int) -> None:
        super().__init__()
        self.start = CategoryLinear(categories, FEATURES, STATE)
        self.outgoing = CategoryLinear(categories, STATE, STATE)
        self.incoming = CategoryLinear(categories, STATE, STATE)
        self.gather = SimpleConv(aggr="sum")
        self.update = nn.GRUCell(STATE, STATE)
        self.score = AttentionScore(STATE)
        self._initialise_as_a_product()

    @torch.no_grad()
    def _initialise_as_a_product(self) -> None:
        """The reset gate multiplies a state by its message, and the score sums that.

        From random weights, a few thousand outfits do not teach a GRU to compare two items.
        """
        same = torch.eye(STATE)
        for mapping in (self.outgoing, self.incoming):
            mapping.shared.weight.copy_(same)
            mapping.shared.bias.zero_()
        for parameter in self.update.parameters():
            parameter.mul_(0.1)
        self.update.weight_ih[:STATE] += 2 * same
        self.update.weight_hh[-STATE:] += 2 * same
        self.score.heads.weight[1] = 4 / STATE

    def first_state(self, features: Tensor, category: Tensor) -> Tensor:
        """[items, STATE + 1]: the state, and whether the item has this modality at all."""
        state = self.start(features * FEATURES**0.5, category).tanh()
        return torch.cat([state, features.any(1, keepdim=True)], 1)

    def forward(self, state: Tensor, category: Tensor, edge_index: Tensor, weight: Tensor) -> Tensor:
        """[2, nodes]: attention, and terms of the score."""
        for _ in range(STEPS):
            messages = self.gather(self.outgoing(state, category), edge_index, weight)
            state = self.update(self.incoming(messages, category), state)
        return torch.stack(self.score(state))


class Ngnn(OutfitNetwork):
    """An outfit is the fashion graph's subgraph on its items' categories, with a channel per modality.

    Two items of one category are two nodes. An item without a photo or a title counts in the other channel.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, FEATURES, FEATURES)
        names = ("visual", "text") if settings.modality == "multimodal" else (settings.modality,)
        self.channels = nn.ModuleDict({name: Channel(self.category_count) for name in names})
        self.width = len(names) * (STATE + 1)

    def _channels(self) -> list[tuple[str, Channel]]:
        return [(name, channel) for name, channel in self.channels.items() if isinstance(channel, Channel)]

    def initialise_along(self, items: Features, axes: Callable[[Tensor], Tensor]) -> None:
        """Initialises the first states as the features' projections on their leading `axes`."""
        for name, channel in self._channels():
            leading = axes(items.image if name == "visual" else items.text)[:STATE]
            channel.start.shared.weight.data = 0.5 * leading.contiguous()

    def encode_whitened(self, items: Features) -> Tensor:
        features = {"visual": items.image, "text": items.text}
        states = [channel.first_state(features[name], items.category) for name, channel in self._channels()]
        return torch.cat(states, 1)

    def forward(self, graph: HeteroData, outfits: OutfitBatch) -> NetworkOutput:
        category, edge_index = graph["member"].category[outfits.item], outfits.edge_index
        source, target = edge_index
        # The root keeps shoes and jewellery, which meet everything, from drowning the rest.
        weight = self.worn_with[category[target], category[source]] ** 0.25
        weight = weight / scatter(weight, target, dim_size=len(category))[target]
        contents = graph["member"].x.index_select(0, outfits.item).split(STATE + 1, 1)
        results, shares = [], []
        for (name, channel), content in zip(self._channels(), contents, strict=True):
            results.append(channel(content[:, :-1], category, edge_index, weight))
            shares.append((content[:, -1] + 1e-6) * (IMAGE_SHARE if name == "visual" else 1 - IMAGE_SHARE))
        share = torch.stack(shares)
        attention, terms = (torch.stack(results) * (share / share.sum(0))[:, None]).sum(0)
        return NetworkOutput(scatter(terms, outfits.outfit, reduce="mean"), attention, edge_index, weight)

    def inconsistency(self, content: Tensor) -> Tensor:
        """The paper's penalty on the distance between an item's two first states."""
        if len(self.channels) == 1:
            return content.new_zeros(())
        visual, text = content.split(STATE + 1, 1)
        return torch.mean((visual - text).square().mean(1) * visual[:, -1] * text[:, -1])
