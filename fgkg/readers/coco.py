"""Until the callers import these from fgkg.readers.annotations."""

from fgkg.readers.annotations.records import LabelledImage, LabelledRegion
from fgkg.readers.annotations.scenes import BELONGS_ABOVE, annotated_scene
from fgkg.readers.annotations.sources import read_labelled_images

__all__ = ["BELONGS_ABOVE", "LabelledImage", "LabelledRegion", "annotated_scene", "read_labelled_images"]
