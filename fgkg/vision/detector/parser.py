"""Pixel labels in CCP's 59 classes, from the detector's parsing head."""

from PIL import Image
from torch import Tensor

from fgkg.vision.detector.detections import WHOLE_PICTURE, Floats
from fgkg.vision.detector.model import STEP, window_pixels
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.options import Runtime
from fgkg.vision.runtime.runner import Network, lazy_runner
from fgkg.weights import shipped

PATCHES = 900


class ParsingNetwork(DetectorNetwork):
    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        dense = self.dense(pixels)
        return dense.parsing, dense.patches


class Parser:
    def __init__(self, device: str = "auto", runtime: Runtime = "int8") -> None:
        weights = shipped("detector")
        network = Network("parser", lambda: ParsingNetwork.load(weights), weights, STEP)
        self.runner = lazy_runner(network, device, runtime)

    def read(self, picture: Image.Image) -> tuple[Floats, Floats]:
        """Logits in CCP's label order, [59, 4 * rows, 4 * columns], and features, [384, rows, columns]."""
        logits, features = self.runner(window_pixels(picture, WHOLE_PICTURE, PATCHES)[None].copy())
        return logits[0], features[0]
