"""FashionGraph's four matrices (Sadegharmaki et al. 2020), kept sparse and at unit length."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import asdict, dataclass, fields

from fgkg.domain.errors import InputError
from fgkg.search.evidence import Evidence

Matrix = dict[str, float]
Weighted = Iterable[tuple[str, float]]
Look = dict[str, Matrix]
"""By matrix: garments; garments by parts; garments by attributes; garments by colours."""
MATRICES = ("objects", "hierarchy", "attributes", "colors")
_CONFIDENT = 0.5


@dataclass(frozen=True)
class LookWeights:
    """How much each similarity counts. Only their ratios matter."""

    embedding: float = 0.7
    objects: float = 0.1
    hierarchy: float = 0.05
    attributes: float = 0.05
    colors: float = 0.1

    def __post_init__(self) -> None:
        values = asdict(self).values()
        if not all(0 <= value < math.inf for value in values) or not any(values):
            raise InputError("weights must be numbers of 0 or more, and not all 0")

    @classmethod
    def named(cls, weights: Mapping[str, float]) -> "LookWeights":
        """Those that are not named keep their defaults."""
        names = [weight.name for weight in fields(cls)]
        spelled = {name.strip().lower().replace("colour", "color"): value for name, value in weights.items()}
        if unknown := [name for name in spelled if name not in names]:
            raise InputError(f"there is no weight {unknown[0]!r}; the weights are {', '.join(names)}")
        return cls(**spelled)

    def shares_for(self, look: Look) -> dict[str, float]:
        """They sum to 1 over what the query has, so that a photo scores 1 against itself."""
        used = {name: weight for name, weight in asdict(self).items() if name == "embedding" or look[name]}
        if not (total := sum(used.values())):
            raise InputError("nothing that has a weight was found in the photo; give the embedding one")
        return {name: weight / total for name, weight in used.items() if weight}


def look_of(evidence: Evidence, garments: Container[str | None] | None = None) -> Look:
    """Of the named garments; by default of all in a photo, or of the one that a product sells."""
    look: Look = {name: {} for name in MATRICES}

    def put(matrix: str, cell: str, value: float) -> None:
        look[matrix][cell] = max(value, look[matrix].get(cell, 0.0))

    counted = set()
    for place, item in enumerate(evidence.items):
        chosen = (item.on_sale or evidence.listing is None) if garments is None else item.id in garments
        if item.is_part or item.category is None or not chosen:
            continue
        counted.add(place)
        score = item.classes.get(item.category, 0.0)
        put("objects", item.category, score)
        for name, share in item.shares.items():
            put("colors", f"{item.category}|{name}", score * share)
        for name, probability in item.attributes.items():
            if probability >= _CONFIDENT:
                put("attributes", f"{item.category}|{name}", score * probability)
    for (owner, predicate, target), score in evidence.edges.items():
        if predicate == "has_part" and owner in counted and (part := evidence.items[target]).category:
            put(
                "hierarchy",
                f"{evidence.items[owner].category}|{part.category}",
                score * sum(part.classes.values()),
            )
    return {name: _unit(matrix) for name, matrix in look.items()}


def garment_look(category: str, colors: Weighted, attributes: Weighted, parts: Weighted) -> Look:
    """As `look_of` gives for one garment, whose own score the unit length cancels."""
    confident = ((name, probability) for name, probability in attributes if probability >= _CONFIDENT)
    matrices = {"hierarchy": sorted(parts), "attributes": confident, "colors": colors}
    return {"objects": {category: 1.0}} | {
        matrix: _unit({f"{category}|{name}": value for name, value in cells})
        for matrix, cells in matrices.items()
    }


def _unit(matrix: Matrix) -> Matrix:
    length = math.hypot(*matrix.values())
    return {cell: value / length for cell, value in matrix.items() if value > 0}


def cosines(first: Look, second: Look) -> dict[str, float]:
    return {
        name: sum(value * second[name].get(cell, 0.0) for cell, value in first[name].items())
        for name in MATRICES
    }
