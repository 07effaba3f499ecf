"""The second stage of training: the graph network, on folds that the style encoders have not seen."""

from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.nn import functional

from fgkg.outfits.arrays import Rows
from fgkg.outfits.graphs import MemberGraph
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.ngnn import Ngnn
from fgkg.outfits.models.tensors import as_data, as_outfits
from fgkg.outfits.questions import NegativeSampler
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
    graph = MemberGraph.joined([fold.graph for fold in folds])
    inputs, reads_history = as_data(graph, network.device), network.settings.reads_history
    rows = np.concatenate([fold.rows for fold in folds])
    fold_of: list[int] = []
    outfits = []
    for number, fold in enumerate(folds):
        outfits += [(len(fold_of) + fold.rows.searchsorted(outfit)).tolist() for outfit in fold.outfits]
        fold_of += [number] * len(fold.rows)
    same_type = NegativeSampler(outfits, data.pool[rows] * len(folds) + fold_of, random)
    # Negatives of any category teach which categories make an outfit. The papers' are all of that kind.
    any_type = NegativeSampler(outfits, data.source[rows] * len(folds) + fold_of, random)
    samplers = [same_type] * 3 + [any_type] if reads_history else [same_type] + [any_type] * 3
    slope, intercept = network.calibration.tolist()

    def loss(members: Rows) -> Tensor:
        swapped = loop.with_one_replaced(members, samplers, random)
        variants = np.concatenate([members[None], swapped, loop.with_all_replaced(members, same_type)[None]])
        batch, own = as_outfits(graph, variants, network.device), inputs
        if not reads_history:
            # Only the batch's own items get a first state.
            used, item = batch.item.unique(return_inverse=True)
            own, batch = inputs.subgraph({"member": used}), batch._replace(item=item)
            own["member"].x = network.content(own["member"].x, own["member"].category)
        logits: Tensor = slope * network(own, batch).score.view(len(variants), -1)
        # One changed item moves a score less than all of them do.
        ranking = -(2 * logits[:-1]).log_softmax(0)[0]
        real_or_not = functional.softplus(-logits[0] - intercept) + functional.softplus(
            logits[-1] + intercept
        )
        penalty = _CONSISTENCY * network.inconsistency(own["member"].x) if isinstance(network, Ngnn) else 0
        return (ranking + real_or_not / 2).mean() + penalty

    network.prepare_training()
    loop.fit(network, outfits, loss, validate, schedule, random)
