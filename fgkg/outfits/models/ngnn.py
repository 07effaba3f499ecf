"""NGNN: Cui et al., "Dressing as a Whole", WWW 2019."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from fgkg.outfits.features import Settings
from fgkg.outfits.model import NetworkOutput
from fgkg.outfits.models.geometric import HeteroData, SimpleConv, scatter
from fgkg.outfits.models.layers import (
    SCORE_TO_LOGIT,
    AttentionScore,
    CategoryLinear,
    compare_styles,
    keep_style_weights,
    mean_by_outfit,
    state_inputs,
    style_weights,
)
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.tensors import Features, Outfits

STEPS = 3
IMAGE_SHARE = 0.7
"""The paper's beta."""


class Channel(nn.Module):
    """`h = tanh(W[c] f)`, then `STEPS` times `h = GRU(W_in[c_i] sum_j A_ij W_out[c_j] h_j, h)`."""

    def __init__(self, categories: int, features: int, state: int, style: int) -> None:
        super().__init__()
        self.start = CategoryLinear(categories, features, state)
        self.outgoing = CategoryLinear(categories, state, state)
        self.incoming = CategoryLinear(categories, state, state)
        self.gather = SimpleConv(aggr="sum")
        self.update = nn.GRUCell(state, state)
        self.score = AttentionScore(state)
        for mapping in (self.start, self.outgoing, self.incoming):
            nn.init.eye_(mapping.shared.weight)
            nn.init.zeros_(mapping.shared.bias)
        compare_styles(self.start.shared.weight[:, :style], self.update, self.score)
        nn.init.normal_(self.start.own_bias[:, style:], std=0.6)

    def first_state(self, inputs: Tensor, category: Tensor) -> Tensor:
        """The state, and then as in `inputs` whether the item has this modality at all."""
        return torch.cat([self.start(inputs[:, :-1], category).tanh(), inputs[:, -1:]], 1)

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

    released_widths: ClassVar = {"image": 96, "text": 96, "features": 96, "state": 32}
    new_widths: ClassVar = {"image": 384, "text": 192, "encoders": 6, "style": 64, "features": 0, "state": 96}

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        names = ("visual", "text") if settings.modality == "multimodal" else (settings.modality,)
        sizes = self.category_count, self.widths["style"] + self.widths["features"], self.widths["state"]
        self.channels = nn.ModuleDict({name: Channel(*sizes, self.widths["style"]) for name in names})
        self.width = len(names) * (self.widths["state"] + 1)
        self.calibration[:] = torch.tensor(SCORE_TO_LOGIT)

    def _channels(self) -> list[tuple[str, Channel]]:
        return [(name, channel) for name, channel in self.channels.items() if isinstance(channel, Channel)]

    def prepare_training(self) -> None:
        keep_style_weights([self.channels], self.widths["state"], self.widths["style"])

    def inputs(self, items: Features, style: Callable[[Features], Tensor]) -> Tensor:
        alone = {
            "visual": (items.image, replace(items, text=0 * items.text)),
            "text": (items.text, replace(items, image=0 * items.image)),
        }
        width, blocks = self.widths["features"], []
        for features, seen in (alone[name] for name, _ in self._channels()):
            blocks += [
                state_inputs(features[:, :width] * width**0.5, style(seen)),
                features.any(1, keepdim=True),
            ]
        return torch.cat(blocks, 1)

    def content(self, inputs: Tensor, category: Tensor) -> Tensor:
        channels = zip(self._channels(), inputs.chunk(len(self.channels), 1), strict=True)
        return torch.cat([channel.first_state(own, category) for (_, channel), own in channels], 1)

    def forward(self, graph: HeteroData, outfits: Outfits) -> NetworkOutput[Tensor]:
        category, edge_index = graph["member"].category[outfits.item], outfits.edge_index
        source, target = edge_index
        # The root keeps shoes and jewellery, which meet everything, from drowning the rest.
        weight = self.worn_with[category[target], category[source]] ** 0.25
        weight = weight / scatter(weight, target, dim_size=len(category))[target]
        contents = graph["member"].x.index_select(0, outfits.item).chunk(len(self.channels), 1)
        results, shares = [], []
        for (name, channel), content in zip(self._channels(), contents, strict=True):
            results.append(channel(content[:, :-1], category, edge_index, weight))
            shares.append((content[:, -1] + 1e-6) * (IMAGE_SHARE if name == "visual" else 1 - IMAGE_SHARE))
        share = torch.stack(shares)
        attention, terms = (torch.stack(results) * (share / share.sum(0))[:, None]).sum(0)
        return NetworkOutput(mean_by_outfit(terms, outfits), attention, weight, category < 0)

    def shortlist_weights(self) -> list[float]:
        shares = (IMAGE_SHARE, 1 - IMAGE_SHARE) if len(self.channels) > 1 else (1,)
        own = style_weights(self.widths["style"], self.widths["state"] + 1)
        return [share * weight for share in shares for weight in own]

    def inconsistency(self, content: Tensor) -> Tensor:
        """The paper's penalty on the distance between an item's two first states."""
        if len(self.channels) == 1:
            return content.new_zeros(())
        visual, text = content.chunk(2, 1)
        return torch.mean((visual - text).square().mean(1) * visual[:, -1] * text[:, -1])
