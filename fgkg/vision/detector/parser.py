"""Pixel labels in CCP's 59 classes, from the detector's parsing head."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from fgkg.vision.detector.detections import Floats
from fgkg.vision.detector.model import STEP, window_pixels
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.options import Runtime
from fgkg.vision.runtime.runner import Network, Runner, load_runner
from fgkg.weights import shipped


class Parsing(NamedTuple):
    logits: Floats
    """[59, 4 * rows, 4 * columns] over the whole picture, in the order of CCP's label list."""
    features: Floats
    """[384, rows, columns]"""


class ParsingNetwork(DetectorNetwork):
    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        dense = self.dense(pixels)
        return dense.parsing, dense.patches


class Parser:
    def __init__(self, device: str = "auto", runtime: Runtime = "int8", patches: int = 900) -> None:
        self.device, self.runtime, self.patches = device, runtime, patches

    @cached_property
    def runner(self) -> Runner:
        weights = shipped("detector")
        return load_runner(
            Network("parser", lambda: ParsingNetwork.load(weights), weights, STEP), self.device, self.runtime
        )

    def read(self, picture: Image.Image) -> Parsing:
        pixels = window_pixels(picture, np.array([0, 0, 1, 1], np.float32), self.patches)
        return Parsing(*(output[0] for output in self.runner(pixels[None].copy())))
