"""Trains a detector, calibrates its scores and its int8 form, and writes it."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

from fgkg.vision.detector.calibration import UNCALIBRATED, Calibration
from fgkg.vision.detector.looks import SHOT_PATCHES, WHOLE
from fgkg.vision.detector.matching import agreeing_ious, match_greedily
from fgkg.vision.detector.model import Detector, WindowOutput
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batches
from fgkg.vision.detector.training.frozen import cached_pictures
from fgkg.vision.detector.training.loop import Schedule, fit_detector
from fgkg.vision.detector.training.samples import Sample, TrainingSet
from fgkg.vision.options import Runtime
from fgkg.vision.pixels import as_pixels
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.compiling import calibrate
from fgkg.vision.runtime.dino import Dino
from fgkg.vision.runtime.runner import Pixels, resolve_device
from fgkg.vision.training import frozen_backbone
from fgkg.weights import shipped
from fgkg.weights.files import new_weights_path, pack, write_weights

DROP_RATE = 0.15
WORTH_COMPILING = 100
"""From this many photos on, int8 wins back the time that compiling takes."""
MIN_TO_CALIBRATE = 50
"""Scores stay uncalibrated with fewer right candidates than this, or fewer wrong ones."""
CLASS_OFFSET_SCALE = 0.5
"""Small, so that the penalty keeps a rare class's offset near zero."""


def train_detector(
    data: TrainingSet, out: Path, fresh: bool, schedule: Schedule, vision: SceneReader
) -> Path:
    """Trains on the data, and returns `out`. Only a GPU tunes the backbone.

    It starts from the detector that `vision` uses or, if `fresh`, from the pretrained backbone.
    """
    folder, options = new_weights_path(out).with_suffix(".checkpoint"), vision.options
    device, start = resolve_device(options.device), None if fresh else options.detector or shipped("detector")
    varied = data.samples[:: max(1, len(data.samples) // 12)]
    typical = [WHOLE.pixels(as_pixels(_picture(sample))).numpy() for sample in varied]
    torch.manual_seed(schedule.seed)
    if start:
        trained = DetectorNetwork.load(Path(start))
        network = DetectorNetwork(data.garments, data.parts, trained.unit, DROP_RATE)
        _copy_weights(network, trained)
    else:
        network = DetectorNetwork(data.garments, data.parts, 8 if device == "cpu" else 12, DROP_RATE)
        _standardise(network, typical)
    folder.mkdir(exist_ok=True)
    batches, cached = Batches(data.samples, data.garments, data.parts, schedule.batch_size, schedule.seed), []
    if device == "cpu":
        runtime: Runtime = "int8" if len(data.samples) >= WORTH_COMPILING else "eager"
        backbone = frozen_backbone(network.backbone, typical, folder, device, runtime)
        # Cached features depend on the photos and on the backbone, so other runs' are of no use.
        key = hashlib.sha256(f"{[one.targets for one in data.samples]} {schedule.seed} {start}".encode())
        cached = list(cached_pictures(batches, backbone, folder / key.hexdigest()[:12]))
    network = fit_detector(network, batches, cached, schedule, device, folder / "state.pt").cpu()

    logging.getLogger(__name__).info("calibrating on %d held-out photos", len(data.held_out))
    tensors = pack(network.state_dict(), Dino().state_dict(prefix="backbone."))
    tensors |= calibrate(network, typical, "backbone.")
    settings = {"garments": network.garments, "parts": network.parts, "unit": network.unit}
    settings["shot_patches"] = SHOT_PATCHES
    write_weights(out, "detector", tensors, settings)
    detector = Detector(out, device, "eager")
    outputs = []
    for picture in map(_picture, data.held_out):
        (encoded,) = vision.encoder.encode([picture])
        outputs += detector.outputs([encoded.picture], vision.locator.locate([encoded]))
    settings["calibration"] = {
        "garment": score_calibration(outputs, data.held_out, "garments", network.garments),
        "part": score_calibration(outputs, data.held_out, "parts", network.parts),
    }
    write_weights(out, "detector", tensors, settings)
    shutil.rmtree(folder)
    return out


def score_calibration(
    outputs: Sequence[WindowOutput], samples: Sequence[Sample], kind: str, names: Sequence[str]
) -> Calibration:
    """A logistic fit of whether a candidate is right, and the threshold at which F1 is best."""
    evidence, classes, right, wanted = [], [], [], 0
    for output, sample in zip(outputs, samples, strict=True):
        found = getattr(output, kind)
        boxes = output.in_picture(found.boxes) * np.tile(sample.size_wh, 2)
        truth = [target for target in sample.targets if target.names[0] in names and not target.ignored]
        named = found.scores.argmax(1)
        group = {name: target.names[0] for target in truth if target.coarse for name in target.names}
        fits = agreeing_ious(
            [(group.get(names[n], names[n]), box) for n, box in zip(named, boxes, strict=True)],
            [(target.names[0], target.box) for target in truth],
        )
        labelled = np.array([names[n] in sample.labelled for n in named], bool)
        evidence += list(found.evidence[labelled])
        classes += list(named[labelled])
        right += list(np.array(match_greedily(fits))[labelled])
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


@torch.no_grad()
def _standardise(network: DetectorNetwork, pictures: Sequence[Pixels]) -> None:
    backbone = network.backbone.eval()
    maps = torch.cat([backbone(torch.tensor(pixels)[None])[0][0].flatten(1) for pixels in pictures], 1)
    network.map_mean[:, 0, 0], network.map_deviation[:, 0, 0] = maps.mean(1), maps.std(1)


def _picture(sample: Sample) -> Image.Image:
    return Image.fromarray(sample.load()[0])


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
