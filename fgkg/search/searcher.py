"""Search of one collection by graph, by sentence and by photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind, resolved
from fgkg.graph.identity import uid, uid_prefix
from fgkg.graph.scenes import read_scenes
from fgkg.graph.vocabulary import own_terms
from fgkg.readers.photos import load_photo
from fgkg.search.candidates import CandidateFinder
from fgkg.search.crf import Crf
from fgkg.search.evidence import photo_evidence
from fgkg.search.hits import SearchResult
from fgkg.search.matrices import checked_weights, matrices_of
from fgkg.search.query_graph import MAX_OBJECTS, QueryGraph, QueryObject, as_query_graph
from fgkg.search.ranking import best_garments, best_hits
from fgkg.search.relation_mixtures import RelationMixtures, shipped_mixtures
from fgkg.search.scoring import GraphScorer, PhotoScorer
from fgkg.search.sentences import Understanding, understand
from fgkg.search.terms import ONLY_EMBEDDED, stem
from fgkg.vision.encoder.model import TextEncoder
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.backbones import SIGLIP

MAX_HITS = 10_000
MAX_SENTENCE = 1000
"""In characters."""
_MIN_RUNNER_UP = 0.1
_CONTENTS = """
RETURN
  [kind IN ['Image', 'Product'] WHERE EXISTS { MATCH (n:Fgkg) WHERE n.uid STARTS WITH $prefixes[kind] }]
    AS kinds,
  EXISTS { CALL db.index.fulltext.queryNodes('fgkg_search_terms', $terms, {limit: 1}) YIELD node RETURN node }
    AS only_embedded,
  EXISTS { MATCH (c:Fgkg {uid: $uid}) WHERE c.embedding_model IS NOT NULL } AS has_embeddings
"""


@dataclass(frozen=True)
class Contents:
    kinds: list[Kind]
    only_embedded: bool
    """Some photo was embedded, but never searched for garments."""
    has_embeddings: bool


class Searcher:
    """It keeps what it learns of the collection, so make a new one after the collection changes."""

    def __init__(
        self,
        database: Database,
        collection: str,
        mixtures: AnyPath | None,
        reader: SceneReader,
        text_encoder: TextEncoder,
    ) -> None:
        self.database, self.collection = database, collection
        self.mixtures = shipped_mixtures() if mixtures is None else RelationMixtures.load(Path(mixtures))
        self.reader, self.text_encoder = reader, text_encoder

    @cached_property
    def contents(self) -> Contents:
        (row,) = self.database.read(
            _CONTENTS,
            uid=uid("Collection", self.collection, ""),
            prefixes={kind: uid_prefix(kind, self.collection) for kind in ("Image", "Product")},
            terms=stem(self.collection, ONLY_EMBEDDED),
        )
        if not row["kinds"]:
            raise InputError(f"the collection {self.collection!r} is empty: fill it with `fgkg ingest`")
        return Contents(**row)

    def search(
        self,
        text: str | None,
        graph: QueryGraph | Mapping[str, Any] | AnyPath | None,
        image: AnyPath | Photo | SceneGraph | None,
        k: int,
        filters: Filters,
        weights: Mapping[str, float],
    ) -> SearchResult:
        given = sum(query is not None for query in (text, graph, image))
        if given > 1 or (not given and filters == Filters()):
            raise InputError("search by one of a sentence, a graph and an image")
        if weights and image is None:
            raise InputError("weights are for a search by image")
        if not 1 <= k <= MAX_HITS:
            raise InputError(f"k is from 1 to {MAX_HITS:,}, not {k}")
        if "Product" not in self.contents.kinds and filters.on_offer:
            raise InputError(f"the collection {self.collection!r} has no products, so no prices or stock")
        filters = resolved(self.database, self.collection, filters)
        if image is not None:
            weights = checked_weights(weights)
            return self._by_photo(self._scene_of(image), k, filters, weights)
        if text is not None:
            query = self.read_sentence(text)
        elif graph is not None:
            query = self.read_graph(as_query_graph(graph))
        else:
            query = Understanding(graph=_graph_of_filters(filters))
        scorer = self.scorer_for(query)
        finder = CandidateFinder(self.database, self.collection, filters, scorer.vector)
        hits = best_hits(finder, scorer, k, self._kinds(filters))
        return SearchResult(hits, query.describe(), query.graph, query.other_words)

    def _kinds(self, filters: Filters) -> list[Kind]:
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
        query = understand(sentence, own_terms(self.database, self.collection, ["Category"]))
        if not query.graph.objects and not query.other_words:
            raise InputError(
                f"{sentence!r} names nothing to search for; try 'black jacket over a floral dress'"
            )
        return query

    def scorer_for(self, query: Understanding) -> GraphScorer:
        """The text model is loaded only where the graph cannot say it all."""
        words, vector = [*query.other_words, *query.finer_words], None
        if query.affirmed and self.contents.has_embeddings and (words or self.contents.only_embedded):
            check_embedding_model(self.database, self.collection, SIGLIP)
            vector = self.text_encoder.embed([query.affirmed])[0]
        return GraphScorer(Crf(query.graph, self.mixtures), vector, words)

    def _scene_of(self, image: AnyPath | Photo | SceneGraph) -> SceneGraph:
        """The stored scene graph with its corrections, or for a new photo the predicted one."""
        if isinstance(image, SceneGraph):
            return image
        photo = image if isinstance(image, Photo) else load_photo(image)
        for scene in read_scenes(self.database, self.collection, [photo.id], masks=False):
            if scene.garments and scene.embedding is not None:
                return scene
        return self.reader.read([photo])[0]

    def _by_photo(
        self, scene: SceneGraph, k: int, filters: Filters, weights: Mapping[str, float]
    ) -> SearchResult:
        """Similar photos; with a category, the products (else garments) most like that one in the photo."""
        if scene.embedding_model:
            check_embedding_model(self.database, self.collection, scene.embedding_model)
        one_garment = filters.categories and not photo_evidence(scene).only_embedded
        if one_garment:
            garment = _garment_of(scene, filters.categories)
            vector = scene.embedding if garment.embedding is None else garment.embedding
            scene = scene.model_copy(update={"garments": [garment], "embedding": vector})
        scorer = PhotoScorer(matrices_of(photo_evidence(scene)), scene.embedding, weights)
        finder = CandidateFinder(self.database, self.collection, filters, scorer.vector)
        if one_garment and "Product" not in self.contents.kinds:
            hits = best_garments(finder, scorer, k)
        else:
            hits = best_hits(finder, scorer, k, ["Product"] if one_garment else self._kinds(filters))
        graph = QueryGraph(objects=[_query_object(garment) for garment in scene.garments[:MAX_OBJECTS]])
        understood = f"like the photo's {graph.describe()}" if graph.objects else "like the photo"
        return SearchResult(hits, understood, graph, [])


def _graph_of_filters(filters: Filters) -> QueryGraph:
    """A query that ranks the surest matches of the filters first."""
    wanted = QueryObject(
        category=[*filters.categories], color=[*filters.colors], attributes=[*filters.attributes]
    )
    return QueryGraph(objects=[wanted])


def _garment_of(scene: SceneGraph, categories: Sequence[str]) -> Garment:
    """The garment most likely to be of one of the categories, renamed to it: the detector may be wrong."""
    chances = [
        (
            (garment.category_probabilities or {garment.category: garment.score}).get(name, 0.0),
            garment.category == name,
            place,
            name,
        )
        for place, garment in enumerate(scene.garments)
        for name in categories
    ]
    chance, _, place, name = max(chances, default=(0.0, False, 0, ""))
    if chance < _MIN_RUNNER_UP:
        shown = ", ".join(dict.fromkeys(garment.category for garment in scene.garments)) or "no clothes"
        raise InputError(f"no {' or '.join(categories)} was found in the photo; it shows {shown}")
    return scene.garments[place].model_copy(update={"category": name, "category_probabilities": {name: 1.0}})


def _query_object(garment: Garment) -> QueryObject:
    """The garment as a query would name it: by category, main colour and pattern."""
    return QueryObject(
        id=garment.id,
        category=[garment.category],
        color=[color.name for color in garment.colors[:1]],
        attributes=[one.name for one in garment.attributes if one.group == "textile pattern"],
    )
