"""Cypher picks the candidates, and a scorer ranks them on their stored graphs."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from fgkg.domain.evidence import Evidence
from fgkg.domain.filters import Filters
from fgkg.domain.looks import look_of
from fgkg.domain.search_terms import ClauseSum
from fgkg.graph import search_candidates as candidates
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind
from fgkg.graph.nearest import nearest
from fgkg.graph.search_index import evidence_of_garments, looks_of_garments, read_evidence
from fgkg.search.hits import Hit
from fgkg.search.scoring import LookScorer, Scorer

SPARE_CANDIDATES = 60
"""Scored exactly, beyond twice the number of hits wanted."""
_FROM_EACH_INDEX = 400
"""The terms and the embedding each offer this many to choose those from."""
_GARMENTS_FROM_EACH_INDEX = 800


@dataclass
class Ranker:
    database: Database
    collection: str
    remembered: dict[str, Evidence] | None = None
    """For many searches of a collection that does not change meanwhile."""

    def best(
        self, scorer: Scorer, k: int, filters: Filters, kinds: Iterable[Kind] = ("Image", "Product")
    ) -> list[Hit]:
        cosines = self._candidates(scorer, k, filters, list(kinds))
        evidence = self._evidence(list(cosines))
        kept: list[float] = []
        scores = {}
        for uid, cosine in cosines.items():
            if uid in evidence:
                scores[uid] = scorer.score(evidence[uid], cosine, kept[0] if len(kept) == k else 0.0)
                (heapq.heappushpop if len(kept) == k else heapq.heappush)(kept, scores[uid])
        chosen = heapq.nsmallest(k, scores, key=lambda uid: (-scores[uid], uid))
        return [scorer.hit(evidence[uid], cosines[uid]) for uid in chosen]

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

    def _candidates(
        self, scorer: Scorer, k: int, filters: Filters, kinds: list[Kind]
    ) -> dict[str, float | None]:
        """The most promising first, each with its embedding's cosine to the scorer's."""
        database, collection, vector = self.database, self.collection, scorer.vector
        wanted = 2 * k + SPARE_CANDIDATES
        offered = max(wanted, _FROM_EACH_INDEX)
        clauses = scorer.clauses(collection)
        offers = candidates.by_terms(database, kinds, collection, clauses, filters, vector, offered)
        if vector is not None:
            neighbours = [
                one
                for kind in kinds
                for one in nearest(database, kind, collection, vector, k, filters, offered)
            ]
            others = {uid: cosine for uid, cosine in neighbours if uid not in offers}
            terms = candidates.terms_of(database, list(others) if clauses else [])
            offers |= {uid: (terms.get(uid, ""), cosine) for uid, cosine in others.items()}
        gain = ClauseSum(scorer.clauses(collection, finest=True))
        found = {uid: (gain(terms), cosine) for uid, (terms, cosine) in offers.items()}
        # What shares no term with the query still counts as a match of the filters.
        if len(found) < (wanted if filters == Filters() else k):
            spare = [
                uid
                for kind in kinds
                for uid in candidates.passing(database, kind, collection, filters, wanted)
            ]
            cosines = candidates.cosines_of(database, [uid for uid in spare if uid not in found], vector)
            found |= {uid: (0.0, cosine) for uid, cosine in cosines.items()}
        return {
            uid: found[uid][1]
            for uid in heapq.nlargest(wanted, found, key=lambda uid: scorer.estimate(*found[uid]))
        }

    def _evidence(self, uids: list[str]) -> Mapping[str, Evidence]:
        known = {} if self.remembered is None else self.remembered
        if missing := [uid for uid in uids if uid not in known]:
            known |= self.database.read_with(lambda tx: read_evidence(tx, self.collection, missing))
        return known
