"""`connect()` and `Client`: every command as a typed method that calls one feature.

Each method imports its feature when it is called, so that `fgkg --help` and `fgkg query` never load torch.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TextIO

from fgkg.domain.arguments import AnyPath, Names, Report, as_names, no_report
from fgkg.domain.errors import InputError, ModelError
from fgkg.domain.filters import Filters
from fgkg.graph.identity import checked_collection
from fgkg.vision.options import Runtime, VisionOptions

if TYPE_CHECKING:
    from PIL.Image import Image

    from fgkg.audit.findings import Finding
    from fgkg.browse.cards import Card, CardKind, Facets, Page, Totals, Vocabulary
    from fgkg.browse.products import ProductDetails
    from fgkg.coparsing.coparser import Coparser
    from fgkg.coparsing.evaluate import CoparsingScore
    from fgkg.coparsing.folder import Coparsing
    from fgkg.coparsing.settings import Features
    from fgkg.doctor import Check
    from fgkg.domain.item import SavedOutfit
    from fgkg.domain.photo import Photo
    from fgkg.domain.scene import SceneGraph
    from fgkg.export.files import Exporter, ExportKind, TaggedKind
    from fgkg.export.subgraph import Subgraph
    from fgkg.export.tags import Tagged
    from fgkg.graph.database import Database
    from fgkg.graph.named_queries import NamedQuery
    from fgkg.graph.querying import QueryResult
    from fgkg.ingest.corrections.request import Edited
    from fgkg.ingest.delete import Deleted
    from fgkg.ingest.summary import IngestSummary
    from fgkg.ingest.tagging.retag import Retagged
    from fgkg.ingest.uploads import Uploaded
    from fgkg.outfits.advisor import Among, OutfitAdvisor
    from fgkg.outfits.inputs import Outfits
    from fgkg.outfits.models.geometric import HeteroData
    from fgkg.outfits.ratings import Opinion, Rating
    from fgkg.outfits.recipe import CompatFigure, Modality, Negatives, TagKind
    from fgkg.outfits.results import Look, OutfitScore, Suggestion
    from fgkg.pictures.thumbnails import Ring
    from fgkg.search.evaluate import SearchFigure
    from fgkg.search.hits import SearchResult
    from fgkg.search.index.follower import SearchIndex
    from fgkg.search.query_graph import QueryGraph
    from fgkg.search.searcher import Searcher
    from fgkg.search.train import RelationFit
    from fgkg.server.status import DatabaseStatus
    from fgkg.vision.encoder.text import TextEncoder
    from fgkg.vision.landmarks.evaluate import LandmarkError
    from fgkg.vision.landmarks.loss import Mining
    from fgkg.vision.landmarks.mddnet import Blocks
    from fgkg.vision.predictions import Figure
    from fgkg.vision.reader import SceneReader
    from fgkg.vision.tagger.listing import PredictedAttribute

DEFAULT_MODEL = "pairnet"
_INDEXED_AT_INGEST = 10_000
"""From this many products on, `ingest` encodes them for outfits, so that no `complete` waits for that."""
_KEPT_INDEXES = 128
"""Those of the collections that were searched last."""


def connect(
    collection: str | None = None,
    device: str = "auto",
    *,
    runtime: Runtime = "int8",
    detector: str | None = None,
    label_map: str | None = None,
    attributes: str | None = None,
    embed_only: bool = False,
) -> Client:
    """A client for one collection, `default` unless named. The database and the models start when needed.

    `detector` and `attributes` name your own weights, which the collection then remembers, or `default`.
    """
    return Client(collection, VisionOptions(device, runtime, detector, label_map, attributes, embed_only))


class Client:
    """Every command, as a method that returns typed records."""

    def __init__(self, collection: str | None = None, options: VisionOptions | None = None) -> None:
        self.collection = checked_collection("default" if collection is None else collection)
        self._collection_is_named = collection is not None
        self.options = options or VisionOptions()
        self._resources: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = {}

    def in_collection(self, collection: str) -> Self:
        """A client for another collection, on the same connection and loaded models."""
        other = type(self)(collection, self.options)
        other._resources, other._locks = self._resources, self._locks
        return other

    def close(self) -> None:
        """Closes the connection. The local server keeps running."""
        if database := self._resources.pop("database", None):
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Loading, correcting and deleting

    def ingest(
        self,
        *paths: AnyPath | list[str] | list[Path],
        annotations: AnyPath | bool = False,
        profile: str | None = None,
        sync: bool = False,
        yes: bool | Callable[[str], bool] = False,
        dry_run: bool = False,
        download: bool = True,
        allow_hosts: Sequence[str] = (),
        encoding: str = "utf-8-sig",
        split: str | None = None,
        landmarks: bool = False,
        landmark_weights: str | None = None,
        workers: int | None = None,
        ray: str | None = None,
        report: Report = no_report,
    ) -> IngestSummary:
        """Loads photos, folders, catalogues and outfit files. A rerun does only what is missing.

        `annotations` names COCO or YOLO labels to load in the place of predictions. A file that
        cannot be used is in the summary's `skipped`, and the rest are loaded. A `sync` that looks like an
        accident raises an error, unless `yes` is true, or is a function that accepts its warning.
        """
        from fgkg.graph.items import has_at_least
        from fgkg.ingest.photos import PhotoIngest
        from fgkg.ingest.run import existing_paths, ingest
        from fgkg.ingest.summary import IngestOptions
        from fgkg.readers.splits import split_named

        named = existing_paths(paths if isinstance(annotations, bool) else (*paths, annotations))
        options = IngestOptions(
            annotations=bool(annotations),
            profile=profile,
            sync=sync,
            confirm=yes if callable(yes) else lambda warning: yes,
            dry_run=dry_run,
            download=download,
            allow_hosts=allow_hosts,
            encoding=encoding,
            split=split_named(split) if split else None,
            landmarks=landmarks,
            landmark_weights=landmark_weights,
            workers=workers,
            ray=ray,
        )
        summary = ingest(named, PhotoIngest(self.database, self.collection, self._reader(), options, report))
        if not dry_run:
            self.warm_search()
        if not dry_run and has_at_least(self.database, self.collection, "Product", _INDEXED_AT_INGEST):
            try:
                self.warm_outfits()
            except ModelError as error:
                summary.notes.append(f"The first `complete` will have to index the products itself: {error}")
        return summary

    def upload(self, photos: Iterable[tuple[str, bytes]]) -> list[Uploaded]:
        """Keeps each named photo in fgkg's home folder, and ingests it. A bad one does not stop the rest."""
        from fgkg.ingest.uploads import upload

        return upload(self.database, self.collection, self._reader(), photos)

    def edit(
        self,
        id: str,
        *,
        category: str | None = None,
        color: str | None = None,
        add: Names = (),
        remove: Names = (),
        name: str | None = None,
        reject: bool = False,
        undo: bool = False,
        new: bool = False,
    ) -> Edited:
        """Corrects a product, garment or part. The correction outlasts every later ingest and model.

        `add` and `remove` are attributes, and `name` is a garment's title. `reject` says that a garment or
        part is not there. `undo` brings back a rejected one, and else forgets the item's edits. `new` accepts
        a category or attribute that is not in the vocabulary.
        """
        from fgkg.ingest.corrections.edit import edit
        from fgkg.ingest.corrections.request import Correction

        correction = Correction(category, color, as_names(add), as_names(remove), new, name, reject, undo)
        return edit(self.database, self.collection, self._reader, id, correction)

    def retag(self, report: Report = no_report) -> Retagged:
        """Predicts attributes and audiences again from the stored vectors, and reads no photo.

        The tagger is the client's `attributes`, or else the collection's own.
        """
        from fgkg.ingest.tagging.retag import retag

        return retag(self.database, self.collection, self._full_reader(), report)

    def attributes(self) -> list[PredictedAttribute]:
        """What the collection's tagger writes, with each value's precision on validation data."""
        from fgkg.vision.tagger.listing import predicted_attributes

        return predicted_attributes(self._full_reader().tagger)

    def save_outfit(self, items: Sequence[str | Mapping[str, str]], id: str | None = None) -> str:
        """Stores an outfit of products and garments, given by id, and returns the outfit's id."""
        from fgkg.ingest.outfits import save_outfit

        return save_outfit(self.database, self.collection, items, id)

    def outfits(self, after: str = "", limit: int = 1000) -> list[SavedOutfit]:
        """The outfits that were saved or loaded from files, in the order of their ids."""
        from fgkg.graph.items import read_saved_outfits

        return read_saved_outfits(self.database, self.collection, after, limit)

    def delete(
        self, images: Sequence[AnyPath] | AnyPath = (), products: Names = (), outfits: Names = ()
    ) -> Deleted:
        """Removes them from the graph. A folder stands for the images under it.

        Your own files stay; fgkg's copy of an upload goes. If one name is unknown, nothing is removed.
        """
        from fgkg.ingest.delete import delete

        deleted = delete(self.database, self.collection, images, as_names(products), as_names(outfits))
        self._search_index().forget_deleted()
        return deleted

    def delete_photo(self, image_id: str) -> bool:
        """Deletes an image by its whole id, never by a path. Returns whether it was there."""
        from fgkg.ingest.delete import delete_photo

        was_there = delete_photo(self.database, self.collection, image_id)
        self._search_index().forget_deleted()
        return was_there

    def delete_collection(self) -> Deleted:
        """Leaves nothing of this client's collection, in the graph or among its downloads and uploads."""
        from fgkg.ingest.delete import delete_everything

        return delete_everything(self.database, self.collection)

    # Reading the graph

    def query(
        self,
        cypher: str,
        parameters: Mapping[str, Any] | None = None,
        /,
        *,
        write: bool = False,
        timeout: float = 30,
        max_rows: int | None = None,
        all_collections: bool = False,
        **more_parameters: Any,
    ) -> QueryResult:
        """Runs Cypher, or a named query. `$collection` is this client's.

        If the client's collection was named and there are others, Cypher must use `$collection`, unless
        `all_collections` is true.
        """
        from fgkg.graph.querying import run_query

        given = {"collection": self.collection, **(parameters or {}), **more_parameters}
        everywhere = all_collections or not self._collection_is_named
        result = run_query(self.database, cypher, given, write, timeout, max_rows, everywhere)
        if result.changes:
            _refresh_if_stale(self.database)
        return result

    def named_queries(self) -> list[NamedQuery]:
        from fgkg.graph.named_queries import named_queries

        return list(named_queries().values())

    def collections(self) -> list[str]:
        from fgkg.graph.collections import collection_names

        return collection_names(self.database)

    def show(self, image: AnyPath, out: AnyPath | None = None) -> SceneGraph:
        """The stored scene graph of a path, a file name or an id. `out` is a picture to draw it in."""
        from fgkg.browse.photos import show

        return show(self.database, self.collection, image, out)

    def scene(self, image_id: str, embeddings: bool = False) -> SceneGraph | None:
        """The stored scene graph of an image's whole id."""
        from fgkg.graph.scenes import read_scenes

        return next(
            iter(read_scenes(self.database, self.collection, [image_id], embeddings=embeddings)), None
        )

    def outlines(self, image_id: str) -> dict[str, list[Ring]] | None:
        """The masks of a photo's garments and parts as polygons, by id. Fill them by the even-odd rule."""
        from fgkg.pictures.thumbnails import outlines

        scene = self.scene(image_id)
        return outlines(scene) if scene else None

    def picture(self, image_id: str, size: int = 480, garment: str | None = None) -> bytes | None:
        """A stored photo, or one garment cut from it, as a JPEG. None if its file has gone or changed."""
        from fgkg.browse.photos import picture

        return picture(self.database, self.collection, image_id, size, garment)

    def cutout(self, garment_id: str, size: int = 800) -> bytes | None:
        """A garment, or a pair of shoes, as a PNG on a transparent background. None if its file is gone."""
        from fgkg.browse.photos import cutout

        return cutout(self.database, self.collection, garment_id, size)

    def product(self, id: str) -> ProductDetails | None:
        """One product with its photos, its tags and their sources, its corrections and its other columns."""
        from fgkg.browse.products import read_product

        return read_product(self.database, self.collection, id)

    def browse(
        self,
        kind: CardKind = "photo",
        *,
        text: str = "",
        after: str = "",
        limit: int = 60,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        audience: str | None = None,
        where: Names = None,
    ) -> Page:
        """A page of photos, garments or products. `text` must be in the id, title, category or path."""
        from fgkg.browse.reads import read_page

        filters = self._filters(
            Filters.of(category, color, attribute, min_price, max_price, in_stock, None, audience, where)
        )
        return read_page(self.database, self.collection, kind, filters, text, after, limit)

    def facets(
        self,
        kind: CardKind = "photo",
        *,
        text: str = "",
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        audience: str | None = None,
        where: Names = None,
    ) -> Facets:
        """How many there are of each category, colour and attribute."""
        from fgkg.browse.reads import read_facets

        filters = self._filters(
            Filters.of(category, color, attribute, min_price, max_price, in_stock, None, audience, where)
        )
        return read_facets(self.database, self.collection, kind, filters, text)

    def totals(self) -> Totals:
        from fgkg.browse.reads import read_totals

        return read_totals(self.database, self.collection)

    def vocabulary(self) -> Vocabulary:
        from fgkg.browse.reads import read_vocabulary

        return read_vocabulary(self.database, self.collection)

    def cards_for(self, rows: Sequence[Mapping[str, Any]]) -> list[Card | None]:
        """For each row of a query, the first product or garment that it names, or else its first photo."""
        from fgkg.browse.reads import cards_for

        return cards_for(self.database, self.collection, rows)

    def audit(
        self,
        problem: Names = None,
        *,
        limit: int | None = None,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        audience: str | None = None,
        where: Names = None,
        report: Report = no_report,
    ) -> list[Finding]:
        """Duplicate products, and those whose photo contradicts their category or colour; surest first.

        `problem` is any of duplicate, category and color. The filters choose the products to look at.
        """
        from fgkg.audit.run import audit

        filters = self._filters(
            Filters.of(category, color, attribute, min_price, max_price, in_stock, None, audience, where)
        )
        return audit(
            self.database, self.collection, self._full_reader(), as_names(problem), filters, limit, report
        )

    # Search

    def search(
        self,
        text: str | None = None,
        *,
        graph: QueryGraph | Mapping[str, Any] | AnyPath | None = None,
        image: AnyPath | Photo | SceneGraph | None = None,
        k: int = 10,
        offset: int = 0,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        audience: str | None = None,
        where: Names = None,
        weights: Mapping[str, float] | None = None,
        mixtures: AnyPath | None = None,
    ) -> SearchResult:
        """The k best photos and products for a sentence, a query graph or a photo, or for filters alone.

        `where` takes conditions on any property, such as `brand=Acme` or `price<50`.
        `offset` skips that many hits, for later pages. The list ends where nothing more matches.
        `weights` are for a photo: any of embedding, objects, hierarchy, attributes and colors.
        `mixtures` is a file from `train_relations`.
        """
        filters = self._filters(
            Filters.of(category, color, attribute, min_price, max_price, in_stock, None, audience, where)
        )
        return self._searcher(mixtures).search(text, graph, image, k, filters, weights or {}, offset)

    def similar(
        self,
        id: str,
        *,
        k: int = 10,
        offset: int = 0,
        colorways: bool = False,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        audience: str | None = None,
        where: Names = None,
    ) -> SearchResult:
        """The k products most like the one with this id or SKU. `colorways` lets its other colours in."""
        filters = self._filters(
            Filters.of(category, color, attribute, min_price, max_price, in_stock, None, audience, where)
        )
        return self._searcher().similar(id, k, filters, colorways, offset)

    def shop(
        self,
        image: AnyPath | Photo | SceneGraph,
        *,
        k: int = 10,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        audience: str | None = None,
        where: Names = None,
        weights: Mapping[str, float] | None = None,
    ) -> list[SearchResult]:
        """For each garment in a photo, the k products most like it. Each result names its `garment`."""
        filters = self._filters(
            Filters.of(category, color, attribute, min_price, max_price, in_stock, None, audience, where)
        )
        return self._searcher().shop(image, k, filters, weights or {})

    def reindex(self) -> int:
        """Brings search, named queries and outfits up to date after another client changed the graph."""
        from fgkg.ingest.refresh import refresh

        count = refresh(self.database, self.collection)
        self.warm_search()
        return count

    def warm_search(self) -> None:
        """Brings a large collection's search index up to date now, so that no later search waits for it."""
        self._search_index().warm()

    # Outfits

    def compat(
        self,
        outfits: Outfits | HeteroData,
        *,
        model: AnyPath = DEFAULT_MODEL,
        explain: bool = False,
        person: int | None = None,
    ) -> list[OutfitScore]:
        """A score from 0 to 1 for each outfit, in order. `explain` adds reasons, and a swap.

        `outfits` is an outfit file, a photo of a dressed person, or the decoded JSON of one outfit or many.
        It may also be a graph from `outfit_subgraph`. `model` is pairnet, ngnn, hypergraph or a file from
        `train_compat`. In a photo of several people, `person` picks one, counted from the left.
        """
        return self._advisor(model, person=person).compat(outfits, explain)

    def complete(
        self,
        outfits: Outfits,
        k: int = 10,
        *,
        model: AnyPath = DEFAULT_MODEL,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        exclude: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = True,
        audience: str | None = None,
        where: Names = None,
        among: Among | None = None,
        from_collection: str | None = None,
        person: int | None = None,
    ) -> list[Suggestion]:
        """The k best items to add to each outfit, from each of its missing slots in turn.

        `exclude` takes ids. `in_stock=None` also offers what is sold out. `from_collection` offers another
        collection's items, such as a shop's.
        """
        filters = Filters.of(
            category, color, attribute, min_price, max_price, in_stock, exclude, audience, where
        )
        return self._advisor(model, from_collection, person).complete(outfits, k, filters, among)

    def complete_all(
        self,
        k: int = 10,
        *,
        model: AnyPath = DEFAULT_MODEL,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        exclude: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = True,
        audience: str | None = None,
        where: Names = None,
        among: Among | None = None,
        from_collection: str | None = None,
        variety: bool = True,
        report: Report = no_report,
    ) -> Iterator[Suggestion]:
        """`complete` for every product alone. A suggestion's `outfit` is that product's id.

        `variety` spreads the suggestions over the catalogue and over colours.
        """
        filters = Filters.of(
            category, color, attribute, min_price, max_price, in_stock, exclude, audience, where
        )
        return self._advisor(model, from_collection).complete_all(k, filters, among, variety, report)

    def looks(
        self,
        outfits: Outfits | None = None,
        k: int = 10,
        *,
        occasion: str | None = None,
        model: AnyPath = DEFAULT_MODEL,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        exclude: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = True,
        audience: str | None = None,
        where: Names = None,
        among: Among | None = None,
        from_collection: str | None = None,
        person: int | None = None,
    ) -> list[Look]:
        """Up to k complete and different outfits, around each of `outfits` or from nothing.

        `occasion` is ordinary words, such as "cold weather". `category` and `attribute` describe, with any
        `color`, one item that each look holds. The other filters hold for every added item.
        """
        filters = Filters.of(
            category, color, attribute, min_price, max_price, in_stock, exclude, audience, where
        )
        return self._advisor(model, from_collection, person).looks(outfits, k, occasion, filters, among)

    def rate(self, id: str, rating: Opinion, *, from_collection: str | None = None) -> None:
        """Likes or dislikes a product or garment, or with "none" takes that back.

        This collection's later suggestions and looks lean to what it likes, and never hold what it dislikes.
        `from_collection` is where the item is, if that is another collection, such as a shop's.
        """
        from fgkg.outfits.ratings import rate

        rate(
            self.database, self.collection, id, checked_collection(from_collection or self.collection), rating
        )

    def ratings(self) -> list[Rating]:
        """What this collection likes and dislikes, latest first."""
        from fgkg.outfits.ratings import read_ratings

        return read_ratings(self.database, self.collection)

    def outfit_subgraph(self, ids: Names) -> HeteroData:
        """These products or garments with their facts and training outfits, as a PyG graph for `compat`."""
        from fgkg.outfits.subgraph import read_subgraph

        return read_subgraph(self.database, self.collection, as_names(ids))

    def warm_outfits(self, model: AnyPath = DEFAULT_MODEL) -> None:
        """Loads the model and encodes the whole catalogue now, so that no later call waits for it."""
        self._advisor(model).warm()

    def draw_scores(self, scores: Sequence[OutfitScore]) -> Image:
        """The first 20 results of `compat(..., explain=True)`, each with its weakest item and its swap."""
        from fgkg.outfits.pictures import draw_scores

        return draw_scores(scores)

    def draw_suggestions(
        self, outfits: Outfits, suggestions: Sequence[Suggestion], person: int | None = None
    ) -> Image:
        """The first 20 outfits, each followed by what `complete` suggested for it."""
        return self._advisor(DEFAULT_MODEL, person=person).draw_suggestions(outfits, suggestions)

    def draw_looks(self, looks: Sequence[Look]) -> Image:
        """The first 20 results of `looks`."""
        from fgkg.outfits.pictures import draw_looks

        return draw_looks(looks)

    # Co-parsing

    def coparse(
        self,
        folder: AnyPath,
        tags: AnyPath,
        out: AnyPath,
        *,
        features: Features = "deep",
        weights: AnyPath | None = None,
        ingest: bool = False,
        report: Report = no_report,
    ) -> Coparsing:
        """Writes an indexed PNG per tagged photo, and `labels.json`. `ingest` also stores the garments."""
        from fgkg.coparsing.folder import coparse_folder
        from fgkg.coparsing.store import store_garments

        coparser = self._coparser(features, weights)
        database = self.database if ingest else None  # an unreachable server fails before the long part
        source, tags_file, target = (Path(path).expanduser().resolve() for path in (folder, tags, out))
        result = coparse_folder(coparser, source, tags_file, target, report)
        if database:
            store_garments(database, self.collection, self.vision, result, coparser.name, source, report)
        return result

    # Export

    def export(
        self,
        kind: ExportKind,
        out: AnyPath | TextIO,
        embeddings: bool = False,
        *,
        of: TaggedKind | None = None,
        sources: Collection[str] = (),
        query: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        timeout: float = 600,
        where: Names = None,
    ) -> int:
        """Writes a file, whole or not at all, and returns the number of rows, photos or nodes in it.

        The keywords are those of `tags` for tags, of `scenes` for coco and scenes, and else of `subgraph`.
        """
        filters = self._filters(Filters.of(where=where))
        return self._exporter().write(kind, out, embeddings, of, sources, query, parameters, timeout, filters)

    def tags(self, of: TaggedKind | None = None, where: Names = None) -> Iterator[Tagged]:
        """The tags of each product, or of each garment if the collection has no products."""
        return self._exporter().tags(of, self._filters(Filters.of(where=where)))

    def scenes(self, embeddings: bool = False, sources: Collection[str] = ()) -> Iterator[SceneGraph]:
        """Every photo's scene graph, in bounded memory. `sources` keeps only those facts: see `subgraph`."""
        return self._exporter().scenes(embeddings, sources)

    def subgraph(
        self,
        query: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        sources: Collection[str] = (),
        timeout: float = 600,
    ) -> Subgraph:
        """The nodes that a query returns and all edges between them; by default the whole collection.

        Call `.to_pyg()` or `.to_dgl()` on it. `sources`, such as `["annotated", "edited"]`, keeps only the
        nodes and edges that came from those.
        """
        return self._exporter().subgraph(query, parameters, sources, timeout)

    # The database and the installation

    def db_start(self) -> DatabaseStatus:
        """Starts the local server, and keeps it running until `db_stop`."""
        from fgkg.server.connection import keep_server_running

        keep_server_running()
        self.database.read("RETURN 1")
        return self.db_status()

    def db_stop(self) -> bool:
        """Stops the local server. Returns whether it was running."""
        from fgkg.server.status import local_server

        return local_server("stop").stop()

    def db_status(self) -> DatabaseStatus:
        """Whether the database runs, and how to connect to it. Starts nothing."""
        from fgkg.server.status import database_status

        return database_status()

    def db_backup(self, file: AnyPath, replace: bool = False) -> Path:
        """Copies the local server's whole graph, with every collection, into one file."""
        from fgkg.server.backup import back_up
        from fgkg.server.status import local_server

        return back_up(local_server("back up"), Path(file).expanduser().resolve(), replace)

    def db_restore(self, file: AnyPath, replace: bool = False) -> None:
        """Loads a backup. Refuses to replace a graph that holds data, unless told to."""
        from fgkg.server.backup import restore
        from fgkg.server.status import local_server

        restore(local_server("restore"), Path(file).expanduser(), replace)
        self.close()

    def doctor(self) -> list[Check]:
        """Checks the installation. Downloads nothing and starts nothing."""
        from fgkg.doctor import run_checks

        return run_checks(self.options.device)

    # Training

    def train_detector(
        self,
        sources: Sequence[AnyPath],
        out: AnyPath,
        fresh: bool = False,
        most_products: int = 2000,
        *,
        coarse: Sequence[tuple[AnyPath, AnyPath]] = (),
        steps: int = 6000,
        batch_size: int = 4,
        head_rate: float = 1e-3,
        backbone_rate: float = 1e-4,
        seed: int = 0,
    ) -> Path:
        """Fine-tunes the client's detector, or with `fresh` trains one from the pretrained backbone.

        Each source is a COCO or YOLO set, a catalogue or a CCP folder; with none, the collection's labels and
        corrections are used. `coarse` are more sets, each with a JSON file of the categories in each class.
        """
        from fgkg.vision.detector.train import train_detector
        from fgkg.vision.detector.training.loop import Schedule
        from fgkg.vision.detector.training.samples import TrainingSet

        schedule = Schedule(steps, batch_size, head_rate, backbone_rate, seed)
        data = TrainingSet.read(sources, coarse, most_products, () if sources or coarse else self.scenes())
        return train_detector(data, Path(out), fresh, schedule, self.vision)

    def train_locator(
        self,
        sources: Sequence[AnyPath],
        out: AnyPath,
        *,
        coarse: Sequence[tuple[AnyPath, AnyPath]] = (),
        photos: Sequence[AnyPath] = (),
        unworn: Sequence[AnyPath] = (),
        most_products: int = 2000,
        epochs: int = 5,
    ) -> Path:
        """Trains the network that tells the detector where to look, on the sources that the detector takes.

        `photos` are more of them, without labels, and `unworn` are photos of clothes that nobody wears.
        """
        from fgkg.vision.detector.training.samples import TrainingSet
        from fgkg.vision.locator.train import train_locator

        data = TrainingSet.read(sources, coarse, most_products)
        return train_locator(data, photos, unworn, Path(out), epochs, self.vision)

    def train_attributes(
        self,
        sources: Sequence[AnyPath] = (),
        out: AnyPath | None = None,
        fresh: bool = False,
        most: int = 10_000,
        report: Report = no_report,
    ) -> Path:
        """Refines the category, colour and attribute heads; with `fresh`, from zero-shot. Returns their file.

        Each source is a COCO or YOLO set, a catalogue or one of the public sets, and gives `most` photos at
        most. With none, it learns the collection's labels, corrections and own tags, and then retags it.
        """
        from fgkg.ingest.tagging.learn import learn_from_collection, tagger_file
        from fgkg.ingest.tagging.retag import retag
        from fgkg.vision.tagger.train import train_tagger
        from fgkg.weights.files import new_weights_path

        if sources:
            if out is None:
                raise InputError("name the weight file to write, with --out")
            return train_tagger(sources, Path(out), fresh, most, self.vision, self.text_encoder)
        file, reader = new_weights_path(Path(out or tagger_file(self.collection))), self._full_reader()
        learn_from_collection(self.database, self.collection, reader.tagger, fresh, self.text_encoder).save(
            file
        )
        retag(
            self.database,
            self.collection,
            self._reader_of(replace(reader.options, attributes=str(file))),
            report,
        )
        return file

    def train_encoder(self, photos: Sequence[AnyPath], out: AnyPath) -> Path:
        """Calibrates the image encoder's int8 form on a dozen varied photos."""
        from fgkg.vision.encoder.train import calibrate_encoder

        return calibrate_encoder(photos, Path(out))

    def train_pooling(
        self,
        pairs: AnyPath,
        out: AnyPath,
        streets: AnyPath,
        homes: AnyPath,
        products: Sequence[AnyPath] = (),
        most: int = 100_000,
        epochs: int = 8,
        fresh: bool = False,
    ) -> Path:
        """Trains the network that gives worn garments their vectors, on a table of `shot` and `worn` photos.

        `streets` and `homes` are photos to use as backdrops, and `products` are catalogues to cut items from.
        """
        from fgkg.vision.pooling.train import train_pooling

        catalogues, backdrops = [Path(one) for one in products], (Path(streets), Path(homes))
        return train_pooling(Path(pairs), catalogues, backdrops, Path(out), most, epochs, self.vision, fresh)

    def train_landmarks(
        self,
        folder: AnyPath,
        out: AnyPath,
        *,
        blocks: Blocks = "mdd",
        mining: Mining = "b-ohkm",
        adapt: bool = False,
        epochs: int = 10,
        seed: int = 0,
        report: Report = no_report,
    ) -> list[LandmarkError]:
        """Trains on a data set's training split but every tenth photo, and returns the error on those.

        `adapt` trains the backbone too, which needs a GPU's speed.
        """
        from fgkg.vision.landmarks.train import LandmarkTraining, train_landmarks

        run = LandmarkTraining(blocks, mining, epochs, seed=seed)
        return train_landmarks(Path(folder), Path(out), run, adapt, self.options, report)

    def train_relations(self, annotations: AnyPath | None, out: AnyPath, seed: int = 0) -> list[RelationFit]:
        """Fits search's relation mixtures to a COCO file, or with None to this collection's photos."""
        from fgkg.search.train import train_relations

        return train_relations(self.scenes() if annotations is None else Path(annotations), Path(out), seed)

    def train_compat(
        self,
        out: AnyPath,
        *,
        collections: Iterable[str] = (),
        model: Literal["pairnet", "ngnn", "hypergraph"] = "pairnet",
        start: AnyPath | None = None,
        modality: Modality = "multimodal",
        negatives: Negatives = "same-type",
        match: Sequence[str] = ("category",),
        other_photos: Names = None,
        validation: float = 0.1,
        epochs: int = 40,
        seed: int = 0,
        report: Report = no_report,
    ) -> list[CompatFigure]:
        """Fits a model to the outfits of this collection, or of those named. Returns validation figures.

        `start` is a shipped model's name or a file, to go on from in the place of an untrained `model`.
        """
        from fgkg.outfits.recipe import CompatRecipe
        from fgkg.outfits.training.train import train_compat

        recipe = CompatRecipe(
            model=model,
            start=None if start is None else str(start),
            modality=modality,
            negatives=negatives,
            match=tuple(match),
            other_photos=as_names(other_photos),
            validation=validation,
            epochs=epochs,
            seed=seed,
        )
        names = list(dict.fromkeys(collections)) or [self.collection]
        return train_compat(self.database, names, recipe, Path(out), self.options.device, report)

    def train_coparse(
        self,
        folder: AnyPath,
        out: AnyPath,
        *,
        features: Features = "deep",
        without: Collection[str] = (),
        limit: int | None = None,
        report: Report = no_report,
    ) -> list[str]:
        """Fits the unary and neighbour terms to pixel labels in the CCP layout. Returns the labels learnt."""
        from fgkg.coparsing.train import train_coparsing
        from fgkg.datasets.ccp import Ccp

        model = train_coparsing(Ccp(Path(folder)), features, without, limit, self.options.device, report)
        model.save(Path(out))
        return model.labels

    # Evaluation. `predictions` names a file that keeps the predicted graphs for the next run.

    def eval_detection(
        self,
        annotations: AnyPath,
        per_class: bool = False,
        predictions: AnyPath | None = None,
        report: Report = no_report,
        groups: AnyPath | None = None,
    ) -> list[Figure]:
        """F1, calibration and average precision against COCO or YOLO labels.

        `groups` is a JSON file of the categories that each coarse label stands for.
        """
        from fgkg.vision.detector.evaluate import detection_figures, in_groups
        from fgkg.vision.predictions import Predictor

        found = Predictor(self.vision, predictions, report).labelled(annotations)
        return detection_figures(*(in_groups(*found, Path(groups)) if groups else found), per_class)

    def eval_scene_graph(
        self, annotations: AnyPath, predictions: AnyPath | None = None, report: Report = no_report
    ) -> list[Figure]:
        """Recall@K of belongs-to triplets, and of attribute and colour triplets if the file labels them."""
        from fgkg.vision.detector.evaluate_triplets import scene_graph_figures
        from fgkg.vision.predictions import Predictor

        return scene_graph_figures(*Predictor(self.vision, predictions, report).labelled(annotations))

    def eval_tags(
        self,
        labels: AnyPath,
        limit: int | None = None,
        predictions: AnyPath | None = None,
        report: Report = no_report,
        label_maps: AnyPath | None = None,
    ) -> list[Figure]:
        """Tags against a catalogue or a public set. `label_maps` says which names a label accepts."""
        from fgkg.vision.predictions import Predictor
        from fgkg.vision.tagger.evaluate import tag_figures

        predictor = Predictor(self.vision, predictions, report)
        return tag_figures(Path(labels), limit, predictor, self.text_encoder, label_maps)

    def eval_street_to_shop(
        self,
        pairs: AnyPath,
        limit: int | None = None,
        predictions: AnyPath | None = None,
        report: Report = no_report,
    ) -> list[Figure]:
        """How often a worn garment finds its own product shot, on a table of `shot` and `worn` photos."""
        from fgkg.vision.pooling.evaluate import street_to_shop_figures
        from fgkg.vision.predictions import Predictor

        return street_to_shop_figures(Path(pairs), limit, Predictor(self.vision, predictions, report))

    def eval_street(
        self,
        ccp: AnyPath,
        split: str = "test",
        pairs: int = 101,
        predictions: AnyPath | None = None,
        report: Report = no_report,
    ) -> list[Figure]:
        """Mask IoU, who wears what in `pairs` pasted pairs of people, and false alarms, on CCP."""
        from fgkg.datasets.ccp import Ccp
        from fgkg.vision.detector.evaluate_street import street_figures
        from fgkg.vision.predictions import Predictor

        data = Ccp(Path(ccp))
        return street_figures(data, data.names(split), Predictor(self.vision, predictions, report), pairs)

    def eval_landmarks(
        self,
        folder: AnyPath,
        *,
        weights: AnyPath | None = None,
        limit: int | None = None,
        detected: bool = False,
        report: Report = no_report,
    ) -> list[LandmarkError]:
        """The normalised error on a data set's test split, or on the first `limit` garments of it.

        It starts from the true boxes or, if `detected`, from the detector's, as `ingest` does.
        """
        from fgkg.vision.landmarks.evaluate import evaluate_landmarks

        return evaluate_landmarks(Path(folder), weights, limit, detected, self.vision, report)

    def eval_search(
        self,
        data: AnyPath,
        split: str = "test",
        labels: AnyPath | None = None,
        mixtures: AnyPath | None = None,
        collection: str | None = None,
        report: Report = no_report,
    ) -> list[SearchFigure]:
        """Measures search on a COCO file, a CCP folder or an H&M table, beside whole-photo embedding search.

        The photos are ingested into a collection of their own, or the one named. `labels` maps the labels of
        CCP and H&M to the ontology.
        """
        from fgkg.ingest.photos import PhotoIngest
        from fgkg.search.evaluate import evaluate_search
        from fgkg.search.evaluation_queries import read_protocol

        protocol = read_protocol(Path(data), split, None if labels is None else Path(labels))
        name = collection or protocol.collection
        ids = PhotoIngest(self.database, name, self.vision, report=report).ensure(protocol.photos)
        return evaluate_search(self.in_collection(name)._searcher(mixtures), protocol, ids, report)

    def eval_compat(
        self,
        *files: AnyPath,
        models: Sequence[AnyPath] = (),
        modality: Modality = "multimodal",
        negatives: Negatives | None = None,
        match: Sequence[str] = ("category",),
        seed: int = 0,
        without: Collection[TagKind] = (),
    ) -> list[CompatFigure]:
        """FITB and ROC AUC of the models, by default the three shipped, and of three baselines.

        Without files, questions are made from the collection's `test` outfits. `negatives` draws new ones for
        the files' real outfits. `modality` hides the photos or the titles, and `without` kinds of tag.
        """
        from fgkg.outfits.evaluate import evaluate_compat

        return evaluate_compat(
            self.database,
            self.collection,
            files,
            models,
            modality,
            negatives,
            match,
            seed,
            without,
            self.options.device,
        )

    def eval_coparse(
        self,
        folder: AnyPath,
        *,
        features: Features = "deep",
        weights: AnyPath | None = None,
        split: Literal["test", "validation"] = "test",
        limit: int | None = None,
        ablation: bool = True,
        report: Report = no_report,
    ) -> list[CoparsingScore]:
        """One row for each baseline and ablation, then one for the whole method."""
        from fgkg.coparsing.evaluate import measure_coparsing
        from fgkg.datasets.ccp import Ccp

        ccp, coparser = Ccp(Path(folder)), self._coparser(features, weights)
        return measure_coparsing(coparser, ccp, ccp.names(split)[:limit], ablation, report)

    # What the verbs share

    def shared[T](self, name: str, make: Callable[[], T]) -> T:
        """Makes a costly thing once, for all threads and for all clients from `in_collection`."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._resources:
                self._resources[name] = make()
            resource: T = self._resources[name]
            return resource

    @property
    def database(self) -> Database:
        from fgkg.server.connection import open_database

        return self.shared("database", lambda: _refresh_if_stale(open_database()))

    @property
    def vision(self) -> SceneReader:
        """The models that the client's options name, whatever the collection remembers."""
        return self._reader_of(self.options)

    @property
    def text_encoder(self) -> TextEncoder:
        from fgkg.vision.encoder.text import TextEncoder

        return self.shared("text encoder", TextEncoder)

    def _reader(self) -> SceneReader:
        """The collection's own models, unless the client's options name others."""
        from fgkg.ingest.models import remembered_options

        return self._reader_of(remembered_options(self.database, self.collection, self.options))

    def _full_reader(self) -> SceneReader:
        """The same, even if the client only embeds."""
        from fgkg.ingest.models import remembered_options

        options = replace(self.options, embed_only=False)
        return self._reader_of(remembered_options(self.database, self.collection, options))

    def _reader_of(self, options: VisionOptions) -> SceneReader:
        from fgkg.ingest.models import without_shipped
        from fgkg.vision.reader import SceneReader

        chosen = without_shipped(options)
        # Training writes a collection's tagger to the same file each time.
        file = Path(chosen.attributes or "")
        written = file.stat().st_mtime_ns if file.is_file() else None
        return self.shared(f"vision {chosen} {written}", lambda: SceneReader(chosen))

    def _filters(self, filters: Filters) -> Filters:
        from fgkg.graph.filtering import with_stored_keys

        return with_stored_keys(self.database, self.collection, filters)

    def _searcher(self, mixtures: AnyPath | None = None) -> Searcher:
        from fgkg.search.searcher import Searcher

        return Searcher(self._search_index(), mixtures, self._reader, self.text_encoder)

    def _search_index(self) -> SearchIndex:
        from fgkg.search.index.follower import SearchIndex

        of_collection = lru_cache(_KEPT_INDEXES)(partial(SearchIndex, lambda: self.database))
        return self.shared("search indexes", lambda: of_collection)(self.collection)

    def _advisor(self, model: AnyPath, source: str | None = None, person: int | None = None) -> OutfitAdvisor:
        from fgkg.outfits.advisor import OutfitModels

        models = self.shared(
            "outfit models", lambda: OutfitModels(self.vision, self.text_encoder, lambda: self.database)
        )
        return models.advisor(self.collection, model, source, person)

    def _coparser(self, features: Features, weights: AnyPath | None) -> Coparser:
        from fgkg.coparsing.coparser import Coparser

        if weights is not None:
            return Coparser(self.options, weights=Path(weights))
        return self.shared(f"coparser {features}", lambda: Coparser(self.options, features))

    def _exporter(self) -> Exporter:
        from fgkg.export.files import Exporter

        return Exporter(self.database, self.collection)


def _refresh_if_stale(database: Database) -> Database:
    """Finishes what a migration or a write in Cypher has left to do."""
    from fgkg.graph.collections import stale_collections

    if stale_collections(database):
        from fgkg.ingest.refresh import refresh_stale

        refresh_stale(database)
    return database
