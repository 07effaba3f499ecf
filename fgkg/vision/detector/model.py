"""Finds garments in two looks: the whole picture, small; then the people in it, up close."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.special import expit

from fgkg.domain.geometry import box_coverage
from fgkg.domain.ontology import slot_of
from fgkg.vision.crops import LIGHT_BACKDROP
from fgkg.vision.detector.decoding import Candidates, merge_rows
from fgkg.vision.detector.detections import Detection, Detections, Floats
from fgkg.vision.detector.network import FEATURES, DetectorNetwork
from fgkg.vision.detector.ownership import OwnershipModel, Regions
from fgkg.vision.options import Runtime
from fgkg.vision.runtime.dino import PATCH
from fgkg.vision.runtime.runner import Network, Pixels, Runner, load_runner
from fgkg.weights.files import read_weights, unpack_into

STEP = 2 * PATCH
WHOLE_PATCHES = 384
CLOSE_PATCHES = 1000
MAX_ENLARGEMENT = 1.7
WEARER_SCORE = 0.25
LONE_WEARER_SCORE = 0.42
"""In a product shot, a dress on an invisible mannequin has a person's shape."""
SURE_GARMENT = 0.3
MIN_SCORE = 0.002
UNCALIBRATED = {"weights": [1.0, 0, 0, 0, 0], "bias": 0.0, "threshold": 0.4}


@dataclass(frozen=True)
class Look:
    """The network's merged output for one window of a picture. Boxes are in the input's pixels."""

    window: Floats
    size_wh: tuple[int, int]
    garments: Candidates
    parts: Candidates
    wearers: Floats
    prototypes: Floats

    def in_picture(self, boxes: Floats) -> Floats:
        """As shares of the whole picture."""
        shares = (boxes / np.tile(self.size_wh, 2)).clip(0, 1)
        corner, extent = self.window[:2], self.window[2:] - self.window[:2]
        return np.asarray(np.tile(corner, 2) + shares * np.tile(extent, 2), np.float32)


def window_pixels(picture: Image.Image, window: Floats, patches: int) -> Pixels:
    """The window at about `patches` patches. Sides come in few sizes, so that a GPU can batch them."""
    box = window * np.tile(picture.size, 2)
    width, height = box[2:] - box[:2]
    area = np.clip(width * height * MAX_ENLARGEMENT**2 / PATCH**2, WHOLE_PATCHES, patches) / 4
    columns = int(np.clip(round(np.sqrt(area * width / height)), 5, area // 5))
    size = (
        columns * STEP,
        int(np.clip(round(area / columns), 5, max(5, 1.3 * columns * height / width))) * STEP,
    )
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC, tuple(box.tolist()), reducing_gap=3))


def close_window(wearers: Floats, size_wh: tuple[int, int]) -> Floats:
    """Around all the wearers, with room for what the first look missed, such as a hat or a bag."""
    low, high = wearers[:, :2].min(0), wearers[:, 2:].max(0)
    width, height = np.median(wearers[:, 2:] - wearers[:, :2], axis=0)
    height_as_width = height * size_wh[1] / size_wh[0]
    side = max(0.14 * width, (0.38 * height_as_width - (high[0] - low[0])) / 2)
    return (
        np.concatenate([low - [side, 0.17 * height], np.add(high, [side, 0.07 * height])])
        .clip(0, 1)
        .astype(np.float32)
    )


class Detector:
    def __init__(self, weights: Path, device: str = "auto", runtime: Runtime = "int8") -> None:
        self.device, self.runtime = device, runtime
        self.network = Network("detector", lambda: DetectorNetwork.load(weights), weights, STEP)
        tensors, self.settings = read_weights(weights, "detector", prefix="ownership.")
        self.garments: list[str] = self.settings["garments"]
        self.parts: list[str] = self.settings["parts"]
        self.ownership = OwnershipModel(len(self.parts), len(self.garments), FEATURES)
        unpack_into(self.ownership, tensors, {}, weights)
        slots = np.array([slot_of(name) for name in self.garments])
        self.alike = (slots[:, None] == slots) & (slots != "accessory")

    @cached_property
    def runner(self) -> Runner:
        return load_runner(self.network, self.device, self.runtime)

    @property
    def thresholds(self) -> tuple[float, float]:
        return self._calibration("garment")["threshold"], self._calibration("part")["threshold"]

    def detect(self, pictures: Sequence[Image.Image]) -> list[Detections]:
        return [self.interpret(look) for look in self.look(pictures)]

    def glance(self, pictures: Sequence[Image.Image]) -> list[Look]:
        return self._run(pictures, [np.array([0, 0, 1, 1], np.float32)] * len(pictures), WHOLE_PATCHES)

    def look(self, pictures: Sequence[Image.Image]) -> list[Look]:
        looks = self.glance(pictures)
        peopled = [index for index, look in enumerate(looks) if len(look.wearers)]
        windows = [close_window(looks[i].in_picture(looks[i].wearers), pictures[i].size) for i in peopled]
        closer = self._run([pictures[index] for index in peopled], windows, CLOSE_PATCHES)
        for index, look in zip(peopled, closer, strict=True):
            looks[index] = _with_everyone(look, looks[index])
        return looks

    def _run(self, pictures: Sequence[Image.Image], windows: Sequence[Floats], patches: int) -> list[Look]:
        inputs = [window_pixels(*pair, patches) for pair in zip(pictures, windows, strict=True)]
        by_shape = defaultdict(list)
        for index, pixels in enumerate(inputs):
            by_shape[pixels.shape].append(index)
        looks = {}
        for (height, width, _), indices in by_shape.items():
            outputs = self.runner(np.stack([inputs[index] for index in indices]))
            for index, garments, parts, wearers, prototypes in zip(indices, *outputs, strict=True):
                found = merge_rows(garments, len(self.garments), self.alike)
                lone = patches == WHOLE_PATCHES and _like_a_product_shot(inputs[index], found)
                looks[index] = Look(
                    windows[index],
                    (width, height),
                    found,
                    merge_rows(parts, len(self.parts)),
                    _wearer_boxes(merge_rows(wearers, 1), LONE_WEARER_SCORE if lone else WEARER_SCORE),
                    prototypes,
                )
        return [looks[index] for index in range(len(inputs))]

    def interpret(self, look: Look) -> Detections:
        garments, parts = (
            [
                Detection(box, _probabilities(scores, chance, names))
                for box, scores, chance in zip(
                    look.in_picture(found.boxes), found.scores, chances, strict=True
                )
            ]
            for kind, found, names in (
                ("garment", look.garments, self.garments),
                ("part", look.parts, self.parts),
            )
            for chances in [self._chances(kind, found)]
        )
        with torch.inference_mode():
            owners = self.ownership(_regions(look.parts), _regions(look.garments)).numpy()
        garment_order, part_order = _likely(garments), _likely(parts)
        for index in garment_order:
            garments[index].mask = np.tensordot(look.garments.features[index, FEATURES:], look.prototypes, 1)
        for index in part_order:
            parts[index].owners = owners[index, garment_order]
        return Detections(
            [garments[index] for index in garment_order],
            [parts[index] for index in part_order],
            list(look.in_picture(look.wearers)),
            look.window,
        )

    def _calibration(self, kind: str) -> dict[str, Any]:
        return dict(self.settings.get("calibration", {}).get(kind, UNCALIBRATED))

    def _chances(self, kind: str, found: Candidates) -> Floats:
        calibration = self._calibration(kind)
        names = self.garments if kind == "garment" else self.parts
        offsets = np.array([calibration.get("offsets", {}).get(name, 0) for name in names])
        logits = (
            found.evidence @ calibration["weights"] + calibration["bias"] + offsets[found.scores.argmax(1)]
        )
        return np.asarray(expit(logits), np.float32)


def _with_everyone(close: Look, glance: Look) -> Look:
    """Up close, one person of a group may score too low; the first look then says who is there."""
    if not 0 < len(close.wearers) < len(glance.wearers):
        return close
    corner, extent = np.tile(close.window[:2], 2), np.tile(close.window[2:] - close.window[:2], 2)
    shares = (glance.in_picture(glance.wearers) - corner) / extent
    return replace(close, wearers=shares * np.tile(close.size_wh, 2))


def _like_a_product_shot(pixels: Pixels, garments: Candidates) -> bool:
    """One garment, between light edges."""
    sure = np.count_nonzero(garments.scores.max(1) > SURE_GARMENT)
    return bool(sure == 1 and np.quantile(pixels[:, [0, -1]], 0.15) > LIGHT_BACKDROP)


def _wearer_boxes(found: Candidates, least: float) -> Floats:
    """Without those that lie inside a surer one, as half a person does."""
    boxes = found.boxes[found.scores[:, 0] > least]
    covered = box_coverage(boxes, boxes)
    return boxes[~np.tril(np.maximum(covered, covered.T) > 0.8, -1).any(1)]


def _probabilities(scores: NDArray[np.float32], chance: float, names: Sequence[str]) -> dict[str, float]:
    """The best class has the calibrated chance; the runners-up share, at most, what that leaves."""
    best, *others = np.argsort(-scores)[:4]
    rest = scores[others] * chance / scores[best]
    rest *= min(1, (1 - chance) / max(rest.sum(), 1e-9))
    runners_up = {names[index]: float(p) for index, p in zip(others, rest, strict=True) if p >= MIN_SCORE}
    return {names[best]: float(chance)} | runners_up


def _likely(found: Sequence[Detection]) -> list[int]:
    indices = [index for index, one in enumerate(found) if one.score >= MIN_SCORE]
    return sorted(indices, key=lambda index: -found[index].score)


def _regions(found: Candidates) -> Regions:
    arrays = (found.boxes, found.scores.argmax(1), found.features[:, :FEATURES])
    return Regions(*(torch.from_numpy(array) for array in arrays))
