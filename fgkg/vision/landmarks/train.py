"""`fgkg train landmarks`."""

from pathlib import Path

from fgkg.datasets.deepfashion import read_landmarks
from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.readers.photos import load_photo
from fgkg.vision.landmarks.evaluate import LandmarkError, measure_landmarks
from fgkg.vision.landmarks.fitting import LandmarkTraining, train_adapted
from fgkg.vision.landmarks.model import LandmarkReader
from fgkg.vision.landmarks.train_head import train_head
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.runner import resolve_device

VALIDATION_EVERY = 10


def train_landmarks(
    folder: Path, out: Path, run: LandmarkTraining, adapt: bool, options: VisionOptions, report: Report
) -> list[LandmarkError]:
    garments = read_landmarks(folder, "train")
    # By photo, so that two garments of one person never fall on both sides.
    held_out = set(list(dict.fromkeys(one.path for one in garments))[::VALIDATION_EVERY])
    training = [one for one in garments if one.path not in held_out]
    if not training:
        raise InputError(f"{folder} has one labelled photo; training needs at least two")
    if adapt:
        train_adapted(training, load_photo, out, run, resolve_device(options.device), report)
    else:
        train_head(training, out, run, options, report)
    reader = LandmarkReader(options, out)
    return measure_landmarks(reader, [one for one in garments if one.path in held_out], training, report)
