"""Where related boxes lie: Gaussian mixtures over relative position and scale (Johnson et al. 2015)."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fgkg.domain.errors import ModelError
from fgkg.domain.files import atomic_write
from fgkg.domain.scene import Box
from fgkg.weights import shipped

Layout = tuple[float, float, float, float]
ANY = "*"
_KIND = "relation mixtures"


def layout_of(subject: Box, target: Box) -> Layout:
    """The target's centre and log size, in units of the subject's size."""
    width, height = max(subject[2] - subject[0], 1.0), max(subject[3] - subject[1], 1.0)
    return (
        (target[0] + target[2] - subject[0] - subject[2]) / (2 * width),
        (target[1] + target[3] - subject[1] - subject[3]) / (2 * height),
        math.log(max(target[2] - target[0], 1.0) / width),
        math.log(max(target[3] - target[1], 1.0) / height),
    )


@dataclass(frozen=True)
class Mixture:
    components: list[list[float]]
    """Each is its log weight with the normaliser, four means, and four times 1 / (2 variance)."""
    slope: float = 1.0
    offset: float = 0.0
    """Platt scaling, from the log density to a probability."""

    def log_density(self, layout: Layout) -> float:
        # A photo has a handful of pairs, for which plain floats are faster than arrays.
        x, y, w, h = layout
        density = 1e-30
        for weight, mx, my, mw, mh, px, py, pw, ph in self.components:
            distance = px * (x - mx) ** 2 + py * (y - my) ** 2 + pw * (w - mw) ** 2 + ph * (h - mh) ** 2
            density += math.exp(weight - distance)
        return math.log(density)

    def probability(self, layout: Layout) -> float:
        return 0.5 + 0.5 * math.tanh((self.slope * self.log_density(layout) + self.offset) / 2)


@dataclass(frozen=True)
class RelationMixtures:
    mixtures: Mapping[tuple[str, str, str], Mixture]
    """By (class, relation, class). The one with `ANY` for both classes serves all other classes."""

    def probability(self, subject: str, predicate: str, target: str, layout: Layout) -> float:
        """The probability that two boxes in this layout have this relation; 0.5 for an unknown relation."""
        mixture = self.mixtures.get((subject, predicate, target)) or self.mixtures.get((ANY, predicate, ANY))
        return mixture.probability(layout) if mixture else 0.5

    def save(self, path: Path) -> None:
        tensors: dict[str, NDArray[np.float32]] = {}
        for triple, mixture in self.mixtures.items():
            tensors[json.dumps(triple)] = np.array([mixture.slope, mixture.offset], np.float32)
            tensors[json.dumps([*triple, "components"])] = np.array(mixture.components, np.float32)
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as draft:
            save_file(tensors, draft, {"fgkg": json.dumps({"kind": _KIND, "format": 1})})

    @classmethod
    def load(cls, path: Path) -> RelationMixtures:
        try:
            with safe_open(path, "np") as file:
                if json.loads((file.metadata() or {}).get("fgkg", "{}")).get("kind") != _KIND:
                    raise ModelError(f"{path} does not hold {_KIND}; `fgkg train relations` makes them")
                tensors = {
                    tuple(json.loads(name)): file.get_tensor(name).tolist() for name in list(file.keys())
                }
        except (OSError, SafetensorError) as error:
            raise ModelError(f"cannot read weights from {path}: {error}") from error
        triples = [name for name in tensors if len(name) == 3]
        return cls({name: Mixture(tensors[(*name, "components")], *tensors[name]) for name in triples})


@cache
def shipped_mixtures() -> RelationMixtures:
    return RelationMixtures.load(shipped("relations"))
