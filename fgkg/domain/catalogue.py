"""Products and outfits."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Audience = Literal["women", "men", "children", "unisex"]
Gender = Literal["female", "male", "unisex"]
AgeGroup = Literal["newborn", "infant", "toddler", "kids", "adult"]


class Product(BaseModel):
    id: str
    id_is_derived: bool = Field(False, exclude=True)
    """Whether fgkg made the id from a group and a colourway, rather than reading it from the file."""
    title: str | None = None
    description: str | None = None
    """Plain text."""
    brand: str | None = None
    material: str | None = None
    link: str | None = None
    """The address of its page in the shop."""
    gender: Gender | None = None
    age_group: AgeGroup | None = None
    audience: Audience | None = None
    """Whom it is for, from `gender` and `age_group`, or else from a category such as "Men > Shirts"."""
    listed: str | None = None
    """The ISO date on which the shop published or created it."""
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
    color_names: list[str] = []
    """The same in the ontology's colours, the main one first: "Navy/White" is blue and white."""
    shade: str | None = None
    """Of the main colour, if its name has one: navy."""
    color_from_title: bool = False
    """The shop's name gave no colour, so those are read from the title."""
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

    @property
    def color_name(self) -> str | None:
        """The main colour."""
        return next(iter(self.color_names), None)


class OutfitItem(BaseModel):
    """One of a stored product, a stored garment, a photo's path or plain text. A photo may have text too."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    product: str | None = None
    garment: str | None = None
    image: str | None = None
    text: str | None = None
    category: str | None = None

    def model_post_init(self, context: object) -> None:
        """Unlike a validator, it does not run again for each outfit that holds the item."""
        if sum(map(bool, (self.product, self.garment, self.image or self.text))) != 1:
            raise ValueError("give exactly one of product, garment, image or text")


class Outfit(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    split: str | None = None
    items: list[OutfitItem]
    place: str = Field("", exclude=True, repr=False)
    """Its file and line, for messages."""
