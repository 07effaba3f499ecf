"""Trains the detector's heads alone, on backbone features that are computed once. A CPU is enough."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch

from fgkg.domain.files import atomic_write
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batch, Batches, Canvas, importance
from fgkg.vision.detector.training.loop import Schedule, resumable_steps
from fgkg.vision.detector.training.loss import detector_losses
from fgkg.vision.detector.training.muon import Muon
from fgkg.vision.detector.training.samples import Sample
from fgkg.vision.runtime.runner import Runner
from fgkg.vision.training import Losses

CLOSE_SHAPES = ((644, 280), (560, 308), (448, 392), (364, 476))
WHOLE_SHAPES = ((336, 224), (336, 224), (336, 224), (252, 364), (476, 168))
FIRST_AND_LAST_LAYERS = (
    "fine_pixels", "naming.1", "placing.2", "prototypes", "parsing", "ownership",
    "renaming", "moving", "meanings",
)  # fmt: skip
"""These learn with AdamW, and the hidden layers with Muon."""
CachedPicture = dict[str, torch.Tensor]
"""One picture's fields of a `Batch`, and its backbone features as "maps"."""


class BackboneNetwork(DetectorNetwork):
    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (self.backbone_maps(pixels),)


class AugmentedPictures:
    """A fixed set: each person up close, by `importance`; then groups up close; then whole photos."""

    def __init__(self, samples: Sequence[Sample], garments: Sequence[str], parts: Sequence[str], seed: int):
        self.seed, self.batches = seed, Batches(samples, garments, parts, 1, seed)
        people = [sample for sample in samples if sample.kind == "street" and sample.targets]
        repeats = importance(people).round().astype(int)
        self.people = [sample for sample, times in zip(people, repeats, strict=True) for _ in range(times)]
        self.close_count = len(self.people) + len(people) // 16
        self.count = self.close_count + max(len(people), len(samples) // 3)

    def canvas(self, number: int) -> Canvas:
        random = np.random.default_rng([self.seed, number])
        if number >= self.close_count:
            shape = WHOLE_SHAPES[random.integers(len(WHOLE_SHAPES))]
            return self.batches.picture(Canvas(*shape, random), close=False)
        if number >= len(self.people):
            return self.batches.picture(Canvas(*CLOSE_SHAPES[-1], random), close=True)
        x1, y1, x2, y2 = self.people[number].targets[-1].box
        slimness = (y2 - y1 + 1) / (x2 - x1 + 1)
        shape = min(CLOSE_SHAPES, key=lambda shape: abs(np.log(shape[0] / shape[1] / slimness)))
        canvas = Canvas(*shape, random)
        canvas.paste(self.people[number], (0, 1), True, random.uniform(0.92, 1.2))
        return canvas

    def with_features(self, backbone: Runner, folder: Path) -> Iterator[CachedPicture]:
        """Each takes about 2 MB in `folder` and is memory-mapped, so a run resumes and memory stays flat."""
        folder.mkdir(exist_ok=True)
        for number in range(self.count):
            path = folder / f"{number}.pt"
            if not path.exists():
                arrays = self.batches.tensors(self.canvas(number))
                picture = dict(zip(Batch._fields, map(torch.from_numpy, arrays), strict=True))
                picture["maps"] = torch.from_numpy(backbone(arrays[0][None])[0][0]).half().contiguous()
                with atomic_write(path) as draft:
                    torch.save(picture, draft)
            yield torch.load(path, mmap=True, weights_only=True)
            if number % 100 == 99:
                logging.getLogger(__name__).info("features of %d of %d pictures", number + 1, self.count)


def fit_heads(
    network: DetectorNetwork, pictures: Sequence[CachedPicture], schedule: Schedule, file: Path
) -> None:
    torch.manual_seed(schedule.seed)
    hidden: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for name, weight in network.train().named_parameters():
        if weight.ndim == 4:
            weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        if not name.startswith("backbone."):
            large = weight.ndim > 1 and min(weight.shape[:2]) > 16
            outer = any(part in name for part in FIRST_AND_LAST_LAYERS)
            (hidden if large and not outer else others).append(weight)

    def losses_of(steps: range) -> Iterator[Losses]:
        for batch, maps in map(_augmented, islice(_shuffled(pictures, schedule), steps.start, steps.stop)):
            yield detector_losses(network, network.dense(batch.pixels, maps), batch)

    def rate(step: int) -> float:
        return min(1, (step + 1) / 40, 1.4 * (1.01 - step / schedule.steps))

    stateful = [network, Muon(hidden, 2.5e-3), torch.optim.AdamW(others, 3e-3, (0.9, 0.99))]
    for _ in resumable_steps(losses_of, stateful, rate, schedule, len(pictures), file):
        pass


def _shuffled(pictures: Sequence[CachedPicture], schedule: Schedule) -> Iterator[list[CachedPicture]]:
    """Endless batches, each of one shape. A partly labelled picture is left out of a third of the epochs."""
    for epoch in count():
        random = np.random.default_rng([schedule.seed, epoch])
        by_shape = defaultdict(list)
        for index in random.permutation(len(pictures)):
            if pictures[index]["labelled"].all() or random.random() < 2 / 3:
                by_shape[pictures[index]["pixels"].shape[:2]].append(pictures[index])
        batches = [
            group[start : start + size]
            for shape, group in by_shape.items()
            for size in [schedule.batch_size * (1 if shape in CLOSE_SHAPES else 2)]
            for start in range(0, len(group), size)
        ]
        yield from (batches[index] for index in random.permutation(len(batches)))


def _augmented(pictures: Sequence[CachedPicture]) -> tuple[Batch, torch.Tensor]:
    """A batch and its features. Half are mirrored: mirrored features are close to a mirrored picture's."""
    batch = Batch(*(torch.stack([picture[name] for picture in pictures]) for name in Batch._fields))
    maps = torch.stack([picture["maps"] for picture in pictures])
    if torch.rand(()) < 0.5:
        maps = maps.flip(3)
        batch = batch._replace(
            pixels=batch.pixels.flip(2),
            instances=batch.instances.flip(2),
            parsing=batch.parsing.flip(2),
            boxes=batch.boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
            + torch.tensor([1, 0, 1, 0]) * batch.pixels.shape[2],
        )
    maps = maps.contiguous(memory_format=torch.channels_last).float()
    return batch, torch.nn.functional.dropout2d(maps, 0.1, inplace=True)
