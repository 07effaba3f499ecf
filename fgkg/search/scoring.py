"""The three ways to score a photo or product: by a graph, by a sentence and by another photo."""

import math
from collections.abc import Callable, Container, Iterable
from typing import Protocol

from fgkg.domain.scene import Vector
from fgkg.search.crf import Crf, object_probability
from fgkg.search.evidence import Evidence, Item
from fgkg.search.hits import Hit, Match, RelationMatch
from fgkg.search.matrices import Look, LookWeights, cosines, look_of
from fgkg.search.terms import ONLY_EMBEDDED, Clause, ClauseSum, linear_levels, stem, title_words

# A sentence's cosine with a photo becomes a probability: sigmoid(slope * (cosine - middle)).
TEXT_SLOPE = 50.0
TEXT_MIDDLE = 0.11
NO_PHOTO_COSINE = 0.09
TITLE_COSINE = 0.05
"""Added for a title that holds all the words that the graph could not take."""
_LARGEST_CELLS = 12
Estimator = Callable[[str, float | None], float]
"""Takes a candidate's terms and cosine."""


class Scorer(Protocol):
    vector: Vector | None
    """Compared with each candidate's embedding, to give `cosine`."""

    def clauses(self, collection: str) -> list[Clause]:
        """For the index, which takes a few hundred."""

    def estimator(self, collection: str) -> Estimator:
        """Gives about the score, from the finest levels of the terms, before a candidate is read."""

    def score(self, evidence: Evidence, cosine: float | None, at_least: float = 0.0) -> float:
        """May be 0 for what would score under `at_least`."""

    def hit(self, evidence: Evidence, cosine: float | None) -> Hit: ...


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
        least, clauses = self.crf.clauses(collection, finest)
        for word in sorted(self.words):
            gain = _log_text(NO_PHOTO_COSINE + TITLE_COSINE) - _log_text(NO_PHOTO_COSINE)
            clauses.append(Clause((stem(collection, f"word {word}"),), gain / len(self.words)))
        if self.vector is not None and least:
            # Their embedding is all that they have, so they must not start from the bottom.
            clauses.append(Clause((stem(collection, ONLY_EMBEDDED),), -least / 2))
        return least, clauses

    def estimator(self, collection: str) -> Estimator:
        least, clauses = self._clauses(collection, finest=True)
        gain = ClauseSum(clauses)

        def estimate(terms: str, cosine: float | None) -> float:
            text = self.uses_text * _log_text(NO_PHOTO_COSINE if cosine is None else cosine)
            return math.exp((least + gain(terms) + text) / self.factors)

        return estimate

    def score(self, evidence: Evidence, cosine: float | None, at_least: float = 0.0) -> float:
        text = self._log_text_factor(evidence, cosine)
        if (
            self.vector is not None
            and evidence.only_embedded
            and not any(item.classes for item in evidence.items)
        ):
            return math.exp(text)
        needed = math.log(at_least) * self.factors - text if at_least else -math.inf
        grounding = self.crf.ground(evidence, needed)
        return math.exp((grounding.log_likelihood + text) / self.factors) if grounding else 0.0

    def _log_text_factor(self, evidence: Evidence, cosine: float | None) -> float:
        if not self.uses_text:
            return 0.0
        cosine = NO_PHOTO_COSINE if cosine is None else cosine
        if self.words and evidence.listing:
            cosine += TITLE_COSINE * len(self.words & title_words(evidence.listing.title)) / len(self.words)
        return _log_text(cosine)

    def hit(self, evidence: Evidence, cosine: float | None) -> Hit:
        crf, grounding = self.crf, self.crf.ground(evidence)
        boxes = grounding.boxes if grounding else []
        matches = []
        for wanted, box in zip(crf.present, boxes, strict=True):
            if box is None:
                matches.append(Match(object=wanted.id, wanted=wanted.describe()))
            else:
                item = evidence.items[box]
                matches.append(_match(wanted.id, wanted.describe(), item, object_probability(wanted, item)))
        relations = []
        for relation in crf.relations:
            first, second = boxes[crf.places[relation[0]]], boxes[crf.places[relation[2]]]
            score = (
                0.0
                if first is None or second is None
                else crf.relation_probability(relation, first, second, evidence)
            )
            relations.append(
                RelationMatch(subject=relation[0], predicate=relation[1], object=relation[2], score=score)
            )
        similarities = {} if cosine is None else {"embedding": cosine}
        return _hit(evidence, self.score(evidence, cosine), matches, relations, similarities)


class LookScorer:
    """A weighted mean of the cosines of FashionGraph's four matrices and of the embeddings."""

    def __init__(self, look: Look, vector: Vector | None, weights: LookWeights) -> None:
        self.look, self.shares = look, weights.shares_for(look)
        self.vector = vector if "embedding" in self.shares else None

    def clauses(self, collection: str, most_cells: int | None = _LARGEST_CELLS) -> list[Clause]:
        return [
            Clause((prefix,), weight * value)
            for weight, fact in self._cells()[:most_cells]
            for prefix, value in linear_levels(collection, fact)
        ]

    def presence_clauses(self, collection: str) -> list[Clause]:
        """For one garment: a photo's levels also depend on its other garments, so any level will do."""
        return [Clause((stem(collection, fact),), weight) for weight, fact in self._cells()[:_LARGEST_CELLS]]

    def _cells(self) -> list[tuple[float, str]]:
        cells = (
            (self.shares[name] * value, f"{name} {cell}")
            for name, matrix in self.look.items()
            if name in self.shares
            for cell, value in matrix.items()
        )
        return sorted(cells, reverse=True)

    def estimator(self, collection: str) -> Estimator:
        gain, share = ClauseSum(self.clauses(collection, None)), self.shares.get("embedding", 0.0)
        return lambda terms, cosine: gain(terms) + share * (cosine or 0.0)

    def score(self, evidence: Evidence, cosine: float | None, at_least: float = 0.0) -> float:
        return self.score_look(look_of(evidence), cosine)

    def score_look(self, look: Look, cosine: float | None) -> float:
        similarities = self._similarities(look, cosine)
        return min(max(sum(self.shares[name] * value for name, value in similarities.items()), 0.0), 1.0)

    def _similarities(self, look: Look, cosine: float | None) -> dict[str, float]:
        similarities = {"embedding": cosine or 0.0} | cosines(self.look, look)
        return {name: similarities[name] for name in self.shares}

    def hit(
        self, evidence: Evidence, cosine: float | None, garments: Container[str | None] | None = None
    ) -> Hit:
        """`garments` narrows a photo to those."""
        look = look_of(evidence, garments)
        shared = self.look["objects"].keys() & look["objects"].keys()
        matches = [
            _match(str(item.category), str(item.category), item, item.classes.get(str(item.category), 0.0))
            for item in evidence.items
            if (item.id in garments if garments else item.category in shared)
            and (item.on_sale or not evidence.listing)
        ]
        return _hit(
            evidence, self.score_look(look, cosine), matches, [], self._similarities(look, cosine), False
        )


def _log_text(cosine: float) -> float:
    return -math.log1p(math.exp(TEXT_SLOPE * (TEXT_MIDDLE - cosine)))


def _match(name: str, wanted: str, item: Item, score: float) -> Match:
    return Match(object=name, wanted=wanted, id=item.id, category=item.category, box=item.box, score=score)


def _hit(
    evidence: Evidence,
    score: float,
    matches: list[Match],
    relations: list[RelationMatch],
    similarities: dict[str, float],
    name_matches: bool = True,
) -> Hit:
    scores = [(match.wanted, match.score) for match in matches if name_matches]
    scores += [
        (relation.predicate, relation.score) for relation in relations if relation.predicate != "has_part"
    ]
    scene, listing = evidence.scene, evidence.listing
    hit = Hit(
        score=score,
        path=scene.path if scene else None,
        kind="product" if listing else "photo",
        id=listing.id if listing else scene.id if scene else "",
        matched=", ".join(f"{name} {value:.2f}" for name, value in (*scores, *similarities.items())),
        matches=matches,
        relations=relations,
        similarities=similarities,
    )
    if scene:
        hit.image, hit.width, hit.height = scene.id, scene.width, scene.height
    if listing:
        hit.title, hit.category, hit.price, hit.in_stock = (
            listing.title,
            listing.category,
            listing.price,
            listing.in_stock,
        )
    return hit
