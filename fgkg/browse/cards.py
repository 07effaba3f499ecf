"""What a grid of photos, garments or products shows."""

from typing import Literal

from pydantic import BaseModel

from fgkg.domain.item import Item

CardKind = Literal["photo", "garment", "product"]


class Swatch(BaseModel):
    name: str
    hex: str | None
    """The measured shade. None where a person corrected the colour."""


class Card(Item):
    shows: list[str]
    """A photo's categories, the most confident first."""
    colors: list[Swatch]
    products: list[str]
    """The ids of the products that this photo or garment shows."""


class Page(BaseModel):
    cards: list[Card]
    next: str | None
    """`after` for the next page; None on the last."""


class Count(BaseModel):
    name: str
    count: int
    group: str | None = None


class Facets(BaseModel):
    """Categories and colours are counted without their own filter, so that another can be added."""

    total: int
    categories: list[Count]
    colors: list[Count]
    attributes: list[Count]


class Totals(BaseModel):
    photo: int
    garment: int
    product: int


class Vocabulary(BaseModel):
    garments: list[str]
    parts: list[str]
    groups: list[str]
    """Such as outerwear. Filters take them as categories."""
    colors: list[str]
    shades: dict[str, str]
    """The colour of each."""
    labels: dict[str, str]
    """What a shopper reads for each attribute."""
    facets: dict[str, str]
    """The question that each attribute answers."""
    attributes: dict[str, list[str]]
    """Those that each category can have."""
    own_terms: list[str]
    """The categories and attributes that the collection has added."""
