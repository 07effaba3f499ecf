"""A picture's dense features, and the label logits of each cell of its feature grid."""

from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np
import torch
from PIL import Image
from skimage.feature import hog

from fgkg.coparsing.model import CoparsingModel, Floats
from fgkg.coparsing.settings import Features
from fgkg.vision.detector.detections import WHOLE_PICTURE
from fgkg.vision.detector.looks import STEP, Look
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.options import VisionOptions
from fgkg.vision.pixels import as_pixels
from fgkg.vision.runtime.dino import Dino
from fgkg.vision.runtime.runner import Network, resolve_device
from fgkg.weights import shipped

Appearance = Callable[[Image.Image], tuple[Floats, Floats]]
"""Maps a picture to its label logits [height, width, labels] and its features [rows, columns, width]."""

CELL_COUNT = 560
CELL = 14
COMPACT_WIDTH = 128
PARSER_PATCHES = 900


def _on_grid(picture: Image.Image) -> Image.Image:
    """The picture scaled to about `CELL_COUNT` whole cells."""
    scale = (CELL_COUNT / (picture.width * picture.height)) ** 0.5
    columns, rows = (int(np.clip(round(side * scale), 4, 64)) for side in picture.size)
    return picture.resize((columns * CELL, rows * CELL), Image.Resampling.BICUBIC)


def lab_colors(picture: Image.Image) -> Floats:
    colors: Floats = cv2.cvtColor(np.asarray(picture, np.float32) / 255, cv2.COLOR_RGB2Lab)
    return colors


def hog_features(picture: Image.Image) -> Floats:
    """The HOG block around each cell, the cell's colour, and how that differs from its surroundings."""
    lab = lab_colors(_on_grid(picture))
    blocks = hog(np.pad(lab[..., 0], CELL, "reflect"), 9, (CELL, CELL), (3, 3), feature_vector=False)
    gradients = blocks.reshape(*blocks.shape[:2], -1)
    cell_lab = cv2.resize(lab, gradients.shape[1::-1], interpolation=cv2.INTER_AREA)
    colors = (cell_lab - [50, 0, 0]) / [60, 25, 25]
    surroundings = [cv2.blur(colors, (3, 3)), (colors[:, :1] + colors[:, -1:]) / 2]
    parts = [gradients - gradients.mean(-1, keepdims=True), colors, *(colors - one for one in surroundings)]
    return np.concatenate(parts, -1, dtype=np.float32)


def feature_extractor(features: Features, device: str) -> Callable[[Image.Image], Floats]:
    """HOG, or the published DINOv2-small. Neither has seen a label."""
    if features == "hog":
        return hog_features
    device = resolve_device(device)
    network = Dino().eval().to(device)

    @torch.inference_mode()
    def extract(picture: Image.Image) -> Floats:
        pixels = torch.tensor(np.asarray(_on_grid(picture)), device=device)[None]
        last_map: Floats = network(pixels)[0][0].permute(1, 2, 0).cpu().numpy()
        return last_map

    return extract


def with_positions(features: Floats) -> Floats:
    """Each cell's features, then its place in the picture: the input of the cell classifier."""
    x, y = np.meshgrid(*((np.arange(side) + 0.5) / side * 2 - 1 for side in features.shape[1::-1]))
    places = np.stack([2 * np.abs(x), 2 * y, np.sin(4 * y), np.cos(4 * y)], -1)
    return np.concatenate([features, places], -1, dtype=np.float32)


def classifier_appearance(model: CoparsingModel, device: str) -> Appearance:
    """The model's own cell classifier, on the frozen features that it was trained with."""
    extract = feature_extractor(model.features, device)

    def read(picture: Image.Image) -> tuple[Floats, Floats]:
        features = extract(picture)
        hidden = (with_positions(features) @ model.hidden_layer[:-1] + model.hidden_layer[-1]).clip(min=0)
        return hidden @ model.output_layer[:-1] + model.output_layer[-1], features

    return read


class ParsingNetwork(DetectorNetwork):
    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        dense = self.dense(pixels)
        return dense.parsing, dense.patches


def parser_appearance(options: VisionOptions) -> Appearance:
    """The detector's backbone and parsing head, which know all of CCP's labels."""
    weights = shipped("detector")
    build = partial(ParsingNetwork.load, weights)
    parser = Network(__name__, build, weights, STEP, options.device, options.runtime)

    def read(picture: Image.Image) -> tuple[Floats, Floats]:
        (maps,) = parser.each([Look(WHOLE_PICTURE, PARSER_PATCHES).pixels(as_pixels(picture))])
        logits, features = (one.permute(1, 2, 0).cpu().numpy() for one in maps)
        return logits, features

    return read


@cache
def _projection(width: int) -> Floats:
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(width, min(width, COMPACT_WIDTH)))).Q
    return basis.astype(np.float32)


def compact(features: Floats) -> Floats:
    """Short unit vectors with nearly the same angles, so that a whole collection's fit in memory."""
    projected = features @ _projection(features.shape[-1])
    return np.asarray(projected / np.linalg.norm(projected, axis=-1, keepdims=True).clip(1e-6), np.float16)
