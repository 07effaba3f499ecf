"""What an outfit model reads of an item."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from fgkg.outfits.arrays import Floats, Rows
from fgkg.outfits.reads import Facts, tags_in_title
from fgkg.outfits.recipe import Modality
from fgkg.outfits.titles import embed_titles

HIDDEN_BY_MODALITY: dict[Modality, list[str]] = {"visual": ["title"], "text": ["photo"], "multimodal": []}


class Settings(BaseModel):
    """The header of a model's weight file."""

    model: str
    categories: list[str]
    """Numbered from 1."""
    modality: Modality = "multimodal"
    embedding_model: str
    image_size: int
    text_size: int
    tags: list[str] = []
    """The colours, shades, attributes and parts that it reads, as `Facts.tags` names them."""
    widths: dict[str, int] = {}
    """Where they differ from the network's `released_widths`."""

    @property
    def reads_history(self) -> bool:
        return self.model == "pairnet"

    @cached_property
    def _category_numbers(self) -> dict[str | None, int]:
        return {name: number for number, name in enumerate(self.categories, 1)}

    def category_number(self, name: str | None) -> int:
        return self._category_numbers.get(name, 0)


def item_features(
    settings: Settings, images: Floats, items: Sequence[Facts], hidden: Collection[str] = ()
) -> tuple[Floats, Floats, Rows, Floats]:
    """The items' photos, titles, categories and tags. `images` has zeros for an item without a photo.

    `hidden` names what to leave out, to measure what it adds: `photo`, `title`, or a kind of tag.
    """
    hidden = {*hidden, *HIDDEN_BY_MODALITY[settings.modality]}
    read = {name: number for number, name in enumerate(settings.tags) if name.partition(" ")[0] not in hidden}
    tags = np.zeros((len(items), len(settings.tags)), np.float32)
    for row, item in zip(tags, items, strict=True):
        # Without the photo, the tags that it gave go too.
        names = tags_in_title(item.text or "", item.category) if "photo" in hidden else item.tags
        row[[read[name] for name in names if name in read]] = 1
    text = embed_titles([None if "title" in hidden else item.text for item in items])
    category = np.array([settings.category_number(item.category) for item in items], np.int64)
    return np.zeros_like(images) if "photo" in hidden else images, text, category, tags
