"""The arrays that outfit networks take: items with what their training outfits say, and outfits over them.

An item can be a member of a graph several times over, each time with other training outfits left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fgkg.graph.identity import stable_hash
from fgkg.outfits.arrays import PADDING, Floats, OutfitRows, Rows, batches_by_size, flattened


class OutfitBatch[A, F](NamedTuple):
    """Outfits to score, as one disjoint graph with a node for each of their items. Arrays or tensors."""

    members: A
    """[outfits, longest]: members of a graph, then `PADDING`."""
    node: A
    """The node at each place of `members`."""
    item: A
    """Each node's member."""
    outfit: A
    """Each node's outfit."""
    edge_index: A
    """The complete graph of each outfit."""
    cell: A
    """Each edge's place in a flattened table of [outfits, longest, longest]."""
    together: F
    """For each edge, how many training outfits hold both of its ends."""


@dataclass(frozen=True)
class MemberGraph:
    """The items that outfits are scored over, a row each."""

    content: Floats
    """From a model's `encode`."""
    category: Rows
    outfits: sparse.csr_array
    """[members, training outfits]: which hold it."""
    neighbours: Floats
    """The mean content of the other items in those outfits."""

    @classmethod
    def alone(cls, content: Floats, category: Rows) -> Self:
        """Without training outfits."""
        outfits = sparse.csr_array((len(content), 0), dtype=np.float32)
        return cls(content, category, outfits, np.zeros(content.shape, np.float32))

    @classmethod
    def joined(cls, graphs: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([graph.content for graph in graphs]),
            np.concatenate([graph.category for graph in graphs]),
            sparse.csr_array(sparse.block_diag([graph.outfits for graph in graphs])),
            np.concatenate([graph.neighbours for graph in graphs]),
        )

    @cached_property
    def wears(self) -> Floats:
        return np.asarray(np.diff(self.outfits.indptr), np.float32)

    def together(self, first: Rows, second: Rows) -> Floats:
        """How many training outfits hold each two members."""
        times = np.zeros(len(first), np.float32)
        if len(worn := np.flatnonzero(self.wears[first] * self.wears[second])):
            # Each pair once, and from its rarer item, since an accessory can be in thousands of outfits.
            ends = np.stack([first[worn], second[worn]])
            rare, common = np.where(self.wears[ends[0]] <= self.wears[ends[1]], ends, ends[::-1])
            _, distinct, pair = np.unique(rare * len(self.wears) + common, True, True)
            held = self.outfits[rare[distinct]].tocoo()
            shared = self.outfits[common[distinct][held.row], held.col]
            times[worn] = np.bincount(held.row, shared, len(distinct))[pair]
        return times

    def batch(self, members: Rows) -> OutfitBatch[Rows, Floats]:
        """The last axis of `members` is one outfit."""
        longest = members.shape[-1]
        members = members.reshape(-1, longest)
        present = members != PADDING
        node, item = present.cumsum().reshape(members.shape) - 1, members[present]
        first, second = np.triu_indices(longest, 1)
        outfit, pair = present[:, second].nonzero()
        places = np.stack([first[pair], second[pair]])
        one_way, cell = node[outfit, places], (outfit * longest + places) * longest + places[::-1]
        together = np.tile(self.together(*item[one_way]), 2)
        edge_index = np.concatenate([one_way, one_way[::-1]], 1)
        return OutfitBatch(members, node, item, present.nonzero()[0], edge_index, cell.ravel(), together)


class History:
    """The training outfits."""

    def __init__(self, contains: sparse.csr_array, prints: Rows) -> None:
        """`contains` is [outfits, items], and `prints` are the outfits' `fingerprints`."""
        self.contains, self.held_by, self.fingerprints = contains, contains.T.tocsr(), prints

    @classmethod
    def of(cls, outfits: OutfitRows, size: int, identities: Sequence[Sequence[str]] = ()) -> Self:
        """`identities` names the same outfits' items, for a history that outfits can be left out of."""
        items, sizes = flattened(outfits)
        owners = np.repeat(np.arange(len(outfits)), sizes)
        contains = sparse.csr_array((np.ones(len(items), np.float32), (owners, items)), (len(outfits), size))
        return cls(contains, fingerprints(*flattened([list(map(stable_hash, one)) for one in identities])))

    def __len__(self) -> int:
        return int(self.contains.shape[0])

    @property
    def wears(self) -> Rows:
        """How many outfits hold each item."""
        return np.asarray(np.diff(self.held_by.indptr))

    def holds(self, prints: Rows) -> NDArray[np.bool_]:
        """Which of the outfits with these fingerprints are training outfits."""
        return np.asarray(self._ordered.take(self._ordered.searchsorted(prints), mode="clip") == prints)

    @cached_property
    def _ordered(self) -> Rows:
        return np.sort(self.fingerprints)

    def memberships(self, rows: Rows, *left_out: Rows) -> sparse.csr_array:
        """[rows, outfits]. Rows that the history does not reach, negative ones too, are in no outfit.

        Each of `left_out` has a fingerprint for each row: the outfits with it do not count for that row.
        """
        stored = np.flatnonzero((rows >= 0) & (rows < self.held_by.shape[0]))
        found = self.held_by[rows[stored]].tocoo()
        edges = np.stack([stored[found.row], found.col])
        for own in left_out:
            edges = edges[:, self.fingerprints[edges[1]] != own[edges[0]]]
        return sparse.csr_array((np.ones(edges.shape[1], np.float32), edges), (len(rows), len(self)))

    def graph(
        self, rows: Rows, own: Floats, category: Rows, outfits: sparse.csr_array, content: Floats
    ) -> MemberGraph:
        """Passes messages from items, through the `outfits` that `memberships` gave, to the members.

        `own` is the members' content, and `content` has a row for each item of those outfits.
        """
        reached = outfits @ self.contains
        reached.data[reached.indices == np.repeat(rows, np.diff(reached.indptr))] = 0
        reached.eliminate_zeros()
        shares = sparse.diags_array(1 / np.maximum(reached.sum(1), 1)) @ reached
        return MemberGraph(own, category, outfits, shares @ content[: reached.shape[1]])

    def graph_of(self, rows: Rows, content: Floats, category: Rows, *left_out: Rows) -> MemberGraph:
        """The graph whose members are these rows of `content` and `category`."""
        return self.graph(rows, content[rows], category[rows], self.memberships(rows, *left_out), content)


def fingerprints(hashes: Rows, sizes: Rows) -> Rows:
    """A number for each outfit, from its items' hashes, that neither their order nor a repeat changes."""
    sums = np.zeros(len(sizes), np.int64)
    for positions, outfits in batches_by_size(hashes, sizes):
        ordered = np.sort(outfits, axis=1)
        sums[positions] = (ordered * (np.diff(ordered, prepend=0) != 0)).sum(1)
    return sums
