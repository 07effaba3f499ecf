"""Street to shop: how often a worn garment's vector finds that garment's own product shot."""

from pathlib import Path

import numpy as np

from fgkg.datasets.pairs import read_pairs
from fgkg.domain.ontology import UPPER_BODY, slot_of
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.readers.photos import load_photo
from fgkg.vision.pooling.whitening import whitened
from fgkg.vision.predictions import Figure, Predictor, share

RANKS = (1, 10)


def street_to_shop_figures(file: Path, limit: int | None, predictor: Predictor) -> list[Figure]:
    """Each worn photo and its product's category are a query, and all the product shots are ranked.

    They are ranked by whitened cosine, as in search, and also by the plain one. The tagger reads the category
    from the product shot. The baseline ranks by the whole worn photo's vector, in the same two ways.
    """
    products, reader = read_pairs(file)[:limit], predictor.reader
    shots = np.concatenate([reader.encoder.embed([load_photo(one.shot).picture]) for one in products])
    queries = {index: one.worn for index, one in enumerate(products) if one.worn}
    asked = [
        (index, asked_garment(scene, reader.tagger.category(shots[index])), scene.embedding)
        for index, scene in zip(queries, predictor.files(list(queries.values())), strict=True)
    ]
    figures = []
    for name, change in (("", whitened), (", by plain cosine", np.asarray)):
        catalogue = change(shots)
        ranks = np.array(
            [
                [
                    np.inf if vector is None else _rank(catalogue @ change(vector), index)
                    for vector in (garment.embedding if garment else None, photo)
                ]
                for index, garment, photo in asked
            ]
        )
        for k in RANKS if asked else ():
            figures += share(f"recall at {k}{name}", *(k >= ranks.T).tolist())
    return figures + share("photos in which a garment was found", [one is not None for _, one, _ in asked])


def asked_garment(scene: SceneGraph, category: str) -> Garment | None:
    """The likeliest garment of the category or its slot; failing that, one on that half of the body."""

    def fit(garment: Garment) -> tuple[float, bool, float]:
        chances = garment.category_probabilities
        in_slot = sum(chance for name, chance in chances.items() if slot_of(name) == slot_of(category))
        same_half = (garment.category in UPPER_BODY) == (category in UPPER_BODY)
        return chances.get(category, 0) + in_slot, same_half, garment.score

    return max(scene.garments, key=fit, default=None)


def _rank(cosines: np.ndarray, answer: int) -> int:
    """From 1. Ties count against the answer."""
    return int(np.count_nonzero(cosines >= cosines[answer]))
