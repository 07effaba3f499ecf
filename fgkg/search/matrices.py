"""FashionGraph's four matrices (Sadegharmaki et al. 2020), kept sparse and at unit length."""

import math
from collections.abc import Mapping

from fgkg.domain.errors import InputError
from fgkg.search.evidence import MAX_UNLINKED, Evidence

Matrix = dict[str, float]
"""The cells that are not 0, by names such as "coat" or "coat|black"."""
Matrices = dict[str, Matrix]
"""By name: garments, garments by parts, garments by attributes, and garments by colours."""
DEFAULT_WEIGHTS = {"embedding": 0.7, "objects": 0.1, "hierarchy": 0.05, "attributes": 0.05, "colors": 0.1}


def matrices_of(evidence: Evidence, garment_id: str | None = None) -> Matrices:
    """The matrices of one garment; by default of all in a photo, or of the one that a product sells."""
    matrices: Matrices = {"objects": {}, "hierarchy": {}, "attributes": {}, "colors": {}}

    def put(name: str, cell: str, value: float) -> None:
        matrices[name][cell] = max(value, matrices[name].get(cell, 0.0))

    garments = {place: one for place, one in evidence.described(garment_id).items() if not one.is_part}
    for garment in garments.values():
        if category := garment.category:
            score = garment.classes.get(category, 0.0)
            put("objects", category, score)
            for name, share in garment.shares.items():
                put("colors", f"{category}|{name}", score * share)
            for name, probability in garment.attributes.items():
                if probability > MAX_UNLINKED:
                    put("attributes", f"{category}|{name}", score * probability)
    for (owner, predicate, target), score in evidence.edges.items():
        part = evidence.objects[target]
        if predicate == "has_part" and owner in garments and garments[owner].category and part.category:
            put(
                "hierarchy", f"{garments[owner].category}|{part.category}", score * sum(part.classes.values())
            )
    return {name: _unit(matrix) for name, matrix in matrices.items()}


def _unit(matrix: Matrix) -> Matrix:
    length = math.hypot(*matrix.values())
    return {cell: value / length for cell, value in matrix.items() if value > 0}


def cosines(first: Matrices, second: Matrices) -> dict[str, float]:
    return {
        name: sum(value * second[name].get(cell, 0.0) for cell, value in matrix.items())
        for name, matrix in first.items()
    }


def checked_weights(given: Mapping[str, float]) -> dict[str, float]:
    """How much each cosine counts. Those that are not given keep their defaults, and only ratios matter."""
    spelled = {name.strip().lower().replace("colour", "color"): value for name, value in given.items()}
    if unknown := [name for name in spelled if name not in DEFAULT_WEIGHTS]:
        raise InputError(f"there is no weight {unknown[0]!r}; the weights are {', '.join(DEFAULT_WEIGHTS)}")
    weights = DEFAULT_WEIGHTS | spelled
    if not all(0 <= value < math.inf for value in weights.values()) or not any(weights.values()):
        raise InputError("weights must be numbers of 0 or more, and not all 0")
    return weights
