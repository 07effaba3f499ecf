"""`fgkg train compat`: fits an outfit model, stops early on held-out outfits, and calibrates on them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional

from fgkg.domain.arguments import Report
from fgkg.domain.ontology import GARMENTS
from fgkg.graph.database import Database
from fgkg.outfits.graphs import PADDING, History, ItemGraph, Items, Rows, flattened
from fgkg.outfits.models.hypergraph import Hypergraph
from fgkg.outfits.models.network import OutfitNetwork, Settings
from fgkg.outfits.models.ngnn import Ngnn
from fgkg.outfits.models.pairnet import PairNet
from fgkg.outfits.models.registry import NETWORKS, save_network
from fgkg.outfits.questions import Outfits, Rivals, Verdicts, make_questions
from fgkg.outfits.recipe import CompatFigure, CompatRecipe
from fgkg.outfits.training import loop
from fgkg.outfits.training.data import OutfitData, read_outfit_data
from fgkg.outfits.training.pairnet import fit_pairnet, refit_members
from fgkg.vision.encoder.model import EMBEDDING_MODEL
from fgkg.vision.runtime.runner import resolve_device

_CONSISTENCY = 0.01
_SHARPNESS = 5.0
"""The papers sum over an outfit's nodes, and the networks here take the mean."""


class Validation:
    """Questions on the held-out outfits, made like a test's: new and known items apart."""

    def __init__(self, data: OutfitData, items: Items, recipe: CompatRecipe) -> None:
        self.items = items
        self.recipe = recipe
        self.history = History(data.fitting, len(items))
        random, known = np.random.default_rng(recipe.seed), self.history.wears > 0
        self.rows = np.unique(flattened([o for outfits in data.validation.values() for o in outfits])[0])
        self.questions = {
            f"{collection}: held-out {name}": questions
            for collection, outfits in data.validation.items()
            for name, questions in make_questions(outfits, data.pool, random, known).items()
        }

    @torch.no_grad()
    def graph(self, network: OutfitNetwork) -> ItemGraph:
        if network.reads_history:
            return ItemGraph.of(network.encode(self.items), self.items.category, self.history, self.rows)
        items = self.items[torch.as_tensor(self.rows)]
        return ItemGraph.without_history(network.encode(items), items.category)

    def _scores(self, network: OutfitNetwork, graph: ItemGraph, outfits: Outfits) -> NDArray[np.float64]:
        items, sizes = flattened(outfits)
        return network.raw_scores(graph, np.searchsorted(self.rows, items), sizes)

    def figures(self, network: OutfitNetwork, graph: ItemGraph) -> list[CompatFigure]:
        return [
            CompatFigure(
                model=self.recipe.model,
                questions=name,
                negatives=self.recipe.negatives,
                metric=questions.metric,
                value=questions.measure(lambda outfits: self._scores(network, graph, outfits)),
                count=len(questions),
            )
            for name, questions in self.questions.items()
        ]

    def merit(self, network: OutfitNetwork, graph: ItemGraph) -> float:
        figures = self.figures(network, graph)
        return float(np.average([figure.value for figure in figures], weights=[f.count for f in figures]))

    def calibrate(self, network: OutfitNetwork, graph: ItemGraph) -> None:
        """Platt scaling. The slope stays positive, so that a few unlucky outfits cannot reverse the order."""
        verdicts = [questions for questions in self.questions.values() if isinstance(questions, Verdicts)]
        scores = np.concatenate([self._scores(network, graph, part.outfits) for part in verdicts])
        mean, spread = scores.mean(), scores.std() + 1e-6
        real = np.concatenate([part.real for part in verdicts])
        fitted = LogisticRegression().fit(((scores - mean) / spread)[:, None], real)
        slope = max(fitted.coef_.item(), 0.05) / spread
        network.calibration[:] = torch.tensor([slope, fitted.intercept_.item() - slope * mean])


def train_network(
    data: OutfitData, recipe: CompatRecipe, device: str, report: Report
) -> tuple[OutfitNetwork, list[CompatFigure]]:
    torch.manual_seed(recipe.seed)
    random = np.random.default_rng(recipe.seed)
    network, items = _prepared(data, recipe, device)
    validation = Validation(data, items, recipe)
    epochs = iter(range(1, recipe.epochs + 1))
    graph: ItemGraph | None = None

    def merit(candidate: OutfitNetwork) -> float:
        nonlocal graph
        report("epochs, at most", next(epochs), recipe.epochs)
        # PairNet's encoders are done before its first epoch is judged.
        if graph is None or not isinstance(candidate, PairNet):
            graph = validation.graph(candidate)
        return validation.merit(candidate, graph)

    if isinstance(network, PairNet):
        fit_pairnet(network, data, items, recipe.epochs, lambda: merit(network), random, report)
    else:
        _fit_published(network, data, items, recipe.epochs, merit, random)
    graph = validation.graph(network.eval())
    validation.calibrate(network, graph)
    figures = validation.figures(network, graph)
    if isinstance(network, PairNet):
        everything = [*data.fitting, *chain.from_iterable(data.validation.values())]
        refit_members(network, items, everything, data.pool, recipe.epochs, random)
    return network, figures


def _prepared(
    data: OutfitData, recipe: CompatRecipe, device: str
) -> tuple[PairNet | Ngnn | Hypergraph, Items]:
    """A new network with its categories, whitening and fashion graph."""
    fitted = torch.as_tensor(np.unique(flattened(data.fitting)[0]))
    settings = Settings(
        model=recipe.model,
        categories=list(dict.fromkeys([*GARMENTS, *sorted(set(filter(None, data.categories)))])),
        modality=recipe.modality,
        embedding_model=EMBEDDING_MODEL,
        image_size=data.image.shape[1],
        text_size=data.text.shape[1],
    )
    network = NETWORKS[recipe.model](settings)
    items = Items(data.image, data.text, torch.tensor([network.category_number(c) for c in data.categories]))
    network.image_whitening.fit(items.image[fitted], items.category[fitted])
    network.text_whitening.fit(items.text[fitted], items.category[fitted])
    counts = torch.ones_like(network.worn_with)
    for (source, target), count in data.worn_with.items():
        counts[network.category_number(target), network.category_number(source)] += count
    counts[0], counts[:, 0] = counts.mean(0), counts.mean(1)
    network.worn_with[:] = counts / counts.amax(1, keepdim=True)
    return network.to(device), items.to(device)


def _shared_axes(vectors: Tensor, outfits: Outfits) -> Tensor:
    """Rows, best first: the directions along which the items of an outfit agree most."""
    history = History(outfits, len(vectors))
    # Unweighted, the few accessories that are worn everywhere would decide them.
    weighted = vectors.cpu().numpy() / np.sqrt(history.wears[:, None] + 1)
    agreement = torch.as_tensor(weighted.T @ (history.together @ weighted))
    axes: Tensor = torch.linalg.eigh(agreement).eigenvectors.T.flip(0).to(vectors)
    return axes


def _fit_published(
    network: Ngnn | Hypergraph,
    data: OutfitData,
    items: Items,
    epochs: int,
    merit: Callable[[OutfitNetwork], float],
    random: np.random.Generator,
) -> None:
    """Pairwise ranking of each outfit against itself with one item replaced, as in both papers."""
    rivals = Rivals(data.fitting, data.pool, random)
    features = Items(*network.whitened(items), items.category)
    network.start_along(features, lambda vectors: _shared_axes(vectors, data.fitting))

    def loss(members: Rows) -> Tensor:
        variants = np.concatenate([members[None], loop.with_one_replaced(members, [rivals], random)])
        present = variants != PADDING
        rows, variants[present] = np.unique(variants[present], return_inverse=True)
        chosen = features[torch.as_tensor(rows)]
        image, text = loop.with_modalities_hidden(chosen.image, chosen.text, 0.05, 0.15)
        chosen = replace(chosen, image=loop.dropped(image, 0.2), text=loop.dropped(text, 0.3))
        graph = ItemGraph.without_history(network.encode_whitened(chosen), chosen.category)
        real, changed = network(graph, loop.as_batch(variants, network.device)).score.view(2, -1)
        total = functional.softplus(_SHARPNESS * (changed - real)).mean()
        return (
            total + _CONSISTENCY * network.inconsistency(graph.content)
            if isinstance(network, Ngnn)
            else total
        )

    rate = 2e-3 if isinstance(network, Ngnn) else 5e-3
    loop.fit(network, data.fitting, loss, merit, loop.Schedule(epochs, 128, rate, 0.1, 6, 0.98), random)


def train_compat(
    database: Database,
    collections: Sequence[str],
    recipe: CompatRecipe,
    out: Path,
    device: str,
    report: Report,
) -> list[CompatFigure]:
    device = resolve_device(device)
    # A folder that cannot be made should fail before the training, not after it.
    out.parent.mkdir(parents=True, exist_ok=True)
    data = read_outfit_data(database, collections, recipe)
    network, figures = train_network(data, recipe, device, report)
    save_network(network, out)
    return figures
