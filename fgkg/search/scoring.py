"""The two ways to score a photo or product: against a query graph, and against another photo.

Both scorers give `clauses` for the full-text index, an `estimator` of the score from a candidate's terms
alone, the exact `score`, and the `hit` that explains it. `cosine` is that of a candidate's embedding with
the scorer's `vector`.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from fgkg.domain.errors import InputError
from fgkg.domain.item import Item
from fgkg.domain.scene import Vector
from fgkg.search.clauses import Clause, ClauseSum, graph_clauses
from fgkg.search.crf import Crf, object_probability
from fgkg.search.evidence import Evidence, SceneObject
from fgkg.search.hits import Hit, Match, RelationMatch
from fgkg.search.matrices import Matrices, cosines, matrices_of
from fgkg.search.relation_mixtures import RelationMixtures
from fgkg.search.sentences import Understanding
from fgkg.search.terms import ONLY_EMBEDDED, linear_levels, stem, word_fact
from fgkg.search.words import DENIED, DESCRIPTION_WEIGHT, product_words, stems_of

# A sentence's cosine with a photo becomes a probability: sigmoid(slope * (cosine - middle)).
TEXT_SLOPE = 50.0
TEXT_MIDDLE = 0.11
NO_PHOTO_COSINE = 0.09
MIN_PRODUCT_COSINE, MIN_PHOTO_COSINE = 0.10, 0.05
"""Under these, the embedding is no match. A photo has no text to be found by, so it is given more leeway."""
WORDS_TRUST = 0.9
"""How much of the remaining doubt goes when a product's text has all of a sentence's words."""
_WORDS_GAIN = 2.0
_MAX_CELLS = 12
"""The full-text index is asked only for this many of the largest cells of a photo's matrices."""
Estimator = Callable[[str, float | None], float]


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

    def clauses(self, collection: str) -> list[Clause]:
        clauses = self._word_clauses(collection, _WORDS_GAIN)
        clauses += [
            Clause(tuple(stem(collection, word_fact(word, 1.0)) for word in stems), _WORDS_GAIN, negated=True)
            for stems in self.not_words
        ]
        return clauses + self._graph_clauses(collection, finest=False)[1]

    def _word_clauses(self, collection: str, total_gain: float) -> list[Clause]:
        return [
            Clause((stem(collection, word_fact(word, weight)),), total_gain * weight / len(self.words))
            for word in sorted(self.words)
            for weight in (1.0, DESCRIPTION_WEIGHT)
        ]

    def _graph_clauses(self, collection: str, finest: bool) -> tuple[float, list[Clause]]:
        base, clauses = graph_clauses(self.crf, collection, finest)
        if self.vector is not None and base:
            # Photos that were only embedded meet no other clause, and must not rank last for that.
            clauses.insert(0, Clause((stem(collection, ONLY_EMBEDDED),), -base / 2))
        return base, clauses

    def estimator(self, collection: str) -> Estimator:
        base, clauses = self._graph_clauses(collection, finest=True)
        gain, share = ClauseSum(clauses), ClauseSum(self._word_clauses(collection, 1.0))
        return lambda terms, cosine: math.exp(
            (base + gain(terms) + self._log_text(cosine, share(terms))) / self.factors
        )

    def score(self, evidence: Evidence, cosine: float | None, min_score: float = 0.0) -> float:
        """May be 0 for what would score under `min_score`."""
        words = product_words(evidence.listing) if self.words else {}
        if any(all(words.get(word) == 1.0 for word in stems) for stems in self.not_words):
            return 0.0
        text = self._log_text(cosine, self._share_in(words))
        looks_right = (cosine or 0.0) >= (MIN_PRODUCT_COSINE if evidence.listing else MIN_PHOTO_COSINE)
        has_no_graph = evidence.only_embedded and not any(one.category for one in evidence.objects)
        if has_no_graph and self.vector is not None:
            return math.exp(text) if looks_right or self._share_in(words) else 0.0
        if self.head_words:
            is_match = looks_right or self.head_words <= words.keys()
        else:
            is_match = self.crf.is_match(evidence)
        if not is_match:
            return 0.0
        # The margin keeps rounding from dropping a tie.
        needed = math.log(min_score) * self.factors - text - 1e-9 if min_score else -math.inf
        grounding = self.crf.ground(evidence, needed)
        return math.exp((grounding.log_likelihood + text) / self.factors) if grounding else 0.0

    def _share_in(self, words: Mapping[str, float]) -> float:
        return sum(words.get(word, 0.0) for word in self.words) / max(len(self.words), 1)

    def _log_text(self, cosine: float | None, share_of_words: float) -> float:
        cosine = NO_PHOTO_COSINE if cosine is None else cosine
        shown = 1 / (1 + math.exp(TEXT_SLOPE * (TEXT_MIDDLE - cosine)))
        return math.log(shown + (1 - shown) * WORDS_TRUST * share_of_words) if self.uses_text else 0.0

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
        score = self.score(evidence, cosine)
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
