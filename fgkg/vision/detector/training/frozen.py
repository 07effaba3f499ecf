"""A fixed set of augmented pictures with their backbone features, on which a CPU can train the heads."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import default_collate

from fgkg.domain.files import atomic_write
from fgkg.domain.scene import Box
from fgkg.vision.detector.training.batches import Batch, Batches, Canvas, importance
from fgkg.vision.runtime.runner import Runner

CLOSE_SHAPES = ((700, 224), (616, 252), (560, 280), (448, 336), (364, 420))
WHOLE_SHAPES = ((336, 224), (224, 168), (252, 308), (224, 168), (196, 196))
CachedPicture = dict[str, torch.Tensor]
"""One picture's fields of a `Batch`, and its backbone features as bytes: "maps" times "step" plus "low"."""


def cached_pictures(batches: Batches, backbone: Runner, folder: Path) -> Iterator[CachedPicture]:
    """Each person up close, as often as its `importance`; then groups up close; then whole photos.

    Each takes about 1.4 MB in `folder` and is memory-mapped, so a run resumes and memory stays flat.
    """
    folder.mkdir(exist_ok=True)
    people = [sample for sample in batches.samples if sample.kind == "street" and sample.targets]
    repeated = np.arange(len(people)).repeat(importance(people).round().astype(int))
    shapes = [_close_shape(people[index].targets[-1].box) for index in repeated]
    shapes += [CLOSE_SHAPES[-1]] * (len(people) // 16)
    shapes += islice(cycle(WHOLE_SHAPES), max(len(people) // 2, len(batches.samples) // 3))
    for number, shape in enumerate(shapes):
        path = folder / f"{number}.pt"
        if not path.exists():
            canvas = Canvas(*shape, np.random.default_rng([batches.seed, number]))
            if number < len(repeated):
                canvas.paste(people[repeated[number]], (0, 1), True, canvas.random.uniform(0.92, 1.2))
            else:
                batches.picture(canvas, close=shape in CLOSE_SHAPES)
            picture = dict(zip(Batch._fields, map(torch.from_numpy, batches.arrays(canvas)), strict=True))
            maps = torch.from_numpy(backbone(canvas.pixels[None])[0][0]).permute(1, 2, 0)
            low, high = maps.flatten(0, 1).aminmax(dim=0)
            step = (high - low).clamp(min=1e-6) / 255
            picture |= {"maps": ((maps - low) / step).round().byte().contiguous(), "low": low, "step": step}
            with atomic_write(path) as draft:
                torch.save(picture, draft)
        yield torch.load(path, mmap=True, weights_only=True)
        if number % 100 == 99:
            logging.getLogger(__name__).info("features of %d of %d pictures", number + 1, len(shapes))


def _close_shape(wearer: Box) -> tuple[int, int]:
    slimness = (wearer[3] - wearer[1] + 1) / (wearer[2] - wearer[0] + 1)
    return min(CLOSE_SHAPES, key=lambda shape: abs(np.log(shape[0] / shape[1] / slimness)))


def shuffled(pictures: Sequence[CachedPicture], batch_size: int, seed: int) -> Iterator[list[CachedPicture]]:
    """Endless batches, each of one shape. A partly labelled one is left out of a third of the epochs."""
    for epoch in count():
        random = np.random.default_rng([seed, epoch])
        by_shape = defaultdict(list)
        for index in random.permutation(len(pictures)).tolist():
            if pictures[index]["labelled"].all() or random.random() < 2 / 3:
                by_shape[pictures[index]["pixels"].shape[:2]].append(pictures[index])
        batches = [
            group[start : start + size]
            for shape, group in by_shape.items()
            for size in [batch_size * (1 if shape in CLOSE_SHAPES else 2)]
            for start in range(0, len(group), size)
        ]
        yield from (batches[index] for index in random.permutation(len(batches)))


def augmented(pictures: list[CachedPicture]) -> tuple[Batch, torch.Tensor]:
    """A batch and its features. Half are mirrored: mirrored features are close to a mirrored picture's."""
    fields = default_collate(pictures)
    maps, low, step = (fields.pop(name) for name in ("maps", "low", "step"))
    batch = Batch(**fields)
    if torch.rand(()) < 0.5:
        maps = maps.flip(2)
        batch = batch._replace(
            pixels=batch.pixels.flip(2),
            instances=batch.instances.flip(2),
            parsing=batch.parsing.flip(2),
            boxes=batch.boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1])
            + torch.tensor([1, 0, 1, 0]) * batch.pixels.shape[2],
        )
    kept = torch.nn.functional.dropout(torch.ones_like(low), 0.1)
    low, step = ((one * kept)[:, None, None] for one in (low, step))
    return batch, maps.float().mul_(step).add_(low).permute(0, 3, 1, 2)
