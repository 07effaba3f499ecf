"""Products and outfits."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Product(BaseModel):
    id: str
    title: str | None = None
    category: str | None = None
    """In the ontology where the shop's label maps to it."""
    shop_category: str | None = None
    """The shop's own label."""
    category_from_title: bool = False
    """The shop's label gave no category, so this is a guess from the title."""
    category_options: list[str] = []
    """What a broad label such as "Outerwear" allows, where the title does not say. The photo decides."""
    color: str | None = None
    """The shop's own name for it."""
    color_name: str | None = None
    """The same as one of the ontology's colours."""
    attributes: list[str] = []
    """Those that the shop states, in the ontology's names."""
    price: float | None = None
    """The lowest of its sizes."""
    currency: str | None = None
    in_stock: bool | None = None
    """In any size."""
    group: str | None = None
    """Shared by the colourways of one design."""
    skus: list[str] = []
    sizes: list[str] = []
    images: list[str] = []
    """Absolute paths or URLs, the main photo first."""
    extras: dict[str, str] = {}
    """The other columns, stored with the prefix `x_`."""
    place: str = Field("", exclude=True, repr=False)
    """Its file and line, for messages."""


class OutfitItem(BaseModel):
    """One of a stored product, a stored garment, a photo's path or plain text. A photo may have text too."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    product: str | None = None
    garment: str | None = None
    image: str | None = None
    text: str | None = None
    category: str | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if sum(map(bool, (self.product, self.garment, self.image or self.text))) != 1:
            raise ValueError("give exactly one of product, garment, image or text")
        return self


class Outfit(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    split: str | None = None
    items: list[OutfitItem]
    place: str = Field("", exclude=True, repr=False)
    """Its file and line, for messages."""
