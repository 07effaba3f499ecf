"""Training outfits from the graph, cut into a fitting and a validation part."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from fgkg.domain.errors import InputError
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.outfits.arrays import Rows
from fgkg.outfits.reads import Facts, read_all_facts, read_embeddings, read_worn_with
from fgkg.outfits.recipe import CompatRecipe
from fgkg.outfits.stored_outfits import read_pools, read_stored_outfits
from fgkg.vision.encoder.model import EMBEDDING_MODEL, EMBEDDING_SIZE

MIN_OUTFITS = 20
_LOOK_ALIKES = 3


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
    without_outfits: Rows
    """The items that only show what other photos look like."""


def read_outfit_data(database: Database, collections: Sequence[str], recipe: CompatRecipe) -> OutfitData:
    """Reads `train` outfits and those seen in photos, and `valid` ones. Never `test` ones."""
    random = np.random.default_rng(recipe.seed)
    items: dict[str, Facts] = {}
    parts = {}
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
        parts[collection] = own, held
    worn_count = len(items)
    for collection in recipe.other_photos:
        check_embedding_model(database, collection, EMBEDDING_MODEL)
        if not (
            others := read_all_facts(database, collection, "Product")
            or read_all_facts(database, collection, "Garment")
        ):
            raise InputError(f"the collection {collection!r} has no products or garments")
        items |= others
    uids, facts = list(items), list(items.values())
    source = read_pools(database, uids, ["collection"])
    matched = read_pools(database, uids, recipe.match) * (source.max() + 1) + source
    images = read_embeddings(database, uids, EMBEDDING_SIZE)
    if recipe.modality == "visual" and not images.any():
        raise InputError("a visual model cannot be trained: no item has a photo")
    if recipe.modality == "text" and not any(item.text for item in facts):
        raise InputError("a text model cannot be trained: no item has a title")
    return OutfitData(
        facts,
        images,
        source,
        matched if recipe.negatives == "same-type" else source,
        [outfit for own, _ in parts.values() for outfit in with_look_alikes(own, facts, images, random)],
        {name: with_look_alikes(held, facts, images, random) for name, (_, held) in parts.items()},
        read_worn_with(database, collections),
        np.arange(worn_count, len(facts)),
    )


def with_look_alikes(
    outfits: list[list[int]], items: Sequence[Facts], images: NDArray[np.float32], random: np.random.Generator
) -> list[list[int]]:
    """Gives an outfit from one photo twice over, each garment replaced by a look-alike from another photo.

    The garments of a photo share its light and backdrop, which would give them away among random ones.
    """
    photos = [{items[row].image_id for row in outfit} for outfit in outfits]
    in_one_photo = [len(own) == 1 and None not in own for own in photos]
    by_category = defaultdict(list)
    for row in sorted({row for outfit in compress(outfits, in_one_photo) for row in outfit}):
        by_category[items[row].category].append(row)
    alike: dict[int, list[int]] = {}
    for rows in by_category.values():
        index = NearestNeighbors(n_neighbors=min(_LOOK_ALIKES + 1, len(rows)), metric="cosine")
        nearest = index.fit(vectors := images[rows] - images[rows].mean(0)).kneighbors(vectors)[1]
        for row, own in zip(rows, np.array(rows)[nearest].tolist(), strict=True):
            alike[row] = [other for other in own if items[other].image_id != items[row].image_id] or [row]
    return [
        [int(random.choice(alike[row])) for row in outfit] if replaced else outfit
        for outfit, replaced in zip(outfits, in_one_photo, strict=True)
        for _ in range(1 + replaced)
    ]
