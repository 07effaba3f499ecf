"""The work on one photo that needs its pixels. The same code runs in a thread, a process or on Ray."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fgkg.domain.errors import InputError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.graph.files import PhotoFile
from fgkg.readers.annotations.records import LabelledImage
from fgkg.readers.annotations.scenes import annotated_scene
from fgkg.readers.photos import load_photo, picture_hash
from fgkg.vision.reader import EMBED_ONLY, SceneReader

if TYPE_CHECKING:
    from fgkg.vision.landmarks.model import LandmarkReader


@dataclass
class Job:
    """Predicts the photo's scene graph, unless it has `labels` to load or a `scene` to add landmarks to."""

    image_id: str
    files: list[PhotoFile]
    outcome: str
    """What the summary counts it as."""
    labels: LabelledImage | None = None
    labels_digest: str | None = None
    scene: SceneGraph | None = None


@dataclass
class JobResult:
    job: Job
    result: SceneGraph | InputError


@dataclass
class Models:
    reader: SceneReader
    landmark_weights: str | None = None

    @cached_property
    def landmarks(self) -> LandmarkReader:
        from fgkg.vision.landmarks.model import LandmarkReader

        return LandmarkReader(
            self.reader.options, Path(self.landmark_weights) if self.landmark_weights else None
        )

    def run(self, decoded: Sequence[tuple[Job, Photo | InputError]]) -> list[JobResult]:
        """The jobs of one call are of one kind. A model is loaded only if a photo needs it."""
        failed = [JobResult(job, photo) for job, photo in decoded if isinstance(photo, InputError)]
        ready = [(job, photo) for job, photo in decoded if isinstance(photo, Photo)]
        if not ready:
            return failed
        pictures = [photo for _, photo in ready]
        results: Sequence[SceneGraph | InputError]
        if ready[0][0].labels:
            results = [_annotate(job, photo) for job, photo in ready]
        elif scenes := [job.scene for job, _ in ready if job.scene]:
            self.landmarks.add(pictures, scenes)
            results = scenes
        else:
            results = self.reader.read(pictures)
        for scene, photo in zip(results, pictures, strict=True):
            if isinstance(scene, SceneGraph):
                scene.model = None if scene.model == EMBED_ONLY else scene.model
                scene.picture_hash, scene.taken = picture_hash(photo.picture), photo.taken
        return failed + [JobResult(job, result) for (job, _), result in zip(ready, results, strict=True)]


def decode(job: Job) -> Photo | InputError:
    try:
        photo = load_photo(job.files[-1].path)
    except InputError as error:
        return error
    return (
        photo if photo.id == job.image_id else InputError(f"{photo.path}: it changed while it was being read")
    )


def _annotate(job: Job, photo: Photo) -> SceneGraph | InputError:
    assert job.labels
    try:
        return annotated_scene(job.labels, photo).model_copy(update={"annotation": job.labels_digest})
    except InputError as error:
        return error
