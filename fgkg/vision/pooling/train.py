"""Trains the pooling network to give, for a garment in a collage, the vector of its product shot."""

import logging
import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write
from fgkg.vision.detector.model import Detector
from fgkg.vision.encoder.model import ImageEncoder
from fgkg.vision.encoder.siglip import WIDTH
from fgkg.vision.pooling.examples import PAIRS_PER_SHARD, STREET, STUDIO, Shard, ShardMaker
from fgkg.vision.pooling.network import PoolingNetwork
from fgkg.vision.pooling.regions import Regions
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.versions import short_hash
from fgkg.vision.tagger.model import Tagger
from fgkg.vision.training import Losses, optimise
from fgkg.weights import shipped
from fgkg.weights.files import new_weights_path

log = logging.getLogger(__name__)
HELD_OUT_SHARDS = 2
"""Where there are more than twice as many."""
BATCH = 128
RATE = 1e-3
LOSS_WEIGHTS = {"distance": 10.0, "whitened": 0.3, "cosine": 0.6, "tags": 1.5}
CUT_OUT_WEIGHT = 0.5
"""A product's cut-out is an easier example than a photo of it being worn."""
UNNAMED = 0.1
"""The share of garments whose category is hidden, so that a user's own categories work too."""


def train_pooling(
    pairs: Path,
    catalogues: Sequence[Path],
    backdrops: tuple[Path, Path],
    out: Path,
    limit: int,
    epochs: int,
    vision: SceneReader,
    fresh: bool = False,
) -> Path:
    """Trains on up to `limit` pairs, and returns `out`. `backdrops` are the street's and the home's."""
    if not isinstance(vision.detector, Detector):
        raise InputError("the pairs have no masks, so they need one of fgkg's own detectors")
    folder = new_weights_path(out).with_suffix(".checkpoint")
    encoder = ImageEncoder(vision.options.device, vision.options.runtime, folder / "vectors")
    maker = ShardMaker(pairs, limit, catalogues, backdrops, (encoder, vision.detector, vision.tagger))
    folder.mkdir(exist_ok=True)
    # Encoding is nearly all of the work, so keeping the shards is what lets a run resume.
    key = short_hash(*map(str, (pairs, limit, *catalogues, *backdrops)), encoder.runner.version)
    files = [folder / f"{key}-{number}.pt" for number in range(math.ceil(len(maker.pairs) / PAIRS_PER_SHARD))]
    for number, file in enumerate(files):
        if not file.exists():
            with atomic_write(file) as draft:
                torch.save(maker.shard(number), draft)
            log.info("encoded %d of %d shards", number + 1, len(files))
    start = None if fresh else PoolingNetwork.load(shipped("pooling"))
    fit_pooling([torch.load(file, mmap=True) for file in files], vision.tagger, epochs, start).save(out)
    shutil.rmtree(folder)
    return out


class Examples:
    """The garments of some shards. The tokens stay on disk."""

    def __init__(self, shards: Sequence[Shard], network: PoolingNetwork) -> None:
        self.tokens = [shard["tokens"][view] for shard in shards for view in shard["view"].tolist()]
        self.kinds = network.kinds([name for shard in shards for name in shard["category"]])
        self.kind, self.product, self.shop, self.target, self.coverage, self.summary = (
            torch.cat([shard[name] for shard in shards])
            for name in ("kind", "product", "shop", "target", "coverage", "summary")
        )

    def pooled(self, network: PoolingNetwork, rows: Tensor) -> Tensor:
        tokens, kinds = torch.stack([self.tokens[row] for row in rows.tolist()]), self.kinds[rows]
        if network.training:
            kinds[torch.rand(len(rows)) < UNNAMED, 1] = len(network.categories)
        return network.forward(tokens.float(), Regions(self.coverage[rows], self.summary[rows]), kinds)


class Objective(nn.Module):
    """Be near the product shot's vector, be nearer to it than to any other product's, and get its tags."""

    def __init__(self, examples: Examples, network: PoolingNetwork, tagger: Tagger) -> None:
        super().__init__()
        self.examples, self.mean = examples, examples.target[examples.shop == 0].mean(0)
        variances, axes = torch.linalg.eigh(torch.cov(examples.target.T))
        deviations = (variances + 0.1 * variances.mean()).sqrt()
        self.whiten = axes / deviations
        # Half whitened: the faint directions tell similar products apart, but are the hardest to predict.
        self.scales = (deviations * (variances / deviations).mean()).sqrt()
        self.axes = axes
        products, self.answers = examples.product.unique(return_inverse=True)
        self.shots = torch.zeros(len(products), WIDTH).index_put((self.answers,), examples.target)
        self.whitened_shots = functional.normalize((self.shots - self.mean) @ self.whiten)
        # Each catalogue's studio moves its vectors. The network gives those of the pairs' studio.
        self.studios = nn.Embedding(int(examples.shop.max()) + 1, WIDTH, padding_idx=0)
        nn.init.zeros_(self.studios.weight)
        self.tags = TagLoss(tagger, network.categories)

    def forward(self, pooled: Tensor, rows: Tensor) -> Losses:
        shops, targets, answers = self.examples.shop[rows], self.examples.target[rows], self.answers[rows]
        pooled = pooled + 0.02 * self.studios(shops)
        unit = functional.normalize(pooled)
        whitened = functional.normalize((pooled - self.mean) @ self.whiten) @ self.whitened_shots.T
        losses = {
            "distance": (((pooled - targets) @ self.axes / self.scales).square().mean(1) + 1e-3).sqrt(),
            "whitened": functional.cross_entropy(whitened / 0.05, answers, reduction="none"),
            "cosine": functional.cross_entropy(unit @ self.shots.T / 0.01, answers, reduction="none"),
            "tags": self.tags(unit, targets, self.examples.kinds[rows, 1]),
        }
        weights = torch.where(shops > 0, CUT_OUT_WEIGHT, 1)
        return {name: LOSS_WEIGHTS[name] * (weights * loss).mean() for name, loss in losses.items()}


class TagLoss:
    """The cross-entropy between the tagger's answers for the product shot and for the estimate."""

    def __init__(self, tagger: Tagger, categories: Sequence[str]) -> None:
        heads, names = list(tagger.heads.values()), [*categories, None]
        self.sizes = [len(head.values) for head in heads]
        self.weight = torch.from_numpy(np.concatenate([head.weight for head in heads]))
        biases = [
            np.concatenate([head.logits(np.zeros(WIDTH, np.float32), name) for head in heads])
            for name in names
        ]
        self.biases = torch.from_numpy(np.stack(biases))
        asked = torch.tensor([[head.suits(name) for head in heads] for name in names])
        self.asked = asked.repeat_interleave(torch.tensor(self.sizes), 1)

    def __call__(self, estimates: Tensor, targets: Tensor, categories: Tensor) -> Tensor:
        logits = torch.stack([estimates, targets]) @ self.weight.T + self.biases[categories]
        estimated, true = torch.cat([one.log_softmax(2) for one in logits.split(self.sizes, 2)], 2)
        return -torch.sum(true.exp() * estimated * self.asked[categories], 1)


def fit_pooling(
    shards: Sequence[Shard], tagger: Tagger, epochs: int, start: PoolingNetwork | None
) -> PoolingNetwork:
    torch.manual_seed(0)
    network = (start or PoolingNetwork()).train()
    held_out = HELD_OUT_SHARDS if len(shards) > 2 * HELD_OUT_SHARDS else 0
    examples = Examples(shards[held_out:], network)
    objective = Objective(examples, network, tagger)
    if not start:
        network.mean[:], network.unwhiten[:] = objective.mean, (objective.axes * objective.scales).T
    learnt = [one for one in (*network.parameters(), *objective.parameters()) if one.requires_grad]
    large, small = (
        [one for one in learnt if (one.ndim == 2 and len(one) >= WIDTH) == is_large]
        for is_large in (True, False)
    )
    rate = RATE / 2 if start else RATE
    groups = [{"params": large, "weight_decay": 0.1}, {"params": small, "lr": 3 * rate}]
    optimiser = torch.optim.AdamW(groups, rate, fused=True)
    size = min(BATCH, len(examples.tokens))
    order = torch.cat([torch.randperm(len(examples.tokens)) for _ in range(epochs)])
    batches = order[: len(order) // size * size].view(-1, size)
    losses = (objective(examples.pooled(network, rows), rows) for rows in batches)
    for done, last in optimise(losses, [optimiser], range(len(batches)), max_norm=math.inf):
        if done % 200 == 0:
            values = ", ".join(f"{name} {loss.item():.2f}" for name, loss in last.items())
            log.info("step %d of %d: %s", done, len(batches), values)
    if held_out:
        _log_recall(network.eval(), shards[:held_out])
    return network.eval()


@torch.no_grad()
def _log_recall(network: PoolingNetwork, shards: Sequence[Shard]) -> None:
    """Of the first shards, whose pairs are numbered from 0."""
    examples, shots = Examples(shards, network), torch.cat([shard["shots"] for shard in shards])
    for name, kind in (("studio photos", STUDIO), ("street collages", STREET)):
        (rows,) = torch.where((examples.kind == kind) & (examples.shop == 0))
        found = (examples.pooled(network, rows) @ shots.T).argmax(1) == examples.product[rows]
        log.info("held-out %s: recall at 1 among %d products is %.3f", name, len(shots), found.float().mean())
