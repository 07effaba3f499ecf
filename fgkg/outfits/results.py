"""What `compat`, `complete` and `looks` answer."""

from typing import Literal

from pydantic import BaseModel

from fgkg.domain.item import Item
from fgkg.domain.ontology import Slot


class Member(Item):
    """One item of an outfit."""

    @property
    def label(self) -> str:
        """What a message calls it."""
        return f"the {self.category} in {self.id}" if self.box and self.kind == "photo" else self.id


class Suggestion(Item):
    outfit: str
    """The id of the outfit that it completes, or else its number in the input."""
    score: float
    """Of the outfit with this item added."""
    reason: str | None = None
    """Why it cannot be worn with the outfit, if so."""
    lacks: list[Slot]
    """What the outfit needs to be worn, before this item. If nothing, the item is an extra."""


class LookItem(Item):
    given: bool
    """Whether the look was built around it. If not, it was added."""


class Look(BaseModel):
    outfit: str | None
    """The id or number of the outfit that it was built around, if one was given."""
    items: list[LookItem]
    score: float
    lacks: list[Slot]
    """Empty, or `shoes` if the collection has none."""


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


class Reason(BaseModel):
    text: str
    items: list[int]
    """The positions of those that it is about."""
    works: bool
    """Whether it speaks for the outfit, or against it."""
    effect: float
    """The model's score, less its score without this fact."""


class Explanation(BaseModel):
    """The graph that the model scored. `nodes[i]` belongs to `items[i]`."""

    model: str
    items: list[Member]
    nodes: list[ModelNode]
    edges: list[ModelEdge]
    reasons: list[Reason]
    weakest: int
    """The position of the item that fits least."""
    clashing: list[int]
    """The positions of the items that cannot be worn together, if `reason` is set."""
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
