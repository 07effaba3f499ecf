"""True scene graphs from COCO boxes, for fitting the relation mixtures and for measuring search."""

from PIL import Image

from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.readers.coco import LabelledImage, annotated_scene
from fgkg.vision.layering import relate


def true_scene(labelled: LabelledImage) -> SceneGraph:
    """The photo is not opened. Where the labels state no ABOVE or OVER, one person's boxes imply them."""
    scene = annotated_scene(
        labelled, Photo("", str(labelled.path), labelled.width, labelled.height, Image.Image())
    )
    if not scene.relations:
        for outfit in scene.outfits:
            scene.relations += relate([garment for garment in scene.garments if garment.id in outfit])
    return scene
