"""Scene graphs that draw themselves in a notebook."""

from fgkg.domain.scene import SceneGraph
from fgkg.pictures.photos import encoded, find_photo
from fgkg.pictures.scene import draw_scene


class ShownScene(SceneGraph):
    @classmethod
    def of(cls, scene: SceneGraph) -> ShownScene:
        return cls.model_construct(**dict(scene))

    def _repr_png_(self) -> bytes | None:
        """None, so that the notebook shows the text, if the photo has moved or changed."""
        photo = find_photo(self.id, [self.path])
        return encoded(draw_scene(photo.picture, self)) if photo else None
