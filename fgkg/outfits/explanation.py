"""Why an outfit got its score, from the model that gave it."""

import numpy as np
import torch

from fgkg.domain.filters import Filters
from fgkg.outfits.completion import Completer
from fgkg.outfits.graphs import OutfitBatch
from fgkg.outfits.results import Explanation, ModelEdge, ModelNode, Suggestion
from fgkg.outfits.scorer import Members, OutfitScorer


def explain(rack: OutfitScorer, name: str, members: Members, score: float) -> Explanation:
    """The weakest item is the one that the outfit is best without; of two, the one best swapped."""
    unique, positions = np.unique(members, return_inverse=True)
    batch = OutfitBatch(torch.as_tensor(positions[None], device=rack.network.device))
    verdict = rack.network(rack.graph(unique), batch)
    attention = (verdict.attention / verdict.attention.sum()).tolist()
    without: list[float | None] = [None, None]
    if len(members) > 2:
        scores, clashes = rack.score([_without(members, place) for place in range(len(members))])
        without = scores.tolist()
        weakest = max(range(len(members)), key=lambda place: (not clashes[place], scores[place]))
        swap = _best_swap(rack, name, members, weakest)
    else:
        swaps = [_best_swap(rack, name, members, place) for place in (0, 1)]
        gains = [(swap.score if swap else 0, -share) for swap, share in zip(swaps, attention, strict=True)]
        weakest = gains.index(max(gains))
        swap = swaps[weakest]
    nodes = [
        ModelNode(role="item", attention=a, score_without=s) for a, s in zip(attention, without, strict=True)
    ]
    if verdict.keys is not None:
        for node, is_key in zip(nodes, verdict.keys.tolist(), strict=True):
            node.role = "key" if is_key else "mediator"
    pieces = rack.pictured(members)
    return Explanation(
        model=rack.network.settings.model,
        items=[pieces[member] for member in members],
        nodes=nodes,
        edges=[
            ModelEdge(source=source, target=target, weight=weight)
            for source, target, weight in zip(
                *verdict.edge_index.tolist(), verdict.edge_weight.tolist(), strict=True
            )
        ],
        weakest=weakest,
        swap=swap if swap and swap.score > score else None,
    )


def _without(members: Members, place: int) -> list[int]:
    return [*members[:place], *members[place + 1 :]]


def _best_swap(rack: OutfitScorer, name: str, members: Members, place: int) -> Suggestion | None:
    """One of its own category, unless that category is itself the trouble."""
    rest, category = _without(members, place), rack.piece(members[place]).category
    completer = Completer(rack, Filters(in_stock=True))
    if category and rack.clash_reason(members) == rack.clash_reason(rest):
        if category not in completer.shelf.categories:
            return None
        completer = Completer(rack, Filters(categories=(category,), in_stock=True))
    return next(iter(completer.suggestions([name], [rest], 1, barred=[members[place]])), None)
