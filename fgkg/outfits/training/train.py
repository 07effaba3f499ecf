"""`fgkg train compat`: fits an outfit model, stops early on held-out outfits, and calibrates on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import GARMENTS
from fgkg.graph.database import Database
from fgkg.outfits.arrays import Scorer, flattened
from fgkg.outfits.features import Settings
from fgkg.outfits.graphs import History
from fgkg.outfits.model import raw_scores, weights_path
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.registry import NETWORKS, load_network, save_network
from fgkg.outfits.models.steps import Score
from fgkg.outfits.models.tensors import Features
from fgkg.outfits.questions import LabelledOutfits, figures, make_questions
from fgkg.outfits.recipe import CompatFigure, CompatRecipe
from fgkg.outfits.titles import TITLE_SIZE
from fgkg.outfits.training import loop
from fgkg.outfits.training.data import OutfitData, read_outfit_data
from fgkg.outfits.training.scoring import fit_graph_network
from fgkg.outfits.training.styles import StyleTrainer
from fgkg.vision.encoder.model import EMBEDDING_MODEL
from fgkg.vision.runtime.runner import resolve_device

_MIN_TAGGED_ITEMS = 10
_TUNING = 0.2
"""The share of the usual learning rate with which trained style encoders go on."""


class ValidationSet:
    """Questions on the held-out outfits, made like a test's: new and known items apart."""

    def __init__(self, data: OutfitData, items: Features, recipe: CompatRecipe, report: Report) -> None:
        self.items, self.recipe, self.report = items, recipe, report
        self.history = History.of(data.fitting, len(items))
        self.epochs_done = 0
        self.inputs: Tensor | None = None
        random, known = np.random.default_rng(recipe.seed), self.history.wears > 0
        self.questions = [
            (f"{collection}: held-out {name}", questions)
            for collection, outfits in data.validation.items()
            for name, questions in make_questions(outfits, data.pool, random, known)
        ]
        held = [outfit for outfits in data.validation.values() for outfit in outfits]
        self.any_category = make_questions(held, data.source, random)
        """They only choose the epoch: same-type questions say nothing of which categories make an outfit."""

    @torch.no_grad()
    def scorer(self, network: OutfitNetwork) -> Scorer:
        """Gives raw scores. The styles are those of the first call, which comes after they are fitted."""
        if self.inputs is None:
            self.inputs = network.inputs(self.items, network.style)
        content, rows = network.content(self.inputs, self.items.category), np.arange(len(self.items))
        graph = self.history.graph_of(rows, content.cpu().numpy(), self.items.category.cpu().numpy())
        return lambda outfits: raw_scores(Score(network).run, graph, *flattened(outfits))

    def figures(self, scorer: Scorer) -> list[CompatFigure]:
        return figures(self.recipe.model, scorer, self.questions, self.recipe.negatives)

    def rate_epoch(self, scorer: Scorer) -> float:
        """The mean of the figures, weighted by their numbers of questions."""
        self.epochs_done += 1
        self.report("epochs, at most", self.epochs_done, self.recipe.epochs)
        found = figures("", scorer, self.questions + self.any_category, "")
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
    network, found = fit_compat(read_outfit_data(database, collections, recipe), recipe, device, report)
    save_network(network, out)
    return found


def fit_compat(
    data: OutfitData, recipe: CompatRecipe, device: str, report: Report
) -> tuple[OutfitNetwork, list[CompatFigure]]:
    torch.manual_seed(recipe.seed)
    random = np.random.default_rng(recipe.seed)
    network = _trained_network(recipe.start, device) if recipe.start else _new_network(data, recipe, device)
    items = network.whitened(network.features(data.images, data.items))
    validation = ValidationSet(
        data, items, recipe.model_copy(update={"model": network.settings.model}), report
    )
    share, may_stay = (_TUNING, True) if recipe.start else (1, False)
    schedule = loop.Schedule(
        recipe.epochs, 256, 3e-3 * share, weight_decay=0.05, patience=2, may_stay=may_stay
    )
    styles = StyleTrainer(network, data, items, schedule, random)
    folds = styles.fit(report)
    # Weight decay would wear away the weights that the published models keep fixed.
    decay = schedule.weight_decay * network.settings.reads_history
    schedule = replace(schedule, batch=128, rate=5e-3, weight_decay=decay, patience=3, averaging=0.98)
    fit_graph_network(
        network, folds, data, schedule, lambda one: validation.rate_epoch(validation.scorer(one)), random
    )
    scorer = validation.scorer(network.eval())
    network.calibration[:] = validation.calibration(scorer)
    found = validation.figures(scorer)
    styles.refit()
    return network.requires_grad_(False), found


def _trained_network(start: str, device: str) -> OutfitNetwork:
    network = load_network(weights_path(start), device).requires_grad_()
    if not network.members:
        raise InputError(f"{start} has no style encoders to go on with; start from {network.settings.model}")
    return network


def _new_network(data: OutfitData, recipe: CompatRecipe, device: str) -> OutfitNetwork:
    """An untrained network with its categories, tags, whitening and fashion graph."""
    tagged = Counter(tag for item in data.items for tag in item.tags)
    categories = sorted({item.category for item in data.items if item.category})
    settings = Settings(
        model=recipe.model,
        categories=list(dict.fromkeys([*GARMENTS, *categories])),
        modality=recipe.modality,
        embedding_model=EMBEDDING_MODEL,
        image_size=data.images.shape[1],
        text_size=TITLE_SIZE,
        tags=sorted(tag for tag, count in tagged.items() if count >= _MIN_TAGGED_ITEMS),
        widths=NETWORKS[recipe.model].new_widths,
    )
    network = NETWORKS[recipe.model](settings).to(device)
    items = network.features(data.images, data.items)
    rows = np.union1d(flattened(data.fitting)[0], data.without_outfits)
    fitted, source = items[rows], torch.as_tensor(data.source[rows], device=device)
    network.image_whitening.fit(fitted.image, fitted.category, source)
    worn = torch.as_tensor(~np.isin(rows, data.without_outfits), device=device)
    network.text_whitening.fit(fitted.text[worn], fitted.category[worn], 0 * source[worn])
    counts = torch.ones_like(network.worn_with)
    for (sender, target), count in data.worn_with.items():
        counts[settings.category_number(target), settings.category_number(sender)] += count
    counts[0], counts[:, 0] = counts.mean(0), counts.mean(1)
    network.worn_with[:] = counts / counts.amax(1, keepdim=True)
    return network
