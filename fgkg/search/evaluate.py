"""Measures search on graphs predicted from pixels, beside search by the whole photo's embedding."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score

from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.geometry import box_ious
from fgkg.domain.scene import Box, SceneGraph
from fgkg.graph.scenes import iter_scenes
from fgkg.search.evaluation_queries import GraphQuery, Protocol, SwappedColors
from fgkg.search.evidence import photo_evidence
from fgkg.search.hits import Hit, SearchResult
from fgkg.search.query_graph import QueryGraph
from fgkg.search.searcher import Searcher
from fgkg.search.sentences import understand

BASELINE = "whole-photo SigLIP 2"
Scores = NDArray[np.float64]
"""One for each photo."""


@dataclass(frozen=True)
class SearchFigure:
    task: str
    method: str
    queries: int
    median_rank: float | None = None
    """Of a relevant photo among the irrelevant ones; a tie is placed in its middle."""
    recall_at_1: float | None = None
    recall_at_5: float | None = None
    recall_at_10: float | None = None
    mean_average_precision: float | None = None
    precision_at_10: float | None = None
    grounding_iou: float | None = None
    """Mean over the query's objects. The baseline's box is the whole photo."""
    accuracy: float | None = None
    """How often the true sentence scores above the one with the colours swapped."""


@dataclass
class Bench:
    searcher: Searcher
    scenes: list[SceneGraph]
    places: dict[Path, int]
    report: Report

    @classmethod
    def prepare(
        cls, searcher: Searcher, photos: Sequence[Path], ids: Mapping[Path, str], report: Report
    ) -> "Bench":
        database, collection = searcher.ranker.database, searcher.ranker.collection
        if missing := [path for path in photos if path not in ids]:
            raise InputError(f"{len(missing)} of the photos cannot be read, such as {missing[0]}")
        scenes = list(iter_scenes(database, collection, masks=False))
        places = {scene.id: place for place, scene in enumerate(scenes)}
        labelled = any(region.source != "predicted" for scene in scenes for region in scene.regions())
        if labelled or places.keys() != set(ids.values()):
            raise InputError(
                f"the collection {collection!r} holds labels or other photos; measure in an empty one"
            )
        searcher.ranker.remembered = {}
        return cls(searcher, scenes, {path: places[ids[path]] for path in photos}, report)

    def scores_of(self, result: SearchResult) -> Scores:
        scores = {hit.id: hit.score for hit in result}
        return np.array([scores.get(scene.id, -1.0) for scene in self.scenes])

    def baseline(self, sentences: Sequence[str]) -> list[Scores]:
        photos = np.array([scene.embedding for scene in self.scenes], np.float64)
        return list(self.searcher.embed_sentences(sentences) @ photos.T)

    def relevance(self, photos: Iterable[Path]) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.scenes)), [self.places[path] for path in photos])


def evaluate_search(
    searcher: Searcher, protocol: Protocol, ids: Mapping[Path, str], report: Report
) -> list[SearchFigure]:
    """`ids` are those of the protocol's photos in the searcher's collection."""
    bench = Bench.prepare(searcher, protocol.photos, ids, report)
    figures: list[SearchFigure] = []
    for task, queries in protocol.graphs.items():
        figures += _graph_figures(bench, task, queries) if queries else []
    for task, relevant in protocol.sentences.items():
        figures += _sentence_figures(bench, task, relevant) if relevant else []
    figures += _binding_figures(bench, protocol.bindings) if protocol.bindings else []
    if not figures:
        raise InputError("the labels give no query: there are too few photos")
    return figures


def _graph_figures(bench: Bench, task: str, queries: Sequence[GraphQuery]) -> Iterator[SearchFigure]:
    relevant = [bench.relevance(query.truths) for query in queries]
    forms: dict[str, dict[str, object]] = {"objects only": {"relations": []}, "with relations": {}}
    if task == "full graphs":
        forms["with relations, complete"] = {"complete": True}
    for form, changes in forms.items():
        graphs = [query.graph.model_copy(update=changes) for query in queries]
        scores, ious, whole = [], [], []
        for number, (graph, query) in enumerate(zip(graphs, queries, strict=True)):
            bench.report(f"{task}, {form}", number, len(graphs))
            result = bench.searcher.by_graph(graph, len(bench.scenes), Filters())
            scores.append(bench.scores_of(result))
            hits = {hit.id: hit for hit in result}
            for path, ways in query.truths.items():
                scene = bench.scenes[bench.places[path]]
                ious.append(_grounding_iou(query.graph, _boxes(hits[scene.id]), ways))
                whole.append(
                    _grounding_iou(
                        query.graph, dict.fromkeys(ways[0], (0, 0, scene.width, scene.height)), ways
                    )
                )
        yield replace(
            ranking_figure(f"{task}, {form}", "fgkg", scores, relevant), grounding_iou=float(np.mean(ious))
        )
        if "complete" not in changes:
            baseline = bench.baseline([graph.describe() for graph in graphs])
            yield replace(
                ranking_figure(f"{task}, {form}", BASELINE, baseline, relevant),
                grounding_iou=float(np.mean(whole)),
            )


def _boxes(hit: Hit) -> dict[str, Box]:
    return {match.object: match.box for match in hit.matches if match.box}


def _grounding_iou(graph: QueryGraph, found: dict[str, Box], ways: list[dict[str, Box]]) -> float:
    """Objects that no query can tell apart, such as one jacket's two sleeves, may swap their boxes."""
    owners = {part: owner for owner, predicate, part in graph.relations if predicate == "has_part"}
    twins = defaultdict(list)
    for wanted in graph.objects:
        twins[wanted.category[0], owners.get(wanted.id)].append(wanted.id)

    def total(truth: dict[str, Box], names: list[str]) -> float:
        ious = box_ious([truth[name] for name in names], [found[name] for name in names if name in found])
        return float(ious[linear_sum_assignment(ious, maximize=True)].sum())

    return max(sum(total(truth, names) for names in twins.values()) for truth in ways) / len(graph.objects)


def _sentence_figures(bench: Bench, task: str, relevant: dict[str, set[Path]]) -> Iterator[SearchFigure]:
    truths = [bench.relevance(photos) for photos in relevant.values()]
    scores = []
    for number, sentence in enumerate(relevant):
        bench.report(task, number, len(relevant))
        scores.append(bench.scores_of(bench.searcher.by_sentence(sentence, len(bench.scenes), Filters())))
    yield ranking_figure(task, "fgkg", scores, truths)
    yield ranking_figure(task, BASELINE, bench.baseline(list(relevant)), truths)


def _binding_figures(bench: Bench, bindings: Sequence[SwappedColors]) -> Iterator[SearchFigure]:
    sentences = sorted({sentence for one in bindings for sentence in (one.true, one.swapped)})
    cosines = dict(zip(sentences, bench.baseline(sentences), strict=True))

    def ours(sentence: str, place: int) -> float:
        scorer = bench.searcher.scorer_for(understand(sentence))
        cosine = None if scorer.vector is None else float(cosines[sentence][place])
        return scorer.score(photo_evidence(bench.scenes[place]), cosine)

    def baseline(sentence: str, place: int) -> float:
        return float(cosines[sentence][place])

    for method, score in (("fgkg", ours), (BASELINE, baseline)):
        right = [
            score(one.true, bench.places[one.photo]) > score(one.swapped, bench.places[one.photo]) + 1e-9
            for one in bindings
        ]
        yield SearchFigure("colour binding", method, len(bindings), accuracy=float(np.mean(right)))


def ranking_figure(
    task: str, method: str, scores: Sequence[Scores], relevant: Sequence[NDArray[np.bool_]]
) -> SearchFigure:
    """Tied photos count as if in random order, so that the order of their ids neither helps nor harms."""
    above, tied, precisions, averages = [], [], [], []
    for values, truth in zip((np.round(values, 9) for values in scores), relevant, strict=True):
        above.append((values[~truth] > values[truth, None]).sum(1))
        tied.append((values[~truth] == values[truth, None]).sum(1))
        higher, equal = (values > values[truth, None]).sum(1), (values == values[truth, None]).sum(1)
        precisions.append(((10 - higher) / equal).clip(0, 1).sum() / 10)
        averages.append(average_precision_score(truth, values))
    ahead, level = np.concatenate(above), np.concatenate(tied)
    recalls = {k: float(((k - ahead) / (level + 1)).clip(0, 1).mean()) for k in (1, 5, 10)}
    return SearchFigure(
        task,
        method,
        len(scores),
        median_rank=float(np.median(1 + ahead + level / 2)),
        recall_at_1=recalls[1],
        recall_at_5=recalls[5],
        recall_at_10=recalls[10],
        mean_average_precision=float(np.mean(averages)),
        precision_at_10=float(np.mean(precisions)) if any(truth.sum() > 1 for truth in relevant) else None,
    )
