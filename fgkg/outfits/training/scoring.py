"""The second stage of training: the graph network, on folds that the style encoders have not seen."""

from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.nn import functional

from fgkg.outfits.geometric import Batch, HeteroData
from fgkg.outfits.graphs import item_graph
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.ngnn import Ngnn
from fgkg.outfits.questions import NegativeSampler
from fgkg.outfits.tensors import PADDING, OutfitBatch, Rows
from fgkg.outfits.training import loop
from fgkg.outfits.training.data import OutfitData
from fgkg.outfits.training.styles import Fold

_CONSISTENCY = 0.01


def fit_graph_network(
    network: OutfitNetwork,
    folds: list[Fold],
    data: OutfitData,
    schedule: loop.Schedule,
    validate: Callable[[OutfitNetwork], float],
    random: np.random.Generator,
) -> None:
    """Ranks each outfit above itself with one item replaced, and tells it from one with all replaced."""
    graph = Batch.from_data_list([fold.graph for fold in folds])
    rows = np.concatenate([fold.rows for fold in folds])
    fold_of: list[int] = []
    outfits = []
    for number, fold in enumerate(folds):
        outfits += [(len(fold_of) + fold.rows.searchsorted(outfit)).tolist() for outfit in fold.outfits]
        fold_of += [number] * len(fold.rows)
    same_type = NegativeSampler(outfits, data.pool[rows] * len(folds) + fold_of, random)
    # Negatives of any category teach which categories make an outfit. The papers' are all of that kind.
    any_type = NegativeSampler(outfits, data.source[rows] * len(folds) + fold_of, random)
    samplers = [same_type] * 3 + [any_type] * (1 if network.reads_history else 2)
    slope, intercept = network.calibration.tolist()

    def graph_of(variants: Rows) -> HeteroData:
        """Only the batch's own items get a first state, and `variants` are numbered by them."""
        if network.reads_history:
            return graph
        present = variants != PADDING
        used, variants[present] = np.unique(variants[present], return_inverse=True)
        category = graph["member"].category[used]
        return item_graph(network.content(graph["member"].x[used], category), category)

    def loss(members: Rows) -> Tensor:
        swapped = loop.with_one_replaced(members, samplers, random)
        variants = np.concatenate([members[None], swapped, loop.with_all_replaced(members, same_type)[None]])
        own = graph_of(variants)
        logits: Tensor = slope * network(own, OutfitBatch(variants, network.device)).score.view(
            len(variants), -1
        )
        # One changed item moves a score less than all of them do.
        ranking = -(2 * logits[:-1]).log_softmax(0)[0]
        real_or_not = functional.softplus(-logits[0] - intercept) + functional.softplus(
            logits[-1] + intercept
        )
        penalty = _CONSISTENCY * network.inconsistency(own["member"].x) if isinstance(network, Ngnn) else 0
        return (ranking + real_or_not / 2).mean() + penalty

    loop.fit(network, outfits, loss, validate, schedule, random)
