"""The words for a data set's training, validation and test parts."""

import re
from typing import Literal

from fgkg.domain.errors import InputError

Split = Literal["train", "valid", "test"]

_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "valid",
    "valid": "valid",
    "validation": "valid",
    "test": "test",
    "testing": "test",
}


def split_in(name: str) -> Split | None:
    """The split that a word of a file's name states: `valid` for instances_val2020.json."""
    return next((_SPLITS[word] for word in re.findall("[a-z]+", name.lower()) if word in _SPLITS), None)


def split_named(word: str) -> Split:
    if split := _SPLITS.get(word.strip().lower()):
        return split
    raise InputError(f"unknown split {word[:60]!r}; use train, valid or test")
