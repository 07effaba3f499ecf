"""A photo's scene graph: the record that vision makes, the graph stores and search reads."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PlainSerializer, PlainValidator, WithJsonSchema

Source = Literal["predicted", "annotated", "catalogue", "edited"]
Box = tuple[float, float, float, float]
"""x1, y1, x2, y2, in pixels of the upright photo."""

Vector = Annotated[
    NDArray[Any],
    PlainValidator(lambda values: np.asarray(values, np.float32)),
    PlainSerializer(lambda vector: vector.tolist(), when_used="json"),
    WithJsonSchema({"type": "array", "items": {"type": "number"}}),
]


class Attribute(BaseModel):
    name: str
    group: str
    score: float = 1.0
    source: Source = "predicted"


class Color(BaseModel):
    name: str
    shade: str | None = None
    """A finer name, such as navy, if one fits."""
    hex: str | None = None
    share: float = 1.0
    source: Source = "predicted"


class Landmark(BaseModel):
    name: str
    x: float
    y: float
    score: float = 1.0
    source: Source = "predicted"


class Edits(BaseModel):
    """A person's corrections to one product, garment or part, applied again after each new prediction."""

    category: str | None = None
    color: str | None = None
    """A colour's name, or a shade's."""
    attributes: dict[str, bool] = Field(default_factory=dict)
    """True adds the attribute and drops those that contradict it; False rejects it."""
    name: str | None = None
    """What its owner calls a garment."""
    rejected: bool = False
    """The garment or part is not in the photo."""


class Region(BaseModel):
    """What garments and parts have in common."""

    id: str
    category: str
    score: float = 1.0
    box: Box
    mask: str | None = Field(None, repr=False)
    """The `counts` of a COCO compressed RLE at the photo's size."""
    source: Source = "predicted"
    attributes: list[Attribute] = []
    edits: Edits | None = None
    uncorrected: dict[str, Any] | None = Field(None, exclude=True, repr=False)
    """The fields that `edits` replaced, for undo. Empty if they are not known."""


class Part(Region):
    owner_score: float = 1.0
    """The probability that it belongs to the garment that holds it."""


class Garment(Region):
    parts: list[Part] = []
    colors: list[Color] = []
    """Largest share first."""
    landmarks: list[Landmark] = []
    audience: str | None = None
    """Whom the garment is cut for, where its photo tells. It says nothing of who wears it."""
    embedding: Vector | None = Field(None, repr=False)
    category_probabilities: dict[str, float] = {}
    """Its category and the runners-up. They sum to the probability that it is a garment at all."""
    attribute_probabilities: dict[str, float] = {}
    color_probabilities: dict[str, float] = {}
    """The probability of each name for its main colour."""


class Proposal(BaseModel):
    """A detected box whose score was too low to write it as a garment or part. Search still considers it."""

    category: str
    score: float
    box: Box


class Relation(BaseModel):
    subject: str
    predicate: Literal["above", "over"]
    object: str
    score: float = 1.0
    source: Source = "predicted"


class SceneGraph(BaseModel):
    id: str
    """The SHA-256 of the photo's file."""
    path: str
    width: int
    height: int
    garments: list[Garment] = []
    """Best score first."""
    relations: list[Relation] = []
    outfits: list[list[str]] = []
    """The garment ids of each dressed person."""
    doubts: list[Proposal] = Field([], repr=False)
    embedding: Vector | None = Field(None, repr=False)
    """Of the whole photo."""
    taken: str | None = None
    """When, by the camera's clock, in ISO 8601."""
    picture_hash: str | None = Field(None, exclude=True, repr=False)
    """A perceptual hash, which tells a photo that was saved again from another one."""
    model: str | None = None
    """What predicted it; changes whenever the predictions could."""
    embedding_model: str | None = None
    landmark_model: str | None = None
    """What placed the garments' landmarks, if they were asked for."""
    annotation: str | None = None
    """A digest of the labels, if the garments are annotated."""
    rejected: list[Region] = []
    """Garments and parts that a person said are not there."""

    def regions(self) -> list[Region]:
        """Every garment, followed by its parts."""
        return [region for garment in self.garments for region in (garment, *garment.parts)]
