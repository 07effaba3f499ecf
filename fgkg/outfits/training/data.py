"""Training outfits from the graph, cut into a fitting and a validation part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from fgkg.domain.errors import InputError
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.outfits import stored
from fgkg.outfits.graphs import Rows
from fgkg.outfits.reads import StoredItem, read_worn_with
from fgkg.outfits.recipe import CompatRecipe
from fgkg.outfits.titles import TitleEncoder
from fgkg.vision.encoder.model import EMBEDDING_MODEL

FEWEST_OUTFITS = 20


@dataclass(frozen=True)
class OutfitData:
    image: Tensor
    text: Tensor
    categories: list[str | None]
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
    items: list[StoredItem] = []
    source: list[int] = []
    fitting: list[list[int]] = []
    validation = {}
    for number, collection in enumerate(collections):
        check_embedding_model(database, collection, EMBEDDING_MODEL)
        found = stored.read_stored_outfits(database, collection, ["train", None, "valid"])
        own, held = found.outfits["train"] + found.outfits[None], found.outfits["valid"]
        if len(own) < FEWEST_OUTFITS:
            raise InputError(
                f"training needs {FEWEST_OUTFITS} outfits of two items or more, and the collection "
                f"{collection!r} has {len(own)}; load some with `fgkg ingest`"
            )
        if not held:
            own = [own[position] for position in random.permutation(len(own))]
            count = min(max(4, round(recipe.validation * len(own))), len(own) // 2)
            held, own = own[:count], own[count:]
        fitting += [[len(items) + item for item in outfit] for outfit in own]
        validation[collection] = [[len(items) + item for item in outfit] for outfit in held]
        items += found.items
        source += [number] * len(found.items)
    stored.check_properties(database, items, recipe.match)
    image, text = stored.read_features(database, items, TitleEncoder())
    for modality, features, name in (("visual", image, "photo"), ("text", text, "title")):
        if recipe.modality == modality and not features.any():
            raise InputError(f"a {modality} model cannot be trained: no item has a {name}")
    match = recipe.match if recipe.negatives == "same-type" else ()
    return OutfitData(
        image,
        text,
        categories=[item.piece.category for item in items],
        source=np.array(source),
        pool=stored.read_pools(database, items, ["collection", *match]),
        fitting=fitting,
        validation=validation,
        worn_with=read_worn_with(database, collections),
    )
