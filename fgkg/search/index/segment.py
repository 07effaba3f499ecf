"""A part of the index that never changes: some items' uids, their terms by fact, and their vectors' codes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fgkg.graph.identity import stable_hash
from fgkg.search.index.codes import Codes, Floats
from fgkg.search.terms import TERM

MAX_ROWS = 1 << 16
"""So that a row's number fits in 16 bits."""
Mask = NDArray[np.bool_]


def keys_of(uids: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(stable_hash, uids), np.int64)


class Segment(NamedTuple):
    """The widest types come first, so that all are aligned in a file."""

    keys: NDArray[np.int64]
    """The hash of each row's uid."""
    uid_starts: NDArray[np.int64]
    starts: NDArray[np.int64]
    """Where each fact's postings start, and where the last ones end."""
    facts: NDArray[np.uint32]
    """Sorted."""
    postings: NDArray[np.uint32]
    """A row in the high 16 bits, and its value for the fact in the low ones."""
    scales: Floats
    codes: Codes
    uid_bytes: NDArray[np.uint8]

    @classmethod
    def of(cls, uids: Sequence[str], terms: Sequence[bytes], codes: Codes, scales: Floats) -> Self:
        joined = np.frombuffer(b"".join(terms), TERM)
        counts = np.array([len(one) // TERM.itemsize for one in terms], np.intp)
        rows = np.repeat(np.arange(len(uids), dtype=np.uint64), counts)
        entries = joined["fact"].astype(np.uint64) << 32 | rows << 16 | joined["value"]
        return cls._built(keys_of(uids), [uid.encode() for uid in uids], entries, codes, scales)

    @classmethod
    def _built(
        cls,
        keys: NDArray[np.int64],
        uids: list[bytes],
        entries: NDArray[np.uint64],
        codes: Codes,
        scales: Floats,
    ) -> Self:
        """An entry is a fact in the high 32 bits, and a posting in the low ones."""
        entries.sort()
        facts = (entries >> 32).astype(np.uint32)
        firsts = np.flatnonzero(np.diff(facts, prepend=~facts[:1]))
        uid_starts, uid_bytes = np.cumsum([0, *map(len, uids)]), np.frombuffer(b"".join(uids), np.uint8)
        starts, postings = np.append(firsts, len(facts)), entries.astype(np.uint32)
        return cls(keys, uid_starts, starts, facts[firsts], postings, scales, codes, uid_bytes)

    @classmethod
    def joined(cls, parts: Sequence[tuple[Segment, Mask]]) -> Self:
        """The marked rows of each, in order."""
        uids: list[bytes] = []
        entries = []
        for segment, kept in parts:
            rows, facts = segment.postings >> 16, np.repeat(segment.facts, np.diff(segment.starts))
            new_rows = (np.cumsum(kept) - 1 + len(uids)).astype(np.uint32)
            postings = new_rows[rows] << 16 | segment.postings & 0xFFFF
            entries.append((facts.astype(np.uint64) << 32 | postings)[kept[rows]])
            uids += compress(segment.uids(np.arange(len(kept))), kept.tolist())
        keys, codes, scales = (
            np.concatenate([getattr(segment, name)[kept] for segment, kept in parts])
            for name in ("keys", "codes", "scales")
        )
        return cls._built(keys, uids, np.concatenate(entries), codes, scales)

    def uids(self, rows: NDArray[np.intp]) -> list[bytes]:
        text, starts, ends = self.uid_bytes.data, self.uid_starts[rows], self.uid_starts[rows + 1]
        return [bytes(text[start:end]) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def postings_of(self, facts: NDArray[np.uint32]) -> Iterator[tuple[int, NDArray[np.uint32]]]:
        """For each of the facts that some row has, its place among them and its postings."""
        first, after = self.facts.searchsorted(facts), self.facts.searchsorted(facts, "right")
        for place in np.flatnonzero(first < after).tolist():
            yield place, self.postings[self.starts[first[place]] : self.starts[after[place]]]


def merged(parts: Iterable[tuple[Segment, Mask]]) -> Iterator[Segment]:
    """The marked rows, in as few segments as taking the parts whole and in order allows."""
    group: list[tuple[Segment, Mask]] = []
    size = 0
    for segment, kept in parts:
        if size + (count := np.count_nonzero(kept)) > MAX_ROWS and group:
            yield Segment.joined(group)
            group, size = [], 0
        if count:
            group.append((segment, kept))
            size += int(count)
    if group:
        yield Segment.joined(group)
