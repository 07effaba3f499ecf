"""Finds garments in two passes: the whole picture, small; then the people in it, up close."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.special import expit

from fgkg.domain.ontology import slot_of
from fgkg.vision.backdrops import LIGHT_BACKDROP
from fgkg.vision.detector.decoding import Candidates, merge_rows
from fgkg.vision.detector.detections import WHOLE_PICTURE, Detection, Detections, Floats
from fgkg.vision.detector.matching import box_nesting
from fgkg.vision.detector.ownership import FEATURES, OwnershipModel, Regions
from fgkg.vision.options import Runtime
from fgkg.vision.runtime.dino import PATCH
from fgkg.vision.runtime.runner import Network, Pixels
from fgkg.weights.files import read_weights, unpack_into

STEP = 2 * PATCH
WHOLE_PATCHES = 384
CLOSE_PATCHES = 1000
MAX_ENLARGEMENT = 1.7
WEARER_SCORE = 0.25
LONE_WEARER_SCORE = 0.42
"""Higher, because in a product shot a dress on an invisible mannequin has a person's shape."""
SURE_GARMENT = 0.3
MIN_SCORE = 0.002
UNCALIBRATED: dict[str, Any] = {"weights": [1.0, 0, 0, 0, 0], "bias": 0.0, "threshold": 0.4}


@dataclass
class WindowOutput:
    """The network's merged output for one window of a picture."""

    window: Floats
    size_wh: tuple[int, int]
    garments: Candidates
    parts: Candidates
    """Their boxes are in the input's pixels."""
    prototypes: Floats
    wearers: Floats = field(init=False)
    """In shares of the whole picture."""

    def in_picture(self, boxes: Floats) -> Floats:
        """The boxes as shares of the whole picture."""
        shares = (boxes / np.tile(self.size_wh, 2)).clip(0, 1)
        corner, extent = self.window[:2], self.window[2:] - self.window[:2]
        return np.asarray(np.tile(corner, 2) + shares * np.tile(extent, 2), np.float32)


def window_pixels(picture: Image.Image, window: Floats, patches: int) -> Pixels:
    """The window at about `patches` patches. Sides come in few sizes, so that a GPU can batch them."""
    box = window * np.tile(picture.size, 2)
    width, height = box[2:] - box[:2]
    area = np.clip(width * height * MAX_ENLARGEMENT**2 / PATCH**2, WHOLE_PATCHES, patches) / 4
    columns = int(np.clip(round(np.sqrt(area * width / height)), 5, area // 5))
    rows = int(np.clip(round(area / columns), 5, max(5, 1.3 * columns * height / width)))
    size = (columns * STEP, rows * STEP)
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC, tuple(box.tolist()), reducing_gap=3))


def close_window(wearers: Floats, size_wh: tuple[int, int]) -> Floats:
    """A window around all the wearers, with room for what the first pass missed, such as a hat or a bag."""
    low, high = wearers[:, :2].min(0), wearers[:, 2:].max(0)
    width, height = np.median(wearers[:, 2:] - wearers[:, :2], axis=0)
    height_as_width = height * size_wh[1] / size_wh[0]
    side = max(0.14 * width, (0.38 * height_as_width - (high[0] - low[0])) / 2)
    window = np.concatenate([low - [side, 0.17 * height], np.add(high, [side, 0.07 * height])])
    return window.clip(0, 1).astype(np.float32)


def _load_network(weights: Path) -> torch.nn.Module:
    # Imported here because torchvision takes two seconds to import, and a compiled network does not need it.
    from fgkg.vision.detector.network import DetectorNetwork

    return DetectorNetwork.load(weights)


class Detector:
    def __init__(self, weights: Path, device: str = "auto", runtime: Runtime = "int8") -> None:
        self.runner = Network(
            "fgkg.vision.detector.network", lambda: _load_network(weights), weights, STEP, device, runtime
        )
        tensors, settings = read_weights(weights, "detector", prefix="ownership.")
        self.garments: list[str] = settings["garments"]
        self.parts: list[str] = settings["parts"]
        self.ownership = OwnershipModel(len(self.parts), len(self.garments))
        unpack_into(self.ownership, tensors, {}, weights)
        slots = np.array([slot_of(name) for name in self.garments])
        self.alike = (slots[:, None] == slots) & (slots != "accessory")
        self.calibration = {"garment": UNCALIBRATED, "part": UNCALIBRATED} | settings.get("calibration", {})
        self.thresholds = self.calibration["garment"]["threshold"], self.calibration["part"]["threshold"]
        """The minimum score at which a garment, and a part, is written."""

    def detect(self, pictures: Sequence[Image.Image], close_up: bool = True) -> list[Detections]:
        return list(
            map(self.interpret, self.both_passes(pictures) if close_up else self.first_pass(pictures))
        )

    def first_pass(self, pictures: Sequence[Image.Image], patches: int = WHOLE_PATCHES) -> list[WindowOutput]:
        return self._run(pictures, [WHOLE_PICTURE] * len(pictures), patches)

    def both_passes(self, pictures: Sequence[Image.Image]) -> list[WindowOutput]:
        """The close-up's output for each picture with people in it, and the first pass's for the others."""
        outputs = self.first_pass(pictures)
        wearers = {index: one.wearers for index, one in enumerate(outputs) if len(one.wearers)}
        windows = [close_window(boxes, pictures[index].size) for index, boxes in wearers.items()]
        close_ups = self._run([pictures[index] for index in wearers], windows, CLOSE_PATCHES)
        for index, close_up in zip(wearers, close_ups, strict=True):
            # Up close, one of a group may be missed.
            if 0 < len(close_up.wearers) < len(wearers[index]):
                close_up.wearers = wearers[index]
            outputs[index] = close_up
        return outputs

    def _run(
        self, pictures: Sequence[Image.Image], windows: Sequence[Floats], patches: int
    ) -> list[WindowOutput]:
        inputs = [window_pixels(*pair, patches) for pair in zip(pictures, windows, strict=True)]
        by_shape = defaultdict(list)
        for index, pixels in enumerate(inputs):
            by_shape[pixels.shape].append(index)
        merged = {}
        for (height, width, _), indices in by_shape.items():
            outputs = self.runner(np.stack([inputs[index] for index in indices]))
            for index, garments, parts, wearers, prototypes in zip(indices, *outputs, strict=True):
                garments = merge_rows(garments, len(self.garments), self.alike)
                parts = merge_rows(parts, len(self.parts))
                output = WindowOutput(windows[index], (width, height), garments, parts, prototypes)
                lone = patches == WHOLE_PATCHES and _like_a_product_shot(inputs[index], output.garments)
                boxes = _wearer_boxes(merge_rows(wearers, 1), LONE_WEARER_SCORE if lone else WEARER_SCORE)
                output.wearers = output.in_picture(boxes)
                merged[index] = output
        return [merged[index] for index in range(len(inputs))]

    def interpret(self, output: WindowOutput) -> Detections:
        """Calibrated detections, with a mask for each garment and owner logits for each part."""
        garments = self._likely(output, output.garments, self.garments, "garment")
        parts = self._likely(output, output.parts, self.parts, "part")
        with torch.inference_mode():
            owners = self.ownership(_regions(output.parts), _regions(output.garments)).numpy()
        masks = np.tensordot(output.garments.features[list(garments), FEATURES:], output.prototypes, 1)
        for garment, mask in zip(garments.values(), masks, strict=True):
            garment.mask = mask
        for index, part in parts.items():
            part.owners = owners[index, list(garments)]
        return Detections(list(garments.values()), list(parts.values()), list(output.wearers), output.window)

    def _likely(
        self, output: WindowOutput, found: Candidates, names: list[str], kind: str
    ) -> dict[int, Detection]:
        """The candidates whose calibrated score reaches `MIN_SCORE`, by their index, best first."""
        fit, boxes = self.calibration[kind], output.in_picture(found.boxes)
        offsets = np.array([fit.get("offsets", {}).get(name, 0) for name in names])
        logits = found.evidence @ fit["weights"] + fit["bias"] + offsets[found.scores.argmax(1)]
        chances = expit(logits).astype(np.float32)
        return {
            index: Detection(boxes[index], _probabilities(found.scores[index], chances[index], names))
            for index in np.argsort(-chances, kind="stable").tolist()
            if chances[index] >= MIN_SCORE
        }


def _like_a_product_shot(pixels: Pixels, garments: Candidates) -> bool:
    """Whether the picture shows one garment, and its left and right edges are light."""
    sure = np.count_nonzero(garments.scores.max(1) > SURE_GARMENT)
    return bool(sure == 1 and np.quantile(pixels[:, [0, -1]], 0.15) > LIGHT_BACKDROP)


def _wearer_boxes(found: Candidates, min_score: float) -> Floats:
    """The likely wearers, without those nested with a surer one, as half a person is."""
    boxes = found.boxes[found.scores[:, 0] > min_score]
    return boxes[~np.tril(box_nesting(boxes, boxes) > 0.8, -1).any(1)]


def _probabilities(scores: Floats, chance: float, names: Sequence[str]) -> dict[str, float]:
    """The best class has the calibrated chance; the runners-up share, at most, what that leaves."""
    best, *others = np.argsort(-scores)[:4]
    rest = scores[others] * chance / scores[best]
    rest *= min(1, (1 - chance) / max(rest.sum(), 1e-9))
    runners_up = {names[index]: float(p) for index, p in zip(others, rest, strict=True) if p >= MIN_SCORE}
    return {names[best]: float(chance)} | runners_up


def _regions(found: Candidates) -> Regions:
    arrays = (found.boxes, found.scores.argmax(1), found.features[:, :FEATURES])
    return Regions(*(torch.from_numpy(array) for array in arrays))
