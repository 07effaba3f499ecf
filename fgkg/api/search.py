"""Search by sentence, by scene graph and by photo; and fitting and measuring it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fgkg.api.base import Base
from fgkg.domain.arguments import AnyPath, Names, Report, as_names
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from fgkg.domain.photo import Photo
    from fgkg.domain.query_graph import QueryGraph
    from fgkg.domain.scene import SceneGraph
    from fgkg.evaluation.search import SearchFigure
    from fgkg.search.hits import SearchResult
    from fgkg.search.searcher import Searcher
    from fgkg.training.relation_mixtures import RelationFit


class SearchVerbs(Base):
    def search(
        self,
        text: str | None = None,
        *,
        graph: "QueryGraph | Mapping[str, Any] | AnyPath | None" = None,
        image: "AnyPath | Photo | SceneGraph | None" = None,
        k: int = 10,
        category: Names = None,
        color: Names = None,
        attribute: Names = None,
        min_price: float | None = None,
        max_price: float | None = None,
        in_stock: bool | None = None,
        weights: Mapping[str, float] | None = None,
        mixtures: AnyPath | None = None,
    ) -> "SearchResult":
        """The k best photos and products for a sentence, a query graph or a photo, or for filters alone.

        `weights` are for a photo: any of embedding, objects, hierarchy, attributes and colors.
        `mixtures` is a file from `train_relations`.
        """
        from fgkg.domain.filters import Filters
        from fgkg.domain.looks import LookWeights
        from fgkg.sources.query_graphs import as_query_graph

        filters = Filters(
            as_names(category), as_names(color), as_names(attribute), min_price, max_price, in_stock
        )
        given = sum(query is not None for query in (text, graph, image))
        if given > 1 or (not given and filters == Filters()):
            raise InputError("search by one of a sentence, a graph and an image")
        if weights and image is None:
            raise InputError("weights are for a search by image")
        query_graph = None if graph is None else as_query_graph(graph)
        look_weights = LookWeights.named(weights or {})
        searcher = self._searcher(mixtures)
        if text is not None:
            return searcher.by_sentence(text, k, filters)
        if query_graph is not None:
            return searcher.by_graph(query_graph, k, filters)
        if image is None:
            return searcher.by_filters(k, filters)
        searcher.checked(k, filters)  # before any model loads
        return searcher.by_photo(self._scene_of(image), k, filters, look_weights)

    def reindex(self) -> int:
        """Brings search up to date after the graph was changed with Cypher. Gives the number of nodes."""
        from fgkg.graph.search_index import reindex

        return reindex(self.database, self.collection)

    def train_relations(
        self, annotations: AnyPath | None, out: AnyPath, seed: int = 0
    ) -> "list[RelationFit]":
        """Fits search's relation mixtures to a COCO file, or with None to this collection's photos."""
        from fgkg.graph.scene_reader import iter_scenes
        from fgkg.search.labelled import true_scene
        from fgkg.sources.coco import read_labelled_images
        from fgkg.training.relation_mixtures import fit_mixtures

        if annotations is None:
            scenes = iter_scenes(self.database, self.collection, masks=False, embeddings=False)
        else:
            scenes = map(true_scene, read_labelled_images(annotations))
        mixtures, fits = fit_mixtures(scenes, seed)
        mixtures.save(Path(out))
        return fits

    def eval_search(
        self,
        data: AnyPath,
        split: str = "test",
        labels: AnyPath | None = None,
        mixtures: AnyPath | None = None,
        collection: str | None = None,
        report: Report | None = None,
    ) -> "list[SearchFigure]":
        """Measures search on a COCO file, a CCP folder or an H&M table, beside whole-photo embedding search.

        The photos are ingested into a collection of their own, or the one named. `labels` maps the labels of
        CCP and H&M to the ontology.
        """
        from fgkg.domain.arguments import no_report
        from fgkg.evaluation.search import Bench, evaluate_search
        from fgkg.evaluation.search_queries import read_protocol

        protocol = read_protocol(Path(data), split, None if labels is None else Path(labels))
        searcher = self.in_collection(collection or protocol.collection)._searcher(mixtures)
        bench = Bench.prepare(searcher, self.vision, protocol.photos, report or no_report)
        return evaluate_search(bench, protocol)

    def _searcher(self, mixtures: AnyPath | None = None) -> "Searcher":
        from fgkg.domain.relation_mixtures import RelationMixtures, shipped_mixtures
        from fgkg.search.ranking import Ranker
        from fgkg.search.searcher import Searcher

        fitted = shipped_mixtures() if mixtures is None else RelationMixtures.load(Path(mixtures))
        return Searcher(
            Ranker(self.database, self.collection), fitted, lambda texts: self.text_encoder.embed(texts)
        )

    def _scene_of(self, image: "AnyPath | Photo | SceneGraph") -> "SceneGraph":
        """A photo that is already stored, with its corrections, needs no model."""
        from fgkg.domain.photo import Photo
        from fgkg.domain.scene import SceneGraph
        from fgkg.graph.scene_reader import read_scenes
        from fgkg.sources.photos import load_photo

        if isinstance(image, SceneGraph):
            return image
        photo = image if isinstance(image, Photo) else load_photo(image)
        for scene in read_scenes(self.database, self.collection, [photo.id], masks=False):
            if scene.garments and scene.embedding is not None:
                return scene
        return self.vision.read([photo])[0]
