"""Search of one collection by graph, by sentence and by photo."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.item import Item
from fgkg.domain.ontology import PAIRED
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.filtering import Kind, resolved
from fgkg.graph.identity import uid
from fgkg.graph.scenes import read_scenes
from fgkg.graph.vocabulary import own_terms
from fgkg.readers.photos import load_photo
from fgkg.search.candidates import CandidateFinder
from fgkg.search.crf import MIN_MATCH
from fgkg.search.evidence import Evidence, Listing, garment_object, photo_evidence
from fgkg.search.hits import Hit, SearchResult
from fgkg.search.index.follower import SearchIndex
from fgkg.search.index.table import IndexTable
from fgkg.search.matrices import DEFAULT_WEIGHTS, checked_weights, matrices_of
from fgkg.search.query_graph import MAX_OBJECTS, QueryGraph, QueryObject, as_query_graph
from fgkg.search.ranking import best_garments, best_hits, named_products
from fgkg.search.relation_mixtures import RelationMixtures, shipped_mixtures
from fgkg.search.scoring import GraphScorer, PhotoScorer
from fgkg.search.sentences import Understanding, understand
from fgkg.search.terms import ONLY_EMBEDDED
from fgkg.search.words import code_key, group_key, title_key
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.backbones import SIGLIP

MAX_HITS = 10_000
MAX_SENTENCE = 1000
"""In characters."""
_MIN_RUNNER_UP = 0.1
_EXACT = {"score": 1.0, "matched": "id, SKU or title"}
_PRODUCT = "MATCH (p:Fgkg {uid: $uid}) RETURN p.embedding AS embedding"


@dataclass(frozen=True)
class Contents:
    kinds: list[Kind]
    only_embedded: bool
    """Some photo was embedded, but never searched for garments."""


class Searcher:
    """It keeps what it learns of the collection, so make a new one after the collection changes."""

    def __init__(
        self,
        index: SearchIndex,
        mixtures: AnyPath | None,
        reader: Callable[[], SceneReader],
        text_encoder: TextEncoder,
    ) -> None:
        self.index, self.database, self.collection = index, index.database(), index.collection
        self.mixtures = shipped_mixtures() if mixtures is None else RelationMixtures.load(Path(mixtures))
        self.reader, self.text_encoder = reader, text_encoder

    @cached_property
    def tables(self) -> dict[Kind, IndexTable]:
        return self.index.tables("Image", "Product")

    @cached_property
    def contents(self) -> Contents:
        if not (kinds := [kind for kind, table in self.tables.items() if table.alive.any()]):
            raise InputError(f"the collection {self.collection!r} is empty: fill it with `fgkg ingest`")
        return Contents(kinds, any(table.having([ONLY_EMBEDDED]).any() for table in self.tables.values()))

    def search(
        self,
        text: str | None,
        graph: QueryGraph | Mapping[str, Any] | AnyPath | None,
        image: AnyPath | Photo | SceneGraph | None,
        k: int,
        filters: Filters,
        weights: Mapping[str, float],
        offset: int = 0,
    ) -> SearchResult:
        """The k hits after the first `offset`."""
        given = sum(query is not None for query in (text, graph, image))
        if given > 1 or (not given and filters == Filters()):
            raise InputError("search by one of a sentence, a graph and an image")
        if weights and image is None:
            raise InputError("weights are for a search by image")
        count, filters = _hit_count(k, offset), self._resolved(filters)
        if image is not None:
            weights = checked_weights(weights)
            result = self._by_photo(self._scene_of(image), count, filters, weights)
        elif text is not None:
            result = self._by_sentence(text, count, filters)
        elif graph is not None:
            result = self._by_query(self.read_graph(as_query_graph(graph)), count, filters)
        else:
            result = self._by_query(Understanding(graph=_graph_of_filters(filters)), count, filters)
        return replace(result, hits=result.hits[offset:])

    def similar(
        self, id: str, k: int, filters: Filters, colorways: bool = False, offset: int = 0
    ) -> SearchResult:
        """The products most like the one with this id or SKU: of its category, unless filters name one."""
        count, filters = _hit_count(k, offset), self._resolved(filters)
        named = sorted(self._named(code_key(id), MAX_HITS, Filters()), key=lambda one: one[0].id != id)
        if not named:
            raise InputError(f"{id}: no such product in the collection {self.collection!r}")
        product, evidence = named[0]
        (row,) = self.database.read(_PRODUCT, uid=uid("Product", self.collection, product.id))
        excluded = [product.id]
        if product.group and not colorways:
            excluded += [one.id for one, _ in self._named(group_key(product.group), MAX_HITS, Filters())]
        vector = None if row["embedding"] is None else np.array(row["embedding"], np.float32)
        matrices = matrices_of(evidence)
        if vector is None and not matrices["objects"]:
            raise InputError(f"{id}: it has neither a photo nor a category, so there is nothing to compare")
        categories = filters.categories or tuple(filter(None, [product.category]))
        filters = replace(filters, categories=categories, exclude=(*filters.exclude, *excluded))
        hits = best_hits(
            self._finder(filters), PhotoScorer(matrices, vector, DEFAULT_WEIGHTS), count, ["Product"]
        )
        return SearchResult(hits[offset:], f"like {product.name}", QueryGraph(objects=[]), [])

    def shop(
        self, image: AnyPath | Photo | SceneGraph, k: int, filters: Filters, weights: Mapping[str, float]
    ) -> list[SearchResult]:
        """The best products for each garment in a photo, or for each of the filters' categories."""
        count, filters, weights = _hit_count(k, 0), self._resolved(filters), checked_weights(weights)
        if "Product" not in self.contents.kinds:
            raise InputError(f"the collection {self.collection!r} has no products to shop from")
        scene, results = self._scene_of(image), []
        for garment in _one_of_each_pair(scene):
            classes = garment_object(garment).classes
            likely = {garment.category, *(name for name in classes if classes[name] >= _MIN_RUNNER_UP)}
            if allowed := likely.intersection(filters.categories or likely):
                narrowed = replace(filters, categories=tuple(sorted(allowed)))
                results.append(self._by_garment(scene, garment, count, narrowed, weights))
        return results

    def _finder(self, filters: Filters) -> CandidateFinder:
        return CandidateFinder(self.database, self.collection, filters, self.tables)

    def _resolved(self, filters: Filters) -> Filters:
        self._kinds(filters)  # fails before any model loads
        return resolved(self.database, self.collection, filters)

    def _named(self, key: str, count: int, filters: Filters) -> list[tuple[Listing, Evidence]]:
        if "Product" not in self.contents.kinds:
            return []
        return named_products(self._finder(filters), key, count)

    def _by_sentence(self, sentence: str, count: int, filters: Filters) -> SearchResult:
        """The products whose id, SKU or title is the sentence come first."""
        query = self.read_sentence(sentence)
        scorer = GraphScorer(query, self.mixtures)
        by_code = {
            one.id: scorer.hit(found, None) for one, found in self._named(code_key(sentence), count, filters)
        }
        named = dict(by_code)
        for product, evidence in self._named(title_key(sentence), count, filters):
            hit = scorer.hit(evidence, None)
            # A title does not outvote a correction: a "Black coat" that was changed to green is no match.
            if not (product.is_edited and any(match.score < MIN_MATCH for match in hit.matches)):
                named.setdefault(product.id, hit)
        exact = [hit.model_copy(update=_EXACT) for hit in named.values()][:count]
        says_nothing = query == Understanding(graph=QueryGraph(objects=[]), affirmed=query.affirmed)
        if says_nothing and not exact:
            raise InputError(
                f"{sentence!r} names nothing to search for; try 'black jacket over a floral dress'"
            )
        if says_nothing or (by_code and not query.graph.objects):
            return SearchResult(exact, f"the product {sentence.strip()}", query.graph, [])
        if filters.categories:
            query.head_word = None  # the filter says what is wanted, so "boho" only ranks
        if len(exact) == count:
            return SearchResult(exact, query.describe(), query.graph, query.other_words)
        result = self._by_query(query, count, self._narrowed(filters, query))
        others = [hit for hit in result if hit.kind != "product" or hit.id not in named]
        return replace(result, hits=[*exact, *others][:count])

    def _narrowed(self, filters: Filters, query: Understanding) -> Filters:
        """The filters with the sentence's prices and audience added."""
        lows = [price for price in (filters.min_price, query.min_price) if price is not None]
        highs = [price for price in (filters.max_price, query.max_price) if price is not None]
        audience = filters.audience or (query.audience if "Product" in self.contents.kinds else None)
        return replace(
            filters, min_price=max(lows, default=None), max_price=min(highs, default=None), audience=audience
        )

    def _by_query(self, query: Understanding, count: int, filters: Filters) -> SearchResult:
        kinds = self._kinds(filters)
        hits = best_hits(self._finder(filters), self.scorer_for(query), count, kinds)
        return SearchResult(hits, query.describe(), query.graph, query.other_words)

    def _kinds(self, filters: Filters) -> list[Kind]:
        """The kinds of node that can pass the filters."""
        if "Product" not in self.contents.kinds and filters.on_offer:
            raise InputError(f"the collection {self.collection!r} has no products, so no prices or stock")
        return ["Product"] if filters.on_offer else self.contents.kinds

    def read_graph(self, graph: QueryGraph) -> Understanding:
        if not graph.objects:
            raise InputError("the query graph has no objects")
        graph = graph.in_ontology(sorted(own_terms(self.database, self.collection)))
        affirmed = understand(graph.describe()).affirmed if self.contents.only_embedded else ""
        return Understanding(graph=graph, affirmed=affirmed)

    def read_sentence(self, sentence: str) -> Understanding:
        if len(sentence) > MAX_SENTENCE:
            raise InputError(f"the sentence has {len(sentence):,} characters; the limit is {MAX_SENTENCE:,}")
        return understand(sentence, own_terms(self.database, self.collection, ["Category"]))

    def scorer_for(self, query: Understanding) -> GraphScorer:
        """The text model is loaded only where the graph cannot say it all."""
        vector = None
        needs_vector = query.affirmed and (query.words or self.contents.only_embedded)
        if needs_vector and check_embedding_model(self.database, self.collection, SIGLIP):
            vector = self.text_encoder.embed([query.affirmed])[0]
        return GraphScorer(query, self.mixtures, vector)

    def _scene_of(self, image: AnyPath | Photo | SceneGraph) -> SceneGraph:
        """The stored scene graph with its corrections, or for a new photo the predicted one."""
        if isinstance(image, SceneGraph):
            scene = image
        else:
            photo = image if isinstance(image, Photo) else load_photo(image)
            stored = read_scenes(self.database, self.collection, [photo.id], masks=False)
            usable = stored and stored[0].garments and stored[0].embedding is not None
            scene = stored[0] if usable else self.reader().read([photo])[0]
        if scene.embedding_model:
            check_embedding_model(self.database, self.collection, scene.embedding_model)
        return scene

    def _by_photo(
        self, scene: SceneGraph, count: int, filters: Filters, weights: Mapping[str, float]
    ) -> SearchResult:
        """Similar photos; with a category, the products (else garments) most like that one in the photo."""
        evidence = photo_evidence(scene)
        if filters.categories and not evidence.only_embedded:
            return self._by_garment(scene, _garment_of(scene, filters.categories), count, filters, weights)
        scorer = PhotoScorer(matrices_of(evidence), scene.embedding, weights)
        hits = best_hits(self._finder(filters), scorer, count, self._kinds(filters))
        return _photo_result(hits, scene.garments)

    def _by_garment(
        self, scene: SceneGraph, garment: Garment, count: int, filters: Filters, weights: Mapping[str, float]
    ) -> SearchResult:
        evidence = photo_evidence(scene.model_copy(update={"garments": [garment]}))
        vector = scene.embedding if garment.embedding is None else garment.embedding
        among_products = "Product" in self.contents.kinds
        scorer = PhotoScorer(matrices_of(evidence), vector, weights, among_products)
        if among_products:
            hits = best_hits(self._finder(filters), scorer, count, ["Product"])
        else:
            finder = CandidateFinder(self.database, self.collection, filters, self.index.tables("Garment"))
            hits = best_garments(finder, scorer, count)
        item = Item(
            kind="garment",
            image_id=scene.id,
            path=scene.path,
            **garment.model_dump(include={"id", "category", "box"}),
        )
        return replace(_photo_result(hits, [garment]), garment=item)


def _hit_count(k: int, offset: int) -> int:
    if not 1 <= k <= MAX_HITS:
        raise InputError(f"k is from 1 to {MAX_HITS:,}, not {k}")
    if not 0 <= offset <= MAX_HITS - k:
        raise InputError(f"with k={k}, the offset is from 0 to {MAX_HITS - k:,}, not {offset}")
    return offset + k


def _graph_of_filters(filters: Filters) -> QueryGraph:
    """A query that ranks the surest matches of the filters first."""
    wanted = QueryObject(
        category=[*filters.categories], color=filters.color_names, attributes=[*filters.attributes]
    )
    return QueryGraph(objects=[wanted] * filters.on_garment)


def _one_of_each_pair(scene: SceneGraph) -> list[Garment]:
    """The photo's garments, with only the surer of one person's two shoes or gloves."""
    wearers = {id: number for number, outfit in enumerate(scene.outfits) for id in outfit}
    chosen: dict[object, Garment] = {}
    for one in scene.garments:
        chosen.setdefault((one.category, wearers.get(one.id)) if one.category in PAIRED else one.id, one)
    return list(chosen.values())


def _garment_of(scene: SceneGraph, categories: Sequence[str]) -> Garment:
    """The garment most likely to be of one of the categories, renamed to it: the detector may be wrong."""
    chances = [
        (garment_object(garment).classes.get(name, 0.0), garment.category == name, place, name)
        for place, garment in enumerate(scene.garments)
        for name in categories
    ]
    chance, _, place, name = max(chances, default=(0.0, False, 0, ""))
    if chance < _MIN_RUNNER_UP:
        shown = ", ".join(dict.fromkeys(garment.category for garment in scene.garments)) or "no clothes"
        raise InputError(f"no {' or '.join(categories)} was found in the photo; it shows {shown}")
    return scene.garments[place].model_copy(update={"category": name, "category_probabilities": {name: 1.0}})


def _photo_result(hits: list[Hit], garments: Sequence[Garment]) -> SearchResult:
    """The hits, with what was seen in the query's photo: each garment's category, main colour and pattern."""
    objects = [
        QueryObject(
            id=garment.id,
            category=[garment.category],
            color=[color.name for color in garment.colors[:1]],
            attributes=[one.name for one in garment.attributes if one.group == "textile pattern"],
        )
        for garment in garments[:MAX_OBJECTS]
    ]
    graph = QueryGraph(objects=objects)
    understood = f"like the photo's {graph.describe()}" if objects else "like the photo"
    return SearchResult(hits, understood, graph, [])
