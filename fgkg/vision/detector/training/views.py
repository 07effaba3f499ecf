"""Augmented pictures with their backbone features, computed once and kept on disk."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batch, Batches, Canvas, importance
from fgkg.vision.detector.training.samples import Sample
from fgkg.vision.runtime.runner import Runner

CLOSE_SHAPES = ((644, 280), (560, 308), (448, 392), (364, 476))
WHOLE_SHAPES = ((336, 224), (336, 224), (336, 224), (252, 364), (476, 168))
View = dict[str, torch.Tensor]


class BackboneNetwork(DetectorNetwork):
    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return (self.backbone_maps(pixels),)


class Views:
    """Each person up close, more often if important; then some groups up close, and whole pictures."""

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

    def cached(self, number: int, backbone: Runner, folder: Path) -> View:
        """About 2 MB, mapped from disk, so that a run resumes and memory stays flat."""
        path = folder / f"{number}.pt"
        if not path.exists():
            arrays = self.batches.tensors(self.canvas(number))
            view = dict(zip(Batch._fields, map(torch.from_numpy, arrays), strict=True))
            view["maps"] = torch.from_numpy(backbone(arrays[0][None])[0][0]).half().contiguous()
            torch.save(view, path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
        return dict(torch.load(path, mmap=True, weights_only=True))

    def all(self, backbone: Runner, folder: Path, report: Callable[[str], None]) -> list[View]:
        folder.mkdir(exist_ok=True)
        views = []
        for number in range(self.count):
            views.append(self.cached(number, backbone, folder))
            if number % 100 == 99:
                report(f"features of {number + 1} of {self.count} pictures")
        return views
