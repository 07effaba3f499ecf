"""Ranks the candidates, by scoring the most promising on their stored graphs."""

import heapq
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

from fgkg.domain.batching import batches
from fgkg.domain.machine import rare_garbage_collection
from fgkg.graph.filtering import Kind
from fgkg.search.candidates import Candidate, CandidateFinder
from fgkg.search.evidence import Evidence, Listing
from fgkg.search.hits import Hit
from fgkg.search.reads import evidence_of_garments, read_evidence
from fgkg.search.scoring import PhotoScorer, Scorer
from fgkg.search.words import exact_keys

_SPARE_CANDIDATES = 4
"""Each round scores this many more than the number of hits wanted."""
_MAX_ROUNDS = 8
_ROUNDING = 2e-5
"""Of an estimate. Without it, a tie with the k-th hit could always seem to beat it."""


def _most_promising(
    finder: CandidateFinder, scorer: Scorer, k: int, kinds: Sequence[Kind]
) -> Iterable[Candidate]:
    found = (finder.best(kind, scorer, 2 * (k + _SPARE_CANDIDATES)) for kind in kinds)
    return heapq.merge(*found, key=Candidate.rank)


@rare_garbage_collection()
def best_hits(finder: CandidateFinder, scorer: Scorer, k: int, kinds: Sequence[Kind]) -> list[Hit]:
    """Scores candidates in rounds, for as long as the next is expected to beat the k-th hit."""
    step, top_scores, shortfall = k + _SPARE_CANDIDATES, [0.0] * k, 0.0
    scored: list[tuple[float, Evidence, float | None]] = []
    for page in islice(batches(_most_promising(finder, scorer, k, kinds), step), _MAX_ROUNDS):
        # Some queries' estimates are a little low, by as much as the earlier rounds have shown.
        some = [one for one in page if not scored or one.estimate + shortfall > top_scores[0] + _ROUNDING]
        if not some:
            break
        read = partial(read_evidence, collection=finder.collection, uids=[one.uid for one in some])
        found = finder.database.read_with(read)
        for one in (one for one in some if one.uid in found):
            score = scorer.score(found[one.uid], one.cosine, top_scores[0])
            scored.append((score, found[one.uid], one.cosine))
            shortfall = max(shortfall, score - one.estimate)
            heapq.heappushpop(top_scores, score)
    chosen = heapq.nlargest(k, scored, key=lambda one: one[0])
    return [scorer.hit(evidence, cosine) for score, evidence, cosine in chosen if score]


def named_products(finder: CandidateFinder, key: str, limit: int) -> list[tuple[Listing, Evidence]]:
    """The products that have this among their `exact_keys`."""
    if not (uids := finder.products_with(key, limit)):
        return []
    found = finder.database.read_with(partial(read_evidence, collection=finder.collection, uids=uids))
    return [(one.listing, one) for one in found.values() if one.listing and key in exact_keys(one.listing)]


@rare_garbage_collection()
def best_garments(finder: CandidateFinder, scorer: PhotoScorer, k: int) -> list[Hit]:
    """Single garments in photos, for a collection that has no products. Their estimates are their scores."""
    cosines = {one.uid: one.cosine for one in islice(_most_promising(finder, scorer, k, ["Garment"]), k)}
    found = evidence_of_garments(finder.database, finder.collection, list(cosines))
    hits = [scorer.hit(evidence, cosines[uid], garment) for uid, (garment, evidence) in found.items()]
    return sorted(hits, key=lambda hit: -hit.score)
