"""What `compat` and `complete` answer."""

from dataclasses import dataclass, fields
from typing import Literal

from pydantic import BaseModel

from fgkg.domain.scene import Box

PieceKind = Literal["product", "garment", "photo", "text"]


@dataclass(frozen=True, slots=True)
class Piece:
    """One item of an outfit."""

    kind: PieceKind
    id: str
    """A product's or garment's id, a photo's path, or the text itself."""
    category: str | None = None
    title: str | None = None
    price: float | None = None
    in_stock: bool | None = None
    image_id: str | None = None
    path: str | None = None
    """Of the photo that shows it."""
    box: Box | None = None
    """Where in that photo, for a garment."""

    @property
    def label(self) -> str:
        if self.box and self.kind == "photo":
            return f"the {self.category} in {self.id}"
        return self.id


class Suggestion(BaseModel):
    outfit: str
    """The id of the outfit that it completes, or else its number in the input."""
    id: str
    category: str | None
    score: float
    """Of the outfit with this item added."""
    reason: str | None = None
    """Why it cannot be worn with the outfit, if so."""
    kind: PieceKind
    title: str | None = None
    price: float | None = None
    in_stock: bool | None = None
    image_id: str | None = None
    path: str | None = None
    box: Box | None = None

    def piece(self) -> Piece:
        return Piece(**{field.name: getattr(self, field.name) for field in fields(Piece)})


class ModelNode(BaseModel):
    role: Literal["item", "key", "mediator"]
    attention: float
    """Its share of the model's attention; an outfit's shares sum to 1."""
    score_without: float | None
    """The outfit's score with this item left out. None where only one item would remain."""


class ModelEdge(BaseModel):
    """A message from one of the outfit's items to another, by their positions."""

    source: int
    target: int
    weight: float
    """From 0 to 1."""


class Explanation(BaseModel):
    """The graph that the model scored. `nodes[i]` belongs to `items[i]`."""

    model: str
    items: list[Piece]
    nodes: list[ModelNode]
    edges: list[ModelEdge]
    weakest: int
    """The position of the item that fits least."""
    swap: Suggestion | None
    """The best stored item to wear in its place, if any raises the score."""


class OutfitScore(BaseModel):
    outfit: str
    """Its id, or else its number in the input."""
    score: float
    """The probability that a stylist made it, against as many outfits of random items of the same types."""
    reason: str | None = None
    """Why its items cannot be worn together, if so."""
    explanation: Explanation | None = None
