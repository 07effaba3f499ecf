"""Photos to scene graphs."""

from collections.abc import Sequence

from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.vision.encoder import EMBEDDING_MODEL, ImageEncoder
from fgkg.vision.options import VisionOptions

EMBED_ONLY = "embed-only"


class SceneReader:
    """Loads each model when a photo first needs it."""

    def __init__(self, options: VisionOptions | None = None) -> None:
        self.options = options or VisionOptions()
        self.encoder = ImageEncoder(self.options.device, self.options.runtime)
        self.embedding_model = EMBEDDING_MODEL
        self.model = EMBED_ONLY

    def read(self, photos: Sequence[Photo]) -> list[SceneGraph]:
        vectors = self.encoder.embed([photo.picture for photo in photos])
        return [
            SceneGraph(
                id=photo.id,
                path=photo.path,
                width=photo.width,
                height=photo.height,
                embedding=vector,
                model=self.model,
                embedding_model=self.embedding_model,
            )
            for photo, vector in zip(photos, vectors, strict=True)
        ]
