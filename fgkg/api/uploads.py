"""Photos that have no file of their own, such as those sent over HTTP."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fgkg.api.base import Base
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from fgkg.domain.scene import SceneGraph


@dataclass(frozen=True)
class Uploaded:
    """Has a scene or an error."""

    name: str
    scene: "SceneGraph | None" = None
    error: str | None = None


class UploadVerbs(Base):
    def upload(self, photos: Iterable[tuple[str, bytes]]) -> list[Uploaded]:
        """Keeps each named photo in fgkg's home folder, and ingests it. A bad one does not stop the rest."""
        from fgkg.graph.collections import settle
        from fgkg.graph.scene_reader import read_scenes
        from fgkg.pipeline.photos import PhotoIngest
        from fgkg.sources.uploads import keep_photo, upload_folder

        database, folder = self.database, upload_folder(self.collection)
        kept: list[tuple[str, Path | InputError]] = []
        for name, content in photos:
            try:
                kept.append((name, keep_photo(folder, name, content)))
            except InputError as error:
                kept.append((name, error))
        paths = [path for _, path in kept if isinstance(path, Path)]
        ingest = PhotoIngest(database, self.collection, self.vision)
        ids = ingest.ensure(paths, dict.fromkeys(paths, str(folder)))
        settle(database, self.collection)
        causes = {Path(skipped.where): skipped.cause for skipped in ingest.summary.skipped}
        for path in causes:
            shutil.rmtree(folder / path.parent.name, ignore_errors=True)
        stored = read_scenes(database, self.collection, list(ids.values()), embeddings=False)
        scenes = {scene.id: scene for scene in stored}

        def outcome(name: str, path: Path | InputError) -> Uploaded:
            if isinstance(path, InputError):
                return Uploaded(name, error=str(path).removeprefix(f"{name}: "))
            if path in ids and ids[path] in scenes:
                return Uploaded(name, scenes[ids[path]])
            return Uploaded(name, error=causes.get(path, "it was deleted while it was being read"))

        return [outcome(name, path) for name, path in kept]
