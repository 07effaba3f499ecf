"""Picks the photos, products and garments worth scoring. All that it returns pass the filters.

The index estimates every score. Cypher then tests the filters on the best, and gives their true cosines.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.batching import batches
from fgkg.domain.filters import Filters
from fgkg.domain.scene import Vector
from fgkg.graph.database import Database
from fgkg.graph.filtering import Kind, parameters, passes
from fgkg.search.index.codes import Floats
from fgkg.search.index.table import IndexTable, Rows
from fgkg.search.scoring import Estimate, PhotoScorer, Scorer
from fgkg.search.terms import filter_facts
from fgkg.vision.pooling.whitening import whitened

PAGE = 128
"""How many are tested at first. The errors of the index's cosines seldom move a hit further down."""
_EMBEDDINGS = "MATCH (n:Fgkg {uid: uid}) RETURN collect(n {.uid, .embedding}) AS rows"
_WHITENED_SPREAD = 3
"""A whitened cosine falls about this many times as fast as the plain one."""


class Candidate(NamedTuple):
    uid: str
    row: int
    page: int
    """Of `PAGE` rows, in the order of the index's own estimates."""
    cosine: float | None
    """Between its embedding and the query's, if both have one."""
    estimate: float = 0.0

    def rank(self) -> tuple[float, int, str]:
        """Ties keep an order that a larger k only extends, so that pages neither overlap nor skip a hit."""
        return -self.estimate, self.page, self.uid


@dataclass(frozen=True)
class CandidateFinder:
    database: Database
    collection: str
    filters: Filters
    tables: Mapping[Kind, IndexTable]

    def best(self, kind: Kind, scorer: Scorer, count: int) -> Iterable[Candidate]:
        """At least `count` of the most promising, if so many match, in the order of `Candidate.rank`."""
        if not len(rows := self._rows(kind)):
            return []
        table, vector, size = self.tables[kind], scorer.vector, math.ceil(2 * count / PAGE) * PAGE
        estimate, may_match = scorer.estimator(table)
        is_whitened = isinstance(scorer, PhotoScorer) and scorer.is_whitened
        rough = partial(_as_if_whitened, estimate) if is_whitened else estimate
        rows = rows[may_match[rows]]
        # Ties are broken by the uid's hash, so that every process pages through them alike.
        values = rough(rows, table.cosines(rows, vector)) + table.keys[rows] * 1e-28
        ranked = _best_first(values, size if vector is None or table.has_vectors else len(rows))
        pages = (self._passing(kind, rows[places], vector, start) for start, places in ranked)
        if vector is None:
            # No true cosine will change their order, so a page is only tested once it is needed.
            return chain.from_iterable(_estimated(page, estimate) for page in pages)
        found: list[Candidate] = []
        for page in pages:
            found += page
            if len(found) >= max(count, size // 2):
                break
        if is_whitened:
            found = self._with_whitened_cosines(_estimated(found, rough)[:size], vector)
        return _estimated(found, estimate)

    def products_with(self, fact: str, limit: int) -> list[str]:
        """The first uids of those that pass the filters."""
        if not (has_it := self.tables["Product"].having([fact])).any():
            return []
        rows = self._rows("Product")
        rows = rows[has_it[rows]]
        rows = rows[np.argsort(self.tables["Product"].uids(rows))]
        # More than the limit are tested at once, since the filters may drop most.
        pages = (self._passing("Product", np.array(page)) for page in batches(rows, limit + PAGE // 2))
        return [one.uid for one in islice(chain.from_iterable(pages), limit)]

    def _rows(self, kind: Kind) -> Rows:
        """Those that may pass the filters."""
        table = self.tables[kind]
        return np.flatnonzero(np.all([table.alive, *map(table.having, filter_facts(self.filters))], axis=0))

    def _passing(
        self, kind: Kind, rows: Rows, vector: Vector | None = None, rank: int = 0
    ) -> list[Candidate]:
        """`rank` is the first row's."""
        uids = self.tables[kind].uids(rows)
        cosines: dict[str, float | None] = dict.fromkeys(uids)
        if vector is not None or self.filters != Filters():
            cosine = "null" if vector is None else "2 * vector.similarity.cosine(n.embedding, $vector) - 1"
            # SKIP 0 keeps the tests out of the seek.
            cypher = f"""MATCH (n:Fgkg {{uid: uid}}) WITH n, uid SKIP 0 WHERE {passes(kind, self.filters)}
            RETURN collect([uid, {cosine}]) AS pairs"""
            values = parameters(kind, self.collection, self.filters)
            values["vector"] = None if vector is None else vector.tolist()
            pages = self.database.read_each(cypher, uids, **values)
            cosines = dict(pair for page in pages for pair in page["pairs"])
        return [
            Candidate(uid, row, place // PAGE, cosines[uid])
            for place, (uid, row) in enumerate(zip(uids, rows.tolist(), strict=True), rank)
            if uid in cosines
        ]

    def _with_whitened_cosines(self, candidates: list[Candidate], vector: Vector) -> list[Candidate]:
        pictured = [one.uid for one in candidates if one.cosine is not None]
        if not (found := [row for row in self.database.read_each(_EMBEDDINGS, pictured) if row["embedding"]]):
            return candidates
        cosines = whitened(np.array([row["embedding"] for row in found], np.float32)) @ whitened(vector)
        by_uid = dict(zip((row["uid"] for row in found), cosines.clip(0, 1).tolist(), strict=True))
        return [one._replace(cosine=by_uid.get(one.uid)) for one in candidates]


def _as_if_whitened(estimate: Estimate, rows: Rows, cosines: Floats) -> Floats:
    return estimate(rows, np.maximum(1 - _WHITENED_SPREAD * (1 - cosines), 0.1 * cosines))


def _estimated(candidates: list[Candidate], estimate: Estimate) -> list[Candidate]:
    rows = np.array([one.row for one in candidates], np.intp)
    values = estimate(rows, np.array([one.cosine for one in candidates], np.float32)).tolist()
    estimated = (Candidate(*one[:-1], value) for one, value in zip(candidates, values, strict=True))
    return sorted(estimated, key=Candidate.rank)


def _best_first(values: NDArray[np.floating], size: int) -> Iterator[tuple[int, Rows]]:
    """The values' places from the largest down, in ever larger pages, each with its first one's rank."""
    start = 0
    while start < len(values):
        end = min(start + size, len(values))
        best = np.argpartition(-values, end - 1)[:end]
        yield start, best[np.argsort(-values[best])][start:]
        start, size = end, 2 * end
