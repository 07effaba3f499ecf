"""PairNet, fgkg's own model: message passing over how each two items of an outfit relate."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from fgkg.domain.ontology import COLORS, FACETS
from fgkg.outfits.geometric import (
    HeteroData,
    MessagePassing,
    SimpleConv,
    scatter,
    softmax,
    to_torch_csr_tensor,
)
from fgkg.outfits.graphs import CONTAINS, IN
from fgkg.outfits.models.network import NetworkOutput, OutfitNetwork, Settings
from fgkg.outfits.models.style import STYLE
from fgkg.outfits.tensors import Features, OutfitBatch

STATE = 32
COLOR_TAGS = [f"color {name}" for name in COLORS]
PRINT_TAGS = [f"attribute {name}" for name in FACETS["pattern"].values if name != "plain"]
_NODE_FEATURES = 5
_EDGE_FEATURES = 17
"""Format 1 has the first 12."""


class HistoryLayer(nn.Module):
    """Messages from items, through the training outfits, to members. It has no weights.

    Each member gets `wears`, its number of outfits, and `neighbours`, the mean content of the other
    items in them, up to the `width`. `outfits` is the sparse matrix of which outfits it is in.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.sum = SimpleConv(aggr="sum")

    def forward(self, graph: HeteroData) -> None:
        members = graph["member"]
        # The last column counts the items that are summed.
        x, own = (
            functional.pad(nodes.x[:, : self.width], (0, 1), value=1) for nodes in (graph["item"], members)
        )
        for edges in (IN, CONTAINS):
            # With a sparse adjacency matrix, no message is held in memory.
            size = graph[edges[2]].num_nodes, len(x)
            x = self.sum((x, None), to_torch_csr_tensor(graph[edges].edge_index.flip(0), size=size))
        outfit, member = graph[CONTAINS].edge_index.cpu().numpy()
        members.outfits = sparse.csr_array((np.ones(len(member), np.float32), (member, outfit)), size)
        members.wears = x.new_tensor(members.outfits.sum(1))
        others = x - members.wears[:, None] * own
        members.neighbours = others[:, :-1] / others[:, -1:].clamp(min=1)


class PairLayer(MessagePassing):  # type: ignore[misc]
    """`mean_j relu(W e_ij + U x_j + V x_i)`, beside the plain mean of the edge features `e_ij`."""

    def __init__(self) -> None:
        super().__init__(aggr="mean")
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

    An item's content is its learned style, its photo, colour, title and print. The first round gives it
    the mean content of its neighbours, the items that it was worn with. Each edge of the second carries the
    similarities of two items and of their neighbours, and how often they were worn together. Since the
    scoring head sees similarities and no raw features, it has little to overfit.

    Only items with a photo use their history. The public outfits that repeat items all have photos, and a
    head fitted on them misreads the history of a bare title.
    """

    reads_history = True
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
        self.history = HistoryLayer(sum(self.blocks[:3]))
        self.judge = ScoringHead(self.category_count)
        """The weight files fix this name."""

    def inputs(self, items: Features, style: Callable[[Features], Tensor]) -> Tensor:
        photo, title = items.image[:, : self.widths["photo"]], items.text[:, : self.widths["title"]]
        blocks = style(items), photo, items.tags[:, self.colors], title, items.tags[:, self.prints]
        return torch.cat([functional.normalize(block, dim=1) for block in blocks], 1)

    def forward(self, graph: HeteroData, outfits: OutfitBatch) -> NetworkOutput:
        if "neighbours" not in graph["member"]:  # one graph serves many batches
            self.history(graph)
        category, edge_index = graph["member"].category[outfits.item], outfits.edge_index
        worn_with = self.worn_with[category[edge_index[1]], category[edge_index[0]]]
        edges = self._edge_features(graph, outfits, worn_with)
        logits, fit = self.judge(category, self._node_features(graph, outfits), edge_index, edges).unbind(1)
        attention = softmax(logits, outfits.outfit, num_nodes=len(outfits))
        score = scatter(attention * fit, outfits.outfit, dim_size=len(outfits))
        return NetworkOutput(score, attention, edge_index, (edges[:, 0] / 3).clamp(0, 1))

    def shortlist_vectors(self, content: Tensor) -> Tensor:
        weights = content.new_tensor([1.0, 0.3, 0.0, 0.3, 0.0])
        return content * weights.repeat_interleave(torch.tensor(self.blocks, device=content.device))

    def _node_features(self, graph: HeteroData, outfits: OutfitBatch) -> Tensor:
        starts = STYLE, sum(self.blocks[:3])
        has_photo, has_title = (graph["member"].x[outfits.item, start] != 0 for start in starts)
        wears = graph["member"].wears[outfits.item] * has_photo
        size = outfits.present.sum(1)[outfits.outfit]
        return torch.stack([wears.log1p() / 2, wears == 0, has_photo, has_title, 4 / size], 1)

    def _edge_features(self, graph: HeteroData, outfits: OutfitBatch, worn_with: Tensor) -> Tensor:
        """[edges, _EDGE_FEATURES], in the order of `outfits.edge_index`."""
        members = outfits.members.clamp(min=0)
        style, photo, color, title, prints = functional.embedding(members, graph["member"].x).split(
            self.blocks, 2
        )
        has_photo = photo[:, :, 0] != 0
        neighbours = functional.embedding(members, graph["member"].neighbours).mul_(has_photo[:, :, None])
        *around, colors_around = neighbours.split(self.blocks[:3], 2)
        similarities = [block @ block.mT for block in (style, photo, title)]
        for own, others in zip((style, photo), around, strict=True):
            crossed = own @ others.mT
            similarities += [crossed, crossed.mT, others @ others.mT]
        printed, same_print, crossed = (
            prints.sum(2, keepdim=True),
            prints @ prints.mT,
            color @ colors_around.mT,
        )
        by_tags = [color @ color.mT, crossed, crossed.mT, same_print, printed @ printed.mT - same_print]
        table = torch.stack([*(3 * one for one in similarities), *by_tags], 3)
        outfit, first, second = outfits.pairs
        a, b = (graph["member"].outfits[members[outfit, place].cpu().numpy()] for place in (first, second))
        times = table.new_tensor((a * b).sum(1))
        times = (times * has_photo[outfit, first] * has_photo[outfit, second]).repeat(2)
        both_ways = torch.cat([table[outfit, first, second], table[outfit, second, first]])
        by_vectors, tagged = both_ways.split([len(similarities), len(by_tags)], 1)
        return torch.column_stack([by_vectors, times.log1p(), times > 0, worn_with, tagged])
