"""Writes co-parsed photos' garments to the graph."""

from pathlib import Path

from fgkg.coparsing.folder import Coparsing
from fgkg.coparsing.garments import SceneBuilder
from fgkg.coparsing.label_maps import read_label_map
from fgkg.domain.arguments import Report
from fgkg.graph.database import Database
from fgkg.ingest.survey import survey
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.ingest.writes.settle import settle
from fgkg.readers.photos import load_photo
from fgkg.vision.reader import SceneReader

PHOTOS_PER_WRITE = 32


def store_garments(
    database: Database,
    collection: str,
    vision: SceneReader,
    result: Coparsing,
    model: str,
    folder: Path,
    report: Report,
) -> None:
    builder = SceneBuilder(vision.encoder, vision.options, model)
    for start in range(0, len(result.photos), PHOTOS_PER_WRITE):
        batch = result.photos[start : start + PHOTOS_PER_WRITE]
        paths = [Path(one.path) for one in batch]
        copies = survey(database, collection, paths, dict.fromkeys(paths, str(folder))).files.values()
        scenes = [
            builder.build(load_photo(one.path), read_label_map(Path(one.label_map)), result.labels, one.found)
            for one in batch
        ]
        write_scenes(database, collection, scenes, [file for files in copies for file in files])
        report("storing", start + len(batch), len(result.photos))
    settle(database, collection)
