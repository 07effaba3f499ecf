"""What the detector trains on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
UNLABELLED = 255


class Layers(NamedTuple):
    pixels: Bytes
    instances: Bytes | None = None
    """Each masked target's index plus one, else 0."""
    parsing: Bytes | None = None
    """CCP's label of each pixel."""


@dataclass(frozen=True)
class Target:
    box: tuple[float, float, float, float]
    names: tuple[str, ...]
    """Its category, then others that it would be no mistake to call it."""
    masked: bool = False
    ignored: bool = False
    """Such things may be in this box, but it is not the outline of one."""


@dataclass(frozen=True)
class Sample:
    load: Callable[[], Layers]
    targets: tuple[Target, ...]
    labelled: frozenset[str]
    """The categories of which nothing in the photo lacks a target. Each set labels only some."""
    kind: Literal["street", "product", "background"]
    source: str
    """Only photos of one source, which label the same categories, are pasted together."""
