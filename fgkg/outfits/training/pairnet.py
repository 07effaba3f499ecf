"""Fits PairNet in two stages, with cross-fitting.

A style encoder is far surer of the outfits that it was fitted on than of new ones, and an item's history
holds the very outfit in question. So each encoder leaves out one fold of the outfits, and the scoring head
learns on each fold through the encoder and the history that have not seen it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.domain.arguments import Report
from fgkg.outfits.geometric import Batch, HeteroData, scatter
from fgkg.outfits.graphs import History, graph_with_history, item_graph
from fgkg.outfits.models.pairnet import ENSEMBLE_SIZE, STYLE, PairNet, ScoringHead
from fgkg.outfits.questions import NegativeSampler
from fgkg.outfits.tensors import Features, OutfitBatch, OutfitRows, Rows, padded
from fgkg.outfits.training import loop
from fgkg.outfits.training.data import OutfitData

_NEGATIVES = 24
_REFIT_EPOCHS = 4
_TEMPERATURE = 0.12
_HIDDEN_SHARES = ((0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.5, 0.5))
"""The shares of items without a photo and without a title, in the copies of a fold that have no history."""


class _Fold(NamedTuple):
    """Held-out outfits, and the graph of their items, whose rows in the data are `rows`."""

    graph: HeteroData
    rows: Rows
    outfits: OutfitRows


def fit_ensemble(
    network: PairNet,
    data: OutfitData,
    items: Features,
    epochs: int,
    random: np.random.Generator,
    report: Report,
) -> list[_Fold]:
    """The first stage. Returns the folds that the second learns on. `items` are whitened."""
    folds: list[_Fold] = []
    for number, encoder in enumerate(network.members):
        held = data.fitting[number::ENSEMBLE_SIZE]
        seen = [outfit for position, outfit in enumerate(data.fitting) if position % ENSEMBLE_SIZE != number]
        _fit_encoder(encoder, items, seen, held, data.pool, epochs, random)
        folds += _fold_copies(encoder, items, seen, held)
        report("style encoders", number + 1, ENSEMBLE_SIZE)
    _fit_merge(network, items)
    return folds


def refit_ensemble(
    network: PairNet, data: OutfitData, items: Features, epochs: int, random: np.random.Generator
) -> None:
    """Goes on with all outfits, since none needs holding out once the scoring head is fitted."""
    outfits = data.fitting + [outfit for held in data.validation.values() for outfit in held]
    for encoder in network.members:
        _fit_encoder(encoder, items, outfits, [], data.pool, min(epochs, _REFIT_EPOCHS), random)
    _fit_merge(network, items)


@torch.no_grad()
def _fit_merge(network: PairNet, items: Features) -> None:
    styles = network.styles(items)
    network.merge[:] = torch.linalg.eigh(styles.T @ styles).eigenvectors[:, -STYLE:]


def _contrastive_loss(encode: Callable[[Rows], Tensor], members: Rows, pool: Rows, seed: int) -> Tensor:
    """Each item against negatives from the same batch, by its similarity to the rest of its outfit."""
    outfit, worn = np.nonzero(members >= 0)[0], members[members >= 0]
    rows, worn = np.unique(worn, return_inverse=True)
    sampler = NegativeSampler([worn.tolist()], pool[rows], np.random.default_rng(seed))
    choices = np.column_stack([worn, sampler.draw(np.repeat(worn[:, None], _NEGATIVES, 1))])
    style = encode(rows)
    outfits, options = (torch.as_tensor(values, device=style.device) for values in (outfit, choices))
    own = style.index_select(0, options[:, 0])
    rest = (scatter(own, outfits).index_select(0, outfits) - own) / (outfits.bincount()[outfits, None] - 1)
    logits = (rest @ style.T).gather(1, options) / _TEMPERATURE
    against = logits[:, 1:].masked_fill(options[:, 1:] == options[:, :1], -1e4)
    return functional.softplus(against.logsumexp(1) - logits[:, 0]).mean()


def _fit_encoder(
    encoder: nn.Module,
    items: Features,
    seen: OutfitRows,
    held: OutfitRows,
    pool: Rows,
    epochs: int,
    random: np.random.Generator,
) -> None:
    def noisy(rows: Rows) -> Features:
        chosen = loop.with_dropout(loop.with_modalities_hidden(items[rows], 0.1, 0.25), 0.3, 0.5)
        return replace(chosen, category=chosen.category * (torch.rand_like(chosen.image[:, 0]) > 0.05))

    def loss(members: Rows) -> Tensor:
        return _contrastive_loss(
            lambda rows: encoder(noisy(rows)), members, pool, int(random.integers(1 << 31))
        )

    def validate(averaged: nn.Module) -> float:
        pages = (padded(held[start : start + 500]) for start in range(0, len(held), 500))
        losses = (_contrastive_loss(lambda rows: averaged(items[rows]), page, pool, seed=0) for page in pages)
        return -float(sum(losses))

    schedule = loop.Schedule(epochs, batch=256, rate=3e-3, weight_decay=0.05, patience=2)
    loop.fit(encoder, seen, loss, validate if held else None, schedule, random)


@torch.no_grad()
def _fold_copies(encoder: nn.Module, items: Features, seen: OutfitRows, held: OutfitRows) -> Iterator[_Fold]:
    """The fold as stored, and parts of it as loose photos and text would come."""
    rows = np.unique(np.concatenate(held))
    content = PairNet.content(encoder(items), items)
    yield _Fold(graph_with_history(content, items.category, History(seen, len(items)), rows), rows, held)
    pictured = [outfit for outfit in held if items.image[list(outfit)].any()]
    for number, shares in enumerate(_HIDDEN_SHARES):
        if part := pictured[number :: len(_HIDDEN_SHARES)]:
            rows = np.unique(np.concatenate(part))
            loose = loop.with_modalities_hidden(items[rows], *shares)
            content = PairNet.content(encoder(loose), loose)
            yield _Fold(item_graph(content, loose.category), rows, part)


def fit_scoring_head(
    network: PairNet,
    folds: list[_Fold],
    data: OutfitData,
    epochs: int,
    validate: Callable[[], float],
    random: np.random.Generator,
) -> None:
    """The second stage. `validate` rates the network as it is."""
    graph = Batch.from_data_list([fold.graph for fold in folds])
    rows = np.concatenate([fold.rows for fold in folds])
    fold_of: list[int] = []
    outfits = []
    for number, fold in enumerate(folds):
        outfits += [(len(fold_of) + fold.rows.searchsorted(outfit)).tolist() for outfit in fold.outfits]
        fold_of += [number] * len(fold.rows)
    same_type = NegativeSampler(outfits, data.pool[rows] * len(folds) + fold_of, random)
    # Negatives of any category teach which categories make an outfit.
    any_type = NegativeSampler(outfits, data.source[rows] * len(folds) + fold_of, random)

    def loss(members: Rows) -> Tensor:
        swapped = loop.with_one_replaced(members, [same_type, same_type, same_type, any_type], random)
        variants = np.concatenate([members[None], swapped, loop.with_all_replaced(members, same_type)[None]])
        scores: Tensor = network(graph, OutfitBatch(variants, network.device)).score.view(len(variants), -1)
        # One changed item moves a score less than all of them do.
        ranking = -(2 * scores[:-1]).log_softmax(0)[0]
        real_or_not = functional.softplus(-scores[0]) + functional.softplus(scores[-1])
        return (ranking + real_or_not / 2).mean()

    def validate_with(averaged: ScoringHead) -> float:
        network.judge = averaged
        value = validate()
        network.judge = head
        return value

    head = network.judge
    schedule = loop.Schedule(epochs, batch=128, rate=5e-3, weight_decay=0.05, averaging=0.98)
    loop.fit(head, outfits, loss, validate_with, schedule, random)
