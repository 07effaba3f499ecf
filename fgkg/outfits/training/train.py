"""`fgkg train compat`: fits an outfit model, stops early on held-out outfits, and calibrates on them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional

from fgkg.domain.arguments import Report
from fgkg.domain.ontology import GARMENTS
from fgkg.graph.database import Database
from fgkg.outfits.graphs import History, graph_with_history, item_graph
from fgkg.outfits.models.hypergraph import Hypergraph
from fgkg.outfits.models.network import OutfitNetwork, Settings
from fgkg.outfits.models.ngnn import Ngnn
from fgkg.outfits.models.pairnet import PairNet
from fgkg.outfits.models.registry import NETWORKS, save_network
from fgkg.outfits.questions import LabelledOutfits, NegativeSampler, figures, make_questions
from fgkg.outfits.recipe import CompatFigure, CompatRecipe
from fgkg.outfits.tensors import PADDING, Features, OutfitBatch, Rows, Scorer, flattened
from fgkg.outfits.titles import TITLE_SIZE
from fgkg.outfits.training import loop, pairnet
from fgkg.outfits.training.data import OutfitData, read_outfit_data
from fgkg.vision.encoder.model import EMBEDDING_MODEL
from fgkg.vision.runtime.runner import resolve_device

_CONSISTENCY = 0.01
_SHARPNESS = 5.0
"""Scales the ranking loss, since the papers sum over an outfit's nodes and these networks take the mean."""


class ValidationSet:
    """Questions on the held-out outfits, made like a test's: new and known items apart."""

    def __init__(self, data: OutfitData, items: Features, recipe: CompatRecipe, report: Report) -> None:
        self.items, self.recipe, self.report = items, recipe, report
        self.history = History(data.fitting, len(items))
        self.epochs_done = 0
        random, known = np.random.default_rng(recipe.seed), self.history.wears > 0
        self.questions = [
            (f"{collection}: held-out {name}", questions)
            for collection, outfits in data.validation.items()
            for name, questions in make_questions(outfits, data.pool, random, known)
        ]

    @torch.no_grad()
    def scorer(self, network: OutfitNetwork) -> Scorer:
        """Gives raw scores, with the items as the network encodes them now."""
        content, rows = network.encode_whitened(self.items), np.arange(len(self.items))
        graph = graph_with_history(content, self.items.category, self.history, rows)
        return lambda outfits: network.raw_scores(graph, *flattened(outfits))

    def figures(self, scorer: Scorer) -> list[CompatFigure]:
        return figures(self.recipe.model, scorer, self.questions, self.recipe.negatives)

    def rate_epoch(self, scorer: Scorer) -> float:
        """The mean of the figures, weighted by their numbers of questions."""
        self.epochs_done += 1
        self.report("epochs, at most", self.epochs_done, self.recipe.epochs)
        found = self.figures(scorer)
        return float(np.average([figure.value for figure in found], weights=[one.count for one in found]))

    def calibration(self, scorer: Scorer) -> Tensor:
        """Platt scaling. The slope stays positive, so that a few unlucky outfits cannot reverse the order."""
        labelled = [part for _, part in self.questions if isinstance(part, LabelledOutfits)]
        scores = np.concatenate([scorer(part.outfits) for part in labelled])
        mean, spread = scores.mean(), scores.std() + 1e-6
        real = np.concatenate([part.real for part in labelled])
        fitted = LogisticRegression().fit(((scores - mean) / spread)[:, None], real)
        slope = max(fitted.coef_.item(), 0.05) / spread
        return torch.tensor([slope, fitted.intercept_.item() - slope * mean])


def train_compat(
    database: Database,
    collections: Sequence[str],
    recipe: CompatRecipe,
    out: Path,
    device: str,
    report: Report,
) -> list[CompatFigure]:
    """Writes the model to `out`, and returns its validation figures."""
    device = resolve_device(device)
    # A folder that cannot be made should fail before the training, not after it.
    out.parent.mkdir(parents=True, exist_ok=True)
    data = read_outfit_data(database, collections, recipe)
    torch.manual_seed(recipe.seed)
    random = np.random.default_rng(recipe.seed)
    network, items = _new_network(data, recipe, device)
    validation = ValidationSet(data, items, recipe, report)
    if isinstance(network, PairNet):
        folds = pairnet.fit_ensemble(network, data, items, recipe.epochs, random, report)
        scorer = validation.scorer(network)
        pairnet.fit_scoring_head(
            network, folds, data, recipe.epochs, lambda: validation.rate_epoch(scorer), random
        )
    else:
        _fit_published(network, data, items, validation, random)
    scorer = validation.scorer(network.eval())
    network.calibration[:] = validation.calibration(scorer)
    found = validation.figures(scorer)
    if isinstance(network, PairNet):
        pairnet.refit_ensemble(network, data, items, recipe.epochs, random)
    save_network(network, out)
    return found


def _new_network(
    data: OutfitData, recipe: CompatRecipe, device: str
) -> tuple[PairNet | Ngnn | Hypergraph, Features]:
    """An untrained network with its categories, whitening and fashion graph, and the whitened items."""
    categories = sorted({item.category for item in data.items if item.category})
    settings = Settings(
        model=recipe.model,
        categories=list(dict.fromkeys([*GARMENTS, *categories])),
        modality=recipe.modality,
        embedding_model=EMBEDDING_MODEL,
        image_size=data.images.shape[1],
        text_size=TITLE_SIZE,
    )
    network = NETWORKS[recipe.model](settings).to(device)
    items = network.features(data.images, data.items)
    fitted = items[np.unique(flattened(data.fitting)[0])]
    network.image_whitening.fit(fitted.image, fitted.category)
    network.text_whitening.fit(fitted.text, fitted.category)
    counts = torch.ones_like(network.worn_with)
    for (source, target), count in data.worn_with.items():
        counts[network.category_number(target), network.category_number(source)] += count
    counts[0], counts[:, 0] = counts.mean(0), counts.mean(1)
    network.worn_with[:] = counts / counts.amax(1, keepdim=True)
    return network, network.whitened(items)


def _shared_axes(vectors: Tensor, history: History) -> Tensor:
    """Rows, best first: the directions along which the items of an outfit agree most."""
    # Unweighted, the few accessories that are worn everywhere would decide them.
    weighted = vectors.cpu().numpy() / np.sqrt(history.wears[:, None] + 1)
    agreement = torch.as_tensor(weighted.T @ (history.together @ weighted))
    axes: Tensor = torch.linalg.eigh(agreement).eigenvectors.T.flip(0).to(vectors)
    return axes


def _fit_published(
    network: Ngnn | Hypergraph,
    data: OutfitData,
    items: Features,
    validation: ValidationSet,
    random: np.random.Generator,
) -> None:
    """Pairwise ranking of each outfit against itself with one item replaced, as in both papers."""
    sampler = NegativeSampler(data.fitting, data.pool, random)
    network.initialise_along(items, lambda vectors: _shared_axes(vectors, validation.history))

    def loss(members: Rows) -> Tensor:
        variants = np.concatenate([members[None], loop.with_one_replaced(members, [sampler], random)])
        present = variants != PADDING
        rows, variants[present] = np.unique(variants[present], return_inverse=True)
        chosen = loop.with_dropout(loop.with_modalities_hidden(items[rows], 0.05, 0.15), 0.2, 0.3)
        graph = item_graph(network.encode_whitened(chosen), chosen.category)
        real, changed = network(graph, OutfitBatch(variants, network.device)).score.view(2, -1)
        penalty = _CONSISTENCY * network.inconsistency(graph["member"].x) if isinstance(network, Ngnn) else 0
        return functional.softplus(_SHARPNESS * (changed - real)).mean() + penalty

    def validate(averaged: OutfitNetwork) -> float:
        return validation.rate_epoch(validation.scorer(averaged))

    rate = 2e-3 if isinstance(network, Ngnn) else 5e-3
    schedule = loop.Schedule(
        validation.recipe.epochs, 128, rate, weight_decay=0.1, patience=6, averaging=0.98
    )
    loop.fit(network, data.fitting, loss, validate, schedule, random)
