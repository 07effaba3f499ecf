"""Scoring and completing outfits; and fitting and measuring the models that do it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fgkg.api.base import Base
from fgkg.domain.arguments import AnyPath, Names, Report, as_names, no_report
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from PIL import Image

    from fgkg.domain.advice import OutfitScore, Suggestion
    from fgkg.domain.catalogue import Outfit
    from fgkg.domain.compat_training import CompatFigure, Modality, Negatives
    from fgkg.outfits.completion import Completer
    from fgkg.outfits.rack import Rack
    from fgkg.outfits.wardrobe import Wardrobe

    Outfits = str | os.PathLike[str] | Outfit | Mapping[str, Any] | Sequence[Any]

DEFAULT_MODEL = "pairnet"
MOST_SUGGESTIONS = 10_000
_COMPLETED_AT_ONCE = 128
_KEPT_WARDROBES = 256
"""An app has a collection for each of its users, and only the latest stay in memory."""


class OutfitVerbs(Base):
    """`outfits` is an outfit file, a photo of a dressed person, or the decoded JSON of one outfit or many.

    `model` is pairnet, ngnn, hypergraph or a file from `train_compat`. A model and the items that it has read
    stay in memory, so later calls are quick.
    """

    def compat(
        self, outfits: "Outfits", *, model: AnyPath = DEFAULT_MODEL, explain: bool = False
    ) -> "list[OutfitScore]":
        """A score from 0 to 1 for each outfit, in order. `explain` adds its weakest item and a swap."""
        given = _outfits(outfits)
        from fgkg.outfits.scoring import score_outfits

        stored = explain or any(item.product or item.garment for outfit in given for item in outfit.items)
        with self._rack(model, given, stored) as rack:
            return score_outfits(rack, given, explain)

    def complete(
        self, outfits: "Outfits", k: int = 10, *, model: AnyPath = DEFAULT_MODEL, **conditions: Any
    ) -> "list[Suggestion]":
        """The k best items to add to each outfit, from each of its missing slots in turn.

        `conditions` are `category` and `exclude` (ids), each one or several; `min_price` and `max_price`;
        `in_stock`, which is True unless None lifts it; and `among`, "products" or "garments".
        """
        given = _outfits(outfits)
        from fgkg.outfits.scoring import outfit_names

        with self._rack(model, given) as rack:
            names, members = outfit_names(given), rack.resolve(given)
            completer = _completer(rack, k, **conditions)
            return [
                suggestion
                for page in _pages(len(given))
                for suggestion in completer.suggestions(names[page], members[page], k)
            ]

    def complete_all(
        self, k: int = 10, *, model: AnyPath = DEFAULT_MODEL, report: Report = no_report, **conditions: Any
    ) -> "Iterator[Suggestion]":
        """`complete` for every product alone. A suggestion's `outfit` is that product's id."""
        with self._rack(model) as rack:
            completer = _completer(rack, k, **conditions)
            uids = [rack.wardrobe.items[row].uid for row in completer.shelf.rows.tolist()]
        for page in _pages(len(uids)):
            # Other threads get their turn between pages, and may change the collection.
            with self._rack(model) as rack:
                if rack.wardrobe.shelf(completer.label) is not completer.shelf:
                    completer = _completer(rack, k, **conditions)
                rows = rack.wardrobe.find(uids[page]).values()
                found = completer.suggestions(
                    [rack.piece(row).id for row in rows], [[row] for row in rows], k
                )
            yield from found
            report("products", min(page.stop, len(uids)), len(uids))

    def warm_outfits(self, model: AnyPath = DEFAULT_MODEL) -> None:
        """Loads the model and encodes the whole catalogue now, so that no later call waits for it."""
        with self._rack(model) as rack:
            rack.wardrobe.history()
            rack.wardrobe.encode(_completer(rack, 1).shelf.rows)

    def draw_scores(self, scores: "Sequence[OutfitScore]") -> "Image.Image":
        """The first 20 results of `compat(..., explain=True)`, each with its weakest item and its swap."""
        from fgkg.outfits.pictures import draw_rows, scored_row

        return draw_rows([scored_row(score) for score in scores])

    def draw_suggestions(self, outfits: "Outfits", suggestions: "Sequence[Suggestion]") -> "Image.Image":
        """The first 20 outfits, each followed by what `complete` suggested for it."""
        from fgkg.outfits.pictures import MOST_OUTFITS, completed_row, draw_rows
        from fgkg.outfits.scoring import outfit_names

        given = _outfits(outfits)[:MOST_OUTFITS]
        with self._rack(DEFAULT_MODEL, given) as rack:
            items = [list(rack.pictured(members).values()) for members in rack.resolve(given)]
        return draw_rows(
            [
                completed_row(name, pieces, [one for one in suggestions if one.outfit == name])
                for name, pieces in zip(outfit_names(given), items, strict=True)
            ]
        )

    def train_compat(
        self, out: AnyPath, *, collections: Iterable[str] = (), report: Report = no_report, **recipe: Any
    ) -> "list[CompatFigure]":
        """Fits a model to the outfits of this collection, or of those named. Gives its validation figures.

        `recipe` are the fields of `CompatRecipe`, such as `model` and `seed`.
        """
        from fgkg.domain.compat_training import CompatRecipe
        from fgkg.outfits.models import save_network
        from fgkg.training.compat import train_network
        from fgkg.training.compat_data import read_outfit_data
        from fgkg.vision.runtime import resolve_device

        chosen, device = CompatRecipe(**recipe), resolve_device(self.options.device)
        # A folder that cannot be made should fail before the training, not after it.
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        data = read_outfit_data(self.database, list(dict.fromkeys(collections)) or [self.collection], chosen)
        network, figures = train_network(data, chosen, device, report)
        save_network(network, Path(out))
        return figures

    def eval_compat(
        self,
        *files: AnyPath,
        models: Sequence[AnyPath] = (),
        modality: "Modality" = "multimodal",
        negatives: "Negatives | None" = None,
        match: Sequence[str] = ("category",),
        seed: int = 0,
    ) -> "list[CompatFigure]":
        """FITB and ROC AUC of the models, by default the three shipped, and of three baselines.

        Without files, questions are made from the collection's `test` outfits. `negatives` draws new ones for
        the files' real outfits. `modality` hides the photos or the titles.
        """
        from fgkg.evaluation import compat
        from fgkg.outfits.models import NETWORKS, load_network, weights_path
        from fgkg.outfits.titles import TitleEncoder
        from fgkg.outfits.wardrobe import Wardrobe
        from fgkg.sources.outfit_questions import read_questions

        questions = [read_questions(Path(file)) for file in files]
        wardrobes = {}
        for model in models or NETWORKS:
            network = load_network(weights_path(model), self.options.device)
            network.hide_all_but(modality)
            wardrobes[str(model)] = Wardrobe(self.database, self.collection, network, TitleEncoder())
        if files and not negatives:
            exam = compat.exam_from_files(self.database, self.collection, questions)
        else:
            exam = compat.made_exam(
                self.database, self.collection, questions, negatives or "same-type", match, seed
            )
        return compat.measure(exam, self.database, wardrobes, modality)

    @contextmanager
    def _rack(
        self, model: AnyPath, outfits: "Sequence[Outfit]" = (), stored: bool = True
    ) -> "Iterator[Rack]":
        from fgkg.outfits.photos import OutfitPhotos
        from fgkg.outfits.rack import Rack

        wardrobe = self._wardrobe(model, stored)
        photos = self.shared("outfit photos", lambda: OutfitPhotos(lambda one: self.vision.read([one])[0]))
        scenes = photos.scenes(outfits)
        with wardrobe.opened():
            yield Rack(wardrobe, scenes)

    def _wardrobe(self, model: AnyPath, stored: bool) -> "Wardrobe":
        """Unless `stored`, one that needs no database."""
        from fgkg.outfits.models import load_network, weights_path
        from fgkg.outfits.titles import TitleEncoder
        from fgkg.outfits.wardrobe import Wardrobe

        path = weights_path(model)
        key = f"{path} {path.stat().st_mtime_ns}"
        network = self.shared(f"outfit model {key}", lambda: load_network(path, self.options.device))
        titles = self.shared("title encoder", TitleEncoder)
        if not stored:
            return Wardrobe(None, self.collection, network, titles)
        kept = self.shared(
            f"wardrobes {key}",
            lambda: lru_cache(_KEPT_WARDROBES)(partial(Wardrobe, None, network=network, titles=titles)),
        )
        wardrobe: Wardrobe = kept(self.collection)
        wardrobe.database = self.database  # which is another one after `close`
        return wardrobe


def _outfits(given: "Outfits") -> "list[Outfit]":
    from fgkg.domain.catalogue import Outfit, OutfitItem
    from fgkg.sources.outfits import is_outfit, parse_outfit, read_outfits
    from fgkg.sources.photos import PHOTO_SUFFIXES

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


def _completer(
    rack: "Rack",
    k: int,
    category: Names = None,
    exclude: Names = None,
    min_price: float | None = None,
    max_price: float | None = None,
    in_stock: bool | None = True,
    among: Literal["products", "garments"] | None = None,
) -> "Completer":
    from fgkg.domain.filters import Filters
    from fgkg.outfits.completion import Completer

    if not 1 <= k <= MOST_SUGGESTIONS:
        raise InputError(f"k must be from 1 to {MOST_SUGGESTIONS:,}; got {k}")
    if among not in (None, "products", "garments"):
        raise InputError(f"among must be products or garments; got {among!r}")
    categories, ids = as_names(category), as_names(exclude)
    filters = Filters(categories, min_price=min_price, max_price=max_price, in_stock=in_stock, exclude=ids)
    return Completer(rack, filters, among and ("Product" if among == "products" else "Garment"))


def _pages(count: int) -> Iterator[slice]:
    return (slice(start, start + _COMPLETED_AT_ONCE) for start in range(0, count, _COMPLETED_AT_ONCE))
