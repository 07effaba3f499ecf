"""Training and measuring the landmark model."""

import logging
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fgkg.api.base import Base
from fgkg.domain.arguments import Report, no_report
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from fgkg.evaluation.landmarks import LandmarkError
    from fgkg.training.landmarks import Mining
    from fgkg.vision.mddnet import Blocks

VALIDATION_EVERY = 10


class LandmarkVerbs(Base):
    def train_landmarks(
        self,
        folder: str | PathLike[str],
        out: str | PathLike[str],
        *,
        blocks: "Blocks" = "mdd",
        mining: "Mining" = "b-ohkm",
        adapt: bool = False,
        epochs: int = 10,
        seed: int = 0,
        report: Report = no_report,
    ) -> list["LandmarkError"]:
        """Trains on a data set's training split but every tenth garment, and gives the error on those.

        `adapt` trains the backbone too, which needs a GPU's speed.
        """
        from fgkg.evaluation.landmarks import measure_landmarks
        from fgkg.sources.deepfashion import read_landmarks
        from fgkg.sources.photos import load_photo
        from fgkg.training.landmark_head import train_head
        from fgkg.training.landmarks import LandmarkTraining, train_adapted
        from fgkg.vision.landmarks import LandmarkReader
        from fgkg.vision.runtime import resolve_device

        garments = read_landmarks(Path(folder), "train")
        # By photo, so that two garments of one person never fall on both sides.
        held_out = set(list(dict.fromkeys(one.path for one in garments))[::VALIDATION_EVERY])
        training = [one for one in garments if one.path not in held_out]
        if not training:
            raise InputError(f"{folder} has one labelled photo; training needs at least two")
        run = LandmarkTraining(blocks, mining, epochs, seed=seed)
        if adapt:
            train_adapted(training, load_photo, Path(out), run, resolve_device(self.options.device), report)
        else:
            train_head(training, Path(out), run, self.options, report)
        reader = LandmarkReader(self.options, Path(out))
        return measure_landmarks(reader, [one for one in garments if one.path in held_out], training, report)

    def eval_landmarks(
        self,
        folder: str | PathLike[str],
        *,
        weights: str | PathLike[str] | None = None,
        limit: int | None = None,
        report: Report = no_report,
    ) -> list["LandmarkError"]:
        """The normalised error on a data set's test split, or on the first `limit` garments of it."""
        from fgkg.domain.landmarks import TERMS
        from fgkg.evaluation.landmarks import measure_landmarks
        from fgkg.sources.deepfashion import read_landmarks
        from fgkg.vision.landmarks import LandmarkReader

        test, training = read_landmarks(Path(folder), "test"), read_landmarks(Path(folder), "train")
        if weights is None:
            logging.getLogger(__name__).info(TERMS)
        reader = LandmarkReader(self.options, None if weights is None else Path(weights))
        return measure_landmarks(reader, test[:limit], training, report)
