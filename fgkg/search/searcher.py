"""Search of one collection by graph, by sentence and by photo."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.photo import Photo
from fgkg.domain.scene import Garment, SceneGraph, Vector
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database
from fgkg.graph.scenes import read_scenes
from fgkg.readers.photos import load_photo
from fgkg.search.candidates import Contents, contents_of
from fgkg.search.crf import Crf
from fgkg.search.evidence import photo_evidence
from fgkg.search.hits import Hit, SearchResult
from fgkg.search.matrices import LookWeights, look_of
from fgkg.search.query_graph import MAX_OBJECTS, QueryGraph, QueryObject, as_query_graph
from fgkg.search.ranking import Ranker
from fgkg.search.relation_mixtures import RelationMixtures, shipped_mixtures
from fgkg.search.scoring import GraphScorer, LookScorer
from fgkg.search.sentences import Understanding, understand
from fgkg.vision.encoder.model import TextEncoder
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.backbones import SIGLIP

MAX_HITS = 10_000
MAX_SENTENCE = 1000
"""In characters."""
_MIN_RUNNER_UP = 0.1


@dataclass
class Searcher:
    """Holds what it learns of the collection, so make a new one after the collection changes."""

    ranker: Ranker
    mixtures: RelationMixtures
    embed_sentences: Callable[[Sequence[str]], Vector]
    """Called only when the graph alone will not do."""

    reader: SceneReader

    @classmethod
    def open(
        cls,
        database: Database,
        collection: str,
        mixtures: AnyPath | None,
        reader: SceneReader,
        text_encoder: TextEncoder,
    ) -> "Searcher":
        fitted = shipped_mixtures() if mixtures is None else RelationMixtures.load(Path(mixtures))
        return cls(Ranker(database, collection), fitted, text_encoder.embed, reader)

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
        query_graph = None if graph is None else as_query_graph(graph)
        look_weights = LookWeights.named(weights)
        if text is not None:
            return self.by_sentence(text, k, filters)
        if query_graph is not None:
            return self.by_graph(query_graph, k, filters)
        if image is None:
            return self.by_filters(k, filters)
        self.checked(k, filters)  # before any model loads
        return self.by_photo(self._scene_of(image), k, filters, look_weights)

    def _scene_of(self, image: AnyPath | Photo | SceneGraph) -> SceneGraph:
        """A photo that is already stored, with its corrections, needs no model."""
        if isinstance(image, SceneGraph):
            return image
        photo = image if isinstance(image, Photo) else load_photo(image)
        for scene in read_scenes(self.ranker.database, self.ranker.collection, [photo.id], masks=False):
            if scene.garments and scene.embedding is not None:
                return scene
        return self.reader.read([photo])[0]

    @cached_property
    def contents(self) -> Contents:
        contents = contents_of(self.ranker.database, self.ranker.collection)
        if not contents.kinds:
            raise InputError(
                f"the collection {self.ranker.collection!r} is empty: fill it with `fgkg ingest`"
            )
        return contents

    def by_graph(self, graph: QueryGraph, k: int, filters: Filters) -> SearchResult:
        if not graph.objects:
            raise InputError("the query graph has no objects")
        graph = graph.in_ontology(self.contents.own_categories, self.contents.own_attributes)
        affirmed = understand(graph.describe()).affirmed if self.contents.only_embedded else ""
        return self._grounded(Understanding(graph=graph, affirmed=affirmed), k, filters)

    def by_sentence(self, sentence: str, k: int, filters: Filters) -> SearchResult:
        if len(sentence) > MAX_SENTENCE:
            raise InputError(f"the sentence has {len(sentence):,} characters; the limit is {MAX_SENTENCE:,}")
        understanding = understand(sentence, self.contents.own_categories)
        if not understanding.graph.objects and not understanding.other_words:
            raise InputError(
                f"{sentence!r} names nothing to search for; try 'black jacket over a floral dress'"
            )
        return self._grounded(understanding, k, filters)

    def by_filters(self, k: int, filters: Filters) -> SearchResult:
        """The surest matches of the filters."""
        filters = self.checked(k, filters)
        wanted = QueryObject(
            category=[*filters.categories], color=[*filters.colors], attributes=[*filters.attributes]
        )
        return self._grounded(Understanding(graph=QueryGraph(objects=[wanted])), k, filters)

    def scorer_for(self, understanding: Understanding) -> GraphScorer:
        words, vector = [*understanding.other_words, *understanding.finer_words], None
        if (
            understanding.affirmed
            and self.contents.embedding_model
            and (words or self.contents.only_embedded)
        ):
            check_embedding_model(self.ranker.database, self.ranker.collection, SIGLIP)
            vector = self.embed_sentences([understanding.affirmed])[0]
        return GraphScorer(Crf(understanding.graph, self.mixtures), vector, words)

    def _grounded(self, understanding: Understanding, k: int, filters: Filters) -> SearchResult:
        filters = self.checked(k, filters)
        hits = self.ranker.best(self.scorer_for(understanding), k, filters, self.contents.kinds)
        return SearchResult(hits, understanding.describe(), understanding.graph, understanding.other_words)

    def by_photo(self, scene: SceneGraph, k: int, filters: Filters, weights: LookWeights) -> SearchResult:
        """Similar looks; with a category, the products (else garments) most like that one in the photo."""
        filters = self.checked(k, filters)
        if scene.embedding_model:
            check_embedding_model(self.ranker.database, self.ranker.collection, scene.embedding_model)
        evidence, kinds = photo_evidence(scene), self.contents.kinds
        if not filters.categories or evidence.only_embedded:
            hits = self.ranker.best(
                LookScorer(look_of(evidence), scene.embedding, weights), k, filters, kinds
            )
            return _photo_result(hits, scene.garments)
        garment = _garment_of(scene, filters.categories)
        look = look_of(photo_evidence(scene.model_copy(update={"garments": [garment]})))
        scorer = LookScorer(
            look, scene.embedding if garment.embedding is None else garment.embedding, weights
        )
        if self.contents.products:
            hits = self.ranker.best(scorer, k, filters, ["Product"])
        else:
            hits = self.ranker.best_garments(scorer, k, filters)
        return _photo_result(hits, [garment])

    def checked(self, k: int, filters: Filters) -> Filters:
        if not 1 <= k <= MAX_HITS:
            raise InputError(f"k is from 1 to {MAX_HITS:,}, not {k}")
        if filters.on_offer and not self.contents.products:
            raise InputError(
                f"the collection {self.ranker.collection!r} has no products, so no prices or stock"
            )
        return filters.in_ontology(self.contents.own_categories, self.contents.own_attributes)


def _garment_of(scene: SceneGraph, categories: Sequence[str]) -> Garment:
    """The most probable one, under the name asked for: the user may be right where the detector is not."""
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


def _photo_result(hits: list[Hit], garments: Sequence[Garment]) -> SearchResult:
    """Says what was seen in the query's photo."""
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
    return SearchResult(
        hits, f"like the photo's {graph.describe()}" if objects else "like the photo", graph, []
    )
