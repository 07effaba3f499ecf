"""Trains a detector, calibrates its scores and its int8 form, and writes it."""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph
from fgkg.vision.detector.detections import WHOLE_PICTURE
from fgkg.vision.detector.matching import match_boxes
from fgkg.vision.detector.model import (
    STEP,
    UNCALIBRATED,
    WHOLE_PATCHES,
    Detector,
    WindowOutput,
    window_pixels,
)
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.frozen import AugmentedPictures, BackboneNetwork, fit_heads
from fgkg.vision.detector.training.loop import Schedule, fit_detector
from fgkg.vision.detector.training.samples import Sample
from fgkg.vision.detector.training.sources import TrainingSet
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.compiling import calibrate
from fgkg.vision.runtime.dino import pretrained_state
from fgkg.vision.runtime.runner import Network, lazy_runner, resolve_device
from fgkg.weights import shipped
from fgkg.weights.files import Tensors, new_weights_path, pack, write_weights

DROP_RATE = 0.15
Settings = dict[str, Any]
WORTH_COMPILING = 200
"""From this many pictures on, int8 wins back the time that compiling takes."""
MIN_TO_CALIBRATE = 50
"""Scores stay uncalibrated with fewer right candidates than this, or fewer wrong ones."""
CLASS_OFFSET_SCALE = 0.5
"""Small, so that the penalty keeps a rare class's offset near zero."""


def train_detector(
    sources: Sequence[AnyPath],
    scenes: Iterable[SceneGraph],
    out: Path,
    fresh: bool,
    max_products: int,
    schedule: Schedule,
    options: VisionOptions,
) -> Path:
    """Trains on the sources and the labelled scenes, and returns `out`. Only a GPU tunes the backbone.

    It starts from the detector that `options` names or, if `fresh`, from the pretrained backbone.
    """
    folder, data = new_weights_path(out).with_suffix(".checkpoint"), TrainingSet()
    for source in sources:
        data.add(Path(source), max_products)
    data.add_scenes(scenes)
    if not any(sample.targets for sample in data.samples):
        raise InputError("there are no labelled photos to train on (one in eight is held out)")
    device, start = resolve_device(options.device), None if fresh else options.detector or shipped("detector")
    torch.manual_seed(schedule.seed)
    if start:
        trained = DetectorNetwork.load(Path(start))
        network = DetectorNetwork(data.garments, data.parts, trained.unit, DROP_RATE)
        _copy_weights(network, trained)
    else:
        network = DetectorNetwork(data.garments, data.parts, 8 if device == "cpu" else 12, DROP_RATE)
        network.backbone.load_state_dict(pretrained_state())
        network.standardise(_varied_pixels(data))
    folder.mkdir(exist_ok=True)
    if device == "cpu":
        # Cached features depend on the photos and on the backbone, so other runs' are of no use.
        key = hashlib.sha256(f"{[one.targets for one in data.samples]} {schedule.seed} {start}".encode())
        pictures = AugmentedPictures(data.samples, network.garments, network.parts, schedule.seed)
        file = folder / "start.safetensors"
        _write_uncalibrated(network, data, file)
        backbone = Network("detector-backbone", lambda: BackboneNetwork.load(file), file, STEP)
        runner = lazy_runner(backbone, "cpu", "int8" if pictures.count >= WORTH_COMPILING else "eager")
        cached = list(pictures.with_features(runner, folder / key.hexdigest()[:12]))
        fit_heads(network, cached, schedule, folder / "state.pt")
    else:
        network = fit_detector(network, data.samples, schedule, device, folder / "state.pt")
    logging.getLogger(__name__).info("calibrating on %d held-out photos", len(data.held_out))
    write_detector(network.cpu(), data, device, out)
    shutil.rmtree(folder)
    return out


def _write_uncalibrated(network: DetectorNetwork, data: TrainingSet, out: Path) -> tuple[Tensors, Settings]:
    """Writes the network with its int8 calibration but no score calibration, and returns what it wrote."""
    int8 = calibrate(network.eval(), (pixels[None] for pixels in _varied_pixels(data)), "backbone.")
    tensors = pack(network.state_dict(), pretrained_state("backbone.")) | int8
    settings: Settings = {"garments": network.garments, "parts": network.parts, "unit": network.unit}
    write_weights(out, "detector", tensors, settings)
    return tensors, settings


def write_detector(network: DetectorNetwork, data: TrainingSet, device: str, out: Path) -> None:
    tensors, settings = _write_uncalibrated(network, data, out)
    detector = Detector(out, device, "eager")
    outputs = [detector.both_passes([_picture(sample)])[0] for sample in data.held_out]
    settings["calibration"] = {
        "garment": score_calibration(outputs, data.held_out, "garments", network.garments),
        "part": score_calibration(outputs, data.held_out, "parts", network.parts),
    }
    write_weights(out, "detector", tensors, settings)


def score_calibration(
    outputs: Sequence[WindowOutput], samples: Sequence[Sample], kind: str, names: Sequence[str]
) -> dict[str, Any]:
    """A logistic fit of whether a candidate is right, and the threshold at which F1 is best."""
    evidence, classes, right, wanted = [], [], [], 0
    for output, sample in zip(outputs, samples, strict=True):
        found = getattr(output, kind)
        boxes = output.in_picture(found.boxes) * np.tile(sample.load().pixels.shape[1::-1], 2)
        truth = [target for target in sample.targets if target.names[0] in names]
        named = found.scores.argmax(1)
        matches = match_boxes(
            boxes, [names[n] for n in named], [t.box for t in truth], [t.names[0] for t in truth]
        )
        labelled = np.array([names[n] in sample.labelled for n in named], bool)
        evidence += list(found.evidence[labelled])
        classes += list(named[labelled])
        right += list(matches[labelled] >= 0)
        wanted += len(truth)
    if min(sum(right), len(right) - sum(right)) < MIN_TO_CALIBRATE:
        return UNCALIBRATED
    features = np.hstack([evidence, CLASS_OFFSET_SCALE * np.eye(len(names))[classes]])
    model = LogisticRegression(max_iter=500).fit(features, right)
    hits = np.cumsum(np.array(right)[np.argsort(-model.decision_function(features))])
    best_f1 = np.max(2 * hits / (wanted + np.arange(1, len(hits) + 1)))
    weights, offsets = np.split(model.coef_[0], [-len(names)])
    return {
        "weights": weights.round(4).tolist(),
        "bias": round(float(model.intercept_[0]), 4),
        "offsets": dict(zip(names, (CLASS_OFFSET_SCALE * offsets).round(3).tolist(), strict=True)),
        # For calibrated scores, F1 peaks at a threshold of half its peak (Lipton et al. 2014).
        "threshold": round(max(0.25, float(best_f1) / 2), 3),
    }


def _varied_pixels(data: TrainingSet) -> list[torch.Tensor]:
    varied = data.samples[:: max(1, len(data.samples) // 12)]
    return [torch.tensor(window_pixels(_picture(sample), WHOLE_PICTURE, WHOLE_PATCHES)) for sample in varied]


def _picture(sample: Sample) -> Image.Image:
    return Image.fromarray(sample.load().pixels)


@torch.no_grad()
def _copy_weights(network: DetectorNetwork, trained: DetectorNetwork) -> None:
    """Copies the trained weights. Where they are per class, each goes to its name's new place."""

    def places(old: Sequence[str], new: Sequence[str]) -> tuple[torch.Tensor, torch.Tensor]:
        pairs = torch.tensor([(old.index(name), new.index(name)) for name in old if name in new])
        return pairs[:, 0], pairs[:, 1]

    garments, parts = places(trained.garments, network.garments), places(trained.parts, network.parts)
    every = places([*trained.garments, *trained.parts, ""], [*network.garments, *network.parts, ""])
    per_class = {".naming.1.": every, ".garment_kind.": garments, ".part_kind.": parts}
    for kind, rows in enumerate((garments, parts)):
        per_class |= {f".renaming.{kind}": rows, f".meanings.{kind}": rows}
    state = network.state_dict()
    for name, old in trained.state_dict().items():
        if name == "ownership.prior":
            state[name][parts[1][:, None], garments[1]] = old[parts[0][:, None], garments[0]]
        elif moved := next((rows for key, rows in per_class.items() if key in name), None):
            state[name][moved[1]] = old[moved[0]]
        else:
            state[name].copy_(old)
