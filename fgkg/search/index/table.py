"""All of a collection's photos, products or garments at one moment, as rows that a query scores at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.batching import in_threads
from fgkg.graph.changes import State
from fgkg.search.index import codes
from fgkg.search.index.codes import Floats
from fgkg.search.index.segment import MAX_ROWS, Mask, Segment, merged
from fgkg.search.terms import FULL_VALUE, fact_hash

Rows = NDArray[np.intp]
_ROWS_PER_THREAD = 8192


class Clause(NamedTuple):
    """Adds `gain` of the largest value, each times its weight, that a row has for any of the facts."""

    facts: Mapping[str, float]
    gain: Callable[[Floats], Floats]


class Part(NamedTuple):
    segment: Segment
    alive: Mask
    """A changed item's old row is dead, and it has a new one in a later segment."""
    file: str | None = None

    @classmethod
    def of(cls, segment: Segment) -> Self:
        return cls(segment, np.ones(len(segment.keys), bool))


@dataclass(frozen=True)
class IndexTable:
    state: State = field(default_factory=State)
    parts: tuple[Part, ...] = ()
    unsaved: int = 0
    """How many changes a new process would have to read from the log."""

    @property
    def has_vectors(self) -> bool:
        """A collection without a log is small: Neo4j compares its vectors sooner than it sends them."""
        return self.state.log is not None

    @property
    def files(self) -> set[str]:
        return {part.file for part in self.parts if part.file}

    @cached_property
    def alive(self) -> Mask:
        return np.concatenate([np.zeros(0, bool), *(part.alive for part in self.parts)])

    @cached_property
    def keys(self) -> NDArray[np.int64]:
        return np.concatenate([np.zeros(0, np.int64), *(part.segment.keys for part in self.parts)])

    @cached_property
    def _starts(self) -> Rows:
        return np.cumsum([0, *(len(part.alive) for part in self.parts)])

    def total(self, clauses: Iterable[Clause]) -> Floats:
        """Each row's sum of gains."""
        sums = np.zeros(len(self.alive), np.float32)
        for facts, gain in clauses:
            hashes = np.array(list(map(fact_hash, facts)), np.uint32)
            weights = [weight / FULL_VALUE for weight in facts.values()]
            for part, start in zip(self.parts, self._starts.tolist(), strict=False):
                found = [
                    (
                        (postings >> 16).astype(np.intp),
                        (postings & 0xFFFF).astype(np.float32) * weights[place],
                    )
                    for place, postings in part.segment.postings_of(hashes)
                ]
                if found:
                    rows, values = found[0] if len(found) == 1 else _largest(found, len(part.alive))
                    sums[start:][rows] += gain(values)
        return sums

    def having(self, facts: Iterable[str]) -> Mask:
        """Which rows have any of the facts."""
        marks, hashes = np.zeros(len(self.alive), bool), np.array(list(map(fact_hash, facts)), np.uint32)
        for part, start in zip(self.parts, self._starts.tolist(), strict=False):
            for _, postings in part.segment.postings_of(hashes):
                marks[start:][postings >> 16] = True
        return marks & self.alive

    def cosines(self, rows: Rows, vector: Floats | None) -> Floats:
        """Estimates, for rows in ascending order. NaN stands for no embedding."""
        if vector is None or not self.has_vectors or not len(rows):
            return np.full(len(rows), np.nan, np.float32)
        of_parts = np.split(rows, rows.searchsorted(self._starts[1:-1]))
        chunks = (
            (part.segment.codes, part.segment.scales, own[first : first + _ROWS_PER_THREAD] - start, vector)
            for part, start, own in zip(self.parts, self._starts, of_parts, strict=False)
            for first in range(0, len(own), _ROWS_PER_THREAD)
        )
        return np.concatenate([*in_threads(lambda chunk: codes.cosines(*chunk), chunks)])

    def uids(self, rows: Rows) -> list[str]:
        found, numbers = np.empty(len(rows), object), self._starts.searchsorted(rows, "right") - 1
        for number in np.unique(numbers).tolist():
            own = self.parts[number].segment.uids(rows[numbers == number] - self._starts[number])
            found[numbers == number] = [uid.decode() for uid in own]
        return list(found)

    def replacing(self, keys: NDArray[np.int64], new: Sequence[Segment]) -> Self:
        """With the `new` rows for these keys' items. One that has none is deleted, and leaves no trace."""
        deleted = np.setdiff1d(keys, np.concatenate([keys[:0], *(segment.keys for segment in new)]))
        parts = [
            Part(
                segment,
                alive & ~np.isin(segment.keys, keys),
                None if np.isin(segment.keys, deleted).any() else file,
            )
            for segment, alive, file in self.parts
        ]
        return self._merging([*parts, *map(Part.of, new)], lambda part: part.file is None)

    def compacted(self) -> Self:
        """With the parts that are at most half full merged, so that their number stays small."""
        sparse = [part for part in self.parts if np.count_nonzero(part.alive) <= MAX_ROWS // 2]
        if len(sparse) == 1 and sparse[0].alive.all():
            return self
        return self._merging(self.parts, lambda part: any(part is one for one in sparse))

    def _merging(self, parts: Sequence[Part], is_merged: Callable[[Part], bool]) -> Self:
        segments = merged((part.segment, part.alive) for part in parts if is_merged(part))
        return replace(
            self, parts=(*(part for part in parts if not is_merged(part)), *map(Part.of, segments))
        )


def _largest(found: Sequence[tuple[Rows, Floats]], size: int) -> tuple[Rows, Floats]:
    best = np.zeros(size, np.float32)
    for rows, values in found:
        best[rows] = np.maximum(best[rows], values)
    rows = np.flatnonzero(best)
    return rows, best[rows]
