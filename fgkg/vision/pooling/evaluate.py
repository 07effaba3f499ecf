"""Street to shop: how often a worn garment's vector finds that garment's own product shot."""

from pathlib import Path

import numpy as np

from fgkg.datasets.pairs import read_pairs
from fgkg.domain.ontology import UPPER_BODY, slot_of
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.readers.photos import load_photo
from fgkg.vision.predictions import Figure, Predictor, share

RANKS = (1, 10)


def street_to_shop_figures(file: Path, limit: int | None, predictor: Predictor) -> list[Figure]:
    """Each worn photo and its product's category are a query, and all the product shots are ranked by cosine.

    The tagger reads the category from the product shot. The baseline ranks by the whole worn photo's vector.
    """
    products, reader = read_pairs(file)[:limit], predictor.reader
    shots = np.concatenate([reader.encoder.embed([load_photo(one.shot).picture]) for one in products])
    queries = {index: one.worn for index, one in enumerate(products) if one.worn}
    ranks, photo_ranks, found = [], [], []
    for index, scene in zip(queries, predictor.files(list(queries.values())), strict=True):
        garment = asked_garment(scene, reader.tagger.category(shots[index]))
        found.append(garment is not None)
        ranks.append(_rank(shots, garment.embedding if garment else None, index))
        photo_ranks.append(_rank(shots, scene.embedding, index))
    recalls = [
        figure
        for k in RANKS
        for figure in share(
            f"recall at {k}", [rank <= k for rank in ranks], [rank <= k for rank in photo_ranks]
        )
    ]
    return [*recalls, *share("photos in which a garment was found", found)]


def asked_garment(scene: SceneGraph, category: str) -> Garment | None:
    """The likeliest garment of the category or its slot; failing that, one on that half of the body."""

    def fit(garment: Garment) -> tuple[float, bool, float]:
        chances = garment.category_probabilities
        in_slot = sum(chance for name, chance in chances.items() if slot_of(name) == slot_of(category))
        same_half = (garment.category in UPPER_BODY) == (category in UPPER_BODY)
        return chances.get(category, 0) + in_slot, same_half, garment.score

    return max(scene.garments, key=fit, default=None)


def _rank(shots: np.ndarray, query: np.ndarray | None, answer: int) -> float:
    """From 1, and infinite without a query. Ties count against the answer."""
    if query is None:
        return np.inf
    cosines = shots @ query
    return float(np.count_nonzero(cosines >= cosines[answer]))
