"""The one record for a thing that a result names. Hits, cards and suggestions add their own fields to it."""

from pathlib import PurePath
from typing import Literal

from pydantic import BaseModel

from fgkg.domain.scene import Box

ItemKind = Literal["product", "garment", "photo", "text"]


class Item(BaseModel):
    kind: ItemKind
    id: str
    """A stored product's, garment's or image's id; else a loose photo's path, or the text itself."""
    title: str | None = None
    category: str | None = None
    price: float | None = None
    currency: str | None = None
    in_stock: bool | None = None
    image_id: str | None = None
    """The id of the photo that shows it."""
    path: str | None = None
    """That photo's file."""
    box: Box | None = None
    """Where a garment is in that photo."""

    @property
    def name(self) -> str:
        """What a caption calls it."""
        return self.title or (PurePath(self.path).name if self.path and self.kind != "product" else self.id)


class SavedOutfit(BaseModel):
    """An outfit that a person made, saved through the client or loaded from a file."""

    id: str
    items: list[Item]
    absent: list[str]
    """The ids of its other items, which have left their feed or folder, or were rejected."""
