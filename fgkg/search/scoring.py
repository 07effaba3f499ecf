"""The two ways to score a photo or product: against a query graph, and against another photo.

Both scorers give an `estimator` of the score from the index alone, the exact `score`, and the `hit` that
explains it. `cosine` is that of a candidate's embedding with the scorer's `vector`.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fgkg.domain.errors import InputError
from fgkg.domain.item import Item
from fgkg.domain.scene import Vector
from fgkg.search.clauses import graph_clauses, presence_facts
from fgkg.search.crf import Crf, object_probability
from fgkg.search.evidence import Evidence, SceneObject
from fgkg.search.grounding import Grounding
from fgkg.search.hits import Hit, Match, RelationMatch
from fgkg.search.index.codes import Floats
from fgkg.search.index.segment import Mask
from fgkg.search.index.table import Clause, IndexTable, Rows
from fgkg.search.matrices import Matrices, cosines, matrices_of
from fgkg.search.relation_mixtures import RelationMixtures
from fgkg.search.sentences import Understanding
from fgkg.search.terms import NO_GRAPH, cell_fact, word_fact
from fgkg.search.words import DENIED, product_words, stems_of

# A sentence's cosine with a photo becomes a probability: sigmoid(slope * (cosine - middle)).
TEXT_SLOPE = 50.0
TEXT_MIDDLE = 0.11
NO_PHOTO_COSINE = 0.09
MIN_PRODUCT_COSINE, MIN_PHOTO_COSINE = 0.10, 0.05
"""Under these, the embedding is no match. A photo has no text to be found by, so it is given more leeway."""
WORDS_TRUST = 0.9
"""How much of the remaining doubt goes when a product's text has all of a sentence's words."""
Estimate = Callable[[Rows, Floats], Floats]
"""From rows of a table and their cosines, NaN for none, to their likely scores."""


class GraphScorer:
    """The geometric mean of the CRF's factors, and of one for the sentence's words and embedding.

    What does not match the query at all scores 0.
    """

    def __init__(
        self, query: Understanding, mixtures: RelationMixtures, vector: Vector | None = None
    ) -> None:
        self.crf, self.vector = Crf(query.graph, mixtures), vector
        self.head_words = stems_of(query.head_word or "")
        self.not_words = [stems for stems in map(stems_of, query.not_words) if stems]
        # A product that says "wool-free" is the best answer to "not wool".
        denied = {DENIED + word for stems in self.not_words for word in stems}
        self.words = denied.union(*map(stems_of, query.words))
        self.uses_text = vector is not None or bool(self.words)
        self.factors = max(self.crf.factors + self.uses_text, 1)

    def estimator(self, table: IndexTable) -> tuple[Estimate, Mask]:
        """Also says which rows may match at all."""
        graph = self.crf.no_match + table.total(graph_clauses(self.crf))
        shares = table.total(
            Clause({word_fact(word): 1 / len(self.words)}, np.positive) for word in self.words
        )
        by_text_alone = table.having([NO_GRAPH] * (self.vector is not None))
        needed = [] if self.head_words else presence_facts(self.crf)
        may_match = table.having(needed) | by_text_alone if needed else table.alive
        for stems in self.not_words:
            in_title = table.total(Clause({word_fact(word): 1}, np.floor) for word in stems)
            may_match = may_match & (in_title < len(stems))

        def estimate(rows: Rows, cosines: Floats) -> Floats:
            text = self._log_text(np.where(np.isnan(cosines), NO_PHOTO_COSINE, cosines), shares[rows])
            scores: Floats = np.exp(np.where(by_text_alone[rows], text, (graph[rows] + text) / self.factors))
            return scores

        return estimate, may_match

    def score(
        self, evidence: Evidence, cosine: float | None, min_score: float = 0.0, known: Grounding | None = None
    ) -> float:
        """May be 0 for what would score under `min_score`. `known` is its grounding, if that is at hand."""
        words = product_words(evidence.listing) if self.words else {}
        if any(all(words.get(word) == 1.0 for word in stems) for stems in self.not_words):
            return 0.0
        text = self._log_text(NO_PHOTO_COSINE if cosine is None else cosine, self._share_in(words))
        looks_right = (cosine or 0.0) >= (MIN_PRODUCT_COSINE if evidence.listing else MIN_PHOTO_COSINE)
        if evidence.has_no_graph and self.vector is not None:
            return math.exp(text) if looks_right or self._share_in(words) else 0.0
        if self.head_words:
            is_match = looks_right or self.head_words <= words.keys()
        else:
            is_match = self.crf.is_match(evidence)
        if not is_match:
            return 0.0
        # The margin keeps rounding from dropping a tie.
        needed = math.log(min_score) * self.factors - text - 1e-9 if min_score else -math.inf
        grounding = known or self.crf.ground(evidence, needed)
        return math.exp((grounding.log_likelihood + text) / self.factors) if grounding else 0.0

    def _share_in(self, words: Mapping[str, float]) -> float:
        return sum(words.get(word, 0.0) for word in self.words) / max(len(self.words), 1)

    def _log_text(self, cosine: Any, share_of_words: Any) -> Any:
        """Of numbers, or of arrays of them."""
        if not self.uses_text:
            return 0.0
        shown = 1 / (1 + np.exp(TEXT_SLOPE * (TEXT_MIDDLE - cosine)))
        return np.log(shown + (1 - shown) * WORDS_TRUST * share_of_words)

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
        if self.words and evidence.listing:
            shown.append(("words", self._share_in(product_words(evidence.listing))))
        score = self.score(evidence, cosine, known=grounding)
        return _hit(evidence, shown, similarities, score=score, matches=matches, relations=relations)


class PhotoScorer:
    """A weighted mean of the cosines of FashionGraph's four matrices and of the embeddings."""

    def __init__(
        self,
        matrices: Matrices,
        vector: Vector | None,
        weights: Mapping[str, float],
        is_whitened: bool = False,
    ) -> None:
        """`is_whitened` asks for the whitened cosine, which finds the very product rather than its kind."""
        self.is_whitened = is_whitened
        # The weights sum to 1 over what the query has, so that a photo scores 1 against itself.
        empty = {name for name, matrix in matrices.items() if not matrix} | (
            {"embedding"} if vector is None else set()
        )
        used = {name: weight for name, weight in weights.items() if weight and name not in empty}
        if not used:
            raise InputError("nothing that has a weight was found in the photo; give the embedding one")
        self.weights = {name: weight / sum(used.values()) for name, weight in used.items()}
        self.matrices = matrices
        self.vector = vector if "embedding" in used else None
        self.cells = {
            cell_fact(name, cell): weight * value
            for name, weight in self.weights.items()
            for cell, value in matrices.get(name, {}).items()
        }

    def estimator(self, table: IndexTable) -> tuple[Estimate, Mask]:
        shared = table.total(Clause({fact: weight}, np.positive) for fact, weight in self.cells.items())
        weight = self.weights.get("embedding", 0.0)
        return lambda rows, cosines: shared[rows] + weight * np.nan_to_num(cosines), table.alive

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
        fields |= evidence.listing.model_dump(include=set(Item.model_fields), exclude_none=True)
    matched = ", ".join(f"{name} {value:.2f}" for name, value in (*shown, *similarities.items()))
    return Hit(matched=matched, similarities=similarities, **fields)
