"""Measures search on graphs predicted from pixels, beside search by the whole photo's embedding."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score

from fgkg.domain.arguments import Report
from fgkg.domain.errors import InputError
from fgkg.domain.geometry import box_ious
from fgkg.domain.scene import Box
from fgkg.graph.scenes import iter_scenes
from fgkg.search.evaluation_queries import GraphQuery, Protocol, SwappedColors
from fgkg.search.evidence import photo_evidence
from fgkg.search.query_graph import QueryGraph
from fgkg.search.scoring import GraphScorer
from fgkg.search.searcher import Searcher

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


class Evaluator:
    """Scores every photo of a collection, with search's scorer and with the baseline."""

    def __init__(self, searcher: Searcher, ids: Mapping[Path, str], report: Report) -> None:
        self.searcher, self.report = searcher, report
        self.scenes = list(iter_scenes(searcher.database, searcher.collection, masks=False))
        places = {scene.id: place for place, scene in enumerate(self.scenes)}
        labelled = any(region.source != "predicted" for scene in self.scenes for region in scene.regions())
        if labelled or places.keys() != set(ids.values()):
            raise InputError(
                f"the collection {searcher.collection!r} holds labels or other photos; use an empty one"
            )
        self.places = {path: places[id] for path, id in ids.items()}
        self.evidence = [photo_evidence(scene) for scene in self.scenes]
        self.embeddings = np.array([scene.embedding for scene in self.scenes], np.float64)

    def scores(self, task: str, scorers: Sequence[GraphScorer]) -> list[Scores]:
        scores = []
        for number, scorer in enumerate(scorers):
            self.report(task, number, len(scorers))
            cosines = [None] * len(self.scenes) if scorer.vector is None else self.embeddings @ scorer.vector
            scores.append(np.fromiter(map(scorer.score, self.evidence, cosines, strict=True), np.float64))
        return scores

    def baseline(self, sentences: Sequence[str]) -> list[Scores]:
        return list(self.searcher.text_encoder.embed(sentences) @ self.embeddings.T)

    def by_method(self, task: str, sentences: Sequence[str]) -> dict[str, list[Scores]]:
        scorers = [self.searcher.scorer_for(self.searcher.read_sentence(sentence)) for sentence in sentences]
        return {"fgkg": self.scores(task, scorers), BASELINE: self.baseline(sentences)}

    def relevance(self, photos: Iterable[Path]) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.scenes)), [self.places[path] for path in photos])

    def graph_figures(
        self, task: str, queries: Sequence[GraphQuery], **changes: object
    ) -> list[SearchFigure]:
        """The figures of search and of the baseline, with `changes` made to each query graph."""
        graphs = [query.graph.model_copy(update=changes) for query in queries]
        scorers = [self.searcher.scorer_for(self.searcher.read_graph(graph)) for graph in graphs]
        relevant = [self.relevance(query.truths) for query in queries]
        ious, whole_photo_ious = [], []
        for scorer, query in zip(scorers, queries, strict=True):
            for path, ways in query.truths.items():
                hit = scorer.hit(self.evidence[self.places[path]], None)
                boxes = {match.object: match.box for match in hit.matches if match.box}
                whole_photo = dict.fromkeys(ways[0], (0, 0, hit.width or 0, hit.height or 0))
                ious.append(_grounding_iou(query.graph, boxes, ways))
                whole_photo_ious.append(_grounding_iou(query.graph, whole_photo, ways))
        baseline = self.baseline([graph.describe() for graph in graphs])
        return [
            ranking_figure(task, "fgkg", self.scores(task, scorers), relevant, fmean(ious)),
            ranking_figure(task, BASELINE, baseline, relevant, fmean(whole_photo_ious)),
        ]

    def sentence_figures(self, task: str, relevant: Mapping[str, set[Path]]) -> Iterator[SearchFigure]:
        for method, scores in self.by_method(task, list(relevant)).items():
            yield ranking_figure(task, method, scores, [*map(self.relevance, relevant.values())])

    def binding_figures(self, task: str, bindings: Sequence[SwappedColors]) -> Iterator[SearchFigure]:
        sentences = sorted({sentence for one in bindings for sentence in (one.true, one.swapped)})
        for method, scores in self.by_method(task, sentences).items():
            of = dict(zip(sentences, scores, strict=True))
            right = [(of[one.true] - of[one.swapped])[self.places[one.photo]] > 1e-9 for one in bindings]
            yield SearchFigure(task, method, len(bindings), accuracy=fmean(right))


def evaluate_search(
    searcher: Searcher, protocol: Protocol, ids: Mapping[Path, str], report: Report
) -> list[SearchFigure]:
    """`ids` are those of the protocol's photos in the searcher's collection."""
    if missing := [path for path in protocol.photos if path not in ids]:
        raise InputError(f"{len(missing)} of the photos cannot be read, such as {missing[0]}")
    evaluator = Evaluator(searcher, ids, report)
    figures: list[SearchFigure] = []
    for task, queries in protocol.graphs.items():
        if queries:
            figures += evaluator.graph_figures(f"{task}, objects only", queries, relations=[])
            figures += evaluator.graph_figures(f"{task}, with relations", queries)
        if queries and task == "full graphs":
            # The baseline has no way to say that a graph is complete.
            figures += evaluator.graph_figures(f"{task}, with relations, complete", queries, complete=True)[
                :1
            ]
    for task, relevant in protocol.sentences.items():
        figures += evaluator.sentence_figures(task, relevant) if relevant else []
    figures += evaluator.binding_figures("colour binding", protocol.bindings) if protocol.bindings else []
    if not figures:
        raise InputError("the labels give no query: there are too few photos")
    return figures


def _grounding_iou(graph: QueryGraph, found: Mapping[str, Box], ways: list[dict[str, Box]]) -> float:
    """Objects that no query can tell apart, such as one jacket's two sleeves, may swap their boxes."""
    owners = {part: owner for owner, predicate, part in graph.relations if predicate == "has_part"}
    alike = defaultdict(list)
    for wanted in graph.objects:
        alike[wanted.category[0], owners.get(wanted.id)].append(wanted.id)

    def total(truth: dict[str, Box], names: list[str]) -> float:
        ious = box_ious([truth[name] for name in names], [found[name] for name in names if name in found])
        return float(ious[linear_sum_assignment(ious, maximize=True)].sum())

    return max(sum(total(truth, names) for names in alike.values()) for truth in ways) / len(graph.objects)


def ranking_figure(
    task: str,
    method: str,
    scores: Sequence[Scores],
    relevant: Sequence[NDArray[np.bool_]],
    iou: float | None = None,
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
        grounding_iou=iou,
    )
