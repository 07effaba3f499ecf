"""Ranks the candidates that Cypher picks, by scoring the most promising on their stored graphs."""

import gc
import heapq
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from fgkg.domain.filters import Filters
from fgkg.graph.filtering import Kind
from fgkg.search.candidates import Candidate, CandidateFinder
from fgkg.search.evidence import Evidence, Listing
from fgkg.search.hits import Hit
from fgkg.search.index import evidence_of_garments, matrices_of_garments, read_evidence
from fgkg.search.scoring import TEXT_SLOPE, PhotoScorer, Scorer
from fgkg.search.words import exact_keys

_SPARE_CANDIDATES = 10
"""Each round scores this many more than the number of hits wanted."""
_MAX_ROUNDS = 8
_CANDIDATES_PER_INDEX = 250
_GARMENTS_PER_INDEX = 550
_SENTENCE_DEPTH = 4
"""The vector index is asked for this many times more neighbours of a sentence, which it finds less well."""
_COSINE_GAIN = 0.7 * TEXT_SLOPE
"""About what a sentence's log-likelihood gains for each unit of cosine, among its better matches."""


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Holding many candidates sets off full garbage collections, of 0.2 s each once PyTorch is loaded."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def best_hits(finder: CandidateFinder, scorer: Scorer, k: int, kinds: Sequence[Kind]) -> list[Hit]:
    """Scores candidates in rounds, for as long as the next is expected to beat the k-th hit."""
    step = k + _SPARE_CANDIDATES
    candidates, estimate = _candidates(finder, scorer, k, kinds), scorer.estimator(finder.collection)
    estimates = {uid: estimate(*candidate) for uid, candidate in candidates.items()}
    # Ties keep this order, which a larger k only extends, so that pages neither overlap nor skip a hit.
    order = {
        uid: (-estimates[uid], place // _CANDIDATES_PER_INDEX, uid) for place, uid in enumerate(candidates)
    }
    promising = heapq.nsmallest(_MAX_ROUNDS * step, order, key=order.__getitem__)
    top_scores = [0.0] * k
    scored: dict[str, tuple[float, Evidence]] = {}
    for start in range(0, len(promising), step):
        if start and estimates[promising[start]] <= top_scores[0]:
            break
        read = partial(read_evidence, collection=finder.collection, uids=promising[start : start + step])
        for uid, evidence in finder.database.read_with(read).items():
            scored[uid] = scorer.score(evidence, candidates[uid].cosine, top_scores[0]), evidence
            heapq.heappushpop(top_scores, scored[uid][0])
    chosen = heapq.nsmallest(k, scored, key=lambda uid: (-scored[uid][0], order[uid]))
    return [scorer.hit(scored[uid][1], candidates[uid].cosine) for uid in chosen if scored[uid][0]]


def _candidates(
    finder: CandidateFinder, scorer: Scorer, k: int, kinds: Sequence[Kind]
) -> dict[str, Candidate]:
    wanted = 2 * (k + _SPARE_CANDIDATES)
    limit = math.ceil(wanted / _CANDIDATES_PER_INDEX) * _CANDIDATES_PER_INDEX
    clauses, is_sentence = scorer.clauses(finder.collection), not isinstance(scorer, PhotoScorer)
    depth = limit * (_SENTENCE_DEPTH if is_sentence else 1)
    with ThreadPoolExecutor(1) as pool:
        near = [pool.submit(finder.nearest, kind, k, depth) for kind in kinds if scorer.vector is not None]
        candidates = finder.by_terms(kinds, clauses, limit)
        if is_sentence and near and len(candidates) == limit:
            # A fair match of both the graph and the embedding is at the top of neither index.
            candidates |= finder.by_terms_and_vector(kinds, clauses, _COSINE_GAIN, 4 * depth, limit // 4)
        for found in near:
            candidates |= found.result()
    # What shares no term with the query still counts as a match of the filters.
    if len(candidates) < (wanted if finder.filters == Filters() else k):
        for kind in kinds:
            candidates |= finder.unranked(kind, limit)
    is_whitened = isinstance(scorer, PhotoScorer) and scorer.is_whitened
    return finder.with_whitened_cosines(candidates, limit // 2) if is_whitened else candidates


def named_products(finder: CandidateFinder, key: str, limit: int) -> list[tuple[Listing, Evidence]]:
    """The products that have this among their `exact_keys`."""
    if not (uids := list(finder.products_with(key, limit))):
        return []
    found = finder.database.read_with(partial(read_evidence, collection=finder.collection, uids=uids))
    return [(one.listing, one) for one in found.values() if one.listing and key in exact_keys(one.listing)]


@_without_garbage_collection()
def best_garments(finder: CandidateFinder, scorer: PhotoScorer, k: int) -> list[Hit]:
    """Single garments in photos, for a collection that has no products."""
    limit = max(2 * k, _GARMENTS_PER_INDEX)
    with ThreadPoolExecutor(1) as pool:
        near = None if scorer.vector is None else pool.submit(finder.nearest, "Garment", k, limit)
        candidates = finder.garments_by_terms(scorer.presence_clauses(finder.collection), limit)
        candidates |= near.result() if near else {}
    if len(candidates) < k:
        candidates |= finder.unranked("Garment", limit)
    estimates = {
        uid: scorer.score_matrices(matrices, candidates[uid].cosine)
        for uid, matrices in matrices_of_garments(finder.database, list(candidates)).items()
    }
    promising = heapq.nlargest(2 * k, estimates, key=estimates.__getitem__)
    hits = [
        scorer.hit(evidence, candidates[uid].cosine, garment)
        for uid, (garment, evidence) in evidence_of_garments(
            finder.database, finder.collection, promising
        ).items()
    ]
    return heapq.nsmallest(k, hits, key=lambda hit: (-hit.score, hit.matches[0].id))
