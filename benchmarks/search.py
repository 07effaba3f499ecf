"""How fast each kind of search is on a large graph, and how much of the exhaustive top 10 it keeps.

python benchmarks/search.py --collection large

It reads the collection that benchmarks/large_graph.py keeps, or any other. Encoders run beforehand.
"""

import heapq
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest.mock import patch

import click
import numpy as np

import fgkg
from fgkg.cli.output import print_rows
from fgkg.client import Client
from fgkg.domain.filters import Filters
from fgkg.domain.scene import Garment, SceneGraph, Vector
from fgkg.graph.database import Row
from fgkg.graph.filtering import Kind, parameters, scan
from fgkg.graph.identity import uid
from fgkg.graph.scenes import id_pages, read_scenes
from fgkg.ingest.overlap import ahead, batches
from fgkg.search import searcher
from fgkg.search.candidates import CandidateFinder
from fgkg.search.crf import MISSED_COMMON
from fgkg.search.evidence import Evidence
from fgkg.search.index import matrices_of_garments, read_evidence
from fgkg.search.matrices import matrices_of
from fgkg.search.query_graph import QueryGraph, QueryObject
from fgkg.search.scoring import GraphScorer, PhotoScorer, Scorer
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.pooling.whitening import whitened

K = 10
TIE = 1e-5
STYLES = ("boho", "elegant", "casual", "vintage", "sporty", "minimalist", "oversized summer", "office")
COSINES = "MATCH (n:Fgkg {uid: uid}) RETURN uid, 2 * vector.similarity.cosine(n.embedding, $vector) - 1 AS c"


class RememberingEncoder(TextEncoder):
    def __init__(self) -> None:
        self.known: dict[str, Vector] = {}

    def embed(self, sentences: Sequence[str]) -> Vector:
        if new := [sentence for sentence in sentences if sentence not in self.known]:
            self.known |= zip(new, super().embed(new), strict=True)
        return np.stack([self.known[sentence] for sentence in sentences])


@dataclass
class Trial:
    kind: str
    arguments: dict[str, Any]
    seconds: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best: list[float] = field(default_factory=list)
    """The exhaustive top scores, as a heap."""
    floor: float = 0.0

    def offer(self, score: float) -> None:
        if score and score >= self.floor:
            (heapq.heappushpop if len(self.best) == K else heapq.heappush)(self.best, score)


def described(garment: Garment) -> QueryObject:
    patterns = [
        one.name for one in garment.attributes if one.group == "textile pattern" and one.name != "plain"
    ]
    colors = [color.name for color in garment.colors[:1]]
    return QueryObject(id=garment.id, category=[garment.category], color=colors, attributes=patterns)


def graph_of(scene: SceneGraph, garments: Sequence[Garment]) -> QueryGraph:
    ids, parts = {garment.id for garment in garments}, garments[0].parts[:2]
    links = [
        (one.subject, one.predicate, one.object)
        for one in scene.relations
        if {one.subject, one.object} <= ids
    ]
    return QueryGraph(
        objects=[
            *map(described, garments),
            *(QueryObject(id=part.id, category=[part.category]) for part in parts),
        ],
        relations=[*links, *((garments[0].id, "has_part", part.id) for part in parts)],
    )


def trials_for(scene: SceneGraph, other: SceneGraph, draw: random.Random, priced: bool) -> Iterator[Trial]:
    """The filters come from another photo, so they often disagree with the query."""
    garments = draw.sample(scene.garments, min(len(scene.garments), 3))
    graph, first = graph_of(scene, garments), described(garments[0])
    sentence = " and ".join(described(garment).describe() for garment in garments[: draw.randint(1, 2)])
    sentence += draw.choice(["", "", " without a belt", " with pockets"])
    queries: dict[str, dict[str, Any]] = {
        "graph": {"graph": graph},
        "sentence": {"text": sentence},
        "sentence with other words": {"text": f"{draw.choice(STYLES)} {first.describe()}"},
        "photo": {"image": scene},
        "photo and category": {"image": scene, "category": first.category},
    }
    limit = described(draw.choice(other.garments))
    for kind, query in queries.items():
        choices: list[dict[str, Any]] = [{"color": limit.color}]
        if "image" not in query:
            choices += [{"category": limit.category}, {"category": limit.category, "color": limit.color}]
        choices += [{"max_price": draw.choice([20, 50, 100]), "in_stock": True}] * priced
        yield Trial(kind, query)
        yield Trial(f"{kind}, filtered", query | draw.choice(choices))


class Exhaustive:
    """Stands in for the ranking to learn what each search asks, then scores everything in one pass."""

    def __init__(self, client: Client) -> None:
        self.database, self.collection = client.database, client.collection
        self.asked: list[tuple[Scorer, Filters, Sequence[Kind]]] = []

    def record(
        self, finder: CandidateFinder, scorer: Scorer, k: int, kinds: Sequence[Kind] = ("Garment",)
    ) -> list[Any]:
        self.asked.append((scorer, finder.filters, kinds))
        return []

    def _passing(self, kind: Kind, filters: Filters) -> set[str]:
        cypher = f"{scan(kind, filters)} RETURN n.uid AS uid"
        return {
            row["uid"] for row in self.database.read(cypher, **parameters(kind, self.collection, filters))
        }

    def score_everything(self, trials: Sequence[Trial]) -> None:
        """Skips what a ceiling shows to be under the search's own tenth hit."""
        for kind in ("Image", "Product", "Garment"):
            asked = [
                (trial, *one[:2]) for trial, one in zip(trials, self.asked, strict=True) if kind in one[2]
            ]
            allowed = {
                filters: self._passing(kind, filters) for filters in {filters for _, _, filters in asked}
            }
            if kind == "Garment":
                for trial, scorer, filters in asked:
                    self._score_garments(trial, scorer, sorted(allowed[filters]))
                continue
            for name, evidence, unit in self._stored(kind) if asked else ():
                matrices, classes = matrices_of(evidence), best_of_each_class(evidence)
                for trial, scorer, filters in asked:
                    if name not in allowed[filters]:
                        continue
                    cosine = None if scorer.vector is None or unit is None else float(unit @ scorer.vector)
                    if isinstance(scorer, PhotoScorer):
                        if scorer.is_whitened and cosine is not None:
                            cosine = max(float(whitened(unit) @ whitened(scorer.vector)), 0)
                        trial.offer(scorer.score_matrices(matrices, cosine))
                    elif graph_ceiling(scorer, classes) >= trial.floor or evidence.only_embedded:
                        trial.offer(scorer.score(evidence, cosine, trial.floor))

    def _score_garments(self, trial: Trial, scorer: PhotoScorer, uids: list[str]) -> None:
        share = scorer.weights.get("embedding", 0.0)
        vector = None if scorer.vector is None else scorer.vector.tolist()
        for page in batches(uids, 5000):
            found = self.database.read_each(COSINES, page, vector=vector)
            cosines = {row["uid"]: row["c"] for row in found}
            promising = [one for one in page if share * (cosines[one] or 0) + 1 - share >= trial.floor]
            for one, matrices in matrices_of_garments(self.database, promising).items():
                trial.offer(scorer.score_matrices(matrices, cosines[one]))

    def _stored(self, kind: Kind) -> Iterator[tuple[str, Evidence, Vector | None]]:
        database, collection = self.database, self.collection

        def read(ids: list[str]) -> tuple[dict[str, Evidence], list[Row]]:
            uids = [uid(kind, collection, id) for id in ids]
            vectors = "UNWIND $uids AS uid MATCH (n:Fgkg {uid: uid}) RETURN uid, n.embedding AS vector"
            found = database.read_with(partial(read_evidence, collection=collection, uids=uids))
            return found, database.read(vectors, uids=uids)

        with ThreadPoolExecutor(2) as pool:
            for found, vectors in ahead(
                (pool.submit(read, ids) for ids in id_pages(database, kind, collection)), 2
            ):
                for row in vectors:
                    vector = np.array(row["vector"], np.float32) if row["vector"] else None
                    yield (
                        row["uid"],
                        found[row["uid"]],
                        None if vector is None else vector / np.linalg.norm(vector),
                    )


def best_of_each_class(evidence: Evidence) -> dict[str, float]:
    return dict(sorted(pair for found in evidence.objects for pair in found.classes.items()))


def graph_ceiling(scorer: GraphScorer, classes: dict[str, float]) -> float:
    """The score if every factor but the objects' classes were 1."""
    likelihood = 1.0
    for wanted in scorer.crf.present:
        if wanted.category:
            likelihood *= max(sum(classes.get(name, 0.0) for name in wanted.category), MISSED_COMMON)
    return likelihood ** (1 / scorer.factors)


def kept_share(trial: Trial) -> float:
    """A hit counts if it scores as well as the exhaustive tenth, since photos may tie."""
    return (
        sum(score >= trial.best[0] - TIE for score in trial.scores) / len(trial.best) if trial.best else 1.0
    )


@click.command(help=__doc__)
@click.option("--collection", default="large", show_default=True)
@click.option("--queries", default=20, show_default=True, help="Of each kind, with and without filters.")
@click.option("--repeats", default=2, show_default=True, help="Timed passes, after one to warm up.")
@click.option("--exhaustive/--no-exhaustive", default=True, help="Score every photo, to compare.")
def main(collection: str, queries: int, repeats: int, exhaustive: bool) -> None:
    draw = random.Random(0)
    with fgkg.connect(collection=collection) as client:
        client.shared("text encoder", RememberingEncoder)
        ids = [id for page in id_pages(client.database, "Image", collection, 20_000) for id in page]
        drawn = read_scenes(
            client.database, collection, draw.sample(ids, min(len(ids), 3 * queries)), masks=False
        )
        scenes = [scene for scene in drawn if scene.garments]
        priced = bool(next(id_pages(client.database, "Product", collection, 1), []))
        trials = [
            trial
            for scene in scenes[:queries]
            for trial in trials_for(scene, draw.choice(scenes), draw, priced)
        ]
        for trial in trials * (1 + repeats):
            started = time.perf_counter()
            trial.scores = [hit.score for hit in client.search(k=K, **trial.arguments)]
            trial.seconds.append(time.perf_counter() - started)
            trial.floor = trial.scores[-1] - TIE if len(trial.scores) == K else 0.0
        started = time.perf_counter()
        print(
            f"reindex: {client.reindex() / (time.perf_counter() - started):,.0f} photos and products a second"
        )
        if exhaustive:
            everything = Exhaustive(client)
            with patch.multiple(searcher, best_hits=everything.record, best_garments=everything.record):
                for trial in trials:
                    client.search(k=K, **trial.arguments)
            everything.score_everything(trials)

    by_kind = defaultdict(list)
    for trial in trials:
        by_kind[trial.kind].append(trial)
    print_rows(
        {
            "search": kind,
            "photos": len(ids),
            "median ms": round(1000 * np.median([trial.seconds[1:] for trial in group])),
            "p95 ms": round(1000 * np.percentile([trial.seconds[1:] for trial in group], 95)),
            "top 10 kept": float(np.mean([kept_share(trial) for trial in group])) if exhaustive else None,
        }
        for kind, group in by_kind.items()
    )


if __name__ == "__main__":
    main()
