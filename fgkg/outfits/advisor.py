"""`compat` and `complete`, with models and encoded items kept in memory between calls."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from fgkg.domain.arguments import AnyPath, Report
from fgkg.domain.catalogue import Outfit, OutfitItem
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.graph.database import Database
from fgkg.outfits.completion import Completer
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.models.registry import load_network, weights_path
from fgkg.outfits.photos import OutfitPhotos
from fgkg.outfits.pictures import MAX_OUTFITS, completed_row, draw_rows
from fgkg.outfits.results import OutfitScore, Suggestion
from fgkg.outfits.scorer import OutfitScorer
from fgkg.outfits.scoring import outfit_names, score_outfits
from fgkg.outfits.titles import TitleEncoder
from fgkg.readers.outfits import is_outfit, parse_outfit, read_outfits
from fgkg.readers.photos import PHOTO_SUFFIXES
from fgkg.vision.reader import SceneReader

Outfits = AnyPath | Outfit | Mapping[str, Any] | Sequence[Any]
Among = Literal["products", "garments"]
MAX_SUGGESTIONS = 10_000
_COMPLETED_AT_ONCE = 128
_KEPT_COLLECTIONS = 256
"""An app has a collection for each of its users, and only the latest stay in memory."""


class OutfitModels:
    """One advisor for each weight file, all on one title encoder."""

    def __init__(self, reader: SceneReader) -> None:
        self.device, self.titles = reader.options.device, TitleEncoder()
        self.photos = OutfitPhotos(lambda photo: reader.read([photo])[0])
        self._advisors: dict[tuple[Path, int], OutfitAdvisor] = {}
        self._lock = threading.Lock()

    def advisor(self, model: AnyPath, database: Callable[[], Database]) -> "OutfitAdvisor":
        """`database` is called only when stored items are needed."""
        path = weights_path(model)
        key = path, path.stat().st_mtime_ns
        with self._lock:
            if key not in self._advisors:
                self._advisors[key] = OutfitAdvisor(self, path, database)
            return self._advisors[key]


class OutfitAdvisor:
    def __init__(self, models: OutfitModels, weights: Path, database: Callable[[], Database]) -> None:
        self.photos, self.database = models.photos, database
        network = load_network(weights, models.device)
        self._new_cache = partial(ItemCache, None, network=network, titles=models.titles)
        self._kept_cache = lru_cache(_KEPT_COLLECTIONS)(self._new_cache)

    def compat(self, collection: str, outfits: Outfits, explain: bool) -> list[OutfitScore]:
        given = _outfits(outfits)

        stored = explain or any(item.product or item.garment for outfit in given for item in outfit.items)
        with self._rack(collection, given, stored) as rack:
            return score_outfits(rack, given, explain)

    def complete(
        self, collection: str, outfits: Outfits, k: int, filters: Filters, among: Among | None
    ) -> list[Suggestion]:
        given = _outfits(outfits)

        with self._rack(collection, given) as rack:
            names, members = outfit_names(given), rack.resolve(given)
            completer = _completer(rack, k, filters, among)
            return [
                suggestion
                for page in _pages(len(given))
                for suggestion in completer.suggestions(names[page], members[page], k)
            ]

    def complete_all(
        self, collection: str, k: int, filters: Filters, among: Among | None, report: Report
    ) -> Iterator[Suggestion]:
        with self._rack(collection) as rack:
            completer = _completer(rack, k, filters, among)
            uids = [rack.wardrobe.items[row].uid for row in completer.shelf.rows.tolist()]
        for page in _pages(len(uids)):
            # Other threads get their turn between pages, and may change the collection.
            with self._rack(collection) as rack:
                if rack.wardrobe.shelf(completer.label) is not completer.shelf:
                    completer = _completer(rack, k, filters, among)
                rows = rack.wardrobe.find(uids[page]).values()
                found = completer.suggestions(
                    [rack.piece(row).id for row in rows], [[row] for row in rows], k
                )
            yield from found
            report("products", min(page.stop, len(uids)), len(uids))

    def warm(self, collection: str) -> None:
        with self._rack(collection) as rack:
            rack.wardrobe.history()
            rack.wardrobe.encode(_completer(rack, 1, Filters(), None).shelf.rows)

    def draw_suggestions(
        self, collection: str, outfits: Outfits, suggestions: Sequence[Suggestion]
    ) -> Image.Image:
        given = _outfits(outfits)[:MAX_OUTFITS]
        with self._rack(collection, given) as rack:
            items = [list(rack.pictured(members).values()) for members in rack.resolve(given)]
        return draw_rows(
            [
                completed_row(name, pieces, [one for one in suggestions if one.outfit == name])
                for name, pieces in zip(outfit_names(given), items, strict=True)
            ]
        )

    @contextmanager
    def _rack(
        self, collection: str, outfits: Sequence[Outfit] = (), stored: bool = True
    ) -> Iterator[OutfitScorer]:
        cache = self._kept_cache(collection) if stored else self._new_cache(collection)
        cache.database = self.database() if stored else None  # which is another one after `close`
        scenes = self.photos.scenes(outfits)
        with cache.opened():
            yield OutfitScorer(cache, scenes)


def _outfits(given: Outfits) -> list[Outfit]:
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if path.suffix.lower() in PHOTO_SUFFIXES:
            return [Outfit(items=[OutfitItem(image=str(path.absolute()))], place=str(path))]
        return read_outfits(path)
    several = isinstance(given, Sequence) and given and (isinstance(given[0], Outfit) or is_outfit(given[0]))
    return [
        value.model_copy(update={"place": value.place or f"outfit {number}"})
        if isinstance(value, Outfit)
        else parse_outfit(value, f"outfit {number}")
        for number, value in enumerate(given if several and isinstance(given, Sequence) else [given], 1)
    ]


def _completer(rack: OutfitScorer, k: int, filters: Filters, among: Among | None) -> Completer:
    if not 1 <= k <= MAX_SUGGESTIONS:
        raise InputError(f"k must be from 1 to {MAX_SUGGESTIONS:,}; got {k}")
    if among not in (None, "products", "garments"):
        raise InputError(f"among must be products or garments; got {among!r}")
    return Completer(rack, filters, among and ("Product" if among == "products" else "Garment"))


def _pages(count: int) -> Iterator[slice]:
    return (slice(start, start + _COMPLETED_AT_ONCE) for start in range(0, count, _COMPLETED_AT_ONCE))
