"""Cypher picks the candidates, and a scorer ranks them on their stored graphs."""

import gc
import heapq
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from fgkg.domain.filters import Filters
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind
from fgkg.search import candidates
from fgkg.search.evidence import Evidence
from fgkg.search.hits import Hit
from fgkg.search.index import evidence_of_garments, looks_of_garments, read_evidence
from fgkg.search.matrices import look_of
from fgkg.search.nearest import nearest
from fgkg.search.scoring import LookScorer, Scorer

SPARE_CANDIDATES = 16
"""Scored exactly in each round, beyond twice the number of hits wanted."""
_MAX_ROUNDS = 4
_ESTIMATE_ERROR = 1.005
_FROM_EACH_INDEX = 250
"""The terms and the embedding each offer this many to choose those from."""
_FOR_A_SENTENCE = 4
"""Its cosine outweighs the terms, and the vector index finds it less well, so that offers more."""
_GARMENTS_FROM_EACH_INDEX = 550


class Offer(NamedTuple):
    estimate: float
    cosine: float | None
    """Of its embedding with the scorer's."""


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Candidates that outlive a collection set off full ones, of 0.2 s each once PyTorch is loaded."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@dataclass
class Ranker:
    database: Database
    collection: str
    remembered: dict[str, Evidence] | None = None
    """For many searches of a collection that does not change meanwhile."""

    @_without_collecting()
    def best(
        self, scorer: Scorer, k: int, filters: Filters, kinds: Iterable[Kind] = ("Image", "Product")
    ) -> list[Hit]:
        """Scores the most promising, and goes on while the next is expected to beat the k-th."""
        offers, step = self._candidates(scorer, k, filters, list(kinds)), 2 * k + SPARE_CANDIDATES
        promising = heapq.nlargest(_MAX_ROUNDS * step, offers, key=lambda uid: offers[uid].estimate)
        kept: list[float] = []
        scored: dict[str, tuple[float, Evidence]] = {}
        for start in range(0, len(promising), step):
            if len(kept) == k and offers[promising[start]].estimate < _ESTIMATE_ERROR * kept[0]:
                break
            for uid, evidence in self._evidence(promising[start : start + step]).items():
                score = scorer.score(evidence, offers[uid].cosine, kept[0] if len(kept) == k else 0.0)
                (heapq.heappushpop if len(kept) == k else heapq.heappush)(kept, score)
                scored[uid] = score, evidence
        chosen = heapq.nsmallest(k, scored, key=lambda uid: (-scored[uid][0], uid))
        return [scorer.hit(scored[uid][1], offers[uid].cosine) for uid in chosen]

    @_without_collecting()
    def best_garments(self, scorer: LookScorer, k: int, filters: Filters) -> list[Hit]:
        """Single garments in photos, for a collection that has no products."""
        database, collection, offered = self.database, self.collection, max(2 * k, _GARMENTS_FROM_EACH_INDEX)
        clauses = scorer.presence_clauses(collection)
        cosines = candidates.garments_by_terms(database, collection, clauses, filters, scorer.vector, offered)
        if scorer.vector is not None and len(cosines) == offered:
            cosines.update(nearest(database, "Garment", collection, scorer.vector, k, filters, offered))
        if len(cosines) < k:
            spare = candidates.passing(database, "Garment", collection, filters, offered)
            cosines = candidates.cosines_of(database, spare, scorer.vector) | cosines
        looks = looks_of_garments(database, list(cosines))
        likeliest = heapq.nlargest(2 * k, looks, key=lambda uid: scorer.score_look(looks[uid], cosines[uid]))
        found = evidence_of_garments(database, collection, likeliest)
        scores = {
            uid: scorer.score_look(look_of(evidence, [id]), cosines[uid])
            for uid, (id, evidence) in found.items()
        }
        chosen = heapq.nsmallest(k, scores, key=lambda uid: (-scores[uid], uid))
        return [scorer.hit(found[uid][1], cosines[uid], [found[uid][0]]) for uid in chosen]

    def _candidates(self, scorer: Scorer, k: int, filters: Filters, kinds: list[Kind]) -> dict[str, Offer]:
        database, collection, vector = self.database, self.collection, scorer.vector
        wanted = 2 * k + SPARE_CANDIDATES
        offered = max(wanted, _FROM_EACH_INDEX)
        clauses = scorer.clauses(collection)
        offers = candidates.by_terms(database, kinds, collection, clauses, filters, vector, offered)
        if vector is not None:
            deep = offered * (1 if isinstance(scorer, LookScorer) else _FOR_A_SENTENCE)
            neighbours = [
                one for kind in kinds for one in nearest(database, kind, collection, vector, k, filters, deep)
            ]
            others = {uid: cosine for uid, cosine in neighbours if uid not in offers}
            terms = candidates.terms_of(database, list(others) if clauses else [])
            offers |= {uid: (terms.get(uid, ""), cosine) for uid, cosine in others.items()}
        # What shares no term with the query still counts as a match of the filters.
        if len(offers) < (wanted if filters == Filters() else k):
            spare = [
                uid
                for kind in kinds
                for uid in candidates.passing(database, kind, collection, filters, wanted)
            ]
            cosines = candidates.cosines_of(database, [uid for uid in spare if uid not in offers], vector)
            offers |= {uid: ("", cosine) for uid, cosine in cosines.items()}
        estimate = scorer.estimator(collection)
        return {uid: Offer(estimate(terms, cosine), cosine) for uid, (terms, cosine) in offers.items()}

    def _evidence(self, uids: list[str]) -> Mapping[str, Evidence]:
        known = {} if self.remembered is None else self.remembered
        if missing := [uid for uid in uids if uid not in known]:
            known |= self.database.read_with(lambda tx: read_evidence(tx, self.collection, missing))
        return {uid: known[uid] for uid in uids if uid in known}
