"""What an audit reports, and what it reads of each product."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from fgkg.domain.item import Item

Problem = Literal["duplicate", "category", "color"]


class Finding(BaseModel):
    problem: Problem
    score: float
    """How sure it is, from 0.5 to 1."""
    product: Item
    stated: str | None = None
    """The category or colour that the catalogue gives."""
    seen: str | None = None
    """The one in the photo."""
    other: Item | None = None
    """The product that has the same picture."""


class Listing(NamedTuple):
    """A product that has a vector. Only what the shop states is audited, and never a correction."""

    uid: str
    group: str | None
    category: str | None
    colors: list[str]
    words: list[str | None]
    """Its title and the start of its description."""
    is_worn: bool
    measured_colors: dict[str, float]
    """The share of each colour among the pixels of the garment on sale."""
    path: str | None
    picture_hash: str | None


class Suspect(NamedTuple):
    """A finding whose products are still positions among the listings."""

    problem: Problem
    score: float
    position: int
    stated: str | None = None
    seen: str | None = None
    other: int | None = None
