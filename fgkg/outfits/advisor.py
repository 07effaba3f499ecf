"""`compat`, `complete` and `looks`, with models and encoded items kept in memory between calls."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Literal

from PIL import Image
from threadpoolctl import ThreadpoolController

from fgkg.domain.arguments import AnyPath, Report
from fgkg.domain.catalogue import Outfit
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.graph import filtering
from fgkg.graph.database import Database
from fgkg.graph.identity import checked_collection
from fgkg.outfits.arrays import flattened
from fgkg.outfits.candidates import Candidates, usual_label
from fgkg.outfits.completion import Completer
from fgkg.outfits.explanation import explain
from fgkg.outfits.inputs import Outfits, as_outfits, outfit_names, resolve
from fgkg.outfits.item_cache import ItemCache
from fgkg.outfits.looks import MAX_LOOKS, LookBuilder, draft_count
from fgkg.outfits.model import OutfitModel, weights_path
from fgkg.outfits.occasions import Occasion, suitability
from fgkg.outfits.photos import OutfitPhotos
from fgkg.outfits.pictures import MAX_OUTFITS, draw_completed
from fgkg.outfits.ratings import read_ratings
from fgkg.outfits.reads import ItemLabel
from fgkg.outfits.results import Look, OutfitScore, Suggestion
from fgkg.outfits.scorer import Members, OutfitScorer
from fgkg.outfits.variety import Variety
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.reader import SceneReader

if TYPE_CHECKING:
    from fgkg.outfits.models.geometric import HeteroData

Among = Literal["products", "garments"]
_Resolved = tuple[OutfitScorer, Sequence[Members]]
notes = logging.getLogger(__name__)
MAX_SUGGESTIONS = 10_000
_COMPLETED_AT_ONCE = 128
_KEPT_CACHES = 256
"""An app has a collection for each of its users, and only the latest stay in memory."""


class OutfitModels:
    """What all advisors share: the networks, and each network's cache of each collection."""

    def __init__(self, reader: SceneReader, encoder: TextEncoder, database: Callable[[], Database]) -> None:
        """`database` is called only when stored items are needed."""
        self.photos, self.encoder = OutfitPhotos(reader), encoder
        device, eager = reader.options.device, reader.options.runtime == "eager"
        self._model = lru_cache(lambda path, modified: OutfitModel(path, device, eager))
        self._cache = lru_cache(_KEPT_CACHES)(partial(ItemCache, database))
        self._lock = threading.Lock()

    def advisor(
        self, collection: str, model: AnyPath, source: str | None = None, person: int | None = None
    ) -> OutfitAdvisor:
        """`source` is another collection to add items from. `person` picks one in a photo of several."""
        path, source = weights_path(model), collection if source is None else checked_collection(source)
        with self._lock:
            loaded = self._model(path, path.stat().st_mtime_ns)
            return OutfitAdvisor(self, self._cache(collection, loaded), self._cache(source, loaded), person)


class OutfitAdvisor:
    """The outfit commands for one model. Given items are looked up in `own`, and added ones in `source`."""

    def __init__(self, models: OutfitModels, own: ItemCache, source: ItemCache, person: int | None) -> None:
        self.models, self.own, self.source, self.person = models, own, source, person

    def compat(self, given: Outfits | HeteroData, explained: bool) -> list[OutfitScore]:
        # An isinstance test would import PyG for every outfit.
        if hasattr(given, "edge_types"):
            from fgkg.outfits.subgraph import score_subgraph

            if explained:
                raise InputError("a subgraph holds no items to swap in; explain the outfit by its ids")
            return [score_subgraph(self.own.model, given)]
        outfits = as_outfits(given)
        with self._resolved(outfits, needs_candidates=explained) as (scorer, resolved):
            for outfit, members in zip(outfits, resolved, strict=True):
                if len(members) < 2:
                    photo = outfit.items[0].image
                    found = "found no dressed person in the photo" if photo else "this one has one"
                    raise InputError(f"{outfit.place}: an outfit needs two items or more, and {found}")
            scores, clashing = scorer.score(resolved).tolist(), scorer.clashing(*flattened(resolved))
            return [
                OutfitScore(
                    outfit=name,
                    score=score,
                    reason=scorer.clash_reason(members) if clashes else None,
                    explanation=explain(scorer, name, members, score) if explained else None,
                )
                for name, members, score, clashes in zip(
                    outfit_names(outfits), resolved, scores, clashing, strict=True
                )
            ]

    def complete(self, given: Outfits, k: int, filters: Filters, among: Among | None) -> list[Suggestion]:
        _check(k, MAX_SUGGESTIONS)
        outfits, suggestions = as_outfits(given), []
        with self._resolved(outfits, needs_candidates=True) as (scorer, resolved):
            names, completer = outfit_names(outfits), Completer(self._candidates(scorer, filters, among))
            for page in _pages(len(outfits)):
                suggestions += completer.suggestions(names[page], resolved[page], k)
            whole = [name for name, one in zip(names, resolved, strict=True) if not scorer.needs(one).lacks]
        if whole:
            which = f"outfit {whole[0]} lacks" if len(whole) == 1 else f"{len(whole):,} outfits lack"
            notes.info("%s nothing: with clothes and shoes in place, any suggestion is an extra", which)
        return suggestions

    def complete_all(
        self, k: int, filters: Filters, among: Among | None, varied: bool, report: Report
    ) -> Iterator[Suggestion]:
        _check(k, MAX_SUGGESTIONS)
        own, variety, libraries = (
            self.own,
            Variety() if varied else None,
            ThreadpoolController().select(user_api="blas"),
        )
        with own.in_use():
            rows = own.candidates(_label(among if own is self.source else None) or usual_label(own))
            uids = sorted(own.table.uids[row] for row in rows.tolist())

        def alone(page: slice, scorer: OutfitScorer) -> list[list[int]]:
            return [[row] for row in own.find(uids[page]).values()]

        # Other threads get their turn between pages, and may change the collection.
        # Shortlists know the earlier pages' choices alone, so a page is a small share of the catalogue.
        for page in _pages(len(uids), min(max(len(uids) // 200, 16), 1024)):
            # Our own threads fill the cores, and NumPy's would spin beside them.
            with self._in_source(partial(alone, page)) as (scorer, outfits), libraries.limit(limits=1):
                names = [scorer.facts(member).label for [member] in outfits]
                found = Completer(self._candidates(scorer, filters, among), variety).suggestions(
                    names, outfits, k
                )
            yield from found
            report("products", min(page.stop, len(uids)), len(uids))

    def looks(
        self, given: Outfits | None, k: int, words: str | None, filters: Filters, among: Among | None
    ) -> list[Look]:
        _check(k, MAX_LOOKS)
        occasion = None if words is None else Occasion.of(words)
        if given is None:
            with self._in_source(partial(self._own_garments, k, occasion)) as (scorer, starts):
                return self._builder(self._candidates(scorer, filters, among), occasion).looks(
                    None, starts or [[]], k
                )
        outfits, looks = as_outfits(given), []
        with self._resolved(outfits, needs_candidates=True) as (scorer, resolved):
            builder = self._builder(self._candidates(scorer, filters, among), occasion)
            for outfit, name, members in zip(outfits, outfit_names(outfits), resolved, strict=True):
                if reason := scorer.clash_reason(members):
                    raise InputError(f"{outfit.place}: {reason}")
                looks += builder.looks(name, [members], k)
        return looks

    def _candidates(self, scorer: OutfitScorer, filters: Filters, among: Among | None) -> Candidates:
        database, collection = scorer.cache.database(), scorer.cache.collection
        filters = filtering.resolved(
            database, collection, filtering.with_stored_keys(database, collection, filters)
        )
        return Candidates(
            scorer, filters, _label(among), read_ratings(database, self.own.collection, collection)
        )

    def _own_garments(self, k: int, occasion: Occasion | None, scorer: OutfitScorer) -> Sequence[Members]:
        """The person's own items that looks from another collection are built around."""
        if self.own is self.source:
            return []
        return self._builder(Candidates(scorer, Filters()), occasion).first_garments(draft_count(k))

    def _builder(self, candidates: Candidates, occasion: Occasion | None) -> LookBuilder:
        if occasion is None:
            return LookBuilder(candidates, None, None)
        measure = partial(suitability, candidates.cache, candidates.label, occasion, self.models.encoder)
        return LookBuilder(
            candidates, occasion, candidates.cache.derived((candidates.label, occasion), measure)
        )

    def warm(self) -> None:
        with self.source.in_use():
            self.source.kinds(usual_label(self.source))
            self.source.encode_all()
        self.source.model.load()

    def draw_suggestions(self, given: Outfits, suggestions: Sequence[Suggestion]) -> Image.Image:
        outfits = as_outfits(given)[:MAX_OUTFITS]
        with self._resolved(outfits, needs_candidates=False) as (scorer, resolved):
            items = [list(scorer.items(members).values()) for members in resolved]
        return draw_completed(list(zip(outfit_names(outfits), items, strict=True)), suggestions)

    def _resolved(
        self, outfits: Sequence[Outfit], needs_candidates: bool
    ) -> AbstractContextManager[_Resolved]:
        """Photos and text alone do not start the database."""
        scenes = self.models.photos.scenes(outfits, self.person)
        names_stored = any(item.product or item.garment for outfit in outfits for item in outfit.items)
        return self._in_source(
            lambda scorer: resolve(scorer, outfits, scenes), needs_candidates or names_stored
        )

    @contextmanager
    def _in_source(
        self, find: Callable[[OutfitScorer], Sequence[Members]], stored: bool = True
    ) -> Iterator[_Resolved]:
        """Yields a scorer on `source`, and the outfits that `find` gives in `own`."""
        scorer = OutfitScorer(self.own)
        with self.own.in_use() if stored else nullcontext():
            outfits = find(scorer)
            if self.own is self.source:
                yield scorer, outfits
                return
            outfits = scorer.move_to(self.source, outfits)
        # One lock at a time, or two callers who dress from each other's collections would wait for ever.
        with self.source.in_use():
            if not (self.source.kinds("Product") or self.source.kinds("Garment")):
                raise InputError(f"the collection {self.source.collection!r} has no items to add")
            yield scorer, outfits


def _check(k: int, limit: int) -> None:
    if not 1 <= k <= limit:
        raise InputError(f"k must be from 1 to {limit:,}; got {k}")


def _label(among: Among | None) -> ItemLabel | None:
    if among not in (None, "products", "garments"):
        raise InputError(f"among must be products or garments; got {among!r}")
    return among and ("Product" if among == "products" else "Garment")


def _pages(count: int, size: int = _COMPLETED_AT_ONCE) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
