"""Training outfits from the graph, cut into a fitting and a validation part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.errors import InputError
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.outfits.reads import Facts, read_embeddings, read_worn_with
from fgkg.outfits.recipe import CompatRecipe
from fgkg.outfits.stored_outfits import read_pools, read_stored_outfits
from fgkg.outfits.tensors import Rows
from fgkg.vision.encoder.model import EMBEDDING_MODEL, EMBEDDING_SIZE

MIN_OUTFITS = 20


@dataclass(frozen=True)
class OutfitData:
    items: list[Facts]
    images: NDArray[np.float32]
    source: Rows
    """Each item's collection, numbered."""
    pool: Rows
    """Items of one number stand in for each other as negatives."""
    fitting: list[list[int]]
    validation: dict[str, list[list[int]]]
    """By collection."""
    worn_with: dict[tuple[str, str], int]


def read_outfit_data(database: Database, collections: Sequence[str], recipe: CompatRecipe) -> OutfitData:
    """Reads `train` outfits and those seen in photos, and `valid` ones. Never `test` ones."""
    random = np.random.default_rng(recipe.seed)
    items: dict[str, Facts] = {}
    fitting: list[list[int]] = []
    validation = {}
    for collection in collections:
        check_embedding_model(database, collection, EMBEDDING_MODEL)
        train, seen, held = read_stored_outfits(database, collection, ["train", None, "valid"], items)
        own = train + seen
        if len(own) < MIN_OUTFITS:
            raise InputError(
                f"training needs {MIN_OUTFITS} outfits of two items or more, and the collection "
                f"{collection!r} has {len(own)}; load some with `fgkg ingest`"
            )
        if not held:
            own = [own[position] for position in random.permutation(len(own))]
            count = min(max(4, round(recipe.validation * len(own))), len(own) // 2)
            held, own = own[:count], own[count:]
        fitting += own
        validation[collection] = held
    uids, facts = list(items), list(items.values())
    source = read_pools(database, uids, ["collection"])
    matched = read_pools(database, uids, ["collection", *recipe.match])
    images = read_embeddings(database, uids, EMBEDDING_SIZE)
    if recipe.modality == "visual" and not images.any():
        raise InputError("a visual model cannot be trained: no item has a photo")
    if recipe.modality == "text" and not any(item.text for item in facts):
        raise InputError("a text model cannot be trained: no item has a title")
    pool = matched if recipe.negatives == "same-type" else source
    return OutfitData(facts, images, source, pool, fitting, validation, read_worn_with(database, collections))
