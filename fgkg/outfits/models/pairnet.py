"""PairNet, fgkg's own model: message passing over how each two items of an outfit relate."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.outfits.geometric import MessagePassing, scatter, softmax
from fgkg.outfits.graphs import ItemGraph, Items, OutfitBatch
from fgkg.outfits.models.network import OutfitNetwork, Settings, Verdict

MEMBERS = 6
IMAGE_FEATURES = 384
TEXT_FEATURES = 192
STYLE, LOOK, WORDS = 128, 128, 192
"""The three blocks of an item's content."""
STATE = 32
_HIDDEN = 512
_NODE_FACTS = 5
_EDGE_FACTS = 12


class StyleEncoder(nn.Module):
    """Whitened features to a unit vector that lies near those of the items that go with it."""

    def __init__(self, categories: int) -> None:
        super().__init__()
        self.image = nn.Linear(IMAGE_FEATURES, _HIDDEN)
        self.text = nn.Linear(TEXT_FEATURES, _HIDDEN, bias=False)
        self.category = nn.Embedding.from_pretrained(0.3 * torch.randn(categories, _HIDDEN), freeze=False)
        self.out = nn.Linear(_HIDDEN, STYLE)

    def forward(self, image: Tensor, text: Tensor, category: Tensor) -> Tensor:
        hidden = 20 * self.image(image) + 10 * self.text(text) + self.category(category)
        return functional.normalize(self.out(hidden.relu()), dim=1)


class PairLayer(MessagePassing):  # type: ignore[misc]
    """`mean_j relu(W e_ij + U x_j + V x_i)`, beside the plain mean of the edge features `e_ij`."""

    def __init__(self) -> None:
        super().__init__(aggr="mean")
        self.edge = nn.Linear(_EDGE_FACTS, STATE)
        self.ends = nn.Linear(STATE, 2 * STATE, bias=False)

    def forward(self, x: Tensor, edge_index: Tensor, facts: Tensor) -> Tensor:
        sender, receiver = self.ends(x).chunk(2, 1)
        messages: Tensor = self.propagate(edge_index, sender=sender, receiver=receiver, facts=facts)
        return messages

    def message(self, sender_j: Tensor, receiver_i: Tensor, facts: Tensor) -> Tensor:
        return torch.cat([(self.edge(facts) + sender_j + receiver_i).relu(), facts], 1)


class Judge(nn.Module):
    """Each node's attention logit and fit, from the messages of the other members."""

    def __init__(self, categories: int) -> None:
        super().__init__()
        self.category = nn.Embedding.from_pretrained(torch.zeros(categories, STATE), freeze=False)
        self.node = nn.Linear(_NODE_FACTS, STATE)
        self.pairs = PairLayer()
        self.update = nn.Linear(STATE + _EDGE_FACTS, STATE)
        self.heads = nn.Linear(STATE, 2)
        self.direct = nn.Linear(STATE + _EDGE_FACTS, 2)

    def forward(self, category: Tensor, node_facts: Tensor, edge_index: Tensor, edge_facts: Tensor) -> Tensor:
        state = self.category(category) + self.node(node_facts)
        messages = self.pairs(state, edge_index, edge_facts)
        judged: Tensor = self.heads((self.update(messages) + state).relu()) + self.direct(messages)
        return judged


class PairNet(OutfitNetwork):
    """Two rounds of messages: from the training outfits that an item is in, then among the outfit's items.

    An item's content is its learned style, its look and its words. The first round gives it the mean
    content of its company. Each edge of the second carries the likenesses of two items and of their
    companies, and how often they were worn together. Since the judge sees likenesses and no raw features,
    it has little to overfit.

    Only items with a photo use their history. The public outfits that repeat items all have photos, and a
    judge fitted on them misreads the history of a bare title.
    """

    reads_history = True
    width = STYLE + LOOK + WORDS

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, IMAGE_FEATURES, TEXT_FEATURES)
        self.members = nn.ModuleList(StyleEncoder(self.category_count) for _ in range(MEMBERS))
        self.merge = nn.Buffer(torch.eye(MEMBERS * STYLE, STYLE))
        """To the principal axes of all members' styles, where a product is about the mean of theirs."""
        self.judge = Judge(self.category_count)

    def encode_whitened(self, items: Items) -> Tensor:
        image, text = items.image, items.text
        styles = torch.cat([member(image, text, items.category) for member in self.members], 1)
        return self.content(styles @ self.merge, image, text)

    @staticmethod
    def content(style: Tensor, image: Tensor, text: Tensor) -> Tensor:
        blocks = style, image[:, :LOOK], text[:, :WORDS]
        return torch.cat([functional.normalize(block, dim=1) for block in blocks], 1)

    def forward(self, graph: ItemGraph, outfits: OutfitBatch) -> Verdict:
        category, edge_index = graph.category[outfits.item], outfits.edge_index
        edge_facts = _edge_facts(graph, outfits)
        fashion = self.worn_with[category[edge_index[1]], category[edge_index[0]]]
        judged = self.judge(
            category, _node_facts(graph, outfits), edge_index, torch.cat([edge_facts, fashion[:, None]], 1)
        )
        attention = softmax(judged[:, 0], outfits.outfit, num_nodes=len(outfits))
        score = scatter(attention * judged[:, 1], outfits.outfit, dim_size=len(outfits))
        return Verdict(score, attention, edge_index, (edge_facts[:, 0] / 3).clamp(0, 1))

    def wanted(self, graph: ItemGraph) -> Tensor:
        weights = graph.content.new_tensor([1.0] * STYLE + [0.3] * LOOK + [0.3] * WORDS)
        return weights * graph.content


def _node_facts(graph: ItemGraph, outfits: OutfitBatch) -> Tensor:
    has_photo, has_title = (graph.content[outfits.item, start] != 0 for start in (STYLE, STYLE + LOOK))
    wears = graph.wears[outfits.item] * has_photo
    size = outfits.present.sum(1)[outfits.outfit]
    return torch.stack([wears.log1p() / 2, wears == 0, has_photo, has_title, 4 / size], 1)


def _edge_facts(graph: ItemGraph, outfits: OutfitBatch) -> Tensor:
    """[edges, 11], in the order of `outfits.edge_index`."""
    members = outfits.members.clamp(min=0)
    content = functional.embedding(members, graph.content).split([STYLE, LOOK, WORDS], 2)
    has_photo = content[1][:, :, 0] != 0
    company = functional.embedding(members, graph.company).mul_(has_photo[:, :, None])
    likenesses = [block @ block.mT for block in content]
    for own, others in zip(content[:2], company.split([STYLE, LOOK, WORDS], 2), strict=False):
        resembles = own @ others.mT
        likenesses += [resembles, resembles.mT, others @ others.mT]
    outfit, first, second = outfits.pairs
    table = 3 * torch.stack(likenesses, 3)
    times = graph.times_together(members[outfit, first], members[outfit, second])
    times = (times * has_photo[outfit, first] * has_photo[outfit, second]).repeat(2)
    both_ways = torch.cat([table[outfit, first, second], table[outfit, second, first]])
    return torch.column_stack([both_ways, times.log1p(), times > 0])
