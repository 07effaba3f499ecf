"""What reading a labelled data set gives, whatever its format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from fgkg.domain.scene import Attribute, Box, Color, Landmark
from fgkg.readers.splits import Split


def _as_id(value: Any) -> Any:
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


Id = Annotated[str, BeforeValidator(_as_id)]
"""Tools write one id as 7, 7.0 and "7", even within a file."""


class Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class StatedRelation(Entry):
    predicate: Literal["above", "over"]
    object_id: Id


class Annotation(Entry):
    """What a file states about a region besides its class and shape. `fgkg export` writes all of it."""

    id: Id | None = None
    owner_id: Id | None = None
    outfit: int | None = None
    colors: list[Color] = []
    landmarks: list[Landmark] = []
    relations: list[StatedRelation] = []


@dataclass(frozen=True)
class LabelledRegion:
    category: str
    is_part: bool
    box: Box
    mask: str | None
    attributes: list[Attribute]
    annotation: Annotation = field(repr=False)


@dataclass
class LabelledImage:
    path: Path
    width: int
    height: int
    """Of the upright photo, which is the frame of the regions."""
    regions: list[LabelledRegion] = field(default_factory=list)
    split: Split | None = None
    problem: str | None = None
    """Why its labels cannot be used, if so."""


@dataclass(frozen=True)
class LabelSet:
    source: Path
    """The COCO file, or the file that names a YOLO set's classes."""
    images: list[LabelledImage]
    notes: list[str]
