"""The first stage of training: the style encoders, with cross-fitting.

An encoder is far surer of the outfits that it was fitted on than of new ones, and an item's history holds the
very outfit in question. So each encoder leaves out one fold of the outfits, and the graph network learns on
each fold through the encoder and the history that have not seen it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.domain.arguments import Report
from fgkg.outfits.geometric import HeteroData, scatter
from fgkg.outfits.graphs import History, graph_with_history, item_graph
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.questions import NegativeSampler
from fgkg.outfits.tensors import Features, OutfitRows, Rows, padded
from fgkg.outfits.training import loop
from fgkg.outfits.training.data import OutfitData

_NEGATIVES = 24
_REFIT_EPOCHS = 4
_TEMPERATURE = 0.07
_HIDDEN_SHARES = ((0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.5, 0.5))
"""The shares of items without a photo and without a title, in the copies of a fold that have no history."""


class Fold(NamedTuple):
    """Held-out outfits, and the graph of their items' inputs, whose rows in the data are `rows`."""

    graph: HeteroData
    rows: Rows
    outfits: OutfitRows


@dataclass
class StyleTrainer:
    network: OutfitNetwork
    data: OutfitData
    items: Features
    """Whitened."""
    schedule: loop.Schedule
    random: np.random.Generator

    def fit(self, report: Report) -> list[Fold]:
        """Returns the folds that the second stage learns on."""
        encoders, outfits, parts = self.network.members, self.data.fitting, []
        for number, encoder in enumerate(encoders):
            seen = [outfit for position, outfit in enumerate(outfits) if position % len(encoders) != number]
            parts.append((encoder, seen, outfits[number :: len(encoders)]))
            self._fit_encoder(*parts[-1], self.schedule)
            report("style encoders", number + 1, len(encoders))
        with torch.no_grad():
            styles = self.network.styles(self.items)
            if not self.schedule.may_stay:
                axes = torch.linalg.eigh(styles.T @ styles).eigenvectors.flip(1)
                self.network.merge[:] = axes[:, : self.network.merge.shape[1]]
            return [fold for part in parts for fold in self._fold_copies(*part, styles @ self.network.merge)]

    def refit(self) -> None:
        """Goes on with all outfits, since none needs holding out once the graph network is fitted."""
        outfits = self.data.fitting + [outfit for held in self.data.validation.values() for outfit in held]
        for encoder in self.network.members:
            self._fit_encoder(
                encoder, outfits, [], replace(self.schedule, epochs=min(self.schedule.epochs, _REFIT_EPOCHS))
            )

    def _without_some_tags(self, items: Features, share: float) -> Features:
        is_seen = [name.startswith(("attribute", "part")) for name in self.network.settings.tags]
        return loop.with_tags_hidden(
            items, torch.tensor(is_seen, dtype=torch.bool, device=items.tags.device), share
        )

    def _fit_encoder(
        self, encoder: nn.Module, seen: OutfitRows, held: OutfitRows, schedule: loop.Schedule
    ) -> None:
        def noisy(rows: Rows) -> Features:
            chosen = loop.with_dropout(loop.with_modalities_hidden(self.items[rows], 0.1, 0.25), 0.3, 0.5)
            category = chosen.category * (torch.rand_like(chosen.image[:, 0]) > 0.05)
            return replace(self._without_some_tags(chosen, 0.4), category=category)

        def loss(members: Rows) -> Tensor:
            seed = int(self.random.integers(1 << 31))
            return _contrastive_loss(lambda rows: encoder(noisy(rows)), members, self.data.pool, seed)

        def validate(averaged: nn.Module) -> float:
            def encode(rows: Rows) -> Tensor:
                style: Tensor = averaged(self.items[rows])
                return style

            pages = (padded(held[start : start + 500]) for start in range(0, len(held), 500))
            return -float(sum(_contrastive_loss(encode, page, self.data.pool, seed=0) for page in pages))

        loop.fit(encoder.requires_grad_(), seen, loss, validate if held else None, schedule, self.random)
        encoder.requires_grad_(False)

    def _fold_copies(
        self, encoder: nn.Module, seen: OutfitRows, held: OutfitRows, merged: Tensor
    ) -> Iterator[Fold]:
        """The fold as stored, and parts of it as loose photos and text would come."""
        items, own = self.items, encoder(self.items)
        # Each encoder has axes of its own, which a rotation brings into line with the ensemble's.
        left, _, right = torch.linalg.svd(own.T @ merged, full_matrices=False)

        def inputs(features: Features) -> Tensor:
            return self.network.inputs(
                self._without_some_tags(features, 0.3), lambda one: encoder(one) @ left @ right
            )

        rows = np.unique(np.concatenate(held))
        history = History(seen if self.network.reads_history else [], len(items))
        yield Fold(graph_with_history(inputs(items), items.category, history, rows), rows, held)
        pictured = [outfit for outfit in held if items.image[list(outfit)].any()]
        for number, shares in enumerate(_HIDDEN_SHARES):
            if part := pictured[number :: len(_HIDDEN_SHARES)]:
                rows = np.unique(np.concatenate(part))
                loose = loop.with_modalities_hidden(items[rows], *shares)
                yield Fold(item_graph(inputs(loose), loose.category), rows, part)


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
