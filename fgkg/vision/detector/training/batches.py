"""Augmented batches for the detector, in its two framings: whole photos, and a person up close.

OpenCV rather than torchvision's transforms, which take 37 ms to warp and recolour a picture against 1.6 ms.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from fgkg.vision.detector.training.samples import UNLABELLED, WEARER, Sample, Target
from fgkg.vision.runtime.runner import Pixels

CLOSE_SHAPES = ((700, 224), (616, 252), (560, 280), (504, 308), (448, 336), (420, 364), (336, 448))
WHOLE_SHAPES = ((336, 224), (308, 252), (252, 308), (280, 280), (252, 168), (224, 168), (196, 196))
MAX_TARGETS = (20, 48, 4)
"""Per picture, for garments, parts and wearers."""
Span = tuple[int, int]


class Batch(NamedTuple):
    pixels: Tensor
    boxes: Tensor
    """[batch, sum(MAX_TARGETS), 4]; the next four follow the same targets."""
    classes: Tensor
    """-1 for padding and for ignored targets."""
    tolerated: Tensor
    """[batch, targets, classes]: the classes that are not penalised inside the box.

    Those of a coarse target, which are its choices, include its own class.
    """
    instance: Tensor
    """Its value in `instances`, or 0 if it has no mask."""
    labelled: Tensor
    """[batch, classes]"""
    instances: Tensor
    parsing: Tensor
    """Both at the prototypes' size."""


class Canvas:
    """A picture that samples are pasted on, with their targets."""

    def __init__(self, height: int, width: int, random: np.random.Generator) -> None:
        self.height, self.width, self.random = height, width, random
        self.pixels = np.full((height, width, 3), random.integers(90, 256), np.uint8)
        self.instances = np.zeros((height, width), np.uint8)
        self.parsing = np.full((height, width), UNLABELLED, np.uint8)
        self.targets: list[Target] = []
        self.labelled: frozenset[str] | None = None

    def paste(
        self, sample: Sample, columns: tuple[float, float], close: bool, zoom: float, cut_out: bool = False
    ) -> None:
        """Fits the photo, or its wearer if `close`, between two shares of the width."""
        (pixels, instances, reduction), random = sample.load(), self.random
        focus = np.array([0.0, 0, *pixels.shape[1::-1]])
        if close and sample.targets:
            focus = reduction * np.array(sample.targets[-1].box)
            focus += np.tile(focus[2:] - focus[:2], 2) * [-0.12, -0.14, 0.12, 0.05]
        start, end = (int(share * self.width) for share in columns)
        room, size = np.array([end - start, self.height]), focus[2:] - focus[:2]
        fit = (room / size).max() if sample.kind == "background" else (room / size).min()
        scale = min(fit * zoom, 4) * np.exp(random.normal(0, 0.04, 2))
        slack = np.abs(room - scale * size) / 2 + 0.02 * room
        centre = [(start + end) / 2, self.height / 2] + random.uniform(-1, 1, 2) * slack
        tilt = 0.15 if cut_out and sample.kind == "product" else 0.06
        angle = random.normal(0, tilt) * (random.random() < 0.35)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn @ np.diag(scale * [random.choice([-1, 1]), 1])
        matrix = np.column_stack([linear, centre - linear @ (focus[:2] + focus[2:]) / 2])
        window = (0, self.width) if cut_out else (start, end)
        self._draw(sample, (pixels, instances), matrix, window, cut_out)
        matrix[:, :2] *= reduction
        self.targets += [_moved(target, matrix, window, self.height) for target in sample.targets]
        self.labelled = sample.labelled if self.labelled is None else self.labelled & sample.labelled

    def _draw(
        self, sample: Sample, layers: tuple[Pixels, Pixels], matrix: np.ndarray, window: Span, cut_out: bool
    ) -> None:
        pixels, instances = layers
        # OpenCV counts from pixels' centres, and boxes from their corners.
        matrix = np.column_stack([matrix[:, :2], matrix[:, 2] + matrix[:, :2].sum(1) / 2 - 0.5])
        size = (self.width, self.height)

        def warped(labels: Pixels | None, fill: int) -> Pixels:
            if labels is None:
                return np.full(size[::-1], fill, np.uint8)
            return np.asarray(cv2.warpAffine(labels, matrix, size, flags=cv2.INTER_NEAREST, borderValue=fill))

        shrink = 1 / np.sqrt(abs(np.linalg.det(matrix[:, :2])))
        source = cv2.GaussianBlur(pixels, (0, 0), 0.4 * shrink) if shrink > 1.4 else pixels
        pixels = cv2.warpAffine(source, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        instances, parsing = warped(instances, 0), warped(sample.parsing, UNLABELLED)
        if cut_out:
            shown = (instances > 0) | ((parsing > 0) & (parsing != UNLABELLED))
        else:
            shown = warped(np.ones(source.shape[:2], np.uint8), int(sample.kind == "product")) > 0
            shown[:, : window[0]] = shown[:, window[1] :] = False
        cv2.copyTo(_recoloured(pixels, self.random), shown.view(np.uint8), self.pixels)
        np.copyto(self.instances, (instances + min(len(self.targets), 200)) * (instances > 0), where=shown)
        np.copyto(self.parsing, parsing, where=shown)


def _moved(target: Target, matrix: np.ndarray, window: Span, height: int) -> Target:
    box = np.array(target.box)
    centre = matrix @ [*(box[:2] + box[2:]) / 2, 1]
    # A turned garment reaches about as far as the ellipse in its box, not as the box's corners.
    reach = np.linalg.norm(matrix[:, :2] * (box[2:] - box[:2]) / 2, axis=1)
    low, high = np.clip([centre - reach, centre + reach], [window[0], 0], [window[1], height])
    too_little = (high - low).prod() < 0.3 * 4 * reach.prod() or (high - low).max() < 5
    cut_off = too_little and (target.names != (WEARER,) or (high - low).min() < 30)
    return replace(target, box=(low[0], low[1], high[0], high[1]), ignored=bool(target.ignored or cut_off))


def _recoloured(pixels: Pixels, random: np.random.Generator) -> Pixels:
    if random.random() < 0.15:
        return pixels
    grey = np.full((3, 3), 1 / 3)
    hue = random.uniform(-np.pi, np.pi) if random.random() < 0.15 else random.normal(0, 0.12)
    spin = np.cos(hue) * (np.eye(3) - grey) + np.sin(hue) * np.cross(np.eye(3), np.ones(3)) / np.sqrt(3)
    saturation = 0 if random.random() < 0.05 else random.uniform(0.6, 1.4)
    contrast = random.uniform(0.7, 1.25)
    shift = 128 * (1 - contrast) + random.normal(0, 14) + random.normal(0, 3, 3)
    matrix = np.column_stack([contrast * (grey + saturation * spin), shift])
    pixels = np.asarray(cv2.transform(pixels, matrix))
    effect = random.random()
    if effect < 0.1:
        return np.asarray(cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.3)))
    if effect < 0.4:
        sharpen = random.uniform(0.2, 1)
        noise_band = random.normal(0, random.uniform(0, 6), (28, pixels.shape[1], 1))
        noise = np.tile(noise_band, (len(pixels) // 28, 1, 3))
        pixels = np.asarray(cv2.addWeighted(pixels, 1 + sharpen, cv2.blur(pixels, (3, 3)), -sharpen, 0))
        return np.asarray(cv2.add(pixels, noise.astype(np.int16), dtype=cv2.CV_8U))
    return pixels


class Batches(Dataset[Batch]):
    """Batch `step` depends on the seed and the step alone, so a run resumes where it stopped."""

    def __init__(
        self, samples: Sequence[Sample], garments: Sequence[str], parts: Sequence[str], size: int, seed: int
    ) -> None:
        self.samples, self.size, self.seed = samples, size, seed
        kinds = (garments, parts, [WEARER])
        self.index = {name: index for index, name in enumerate(name for names in kinds for name in names)}
        self.kind_of = {name: kind for kind, names in enumerate(kinds) for name in names}
        self.pools: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            self.pools[sample.kind].append(sample)
            if sample.kind == "street":
                self.pools[f"from {sample.source}"].append(sample)
        # A category that only a catalogue has would get no negative examples, and be found everywhere.
        shown = {target.names[0] for sample in samples for target in sample.targets}
        self.always_labelled = shown.difference(*(sample.labelled for sample in samples))
        self.cumulative = {name: np.cumsum(importance(pool)) for name, pool in self.pools.items()}

    def __getitem__(self, step: int) -> Batch:
        cv2.setNumThreads(0)
        random = np.random.default_rng([self.seed, step])
        close = step % 4 != 3 and "street" in self.pools
        shapes = CLOSE_SHAPES if close else WHOLE_SHAPES
        shape = shapes[random.integers(len(shapes))]
        count = self.size * (1 if close else 3)
        rows = [self.arrays(self.picture(Canvas(*shape, random), close)) for _ in range(count)]
        return Batch(*default_collate(rows))

    def _pick(self, pool: str, random: np.random.Generator) -> Sample:
        cumulative = self.cumulative[pool]
        return self.pools[pool][int(np.searchsorted(cumulative, random.random() * cumulative[-1]))]

    def picture(self, canvas: Canvas, close: bool) -> Canvas:
        random = canvas.random
        shares = {"street": 0.95, "product": 0.03} if close else {"street": 0.2, "product": 0.68}
        shares = {kind: share for kind, share in shares.items() if kind in self.pools}
        if "background" in self.pools:
            shares["background"] = 0.02 if close else 0.12
        kind = random.choice(list(shares), p=np.array(list(shares.values())) / sum(shares.values()))
        sample = self._pick(kind, random)
        if kind == "street":
            self._people(canvas, sample, close)
        elif kind == "product":
            self._products(canvas, sample)
        else:
            canvas.paste(sample, (0, 1), False, random.uniform(1, 1.4))
        return canvas

    def scene(self, canvas: Canvas) -> Canvas:
        """For the locator: a group, a person far off or cut by the frame, or any other whole picture."""
        random = canvas.random
        if "street" not in self.pools or random.random() < 0.2:
            return self.picture(canvas, close=False)
        sample = self._pick("street", random)
        if random.random() < 0.5:
            self._people(canvas, sample, close=random.random() < 0.5)
            return canvas
        if "background" in self.pools:
            canvas.paste(self._pick("background", random), (0, 1), False, 1.05)
        canvas.paste(sample, (0, 1), True, random.uniform(0.25, 0.8), cut_out=sample.parsing is not None)
        return canvas

    def _people(self, canvas: Canvas, sample: Sample, close: bool) -> None:
        random = canvas.random
        count = 1
        if canvas.width > 0.7 * canvas.height and random.random() < 0.5:
            count = 2 + (canvas.width > canvas.height and random.random() < 0.35)
        close = close or random.random() < (0.6 if count > 1 else 0.25)
        if count == 1:
            zoom = random.uniform(1.3, 2.4) if close and random.random() < 0.13 else random.uniform(0.75, 1.2)
            canvas.paste(sample, (0, 1), close, zoom)
            return
        one_scene = sample.source == "ccp" and "background" in self.pools and random.random() < 0.6
        if one_scene:
            canvas.paste(self._pick("background", random), (0, 1), False, 1.05)
        for place in random.permutation(count):
            columns = (place / count, (place + 1) / count)
            zoom = random.uniform(0.9, 1.35) if one_scene else random.uniform(0.85, 1.15)
            canvas.paste(sample, columns, close or one_scene, zoom, cut_out=one_scene)
            sample = self._pick(f"from {sample.source}", random)

    def _products(self, canvas: Canvas, sample: Sample) -> None:
        random = canvas.random
        if not (sample.targets[0].mask and "background" in self.pools and random.random() < 0.4):
            canvas.paste(sample, (0, 1), random.random() < 0.35, random.uniform(0.85, 1.2))
            return
        canvas.paste(self._pick("background", random), (0, 1), False, random.uniform(1.05, 3))
        other = self._pick("product", random)
        if other.targets[0].mask and canvas.width > 0.8 * canvas.height:
            canvas.paste(other, (0, 0.5), True, random.uniform(0.8, 1.15), cut_out=True)
            canvas.paste(sample, (0.5, 1), True, random.uniform(0.8, 1.15), cut_out=True)
        else:
            canvas.paste(sample, (0, 1), True, random.uniform(0.7, 1.3), cut_out=True)

    def arrays(self, canvas: Canvas) -> tuple[np.ndarray, ...]:
        total = sum(MAX_TARGETS)
        boxes, classes = np.zeros((total, 4), np.float32), np.full(total, -1)
        tolerated, instance = np.zeros((total, len(self.index)), bool), np.zeros(total, np.uint8)
        free = [list(slots) for slots in np.split(np.arange(total), np.cumsum(MAX_TARGETS)[:-1])]
        for number, target in enumerate(canvas.targets, 1):
            x1, y1, x2, y2 = target.box
            slots = free[self.kind_of[target.names[0]]]
            if slots and x2 > x1 and y2 > y1:
                slot = slots.pop(0)
                boxes[slot] = target.box
                classes[slot] = -1 if target.ignored else self.index[target.names[0]]
                others = target.names if target.ignored or target.coarse else target.names[1:]
                tolerated[slot, [self.index[name] for name in others]] = True
                instance[slot] = number * (bool(target.mask) and number < 200)
        labelled = np.isin(list(self.index), [*self.always_labelled, *(canvas.labelled or ())])
        size = (canvas.width * 2 // 7, canvas.height * 2 // 7)
        shrink = partial(cv2.resize, dsize=size, interpolation=cv2.INTER_NEAREST_EXACT)
        maps = shrink(canvas.instances), shrink(canvas.parsing)
        return canvas.pixels, boxes, classes, tolerated, instance, labelled, *maps


def importance(pool: Sequence[Sample]) -> np.ndarray:
    """Each sample's weight, at least 1: higher if it has a rare category, parts or masks."""
    names = [{target.names[0] for target in sample.targets} for sample in pool]
    counts = Counter(name for present in names for name in present)
    rarity = [max((0.05 * len(pool) / counts[name] for name in present), default=1) for present in names]
    detail = [2.5 if "pocket" in one.labelled else 1 if one.parsing is None else 1.5 for one in pool]
    return np.asarray(np.sqrt(np.clip(rarity, 1, 6)) * detail)
