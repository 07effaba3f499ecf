"""Finds garments in one look: at the people that the locator found, or else at the whole picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fgkg.vision.detector.calibration import UNCALIBRATED, chances, with_second_opinion
from fgkg.vision.detector.decoding import Candidates, merge_rows
from fgkg.vision.detector.detections import Detection, Detections, Floats
from fgkg.vision.detector.looks import STEP, WHOLE, Look, look_for
from fgkg.vision.detector.matching import box_nesting
from fgkg.vision.detector.ownership import FEATURES, OwnershipModel, Regions
from fgkg.vision.locator.model import Located
from fgkg.vision.options import Runtime
from fgkg.vision.pixels import size_of
from fgkg.vision.runtime.runner import Network
from fgkg.weights.files import read_weights, unpack_into

SECOND_LOOK_GAIN = 2
"""How many times more patches a second look must put on the clothes."""
WEARER_SCORE = 0.25
LONE_WEARER_SCORE = 0.42
"""For one garment, which has a person's shape even on a bed. The locator must see someone too."""
SURE_GARMENT = 0.3
MIN_SCORE = 0.002


@dataclass
class WindowOutput:
    """The network's merged output for one window of a picture."""

    window: Floats
    size_wh: tuple[int, int]
    garments: Candidates
    parts: Candidates
    """Their boxes are in the input's pixels."""
    prototypes: Tensor
    wearers: Floats = field(init=False)
    """In shares of the whole picture."""

    def in_picture(self, boxes: Floats) -> Floats:
        """The boxes as shares of the whole picture."""
        shares = (boxes / np.tile(self.size_wh, 2)).clip(0, 1)
        corner, extent = self.window[:2], self.window[2:] - self.window[:2]
        return np.asarray(np.tile(corner, 2) + shares * np.tile(extent, 2), np.float32)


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
        self.shot = WHOLE._replace(patches=settings.get("shot_patches", WHOLE.patches))
        """The look at a product shot. A detector of format 1 never trained on a coarser one."""
        self.calibration = {"garment": UNCALIBRATED, "part": UNCALIBRATED} | settings.get("calibration", {})
        self.thresholds = self.calibration["garment"]["threshold"], self.calibration["part"]["threshold"]
        """The minimum score at which a garment, and a part, is written."""

    def detect(self, pictures: Sequence[Tensor], located: Sequence[Located]) -> list[Detections]:
        return list(map(self.interpret, self.outputs(pictures, located)))

    def outputs(self, pictures: Sequence[Tensor], located: Sequence[Located]) -> list[WindowOutput]:
        """One look at each picture, and a second where it shows people that can be seen much closer."""
        looks = [
            look_for(one.wearers, picture, self.shot) for picture, one in zip(pictures, located, strict=True)
        ]
        outputs, better = self.run(pictures, looks, located), {}
        for index, (picture, output) in enumerate(zip(pictures, outputs, strict=True)):
            look = look_for(output.wearers, picture, self.shot)
            if look.density(size_of(picture)) > SECOND_LOOK_GAIN * looks[index].density(size_of(picture)):
                better[index] = look
        again = self.run(
            [pictures[index] for index in better], list(better.values()), [located[index] for index in better]
        )
        for index, output in zip(better, again, strict=True):
            outputs[index] = output
        return outputs

    def run(
        self, pictures: Sequence[Tensor], looks: Sequence[Look], located: Sequence[Located]
    ) -> list[WindowOutput]:
        inputs = [look.pixels(picture) for picture, look in zip(pictures, looks, strict=True)]
        outputs = []
        for index, (*rows, prototypes) in enumerate(self.runner.each(inputs)):
            tables = (table.cpu().numpy() for table in rows)
            garments, parts, wearers = map(
                merge_rows, tables, (len(self.garments), len(self.parts), 1), strict=True
            )
            output = WindowOutput(looks[index].window, size_of(inputs[index]), garments, parts, prototypes)
            logits = located[index].logits_in(output.in_picture(garments.boxes), self.garments)
            output.garments = with_second_opinion(garments, logits)
            min_score = WEARER_SCORE
            if np.count_nonzero(garments.scores.max(1) > SURE_GARMENT) == 1:
                min_score = LONE_WEARER_SCORE if len(located[index].wearers) else np.inf
            output.wearers = output.in_picture(_wearer_boxes(wearers, min_score))
            outputs.append(output)
        return outputs

    def interpret(self, output: WindowOutput) -> Detections:
        """Calibrated detections, with a mask for each garment and owner logits for each part."""
        garments = self._likely(output, output.garments, self.garments, "garment")
        parts = self._likely(output, output.parts, self.parts, "part")
        with torch.inference_mode():
            owners = self.ownership(_regions(output.parts), _regions(output.garments)).numpy()
        weights = output.prototypes.new_tensor(output.garments.features[list(garments), FEATURES:])
        for garment, mask in zip(
            garments.values(), torch.tensordot(weights, output.prototypes, 1), strict=True
        ):
            garment.mask = mask
        for index, part in parts.items():
            part.owners = owners[index, list(garments)]
        return Detections(list(garments.values()), list(parts.values()), list(output.wearers), output.window)

    def _likely(
        self, output: WindowOutput, found: Candidates, names: list[str], kind: str
    ) -> dict[int, Detection]:
        """The candidates whose calibrated score reaches `MIN_SCORE`, by their index, best first."""
        boxes, right = output.in_picture(found.boxes), chances(found, names, self.calibration[kind])
        return {
            index: Detection(boxes[index], _probabilities(found.scores[index], right[index], names))
            for index in np.argsort(-right, kind="stable").tolist()
            if right[index] >= MIN_SCORE
        }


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
