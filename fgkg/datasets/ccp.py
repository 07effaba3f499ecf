"""The Clothing Co-Parsing set (Yang, Luo and Lin 2014), in its official layout."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from fgkg.domain.errors import InputError

SHOES = ("shoes", "boots", "sandals", "heels", "pumps", "loafers", "sneakers", "flats", "wedges", "clogs")
CCP_NAMES: dict[str, tuple[str, ...]] = {
    "bag": ("bag",), "purse": ("bag",), "wallet": ("bag",), "belt": ("belt",), "blazer": ("jacket",),
    "blouse": ("shirt", "top"), "shirt": ("shirt", "top"), "cape": ("cape", "coat"),
    "cardigan": ("cardigan", "jacket"), "coat": ("coat", "jacket"), "dress": ("dress",),
    "glasses": ("glasses",), "sunglasses": ("glasses",), "gloves": ("glove",), "hat": ("hat", "headband"),
    "hoodie": ("top", "jacket"), "jacket": ("jacket", "coat"), "jeans": ("pants",), "pants": ("pants",),
    "jumper": ("sweater", "top"), "sweater": ("sweater", "top"), "sweatshirt": ("top", "sweater"),
    "t-shirt": ("top",), "top": ("top",), "leggings": ("pants", "tights"), "romper": ("jumpsuit",),
    "scarf": ("scarf",), "shorts": ("shorts",), "skirt": ("skirt",), "tie": ("tie",),
    "vest": ("vest", "top"), **dict.fromkeys(SHOES, ("shoe",)),
}  # fmt: skip
"""The category of each garment label, then others that CCP's labellers often meant by it."""


@dataclass(frozen=True)
class Ccp:
    folder: Path

    def __post_init__(self) -> None:
        if not (self.folder / "label_list.mat").is_file():
            raise InputError(f"{self.folder} is not in the CCP layout: it has no label_list.mat")

    @cached_property
    def labels(self) -> list[str]:
        """By index; the first is `null`, the background."""
        return [str(label[0]) for label in loadmat(self.folder / "label_list.mat")["label_list"][0]]

    def names(self, split: str) -> list[str]:
        """The photos of `test`, `train`, or `validation`, which is every tenth line of train.txt."""
        listing = self.folder / ("test.txt" if split == "test" else "train.txt")
        if not listing.is_file():
            raise InputError(f"{listing} is missing: it should list one photo's name per line")
        names = listing.read_text("utf-8-sig").split()
        if split == "test":
            return names
        return [name for index, name in enumerate(names) if (index % 10 == 0) == (split == "validation")]

    def photo(self, name: str) -> Path:
        return self.folder / "photos" / f"{name}.jpg"

    def label_map(self, name: str) -> NDArray[np.uint8]:
        saved = loadmat(self.folder / "annotations" / "pixel-level" / f"{name}.mat")
        return np.ascontiguousarray(saved["groundtruth"], np.uint8)


CCP_STYLES: dict[str, tuple[str, str]] = {
    "boots": ("shoe style", "boot"), "sandals": ("shoe style", "sandal"), "pumps": ("shoe style", "pump"),
    "loafers": ("shoe style", "loafer"), "sneakers": ("shoe style", "sneaker"),
    "heels": ("shoe style", "pump|sandal|boot"), "flats": ("shoe style", "ballet flat|loafer"),
    "jeans": ("pants style", "jeans"), "leggings": ("pants style", "leggings"),
    "blazer": ("jacket style", "blazer"), "suit": ("jacket style", "blazer"),
    "jacket": ("jacket style", "none|biker|bomber|trucker|overshirt|puffer (jacket)|windbreaker"),
    "pants": ("pants style", "none|chinos|suit trousers|cargo (pants)|culottes|sweatpants|leggings"),
    "hoodie": ("top style", "hoodie"), "t-shirt": ("top style", "classic|tank"),
    "sweatshirt": ("top style", "sweatshirt|hoodie"), "sweater": ("top style", "none|sweatshirt"),
    "sunglasses": ("glasses style", "sunglasses"), "glasses": ("glasses style", "spectacles"),
}  # fmt: skip
"""The facet that a label answers, and the attributes that it allows."""
