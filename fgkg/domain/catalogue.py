"""Products and outfits."""

from pydantic import BaseModel, ConfigDict


class Product(BaseModel):
    id: str
    title: str | None = None
    category: str | None = None
    """In the ontology where the shop's label maps to it."""
    color: str | None = None
    """The shop's own name for it."""
    price: float | None = None
    in_stock: bool | None = None
    images: list[str] = []
    """Absolute paths or URLs, the main photo first."""
    extras: dict[str, str] = {}
    """The other columns, stored with the prefix `x_`."""


class OutfitItem(BaseModel):
    """One of a stored product, a stored garment, a photo's path or plain text."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    product: str | None = None
    garment: str | None = None
    image: str | None = None
    text: str | None = None
    category: str | None = None


class Outfit(BaseModel):
    id: str | None = None
    split: str | None = None
    items: list[OutfitItem]
