"""PairNet, fgkg's own model: message passing over how each two items of an outfit relate."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.arrays import PADDING
from fgkg.outfits.features import Settings
from fgkg.outfits.model import NetworkOutput
from fgkg.outfits.models.geometric import (
    Aggregation,
    HeteroData,
    MessagePassing,
    scatter,
    softmax,
)
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.style import STYLE
from fgkg.outfits.models.tensors import Features, Outfits
from fgkg.outfits.reads import COLOR_TAGS, PRINT_TAGS

STATE = 32
_NODE_FEATURES = 8
"""Format 1 has the first 5."""
_SIMILARITIES = 9
_EDGE_FEATURES = 17
"""Format 1 has the first 12."""


class RowMean(Aggregation):  # type: ignore[misc]
    """PyG's mean, by whole rows: in ONNX, that is far quicker than its scatter of single numbers."""

    def forward(self, x: Tensor, index: Tensor, ptr: None, dim_size: int, dim: int) -> Tensor:
        counted = functional.pad(x, (0, 1), value=1)
        sums = x.new_zeros(dim_size, counted.shape[1]).index_add(0, index, counted)
        return sums[:, :-1] / sums[:, -1:].clamp(min=1)


class PairLayer(MessagePassing):  # type: ignore[misc]
    """`mean_j relu(W e_ij + U x_j + V x_i)`, beside the plain mean of the edge features `e_ij`."""

    def __init__(self) -> None:
        super().__init__(aggr=RowMean())
        self.edge = nn.Linear(_EDGE_FEATURES, STATE)
        self.ends = nn.Linear(STATE, 2 * STATE, bias=False)

    def forward(self, x: Tensor, edge_index: Tensor, edges: Tensor) -> Tensor:
        sender, receiver = self.ends(x).chunk(2, 1)
        messages: Tensor = self.propagate(edge_index, sender=sender, receiver=receiver, edges=edges)
        return messages

    def message(self, sender_j: Tensor, receiver_i: Tensor, edges: Tensor) -> Tensor:
        return torch.cat([(self.edge(edges) + sender_j + receiver_i).relu(), edges], 1)


class ScoringHead(nn.Module):
    """Each node's attention logit and fit, from the messages of the other members."""

    def __init__(self, categories: int) -> None:
        super().__init__()
        self.category = nn.Embedding.from_pretrained(torch.zeros(categories, STATE), freeze=False)
        self.node = nn.Linear(_NODE_FEATURES, STATE)
        self.pairs = PairLayer()
        self.update = nn.Linear(STATE + _EDGE_FEATURES, STATE)
        self.heads = nn.Linear(STATE, 2)
        self.direct = nn.Linear(STATE + _EDGE_FEATURES, 2)

    def forward(self, category: Tensor, nodes: Tensor, edge_index: Tensor, edges: Tensor) -> Tensor:
        state = self.category(category) + self.node(nodes)
        messages = self.pairs(state, edge_index, edges)
        logits: Tensor = self.heads((self.update(messages) + state).relu()) + self.direct(messages)
        return logits


class PairNet(OutfitNetwork):
    """Two rounds of messages: from the training outfits that an item is in, then among the outfit's items.

    An item's content is its learned style, its photo, colour, title and print. The first round has no
    weights, and is `History.graph`: it gives an item the mean content of its neighbours, those that it was
    worn with. Each edge of the second carries the similarities of two items and of their neighbours, and how
    often they were worn together. The scoring head sees no raw features, so it has little to overfit.

    Only items with a photo use their history. The public outfits that repeat items all have photos, and a
    head fitted on them misreads the history of a bare title.
    """

    released_widths: ClassVar = {
        "image": 384,
        "text": 192,
        "encoders": 6,
        "style": STYLE,
        "photo": 128,
        "title": 192,
    }
    new_widths: ClassVar = {"hidden": 768, "photo": 256, "title": 128}

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.colors, self.prints = (
            [number for number, name in enumerate(settings.tags) if name in own]
            for own in (COLOR_TAGS, PRINT_TAGS)
        )
        self.blocks = [STYLE, self.widths["photo"], len(self.colors), self.widths["title"], len(self.prints)]
        self.width = sum(self.blocks)
        self.judge = ScoringHead(self.category_count)
        """The weight files fix this name."""

    def inputs(self, items: Features, style: Callable[[Features], Tensor]) -> Tensor:
        photo, title = items.image[:, : self.widths["photo"]], items.text[:, : self.widths["title"]]
        blocks = style(items), photo, items.tags[:, self.colors], title, items.tags[:, self.prints]
        return torch.cat([functional.normalize(block, dim=1) for block in blocks], 1)

    def forward(self, graph: HeteroData, outfits: Outfits) -> NetworkOutput[Tensor]:
        members, count = graph["member"], outfits.members.shape[0]
        category, (source, target) = members.category[outfits.item], outfits.edge_index.unbind()
        own = functional.embedding(outfits.members.clamp(min=0), members.x)
        has_photo, has_title = (own[:, :, start] != 0 for start in (STYLE, sum(self.blocks[:3])))
        around = functional.embedding(outfits.members.clamp(min=0), members.neighbours)
        table = self._relations(own, around, has_photo)

        present = outfits.members != PADDING
        wears = members.wears[outfits.members] * has_photo
        size = present.sum(1, keepdim=True).expand_as(wears)
        places = torch.arange(present.shape[1], device=present.device)
        others = present[:, None] & (places[:, None] != places)
        # Two pieces of one set say more than their share of the mean.
        closest = table[..., :3].masked_fill(~others[..., None], -3).amax(2)
        plain = [wears.log1p() / 2, wears == 0, has_photo, has_title, 4 / size]
        by_place = torch.cat([torch.stack([one.float() for one in plain], 2), closest], 2)
        first = outfits.node[:, 0][outfits.outfit]
        place = torch.arange(outfits.item.shape[0], device=present.device) - first
        nodes = by_place[outfits.outfit, place]

        related = table.flatten(0, 2).index_select(0, outfits.cell)
        times = outfits.together * nodes[source, 2] * nodes[target, 2]
        counted = [times.log1p(), (times > 0).float(), self.worn_with[category[target], category[source]]]
        edges = torch.cat(
            [related[:, :_SIMILARITIES], torch.stack(counted, 1), related[:, _SIMILARITIES:]], 1
        )

        logits, fit = self.judge(category, nodes, outfits.edge_index, edges).unbind(1)
        attention = softmax(logits, outfits.outfit, num_nodes=count)
        score = scatter(attention * fit, outfits.outfit, dim_size=count)
        return NetworkOutput(score, attention, (edges[:, 0] / 3).clamp(0, 1), category < 0)

    def shortlist_weights(self) -> list[float]:
        weights = zip((1.0, 0.3, 0.0, 0.3, 0.0), self.blocks, strict=True)
        return [weight for weight, size in weights for _ in range(size)]

    def _relations(self, own: Tensor, around: Tensor, has_photo: Tensor) -> Tensor:
        """[outfits, longest, longest, features], from each place's content and that of its neighbours."""
        style, photo, color, title, prints = own.split(self.blocks, 2)
        *neighbours, colors_around, _, _ = around.split(self.blocks, 2)
        counts = has_photo[:, None].float()

        def products(first: Tensor, second: Tensor) -> Tensor:
            return first @ second.mT if first.shape[2] else torch.zeros_like(counts * counts.mT)

        similarities = [products(block, block) for block in (style, photo, title)]
        for block, others in zip((style, photo), neighbours, strict=True):
            crossed = products(block, others) * counts
            similarities += [crossed, crossed.mT, products(others, others) * counts * counts.mT]
        printed, same_print = prints.sum(2, keepdim=True), products(prints, prints)
        crossed = products(color, colors_around) * counts
        by_tags = [products(color, color), crossed, crossed.mT, same_print, printed * printed.mT - same_print]
        return torch.stack([*(3 * one for one in similarities), *by_tags], 3)
