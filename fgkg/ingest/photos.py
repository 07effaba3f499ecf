"""Makes sure that photo files are in the graph, doing only the work that is missing or outdated."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from fgkg.domain.arguments import Report, no_report
from fgkg.domain.batching import batches
from fgkg.domain.errors import InputError
from fgkg.domain.scene import Garment, Part, SceneGraph
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database, Transaction
from fgkg.graph.files import ImageState, PhotoFile, known_images, paths_of, unlink_files
from fgkg.graph.scenes import read_scenes
from fgkg.ingest.corrections.apply import uncorrect
from fgkg.ingest.jobs import Job, JobResult, Models
from fgkg.ingest.models import remember, remembered_landmark_weights
from fgkg.ingest.overlap import run_here, write_behind
from fgkg.ingest.summary import IngestOptions, IngestSummary
from fgkg.ingest.survey import Survey, survey
from fgkg.ingest.workers import run_models
from fgkg.ingest.writes.merging import is_coparsed
from fgkg.ingest.writes.scenes import link_stored_files, rewrite_scenes, write_scenes
from fgkg.readers.annotations.records import LabelledImage
from fgkg.vision.reader import EMBED_ONLY, SceneReader

_SURVEY_SIZE = 1000


class PhotoIngest:
    """One run on one collection. Call `settle` when the run ends."""

    def __init__(
        self,
        database: Database,
        collection: str,
        reader: SceneReader,
        options: IngestOptions | None = None,
        report: Report = no_report,
    ) -> None:
        self.database = database
        self.collection = collection
        self.reader = reader
        self.options = options or IngestOptions()
        self.report = report
        self.summary = IngestSummary()
        weights = self.options.landmark_weights
        if self.options.landmarks or weights:
            weights = remembered_landmark_weights(database, collection, weights)
        self.models = Models(reader, weights)

    def annotate(self, images: Sequence[LabelledImage], feed: str) -> dict[Path, str]:
        """As `ensure`, with labels in the place of the models."""
        labels: dict[Path, LabelledImage] = {}
        for image in images:
            if labels.setdefault(image.path, image) is not image:
                self.summary.skip(image.path, "it is annotated twice; the first entry was used")
        return self.ensure(list(labels), dict.fromkeys(labels, feed), labels)

    def ensure(
        self,
        paths: Sequence[Path],
        feeds: Mapping[Path, str] | None = None,
        labels: Mapping[Path, LabelledImage] | None = None,
    ) -> dict[Path, str]:
        """Ingests the absolute paths, and returns the image id of each that is not in `summary.skipped`."""
        check_embedding_model(self.database, self.collection, self.reader.embedding_model)
        # Asked for first, so that missing weights stop the run before any work is done.
        wanted = self.options.landmarks or self.options.landmark_weights
        landmark_model = self.models.landmarks.model if wanted else None
        self._ids: dict[Path, str] = {}
        self._labels_by_id: dict[str, LabelledImage] = {}  # copies of a photo get the first one's labels
        self._failed, self._total = 0, len(set(paths))
        pages = batches(dict.fromkeys(paths), _SURVEY_SIZE)
        self._work(
            (job for page in pages for job in self._plan(page, feeds or {}, labels)), self._write_scenes
        )
        if landmark_model and not self.options.dry_run:
            self._add_landmarks(landmark_model)
        return self._ids

    def _work(self, jobs: Iterator[Job], write: Callable[[list[JobResult]], None]) -> None:
        if first := next(jobs, None):
            jobs = chain([first], jobs)
            write_behind(
                run_here(jobs, self.models, "cpu")
                if first.labels
                else run_models(jobs, self.models, self.options),
                write,
            )

    def _plan(
        self, paths: list[Path], feeds: Mapping[Path, str], labels: Mapping[Path, LabelledImage] | None
    ) -> list[Job]:
        """Records the files whose image needs no work, and returns jobs for the others."""
        found = survey(self.database, self.collection, paths, feeds)
        for path, error in found.failures.items():
            self._fail(path, error)
        jobs, done = [], []
        for image_id, files in found.files.items():
            state = found.states.get(image_id)
            job = Job(image_id, files, "photos updated" if state else "photos added")
            if labels:
                job.labels = self._labels_by_id.setdefault(image_id, labels[Path(files[0].path)])
                job.labels_digest = _digest(job.labels)
            if state and (state.annotation == job.labels_digest if labels else self._is_current(state)):
                done += files
            else:
                jobs.append(job)
        moved = sum(file.path in found.new_paths for file in done)
        self.summary.count("photos moved or copied", moved)
        self.summary.count("photos unchanged", len(done) - moved)
        if self.options.dry_run:
            self._finish(jobs)
            jobs = []
        else:
            self._record(done, found)
        self._finish([], done)
        if not labels and any(found.states[file.image_id].model == self.reader.model for file in done):
            self._remember_models()
        return jobs

    def _is_current(self, state: ImageState) -> bool:
        predicted = self.reader.model in (EMBED_ONLY, state.model) or is_coparsed(state.model)
        return predicted and state.embedding_model == self.reader.embedding_model

    def _record(self, files: list[PhotoFile], found: Survey) -> None:
        """Links the files. A photo that turns up under a new path has moved if its old path is gone."""
        unrecorded = [file for file in files if file.path in found.unrecorded]
        arrived = {
            file.image_id for paths in found.files.values() for file in paths if file.path in found.new_paths
        }
        known = sorted(arrived & found.states.keys())
        old_paths = paths_of(self.database, self.collection, known)
        gone = [path for path in old_paths if not Path(path).exists()]

        def work(tx: Transaction) -> None:
            link_stored_files(tx, self.collection, unrecorded)
            unlink_files(tx, self.collection, gone)

        if unrecorded or gone:
            self.database.change(self.collection, work)

    def _write_scenes(self, results: list[JobResult]) -> None:
        scenes, jobs = [], []
        for done in results:
            if isinstance(done.result, InputError):
                for file in done.job.files:
                    self._fail(file.path, str(done.result).removeprefix(f"{done.job.files[-1].path}: "))
            else:
                scenes.append(done.result)
                jobs.append(done.job)
        written = write_scenes(
            self.database, self.collection, scenes, [file for job in jobs for file in job.files]
        )
        standing = [
            one for scene in written for one in scene.regions() if not (one.edits and one.edits.rejected)
        ]
        self.summary.count("garments", sum(isinstance(region, Garment) for region in standing))
        self.summary.count("parts", sum(isinstance(region, Part) for region in standing))
        self._finish(jobs)
        if jobs and not jobs[0].labels:
            self._remember_models()

    def _remember_models(self) -> None:
        """Only once they have read a photo, so that a mistyped name is never remembered."""
        options = self.reader.options
        if not (options.embed_only or self.options.dry_run):
            names = {name: getattr(options, name) for name in ("detector", "label_map", "attributes")}
            remember(self.database, self.collection, **names)

    def _finish(self, jobs: Sequence[Job], files: Iterable[PhotoFile] = ()) -> None:
        for job in jobs:
            self.summary.count(job.outcome)
            self.summary.count("photos moved or copied", len(job.files) - 1)
        for file in chain(files, *(job.files for job in jobs)):
            self._ids[Path(file.path)] = file.image_id
        self.report("photos", len(self._ids) + self._failed, self._total)

    def _fail(self, path: Path | str, cause: object) -> None:
        self._failed += 1
        self.summary.skip(path, cause)

    def _add_landmarks(self, model: str) -> None:
        path_of = {image_id: str(path) for path, image_id in self._ids.items()}
        missing = [
            state.id
            for ids in batches(path_of, _SURVEY_SIZE)
            for state in known_images(self.database, self.collection, ids).values()
            if state.landmark_model != model
        ]
        jobs = (
            Job(scene.id, [PhotoFile(path_of[scene.id], "", scene.id)], "photos given landmarks", scene=scene)
            for ids in batches(missing, 64)
            for scene in read_scenes(self.database, self.collection, ids, embeddings=False)
        )
        finished = 0

        def write(results: list[JobResult]) -> None:
            nonlocal finished
            for done in results:
                if isinstance(done.result, InputError):
                    self.summary.skip(done.job.files[-1].path, done.result)
            scenes = {done.result.id: done.result for done in results if isinstance(done.result, SceneGraph)}
            copy = partial(_copy_landmarks, scenes, model)
            self.database.change(
                self.collection, lambda tx: rewrite_scenes(tx, self.collection, list(scenes), copy)
            )
            if scenes:
                remember(self.database, self.collection, landmark_weights=self.models.landmark_weights)
            finished += len(results)
            self.summary.count("photos given landmarks", len(scenes))
            self.report("landmarks", finished, len(missing))

        self._work(jobs, write)


def _copy_landmarks(placed: Mapping[str, SceneGraph], model: str, stored: SceneGraph) -> None:
    points = {garment.id: garment.landmarks for garment in placed[stored.id].garments}
    uncorrect(*stored.garments)
    for garment in stored.garments:
        if all(point.source == "predicted" for point in garment.landmarks):
            garment.landmarks = points.get(garment.id, [])
    stored.landmark_model = model


def _digest(labels: LabelledImage) -> str:
    """A hash of a photo's labels, which tells whether they have changed without opening the photo."""
    digest = hashlib.sha256(f"{labels.width} {labels.height}".encode())
    for region in labels.regions:
        digest.update(f"{region!r} {region.annotation.model_dump_json()}".encode())
    return digest.hexdigest()[:16]
