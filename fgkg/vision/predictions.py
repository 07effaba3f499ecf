"""Runs the vision models for an evaluation, as `ingest` would, and reports what was measured."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from fgkg.domain.arguments import AnyPath, Report, no_report
from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Box, SceneGraph
from fgkg.readers.annotations.records import LabelledImage
from fgkg.readers.annotations.sources import read_labelled_images
from fgkg.readers.photos import load_photo
from fgkg.vision.reader import SceneReader

BATCH = 8


class Figure(BaseModel):
    measure: str
    value: float
    baseline: float | None = None
    count: int
    """The number of cases that were measured."""


def share(measure: str, outcomes: Sequence[bool], baseline: Sequence[bool] = ()) -> list[Figure]:
    """The share of true outcomes as a list of one figure, which is empty if there are no outcomes."""
    if not outcomes:
        return []
    simple = float(np.mean(baseline)) if baseline else None
    return [Figure(measure=measure, value=float(np.mean(outcomes)), baseline=simple, count=len(outcomes))]


class Prediction(SceneGraph):
    candidates: list[tuple[str, float, Box]]
    """Every box that the detector considered, for average precision to rank."""
    runtime: str


class Predictor:
    """Predicts scene graphs. With a `store`, a JSON Lines file, the same models read no photo twice."""

    def __init__(self, reader: SceneReader, store: AnyPath | None = None, report: Report = no_report) -> None:
        store = Path(store) if store else None
        self.reader, self.store, self.report = reader, store, report
        try:
            lines = store.read_text("utf-8").splitlines() if store and store.exists() else []
            stored = [Prediction.model_validate_json(line) for line in lines]
        except ValidationError as error:
            raise InputError(f"{store} does not hold an evaluation's predictions") from error
        models = (reader.model, reader.options.runtime)
        self.known = {one.id: one for one in stored if (one.model, one.runtime) == models}

    def labelled(self, annotations: AnyPath) -> tuple[list[LabelledImage], list[Prediction]]:
        """A labelled set's test images, and the prediction for each."""
        truth = read_labelled_images(annotations, use="test")
        return truth, self.files([image.path for image in truth])

    def files(self, paths: Sequence[Path]) -> list[Prediction]:
        return list(self.photos(map(load_photo, paths), len(paths)))

    def photos(self, photos: Iterable[Photo], total: int) -> Iterator[Prediction]:
        remaining, done = iter(photos), 0
        while batch := list(islice(remaining, BATCH)):
            self._predict([photo for photo in batch if photo.id not in self.known])
            yield from (self.known[photo.id] for photo in batch)
            done += len(batch)
            self.report("photos", done, total)

    def _predict(self, photos: Sequence[Photo]) -> None:
        for scene, found in zip(*self.reader.read_with_candidates(photos), strict=True):
            candidates = [
                (name, chance, tuple((one.box * np.tile([scene.width, scene.height], 2)).round(1)))
                for one in (*found.garments, *found.parts)
                for name, chance in one.probabilities.items()
            ]
            self.known[scene.id] = Prediction(
                **dict(scene), candidates=candidates, runtime=self.reader.options.runtime
            )
            if self.store:
                with self.store.open("a", encoding="utf-8") as file:
                    file.write(self.known[scene.id].model_dump_json() + "\n")
