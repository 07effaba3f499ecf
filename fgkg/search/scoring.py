"""The two ways to score a photo or product: against a query graph, and against another photo.

Both scorers give `clauses` for the full-text index, an `estimator` of the score from a candidate's terms
alone, the exact `score`, and the `hit` that explains it. `cosine` is that of a candidate's embedding with
the scorer's `vector`.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fgkg.domain.errors import InputError
from fgkg.domain.scene import Vector
from fgkg.search.clauses import Clause, ClauseSum, graph_clauses
from fgkg.search.crf import Crf, object_probability
from fgkg.search.evidence import Evidence, SceneObject
from fgkg.search.hits import Hit, Match, RelationMatch
from fgkg.search.matrices import Matrices, cosines, matrices_of
from fgkg.search.terms import ONLY_EMBEDDED, linear_levels, stem, title_words

# A sentence's cosine with a photo becomes a probability: sigmoid(slope * (cosine - middle)).
TEXT_SLOPE = 50.0
TEXT_MIDDLE = 0.11
NO_PHOTO_COSINE = 0.09
TITLE_COSINE = 0.05
"""Added to the cosine of a product whose title holds all the words that are outside the ontology."""
_MAX_CELLS = 12
"""The full-text index is asked only for this many of the largest cells of a photo's matrices."""
Estimator = Callable[[str, float | None], float]


class GraphScorer:
    """The geometric mean of the CRF's factors, and of the sentence's embedding where there is one."""

    def __init__(self, crf: Crf, vector: Vector | None = None, words: Iterable[str] = ()) -> None:
        self.crf, self.vector = crf, vector
        self.words = title_words(" ".join(words))
        self.uses_text = vector is not None or bool(self.words)
        self.factors = crf.factors + self.uses_text

    def clauses(self, collection: str) -> list[Clause]:
        return self._clauses(collection, finest=False)[1]

    def _clauses(self, collection: str, finest: bool) -> tuple[float, list[Clause]]:
        base, clauses = graph_clauses(self.crf, collection, finest)
        for word in sorted(self.words):
            gain = _log_text(NO_PHOTO_COSINE + TITLE_COSINE) - _log_text(NO_PHOTO_COSINE)
            clauses.append(Clause((stem(collection, f"word {word}"),), gain / len(self.words)))
        if self.vector is not None and base:
            # Photos that were only embedded meet no other clause, and must not rank last for that.
            clauses.append(Clause((stem(collection, ONLY_EMBEDDED),), -base / 2))
        return base, clauses

    def estimator(self, collection: str) -> Estimator:
        base, clauses = self._clauses(collection, finest=True)
        gain = ClauseSum(clauses)
        return lambda terms, cosine: math.exp((base + gain(terms) + self._log_text(cosine)) / self.factors)

    def score(self, evidence: Evidence, cosine: float | None, min_score: float = 0.0) -> float:
        """May be 0 for what would score under `min_score`."""
        text = self._log_text(cosine, evidence.listing.title if evidence.listing else None)
        has_classes = any(found.classes for found in evidence.objects)
        if self.vector is not None and evidence.only_embedded and not has_classes:
            return math.exp(text)
        needed = math.log(min_score) * self.factors - text if min_score else -math.inf
        grounding = self.crf.ground(evidence, needed)
        return math.exp((grounding.log_likelihood + text) / self.factors) if grounding else 0.0

    def _log_text(self, cosine: float | None, title: str | None = None) -> float:
        if not self.uses_text:
            return 0.0
        in_title = len(self.words & title_words(title)) / len(self.words) if self.words and title else 0.0
        return _log_text((NO_PHOTO_COSINE if cosine is None else cosine) + TITLE_COSINE * in_title)

    def hit(self, evidence: Evidence, cosine: float | None) -> Hit:
        crf, grounding = self.crf, self.crf.ground(evidence)
        boxes = dict(zip(crf.places, grounding.boxes if grounding else [], strict=True))
        matches = []
        for wanted in crf.present:
            found = SceneObject() if (box := boxes[wanted.id]) is None else evidence.objects[box]
            matches.append(_match(wanted.id, wanted.describe(), found, object_probability(wanted, found)))
        relations = []
        for relation in crf.relations:
            subject, predicate, target = relation
            score = crf.relation_probability(relation, boxes[subject], boxes[target], evidence)
            relations.append(RelationMatch(subject=subject, predicate=predicate, object=target, score=score))
        similarities = {} if cosine is None else {"embedding": cosine}
        shown = [(match.wanted, match.score) for match in matches]
        shown += [(one.predicate, one.score) for one in relations if one.predicate != "has_part"]
        score = self.score(evidence, cosine)
        return _hit(evidence, shown, similarities, score=score, matches=matches, relations=relations)


class PhotoScorer:
    """A weighted mean of the cosines of FashionGraph's four matrices and of the embeddings."""

    def __init__(self, matrices: Matrices, vector: Vector | None, weights: Mapping[str, float]) -> None:
        # The weights sum to 1 over the matrices that are not empty, so that a photo scores 1 against itself.
        used = {name: weight for name, weight in weights.items() if weight and matrices.get(name) != {}}
        if not used:
            raise InputError("nothing that has a weight was found in the photo; give the embedding one")
        self.weights = {name: weight / sum(used.values()) for name, weight in used.items()}
        self.matrices = matrices
        self.vector = vector if "embedding" in used else None
        cells = (
            (weight * value, f"{name} {cell}")
            for name, weight in self.weights.items()
            for cell, value in matrices.get(name, {}).items()
        )
        self.cells = sorted(cells, reverse=True)

    def clauses(self, collection: str, max_cells: int | None = _MAX_CELLS) -> list[Clause]:
        return [
            Clause((prefix,), weight * value)
            for weight, fact in self.cells[:max_cells]
            for prefix, value in linear_levels(collection, fact)
        ]

    def presence_clauses(self, collection: str) -> list[Clause]:
        """Clauses that any level of a cell meets, as a photo's levels also depend on its other garments."""
        return [Clause((stem(collection, fact),), weight) for weight, fact in self.cells[:_MAX_CELLS]]

    def estimator(self, collection: str) -> Estimator:
        gain, weight = ClauseSum(self.clauses(collection, None)), self.weights.get("embedding", 0.0)
        return lambda terms, cosine: gain(terms) + weight * (cosine or 0.0)

    def score(self, evidence: Evidence, cosine: float | None, min_score: float = 0.0) -> float:
        return self.score_matrices(matrices_of(evidence), cosine)

    def score_matrices(self, matrices: Matrices, cosine: float | None) -> float:
        similarities = self._similarities(matrices, cosine)
        return min(max(sum(self.weights[name] * value for name, value in similarities.items()), 0.0), 1.0)

    def _similarities(self, matrices: Matrices, cosine: float | None) -> dict[str, float]:
        similarities = {"embedding": cosine or 0.0} | cosines(self.matrices, matrices)
        return {name: similarities[name] for name in self.weights}

    def hit(self, evidence: Evidence, cosine: float | None, garment_id: str | None = None) -> Hit:
        """With `garment_id`, only that garment of the photo is compared."""
        matrices = matrices_of(evidence, garment_id)
        matches = [
            _match(found.category, found.category, found, found.classes.get(found.category, 0.0))
            for found in evidence.described(garment_id).values()
            if found.category and (garment_id or found.category in self.matrices["objects"])
        ]
        score = self.score_matrices(matrices, cosine)
        return _hit(evidence, [], self._similarities(matrices, cosine), score=score, matches=matches)


Scorer = GraphScorer | PhotoScorer


def _log_text(cosine: float) -> float:
    return -math.log1p(math.exp(TEXT_SLOPE * (TEXT_MIDDLE - cosine)))


def _match(name: str, wanted: str, found: SceneObject, score: float) -> Match:
    return Match(object=name, wanted=wanted, id=found.id, category=found.category, box=found.box, score=score)


def _hit(
    evidence: Evidence, shown: list[tuple[str, float]], similarities: dict[str, float], **fields: Any
) -> Hit:
    """`shown` are the names and scores that `matched` lists before the similarities."""
    if scene := evidence.scene:
        fields |= {"kind": "photo", "id": scene.id, "image_id": scene.id}
        fields |= scene.model_dump(include={"path", "width", "height"})
    if evidence.listing:
        fields |= evidence.listing.model_dump(exclude_none=True)
    matched = ", ".join(f"{name} {value:.2f}" for name, value in (*shown, *similarities.items()))
    return Hit(matched=matched, similarities=similarities, **fields)
