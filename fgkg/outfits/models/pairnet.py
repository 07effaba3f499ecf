"""PairNet, fgkg's own model: message passing over how each two items of an outfit relate."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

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
from fgkg.outfits.tensors import Features, OutfitBatch

ENSEMBLE_SIZE = 6
IMAGE_FEATURES = 384
TEXT_FEATURES = 192
STYLE, IMAGE, TEXT = 128, 128, 192
"""The three blocks of an item's content."""
STATE = 32
_HIDDEN = 512
_NODE_FEATURES = 5
_EDGE_FEATURES = 12


class StyleEncoder(nn.Module):
    """Whitened features to a unit vector that lies near those of the items that go with it."""

    def __init__(self, categories: int) -> None:
        super().__init__()
        self.image = nn.Linear(IMAGE_FEATURES, _HIDDEN)
        self.text = nn.Linear(TEXT_FEATURES, _HIDDEN, bias=False)
        self.category = nn.Embedding.from_pretrained(0.3 * torch.randn(categories, _HIDDEN), freeze=False)
        self.out = nn.Linear(_HIDDEN, STYLE)

    def forward(self, items: Features) -> Tensor:
        hidden = 20 * self.image(items.image) + 10 * self.text(items.text) + self.category(items.category)
        return functional.normalize(self.out(hidden.relu()), dim=1)


class HistoryLayer(nn.Module):
    """Messages from items, through the training outfits, to members. It has no weights.

    Each member gets `wears`, its number of outfits, and `neighbours`, the mean style and photo of the other
    items in them. `outfits` is the sparse matrix of which outfits it is in.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sum = SimpleConv(aggr="sum")

    def forward(self, graph: HeteroData) -> None:
        members = graph["member"]
        # The last column counts the items that are summed.
        x, own = (
            functional.pad(nodes.x[:, : STYLE + IMAGE], (0, 1), value=1) for nodes in (graph["item"], members)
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

    An item's content is its learned style, its photo and its title. The first round gives it the mean
    content of its neighbours, the items that it was worn with. Each edge of the second carries the
    similarities of two items and of their neighbours, and how often they were worn together. Since the
    scoring head sees similarities and no raw features, it has little to overfit.

    Only items with a photo use their history. The public outfits that repeat items all have photos, and a
    head fitted on them misreads the history of a bare title.
    """

    reads_history = True
    width = STYLE + IMAGE + TEXT

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, IMAGE_FEATURES, TEXT_FEATURES)
        self.members = nn.ModuleList(StyleEncoder(self.category_count) for _ in range(ENSEMBLE_SIZE))
        self.merge = nn.Buffer(torch.eye(ENSEMBLE_SIZE * STYLE, STYLE))
        """Projects the ensemble's styles on their principal axes, which about keeps their dot products."""
        self.history = HistoryLayer()
        self.judge = ScoringHead(self.category_count)
        """This name, like `members`, is fixed by the weight files."""

    def encode_whitened(self, items: Features) -> Tensor:
        return self.content(self.styles(items) @ self.merge, items)

    def styles(self, items: Features) -> Tensor:
        """The styles of all encoders of the ensemble, side by side."""
        return torch.cat([encoder(items) for encoder in self.members], 1)

    @staticmethod
    def content(style: Tensor, items: Features) -> Tensor:
        blocks = style, items.image[:, :IMAGE], items.text[:, :TEXT]
        return torch.cat([functional.normalize(block, dim=1) for block in blocks], 1)

    def forward(self, graph: HeteroData, outfits: OutfitBatch) -> NetworkOutput:
        if "neighbours" not in graph["member"]:  # one graph serves many batches
            self.history(graph)
        category, edge_index = graph["member"].category[outfits.item], outfits.edge_index
        worn_with = self.worn_with[category[edge_index[1]], category[edge_index[0]]]
        edges = torch.column_stack([_edge_features(graph, outfits), worn_with])
        logits, fit = self.judge(category, _node_features(graph, outfits), edge_index, edges).unbind(1)
        attention = softmax(logits, outfits.outfit, num_nodes=len(outfits))
        score = scatter(attention * fit, outfits.outfit, dim_size=len(outfits))
        return NetworkOutput(score, attention, edge_index, (edges[:, 0] / 3).clamp(0, 1))

    def shortlist_vectors(self, content: Tensor) -> Tensor:
        return content * content.new_tensor([1.0] * STYLE + [0.3] * (IMAGE + TEXT))


def _node_features(graph: HeteroData, outfits: OutfitBatch) -> Tensor:
    has_photo, has_title = (graph["member"].x[outfits.item, start] != 0 for start in (STYLE, STYLE + IMAGE))
    wears = graph["member"].wears[outfits.item] * has_photo
    size = outfits.present.sum(1)[outfits.outfit]
    return torch.stack([wears.log1p() / 2, wears == 0, has_photo, has_title, 4 / size], 1)


def _edge_features(graph: HeteroData, outfits: OutfitBatch) -> Tensor:
    """[edges, 11], in the order of `outfits.edge_index`."""
    members = outfits.members.clamp(min=0)
    content = functional.embedding(members, graph["member"].x).split([STYLE, IMAGE, TEXT], 2)
    has_photo = content[1][:, :, 0] != 0
    neighbours = functional.embedding(members, graph["member"].neighbours).mul_(has_photo[:, :, None])
    similarities = [block @ block.mT for block in content]
    for own, others in zip(content[:2], neighbours.split([STYLE, IMAGE], 2), strict=True):
        crossed = own @ others.mT
        similarities += [crossed, crossed.mT, others @ others.mT]
    outfit, first, second = outfits.pairs
    table = 3 * torch.stack(similarities, 3)
    a, b = (graph["member"].outfits[members[outfit, place].cpu().numpy()] for place in (first, second))
    times = table.new_tensor((a * b).sum(1))
    times = (times * has_photo[outfit, first] * has_photo[outfit, second]).repeat(2)
    both_ways = torch.cat([table[outfit, first, second], table[outfit, second, first]])
    return torch.column_stack([both_ways, times.log1p(), times > 0])
