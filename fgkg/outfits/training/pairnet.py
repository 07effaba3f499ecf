"""Fits PairNet in two stages, with cross-fitting.

A style encoder is far surer of the outfits that it was fitted on than of new ones, and an item's history
holds the very outfit in question. So each encoder leaves out one fold of the outfits, and the judge learns
on each fold through the encoder and the history that have not seen it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fgkg.domain.arguments import Report
from fgkg.outfits.geometric import scatter
from fgkg.outfits.graphs import History, ItemGraph, Items, Rows, flattened, padded
from fgkg.outfits.models.pairnet import MEMBERS, STYLE, PairNet, StyleEncoder
from fgkg.outfits.questions import Outfits, Rivals
from fgkg.outfits.training import loop
from fgkg.outfits.training.data import OutfitData

_RIVALS = 24
_REFIT_EPOCHS = 4
_TEMPERATURE = 0.12
_FEATURE_DROPOUT = 0.3
_VIEWS = ((0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.5, 0.5))
"""The shares without a photo and without a title, in the copies of a fold that have no history."""


@dataclass(frozen=True)
class _View:
    """Held-out outfits over their own graph. `rows` are its items in the data."""

    graph: ItemGraph
    rows: Rows
    outfits: list[list[int]]


def fit_pairnet(
    network: PairNet,
    data: OutfitData,
    items: Items,
    epochs: int,
    merit: Callable[[], float],
    random: np.random.Generator,
    report: Report,
) -> None:
    image, text = network.whitened(items)
    features = Items(image, text, items.category)
    views: list[_View] = []
    for number, member in enumerate(network.members):
        report("style encoders", number, MEMBERS)
        assert isinstance(member, StyleEncoder)
        held = data.fitting[number::MEMBERS]
        seen = [outfit for position, outfit in enumerate(data.fitting) if position % MEMBERS != number]
        _fit_member(member, features, seen, held, data.pool, epochs, random)
        views += _views(member, features, seen, held)
    report("style encoders", MEMBERS, MEMBERS)
    _merge_members(network, features)
    _fit_judge(network, views, data, epochs, merit, random)


def refit_members(
    network: PairNet, items: Items, outfits: Outfits, pool: Rows, epochs: int, random: np.random.Generator
) -> None:
    """Once the judge is done, no outfit needs holding out, so each encoder goes on with them all."""
    features = Items(*network.whitened(items), items.category)
    for member in network.members:
        assert isinstance(member, StyleEncoder)
        _fit_member(member, features, outfits, [], pool, min(epochs, _REFIT_EPOCHS), random)
    _merge_members(network, features)


@torch.no_grad()
def _merge_members(network: PairNet, features: Items) -> None:
    styles = torch.cat(
        [member(features.image, features.text, features.category) for member in network.members], 1
    )
    network.merge[:] = torch.linalg.eigh(styles.T @ styles).eigenvectors[:, -STYLE:]


def _contrastive_loss(encode: Callable[[Tensor], Tensor], members: Rows, pool: Rows, seed: int) -> Tensor:
    """Each item against rivals from the same batch, by its likeness to the rest of its outfit."""
    outfit, worn = np.nonzero(members >= 0)[0], members[members >= 0]
    rows, worn = np.unique(worn, return_inverse=True)
    rivals = Rivals([worn.tolist()], pool[rows], np.random.default_rng(seed))
    choices = np.column_stack([worn, rivals.draw(np.repeat(worn[:, None], _RIVALS, 1))])
    style = encode(torch.as_tensor(rows))
    outfits, options = (torch.as_tensor(values, device=style.device) for values in (outfit, choices))
    own = style.index_select(0, options[:, 0])
    rest = (scatter(own, outfits).index_select(0, outfits) - own) / (outfits.bincount()[outfits, None] - 1)
    logits = (rest @ style.T).gather(1, options) / _TEMPERATURE
    against = logits[:, 1:].masked_fill(options[:, 1:] == options[:, :1], -1e4)
    return functional.softplus(against.logsumexp(1) - logits[:, 0]).mean()


def _fit_member(
    member: StyleEncoder,
    features: Items,
    seen: Outfits,
    held: Outfits,
    pool: Rows,
    epochs: int,
    random: np.random.Generator,
) -> None:
    def noisy(rows: Tensor) -> Tensor:
        items = features[rows]
        image, text = loop.with_modalities_hidden(items.image, items.text, 0.1, 0.25)
        known = items.category * (torch.rand_like(image[:, 0]) > 0.05)
        style: Tensor = member(loop.dropped(image, _FEATURE_DROPOUT), loop.dropped(text, 0.5), known)
        return style

    def merit(candidate: StyleEncoder) -> float:
        def clean(rows: Tensor) -> Tensor:
            items = features[rows]
            style: Tensor = candidate(items.image, items.text, items.category)
            return style

        pages = (padded(held[start : start + 500]) for start in range(0, len(held), 500))
        return -sum(_contrastive_loss(clean, members, pool, seed=0).item() for members in pages)

    def loss(members: Rows) -> Tensor:
        return _contrastive_loss(noisy, members, pool, int(random.integers(1 << 31)))

    loop.fit(
        member,
        seen,
        loss,
        merit if held else None,
        loop.Schedule(epochs, 256, 3e-3, 0.05, patience=2),
        random,
    )


@torch.no_grad()
def _views(member: StyleEncoder, features: Items, seen: Outfits, held: Outfits) -> Iterator[_View]:
    """The fold as stored, and in parts as loose photos and text would come."""

    def content(image: Tensor, text: Tensor, category: Tensor) -> Tensor:
        return PairNet.content(member(image, text, category), image, text)

    rows, outfits = _renumbered(held)
    everything = content(features.image, features.text, features.category)
    yield _View(
        ItemGraph.of(everything, features.category, History(seen, len(features)), rows), rows, outfits
    )
    pictured = [outfit for outfit in held if features.image[list(outfit)].any()]
    for number, shares in enumerate(_VIEWS):
        if part := pictured[number :: len(_VIEWS)]:
            rows, outfits = _renumbered(part)
            items = features[torch.as_tensor(rows)]
            hidden = content(*loop.with_modalities_hidden(items.image, items.text, *shares), items.category)
            yield _View(ItemGraph.without_history(hidden, items.category), rows, outfits)


def _renumbered(outfits: Outfits) -> tuple[Rows, list[list[int]]]:
    items, sizes = flattened(outfits)
    rows, positions = np.unique(items, return_inverse=True)
    return rows, [outfit.tolist() for outfit in np.split(positions, np.cumsum(sizes)[:-1])]


def _fit_judge(
    network: PairNet,
    views: list[_View],
    data: OutfitData,
    epochs: int,
    merit: Callable[[], float],
    random: np.random.Generator,
) -> None:
    graph = ItemGraph.joined([view.graph for view in views])
    sizes = [len(view.rows) for view in views]
    starts = (np.cumsum(sizes) - sizes).tolist()
    outfits = [
        [start + item for item in outfit]
        for start, view in zip(starts, views, strict=True)
        for outfit in view.outfits
    ]
    rows, view = np.concatenate([view.rows for view in views]), np.repeat(np.arange(len(views)), sizes)
    alike = Rivals(outfits, data.pool[rows] * len(views) + view, random)
    # Rivals of any category teach which categories make an outfit.
    anything = Rivals(outfits, data.source[rows] * len(views) + view, random)

    def loss(members: Rows) -> Tensor:
        swapped = loop.with_one_replaced(members, [alike, alike, alike, anything], random)
        variants = np.concatenate([members[None], swapped, loop.with_all_replaced(members, alike)[None]])
        scores = network(graph, loop.as_batch(variants, network.device)).score.view(len(variants), -1)
        # One changed item moves a score less than all of them do.
        ranking = -(2 * scores[:-1]).log_softmax(0)[0]
        verdict = functional.softplus(-scores[0]) + functional.softplus(scores[-1])
        total: Tensor = (ranking + verdict / 2).mean()
        return total

    def judged(candidate: torch.nn.Module) -> float:
        training = network.judge
        network.add_module("judge", candidate)
        value = merit()
        network.judge = training
        return value

    loop.fit(
        network.judge, outfits, loss, judged, loop.Schedule(epochs, 128, 5e-3, 0.05, averaging=0.98), random
    )
