"""Outfits into the graph, from a file or one at a time."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fgkg.domain import synonyms
from fgkg.domain.batching import batches
from fgkg.domain.catalogue import Outfit, OutfitItem, Product
from fgkg.domain.errors import InputError
from fgkg.graph.database import Database
from fgkg.graph.items import existing_ids, products_by_sku
from fgkg.ingest.products import ProductIngest
from fgkg.ingest.sync import check_feed, remove_from_feed
from fgkg.ingest.writes.outfits import OUTCOMES, LinkedOutfit, write_outfits
from fgkg.ingest.writes.settle import settle
from fgkg.readers.outfits import digest, made_product_id, parse_outfit, split_named_by

_TRANSACTION = 1000
Member = tuple[str, str]


def ingest_outfits(
    entries: Sequence[Outfit | InputError], path: Path, products: ProductIngest, owns_products: bool
) -> None:
    """`owns_products` says that the only products in this file are its items of photos and text."""
    database, collection, options = products.database, products.collection, products.options
    members = _Members(
        [entry for entry in entries if isinstance(entry, Outfit)], database, collection, products.planned
    )
    split = options.split or split_named_by(path)
    linked: dict[str, LinkedOutfit] = {}
    places: dict[str, str] = {}
    failures = 0
    for entry in entries:
        try:
            if isinstance(entry, InputError):
                raise entry
            outfit = _linked(entry, members, split)
            if set(linked.setdefault(outfit.id, outfit).members) != set(outfit.members):
                raise InputError(f"{entry.place}: an earlier outfit has the id {outfit.id!r}")
            places.setdefault(outfit.id, entry.place)
        except InputError as error:
            products.skip(error)
            failures += 1
    products.summary.count("outfits repeated", len(entries) - failures - len(linked))

    used = {name for outfit in linked.values() for _, name in outfit.members if name in members.made}
    left: dict[str, list[str]] = {}
    if options.sync and failures:
        products.summary.notes.append(f"{path}: --sync removed no outfits, as some could not be read.")
    elif options.sync:
        left["Outfit"] = check_feed(products.photos, path, "Outfit", linked)
        left["Product"] = check_feed(products.photos, path, "Product", used) if owns_products else []
    products.load([product for name, product in members.made.items() if name in used], path)
    done = 0
    for batch in batches(linked.values(), _TRANSACTION):
        work = partial(
            write_outfits, collection=collection, feed=str(path), outfits=batch, dry_run=options.dry_run
        )
        outcomes = database.read_with(work) if options.dry_run else database.change(collection, work)
        for id, outcome in outcomes.items():
            if outcome in OUTCOMES:
                products.summary.count(f"outfits {outcome}")
            else:
                products.summary.skip(places[id], _clash(id, outcome))
        done += len(batch)
        products.photos.report("outfits", done, len(linked))
    if linked and split != "train":
        products.summary.notes.append(
            f"{path}: stored as {split} outfits; --split train lets models learn them."
        )
    for label, ids in left.items():
        remove_from_feed(products.photos, path, label, ids)


def save_outfit(database: Database, collection: str, items: Sequence[Any], id: str | None) -> str:
    """Stores an outfit of stored products and garments, and returns its id. The same id replaces it."""
    garments = existing_ids(database, collection, "Garment", (one for one in items if isinstance(one, str)))
    items = [{"garment": one} if isinstance(one, str) and one in garments else one for one in items]
    outfit = parse_outfit({"id": id, "items": items}, "the outfit")
    if not all(item.product or item.garment for item in outfit.items):
        raise InputError("a saved outfit holds stored products and garments; ingest its photos first")
    linked = _linked(outfit, _Members([outfit], database, collection, {}), "train")
    work = partial(write_outfits, collection=collection, feed=None, outfits=[linked])
    if (outcome := database.change(collection, work)[linked.id]) not in OUTCOMES:
        raise InputError(_clash(linked.id, outcome))
    settle(database, collection)
    return linked.id


def _clash(id: str, source: str) -> str:
    return f"another outfit has the id {id!r}, from {source}; give this one another id, or delete that one"


def _linked(outfit: Outfit, members: _Members, split: str) -> LinkedOutfit:
    found = []
    for number, item in enumerate(outfit.items, 1):
        try:
            found.append(members.of(item, outfit.place))
        except InputError as error:
            raise InputError(f"{outfit.place}: item {number}: {error}") from error
    distinct = tuple(dict.fromkeys(found))
    if len(distinct) < 2:
        raise InputError(f"{outfit.place}: an outfit needs at least two items")
    return LinkedOutfit(outfit.id or digest(sorted(distinct)), outfit.split or split, distinct)


class _Members:
    """Finds the node for each item. An item given as a photo or as text becomes a product."""

    def __init__(
        self, outfits: Sequence[Outfit], database: Database, collection: str, planned: dict[str, str]
    ) -> None:
        self.collection = collection
        items = [item for outfit in outfits for item in outfit.items]
        named = {item.product for item in items if item.product}
        self.garments = existing_ids(
            database, collection, "Garment", {item.garment for item in items if item.garment}, absent_too=True
        )
        self.products = planned | {
            name: name for name in existing_ids(database, collection, "Product", named, absent_too=True)
        }
        if not named <= self.products.keys():
            self.products = products_by_sku(database, self.collection) | self.products
        self.made: dict[str, Product] = {}
        self._made_of: dict[OutfitItem, str] = {}

    def of(self, item: OutfitItem, place: str) -> Member:
        if item.product:
            if item.product not in self.products:
                raise InputError(f"no product {item.product!r} in the collection {self.collection!r}")
            return "Product", self.products[item.product]
        if item.garment:
            if item.garment not in self.garments:
                raise InputError(f"no garment {item.garment!r} in the collection {self.collection!r}")
            return "Garment", item.garment
        if item not in self._made_of:
            product = _as_product(item, place)
            self.made[product.id], self._made_of[item] = product, product.id
        return "Product", self._made_of[item]


def _as_product(item: OutfitItem, place: str) -> Product:
    stated = item.category and synonyms.stated_category(item.category)
    guess = synonyms.category_in(item.text) if item.text and not stated else None
    return Product(
        id=made_product_id(item),
        title=item.text,
        category=stated or guess,
        category_from_title=guess is not None,
        color_names=[color] if item.text and (color := synonyms.color_in(item.text)) else [],
        images=[item.image] if item.image else [],
        place=place,
    )
