"""Scene graphs that draw themselves in a notebook."""

import io

from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph


class ShownScene(SceneGraph):
    @classmethod
    def of(cls, scene: SceneGraph) -> "ShownScene":
        return cls.model_construct(**dict(scene))

    def _repr_png_(self) -> bytes | None:
        """None, so that the notebook shows the text, if the photo has moved or changed."""
        from fgkg.pictures.scene import draw_scene
        from fgkg.readers.photos import load_photo

        try:
            photo = load_photo(self.path)
        except InputError:
            return None
        if photo.id != self.id:
            return None
        content = io.BytesIO()
        draw_scene(photo.picture, self).save(content, "PNG")
        return content.getvalue()
