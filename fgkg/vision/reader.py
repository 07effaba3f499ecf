"""Photos to scene graphs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fgkg.domain.errors import ModelError
from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.vision.detector.detections import Detections
from fgkg.vision.encoder.model import EMBEDDING_MODEL, ImageEncoder, Vectors
from fgkg.vision.options import VisionOptions
from fgkg.vision.runtime.versions import code_fingerprint, fingerprint, short_hash
from fgkg.weights import shipped

if TYPE_CHECKING:
    from fgkg.vision.detector.hub import HubDetector
    from fgkg.vision.detector.model import Detector
    from fgkg.vision.locator.model import Locator
    from fgkg.vision.pooling.model import GarmentPooler
    from fgkg.vision.tagger.model import Tagger

EMBED_ONLY = "embed-only"


class SceneReader:
    """Reads photos into scene graphs. Each model is loaded when a photo first needs it."""

    def __init__(self, options: VisionOptions | None = None) -> None:
        self.options = options or VisionOptions()
        self.encoder = ImageEncoder(self.options.device, self.options.runtime)
        self.embedding_model = EMBEDDING_MODEL
        self._detector_name = self.options.detector or str(shipped("detector"))
        self._tagger_path = Path(self.options.attributes or shipped("attributes"))

    @cached_property
    def model(self) -> str:
        """The models' name in the graph. It follows their weights and code, but not the device or runtime.

        The part after the last hyphen is the tagger's.
        """
        if self.options.embed_only:
            return EMBED_ONLY
        if not self._tagger_path.is_file():
            raise ModelError(f"no attribute weights at {self._tagger_path}")
        names = [self._detector_name, self.options.label_map or ""]
        parts = [fingerprint(Path(name)) if name and Path(name).exists() else name for name in names]
        parts += [fingerprint(shipped(name)) for name in ("encoder", "locator", "pooling")]
        parts.append(code_fingerprint(__name__))
        return f"fgkg-{short_hash(*parts)}-{fingerprint(self._tagger_path)[:6]}"

    @cached_property
    def detector(self) -> Detector | HubDetector:
        weights = Path(self._detector_name)
        if weights.suffix == ".safetensors" or weights.is_file():
            from fgkg.vision.detector.model import Detector

            return Detector(weights, self.options.device, self.options.runtime)
        from fgkg.vision.detector.hub import HubDetector

        return HubDetector(self._detector_name, self.options.label_map, self.options.device)

    @cached_property
    def tagger(self) -> Tagger:
        from fgkg.vision.tagger.model import Tagger

        return Tagger.load(self._tagger_path)

    @cached_property
    def pooler(self) -> GarmentPooler:
        from fgkg.vision.pooling.model import GarmentPooler

        return GarmentPooler(self.encoder, self.options.device)

    @cached_property
    def locator(self) -> Locator:
        from fgkg.vision.locator.model import Locator

        return Locator(shipped("locator"), self.options.device)

    def read(self, photos: Sequence[Photo]) -> list[SceneGraph]:
        return self.read_with_candidates(photos)[0]

    def read_with_candidates(self, photos: Sequence[Photo]) -> tuple[list[SceneGraph], list[Detections]]:
        """The scene graphs, and every box that the detector considered, however unlikely."""
        pictures, model = [photo.picture for photo in photos], self.model
        if self.options.embed_only or not photos:
            vectors = self.encoder.embed(pictures)
            return [
                empty_scene(photo, vector, model) for photo, vector in zip(photos, vectors, strict=True)
            ], []
        from fgkg.vision.assembly import SceneAssembler

        passes = self.encoder.encode(pictures)
        found, scenes = self.detector.detect([one.picture for one in passes], self.locator.locate(passes)), []
        for photo, encoded, detections in zip(photos, passes, found, strict=True):
            scenes.append(empty_scene(photo, encoded.vector, model))
            assembler = SceneAssembler(photo, encoded, detections, self.tagger, self.detector.thresholds)
            assembler.add_garments(scenes[-1], self.pooler)
        return scenes, found


def empty_scene(photo: Photo, vector: Vectors, model: str) -> SceneGraph:
    """The photo's scene graph with its embedding, for `model` to add garments to."""
    return SceneGraph(
        id=photo.id,
        path=photo.path,
        width=photo.width,
        height=photo.height,
        embedding=vector,
        model=model,
        embedding_model=EMBEDDING_MODEL,
    )
