"""`compat` and `complete`, with models and encoded items kept in memory between calls."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from typing import Literal

from PIL import Image

from fgkg.domain.arguments import AnyPath, Report
from fgkg.domain.catalogue import Outfit
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.graph import filtering
from fgkg.graph.database import Database
from fgkg.outfits.completion import Completer
from fgkg.outfits.explanation import explain
from fgkg.outfits.inputs import Outfits, as_outfits, outfit_names, resolve
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.models.registry import load_network, weights_path
from fgkg.outfits.photos import OutfitPhotos
from fgkg.outfits.pictures import MAX_OUTFITS, draw_completed
from fgkg.outfits.results import OutfitScore, Suggestion
from fgkg.outfits.scorer import OutfitScorer
from fgkg.vision.reader import SceneReader

Among = Literal["products", "garments"]
MAX_SUGGESTIONS = 10_000
_COMPLETED_AT_ONCE = 128
_KEPT_CACHES = 256
"""An app has a collection for each of its users, and only the latest stay in memory."""


class OutfitModels:
    """What all advisors share: the networks, and each network's cache of each collection."""

    def __init__(self, reader: SceneReader, database: Callable[[], Database]) -> None:
        """`database` is called only when stored items are needed."""
        self._photos = OutfitPhotos(reader)
        self._network = lru_cache(lambda path, modified: load_network(path, reader.options.device))
        self._cache = lru_cache(_KEPT_CACHES)(partial(ItemCache, database))
        self._lock = threading.Lock()

    def advisor(self, collection: str, model: AnyPath) -> "OutfitAdvisor":
        path = weights_path(model)
        with self._lock:
            cache = self._cache(collection, self._network(path, path.stat().st_mtime_ns))
        return OutfitAdvisor(cache, self._photos)


class OutfitAdvisor:
    """The outfit commands, for one collection and one model."""

    def __init__(self, cache: ItemCache, photos: OutfitPhotos) -> None:
        self.cache, self.photos = cache, photos

    def compat(self, given: Outfits, explained: bool) -> list[OutfitScore]:
        outfits = as_outfits(given)
        with self._resolved(outfits, needs_candidates=explained) as (scorer, resolved):
            for outfit, members in zip(outfits, resolved, strict=True):
                if len(members) < 2:
                    found = (
                        "found no dressed person in the photo"
                        if outfit.items[0].image
                        else "this one has one"
                    )
                    raise InputError(f"{outfit.place}: an outfit needs two items or more, and {found}")
            scores = scorer.score(resolved).tolist()
            return [
                OutfitScore(
                    outfit=name,
                    score=score,
                    reason=scorer.clash_reason(members),
                    explanation=explain(scorer, name, members, score) if explained else None,
                )
                for name, members, score in zip(outfit_names(outfits), resolved, scores, strict=True)
            ]

    def complete(self, given: Outfits, k: int, filters: Filters, among: Among | None) -> list[Suggestion]:
        outfits, suggestions = as_outfits(given), []
        with self._resolved(outfits, needs_candidates=True) as (scorer, resolved):
            names, completer = outfit_names(outfits), _completer(scorer, k, filters, among)
            for page in _pages(len(outfits)):
                suggestions += completer.suggestions(names[page], resolved[page], k)
        return suggestions

    def complete_all(
        self, k: int, filters: Filters, among: Among | None, report: Report
    ) -> Iterator[Suggestion]:
        cache, scorer = self.cache, OutfitScorer(self.cache)
        with cache.in_use():
            table = _completer(scorer, k, filters, among).table
            uids = sorted(cache.uids[row] for rows in table.values() for row in rows.tolist())
        for page in _pages(len(uids)):
            # Other threads get their turn between pages, and may change the collection.
            with cache.in_use():
                rows = cache.find(uids[page]).values()
                names, alone = [cache.facts[row].label for row in rows], [[row] for row in rows]
                found = _completer(scorer, k, filters, among).suggestions(names, alone, k)
            yield from found
            report("products", min(page.stop, len(uids)), len(uids))

    def warm(self) -> None:
        with self.cache.in_use():
            self.cache.history()
            for rows in Completer(OutfitScorer(self.cache), Filters()).table.values():
                self.cache.encode(rows)

    def draw_suggestions(self, given: Outfits, suggestions: Sequence[Suggestion]) -> Image.Image:
        outfits = as_outfits(given)[:MAX_OUTFITS]
        with self._resolved(outfits, needs_candidates=False) as (scorer, resolved):
            items = [list(scorer.items(members).values()) for members in resolved]
        return draw_completed(list(zip(outfit_names(outfits), items, strict=True)), suggestions)

    @contextmanager
    def _resolved(
        self, outfits: Sequence[Outfit], needs_candidates: bool
    ) -> Iterator[tuple[OutfitScorer, list[list[int]]]]:
        """Yields a scorer and each outfit's members. Photos and text alone do not start the database."""
        scorer, scenes = OutfitScorer(self.cache), self.photos.scenes(outfits)
        names_stored = any(item.product or item.garment for outfit in outfits for item in outfit.items)
        with self.cache.in_use() if needs_candidates or names_stored else nullcontext():
            yield scorer, resolve(scorer, outfits, scenes)


def _completer(scorer: OutfitScorer, k: int, filters: Filters, among: Among | None) -> Completer:
    if not 1 <= k <= MAX_SUGGESTIONS:
        raise InputError(f"k must be from 1 to {MAX_SUGGESTIONS:,}; got {k}")
    if among not in (None, "products", "garments"):
        raise InputError(f"among must be products or garments; got {among!r}")
    filters = filtering.resolved(scorer.cache.database(), scorer.cache.collection, filters)
    return Completer(scorer, filters, among and ("Product" if among == "products" else "Garment"))


def _pages(count: int) -> Iterator[slice]:
    return (slice(start, start + _COMPLETED_AT_ONCE) for start in range(0, count, _COMPLETED_AT_ONCE))
