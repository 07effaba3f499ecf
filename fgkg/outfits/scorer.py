"""The items of one call, stored and loose, and the scores of outfits over them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.catalogue import Outfit, OutfitItem
from fgkg.domain.errors import InputError
from fgkg.domain.scene import SceneGraph
from fgkg.graph.identity import uid
from fgkg.graph.items import products_by_sku
from fgkg.outfits import photos, rules
from fgkg.outfits import reads as outfit_reads
from fgkg.outfits.graphs import ItemGraph, Rows, batches, flattened
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.photos import LooseItem
from fgkg.outfits.results import Piece

Members = Sequence[int]
"""An outfit: a stored item is its row in the wardrobe, and the nth loose item is `~n`."""


class OutfitScorer:
    """Use it while its wardrobe is `opened`."""

    def __init__(self, wardrobe: ItemCache, scenes: Mapping[str, SceneGraph]) -> None:
        self.wardrobe = wardrobe
        self.network = wardrobe.network
        self._scenes = scenes
        self._loose: list[LooseItem] = []

    def resolve(self, outfits: Sequence[Outfit]) -> list[list[int]]:
        """Each outfit's members. An unknown id is an error."""
        collection = self.wardrobe.collection
        named = {id(item): item for outfit in outfits for item in outfit.items}
        uids = {key: _uid(item, collection) for key, item in named.items() if item.product or item.garment}
        rows = self.wardrobe.find(set(uids.values()))
        if skus := {key: named[key].product or "" for key in uids if uids[key] not in rows}:
            uids |= self._by_sku(skus)
            rows = self.wardrobe.find(set(uids.values()))
        members = {key: rows[uids[key]] for key in uids if uids[key] in rows}
        for key, row in members.items():
            if (category := photos.stated_category(named[key])) and category != self.piece(row).category:
                members[key] = self._hang(self._recast(row, category))
        has_garments = any(item.garment for item in named.values())
        resolved = []
        for outfit in outfits:
            try:
                found = [members[id(item)] for item in outfit.items]
            except KeyError:
                found = self._with_loose_items(outfit, members)
            if has_garments:
                found = rules.one_of_each_pair((member, self.piece(member)) for member in found)
            resolved.append(found)
        return resolved

    def _by_sku(self, skus: Mapping[int, str]) -> dict[int, str]:
        """The SKU of one size names its product, as it does in an ingested outfit."""
        assert self.wardrobe.database
        collection = self.wardrobe.collection
        ids = products_by_sku(self.wardrobe.database, collection)
        return {key: uid("Product", collection, ids[sku]) for key, sku in skus.items() if sku in ids}

    def _with_loose_items(self, outfit: Outfit, stored: Mapping[int, int]) -> list[int]:
        first = outfit.items[0]
        if len(outfit.items) == 1 and first.image and not (first.category or first.text):
            worn = photos.worn_items(self._scenes[first.image])
            if len(worn) > 1:
                return [self._hang(item) for item in worn]
        members = []
        for number, item in enumerate(outfit.items, 1):
            if id(item) in stored:
                members.append(stored[id(item)])
            elif item.image:
                members.append(self._hang(photos.photo_item(item, self._scenes[item.image])))
            elif item.text:
                members.append(self._hang(photos.text_item(item)))
            else:
                raise InputError(
                    f"{outfit.place}: item {number}: no {'product' if item.product else 'garment'} "
                    f"{item.product or item.garment!r} in the collection {self.wardrobe.collection!r}"
                )
        return members

    def _hang(self, item: LooseItem) -> int:
        self._loose.append(item)
        return -len(self._loose)

    def _recast(self, row: int, category: str) -> LooseItem:
        """A stored item under another category, for this outfit alone."""
        assert self.wardrobe.database
        item, size = self.wardrobe.items[row], self.network.settings.image_size
        embedding = outfit_reads.read_embeddings(self.wardrobe.database, [item], size)[0]
        return LooseItem(replace(self.pictured([row])[row], category=category), embedding)

    def piece(self, member: int) -> Piece:
        return self._loose[~member].piece if member < 0 else self.wardrobe.items[member].piece

    def pictured(self, members: Iterable[int]) -> dict[int, Piece]:
        """Their pieces, each with its photo."""
        pieces = {member: self.piece(member) for member in members}
        stored = {member: self.wardrobe.items[member] for member in pieces if member >= 0}
        if self.wardrobe.database:
            shown = outfit_reads.read_pictured(self.wardrobe.database, list(stored.values()))
            pieces |= {member: shown[item.uid] for member, item in stored.items()}
        return pieces

    def graph(self, members: Rows) -> ItemGraph:
        """`members` ascend, so the loose ones come first."""
        loose, rows = members[members < 0], members[members >= 0]
        parts = [self._loose_graph(loose)] if len(loose) else []
        if len(rows):
            history = self.wardrobe.history()
            self.wardrobe.encode(np.union1d(rows, history.companions(rows)))
            parts.append(ItemGraph.of(self.wardrobe.content, self.wardrobe.category, history, rows))
        return parts[0] if len(parts) == 1 else ItemGraph.joined(parts)

    def _loose_graph(self, members: Rows) -> ItemGraph:
        items = [self._loose[~member] for member in members.tolist()]
        nothing = np.zeros(self.network.settings.image_size, np.float32)
        images = np.stack([nothing if item.embedding is None else item.embedding for item in items])
        texts, categories = [item.piece.title for item in items], [item.piece.category for item in items]
        return ItemGraph.without_history(*self.wardrobe.encode_features(images, texts, categories))

    def score(self, outfits: Sequence[Members]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Each outfit's score, and whether its items cannot be worn together."""
        return self.score_flattened(*flattened(outfits))

    def score_flattened(self, items: Rows, sizes: Rows) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        clashes = np.zeros(len(sizes), bool)
        if not len(sizes):
            return np.zeros(0), clashes
        members, items = np.unique(items, return_inverse=True)
        scores = self.network.probabilities(self.graph(members), items, sizes)
        places = np.array([rules.place_of(self.piece(member)) for member in members.tolist()])
        for positions, batch in batches(items, sizes):
            clashes[positions] = rules.clashing(places[batch])
        return np.where(clashes, rules.capped(scores), scores), clashes

    def clash_reason(self, members: Members) -> str | None:
        return rules.clash_reason([self.piece(member) for member in members])


def _uid(item: OutfitItem, collection: str) -> str:
    return uid("Product" if item.product else "Garment", collection, item.product or item.garment or "")
