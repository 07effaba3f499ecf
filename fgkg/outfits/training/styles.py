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
from fgkg.outfits.arrays import Floats, OutfitRows, Rows, padded
from fgkg.outfits.graphs import History, MemberGraph
from fgkg.outfits.models.geometric import scatter
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.tensors import Features
from fgkg.outfits.questions import NegativeSampler
from fgkg.outfits.training import loop
from fgkg.outfits.training.data import OutfitData

_NEGATIVES = 24
_REFIT_EPOCHS = 4
_TEMPERATURE = 0.07
_COPIES = ((0.0, 0.0, False), (1.0, 0.0, False), (0.0, 1.0, False), (0.5, 0.5, False), (0.0, 1.0, True))
"""For each copy of a fold: the shares of items without a photo and without a title, and if it has history."""


class Fold(NamedTuple):
    """Held-out outfits, and the graph of their items' inputs, whose rows in the data are `rows`."""

    graph: MemberGraph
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
        pools = [(self.data.pool, _NEGATIVES)]
        if not self.network.settings.reads_history:
            # Their papers' questions draw negatives from every season, whatever the recipe matches.
            category = self.items.category.cpu().numpy()
            pools.append((self.data.source * self.network.category_count + category, _NEGATIVES // 4))

        def noisy(rows: Rows) -> Features:
            chosen = loop.with_dropout(loop.with_modalities_hidden(self.items[rows], 0.1, 0.25), 0.3, 0.5)
            category = chosen.category * (torch.rand_like(chosen.image[:, 0]) > 0.05)
            return replace(self._without_some_tags(chosen, 0.4), category=category)

        def loss(members: Rows) -> Tensor:
            seed = int(self.random.integers(1 << 31))
            return _contrastive_loss(lambda rows: encoder(noisy(rows)), members, pools, seed)

        def validate(averaged: nn.Module) -> float:
            def encode(rows: Rows) -> Tensor:
                style: Tensor = averaged(self.items[rows])
                return style

            pages = (padded(held[start : start + 500]) for start in range(0, len(held), 500))
            return -float(sum(_contrastive_loss(encode, page, pools, seed=0) for page in pages))

        loop.fit(encoder.requires_grad_(), seen, loss, validate if held else None, schedule, self.random)
        encoder.requires_grad_(False)

    def _fold_copies(
        self, encoder: nn.Module, seen: OutfitRows, held: OutfitRows, merged: Tensor
    ) -> Iterator[Fold]:
        """The fold as stored, and parts of it as loose photos and text would come."""
        items, own = self.items, encoder(self.items)
        # Each encoder has axes of its own, which a rotation brings into line with the ensemble's.
        left, _, right = torch.linalg.svd(own.T @ merged, full_matrices=False)

        def inputs(features: Features) -> Floats:
            features = self._without_some_tags(features, 0.3)
            return self.network.inputs(features, lambda one: encoder(one) @ left @ right).cpu().numpy()

        category = items.category.cpu().numpy()
        history = History.of(seen if self.network.settings.reads_history else [], len(items))
        rows = np.unique(np.concatenate(held))
        yield Fold(history.graph_of(rows, inputs(items), category), rows, held)
        pictured = [outfit for outfit in held if items.image[list(outfit)].any()]
        for number, (no_photo, no_title, has_history) in enumerate(_COPIES):
            if part := pictured[number :: len(_COPIES)]:
                rows = np.unique(np.concatenate(part))
                if has_history and len(history):
                    loose = loop.with_modalities_hidden(items, no_photo, no_title)
                    yield Fold(history.graph_of(rows, inputs(loose), category), rows, part)
                else:
                    loose = loop.with_modalities_hidden(items[rows], no_photo, no_title)
                    yield Fold(MemberGraph.alone(inputs(loose), category[rows]), rows, part)


def _contrastive_loss(
    encode: Callable[[Rows], Tensor], members: Rows, pools: list[tuple[Rows, int]], seed: int
) -> Tensor:
    """Each item against negatives from the same batch, by its similarity to the rest of its outfit.

    `pools` has each way to group the items, and how many negatives to draw from an item's group.
    """
    outfit, worn = np.nonzero(members >= 0)[0], members[members >= 0]
    rows, worn = np.unique(worn, return_inverse=True)
    random = np.random.default_rng(seed)
    negatives = (
        NegativeSampler([worn.tolist()], pool[rows], random).draw(np.repeat(worn[:, None], count, 1))
        for pool, count in pools
    )
    choices = np.column_stack([worn, *negatives])
    style = encode(rows)
    outfits, options = (torch.as_tensor(values, device=style.device) for values in (outfit, choices))
    own = style.index_select(0, options[:, 0])
    rest = (scatter(own, outfits).index_select(0, outfits) - own) / (outfits.bincount()[outfits, None] - 1)
    logits = (rest @ style.T).gather(1, options) / _TEMPERATURE
    against = logits[:, 1:].masked_fill(options[:, 1:] == options[:, :1], -1e4)
    return functional.softplus(against.logsumexp(1) - logits[:, 0]).mean()
