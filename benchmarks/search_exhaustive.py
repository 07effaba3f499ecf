"""The true top ten of many searches, from one pass over a whole collection, for benchmarks/search.py.

Arrays give each item a ceiling for each search. Search's own scorer then scores all that could reach the ten.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.feature_extraction import DictVectorizer

from fgkg.client import Client
from fgkg.domain.filters import COLOR_SHARE, Filters
from fgkg.domain.scene import Vector
from fgkg.graph.filtering import Kind, parameters, passes
from fgkg.graph.identity import uid, uids
from fgkg.graph.scenes import id_pages, read_scenes
from fgkg.search import searcher
from fgkg.search.crf import MISSED_QUALITY
from fgkg.search.evidence import Evidence, SceneObject, photo_evidence
from fgkg.search.matrices import Matrices, matrices_of
from fgkg.search.reads import read_evidence
from fgkg.search.scoring import TEXT_MIDDLE, TEXT_SLOPE, GraphScorer, PhotoScorer, Scorer
from fgkg.vision.pooling.whitening import whitened

K = 10
_VECTORS = "MATCH (n:Fgkg {uid: uid}) RETURN uid, n.embedding AS vector"


@dataclass
class Asked:
    scorer: Scorer
    filters: Filters
    kinds: Sequence[Kind]
    floor: float
    """No item under this is among the ten. It starts at the search's own tenth score."""
    best: list[float] = field(default_factory=list)


@dataclass
class Item:
    uid: str
    evidence: Evidence
    vector: Vector | None
    garment: str | None = None


class Page:
    """Some items, with a row for each of their boxes."""

    def __init__(self, items: list[Item]) -> None:
        self.items, self.matrices = items, [matrices_of(one.evidence, one.garment) for one in items]
        self.units = np.stack(
            [np.zeros(768, np.float32) if one.vector is None else one.vector for one in items]
        )
        self.units /= np.linalg.norm(self.units, axis=1, keepdims=True).clip(1e-9)
        boxes = [
            [
                SceneObject(),
                *(one.evidence.described(one.garment).values() if one.garment else one.evidence.objects),
            ]
            for one in items
        ]
        self.only_embedded = np.array([one.evidence.only_embedded for one in items])
        self.starts = np.cumsum([0, *map(len, boxes[:-1])])
        self.fact = _columns([_facts(box) for own in boxes for box in own])
        self.cell = _columns(list(map(_cells, self.matrices)))

    def best_box(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts)

    def may_pass(self, filters: Filters) -> np.ndarray:
        passing = np.ones(len(self.fact("")), bool)
        if filters.categories:
            passing &= sum(self.fact(f"is {name}") for name in filters.categories) > 0
        if filters.colors:
            passing &= sum(self.fact(f"share {name}") for name in filters.color_names) >= COLOR_SHARE
        return self.best_box(passing)

    def ceilings(self, scorer: Scorer, cosines: np.ndarray) -> np.ndarray:
        if isinstance(scorer, PhotoScorer):
            shared = sum(weight * self.cell(name) for name, weight in scorer.cells.items())
            return shared + scorer.weights.get("embedding", 0) * cosines
        logs = np.zeros(len(self.items))
        for wanted, unmatched in zip(scorer.crf.present, scorer.crf.unmatched, strict=True):
            if wanted.category:
                chances = sum(self.fact(f"class {name}") for name in wanted.category).clip(max=1)
                for names in filter(None, [wanted.color, *([name] for name in wanted.attributes)]):
                    chances = chances * sum(self.fact(name) for name in names).clip(MISSED_QUALITY, 1)
                logs += np.log(self.best_box(chances).clip(np.exp(unmatched)))
        if scorer.vector is not None and not self.items[0].evidence.listing:
            logs -= np.logaddexp(0, TEXT_SLOPE * (TEXT_MIDDLE - cosines))
        return np.exp(logs / scorer.factors)


def _facts(box: SceneObject) -> dict[str, float]:
    classes = {f"class {name}": chance for name, chance in box.classes.items()}
    shares = {f"share {name}": share for name, share in box.shares.items()}
    return {f"is {box.category}": 1.0} | classes | shares | box.colors | box.attributes


def _cells(matrices: Matrices) -> dict[str, float]:
    return {f"{name} {cell}": value for name, matrix in matrices.items() for cell, value in matrix.items()}


def _columns(rows: list[dict[str, float]]) -> Callable[[str], np.ndarray]:
    table = (names := DictVectorizer()).fit_transform([{"": 0.0}, *rows])[1:].tocsc()
    return cache(lambda name: table[:, [names.vocabulary_.get(name, 0)]].toarray()[:, 0])


def _pages(client: Client, kinds: set[Kind]) -> Iterator[tuple[Kind, list[Item]]]:
    database, collection = client.database, client.collection
    for ids in id_pages(database, "Product", collection, 2000) if "Product" in kinds else ():
        keys = uids("Product", collection, ids)
        found = database.read_with(partial(read_evidence, collection=collection, uids=keys))
        rows = database.read_each(_VECTORS, keys)
        yield (
            "Product",
            [
                Item(row["uid"], found[row["uid"]], row["vector"] and np.float32(row["vector"]))
                for row in rows
            ],
        )
    for ids in id_pages(database, "Image", collection, 2000):
        scenes = read_scenes(database, collection, ids, masks=False)
        photos = [
            Item(uid("Image", collection, one.id), photo_evidence(one), one.embedding) for one in scenes
        ]
        yield "Image", photos
        yield (
            "Garment",
            [
                Item(uid("Garment", collection, garment.id), photo.evidence, garment.embedding, garment.id)
                for photo, scene in zip(photos, scenes, strict=True)
                for garment in scene.garments
            ],
        )


def _score(client: Client, kind: Kind, page: Page, asked: Asked, cosines: np.ndarray) -> None:
    scorer, scores = asked.scorer, {}
    ceilings = page.ceilings(scorer, cosines) + page.only_embedded
    for place in np.flatnonzero((ceilings >= asked.floor) & page.may_pass(asked.filters)):
        item = page.items[place]
        cosine = None if scorer.vector is None or item.vector is None else float(cosines[place])
        if isinstance(scorer, GraphScorer):
            scores[item.uid] = scorer.score(item.evidence, cosine, asked.floor)
        else:
            scores[item.uid] = scorer.score_matrices(page.matrices[place], cosine)
    if reaching := [name for name, score in scores.items() if score and score >= asked.floor]:
        test = f"MATCH (n:Fgkg {{uid: uid}}) WHERE {passes(kind, asked.filters)} RETURN uid"
        passing = client.database.read_each(
            test, reaching, **parameters(kind, client.collection, asked.filters)
        )
        asked.best = sorted([*asked.best, *(scores[row["uid"]] for row in passing)], reverse=True)[:K]
        asked.floor = asked.best[-1] + 1e-9 if len(asked.best) == K else asked.floor


def true_scores(
    client: Client, searches: Sequence[dict[str, Any]], floors: Sequence[float]
) -> list[list[float]]:
    """Empty for a search that ranks nothing, as ids or titles gave all its hits."""
    asked: dict[int, Asked] = {}

    def record(finder: Any, scorer: Scorer, k: int, kinds: Sequence[Kind] = ("Garment",)) -> list[Any]:
        asked[place] = Asked(scorer, finder.filters, kinds, floors[place])
        return []

    with patch.multiple(searcher, best_hits=record, best_garments=record):
        for place in range(len(searches)):
            client.search(k=K, **searches[place])
    for kind, items in _pages(client, {kind for one in asked.values() for kind in one.kinds}):
        if items and (own := [one for one in asked.values() if kind in one.kinds]):
            page, nothing = Page(items), np.zeros(768, np.float32)
            vectors = np.stack([nothing if one.scorer.vector is None else one.scorer.vector for one in own])
            for one, vector, cosines in zip(own, vectors, vectors @ page.units.T, strict=True):
                is_whitened = isinstance(one.scorer, PhotoScorer) and one.scorer.is_whitened
                _score(
                    client,
                    kind,
                    page,
                    one,
                    (whitened(page.units) @ whitened(vector)).clip(0) if is_whitened else cosines,
                )
    return [asked[place].best if place in asked else [] for place in range(len(searches))]
