"""A quick guess at the candidates that suit an outfit, for the model to score in full."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fgkg.domain.batching import in_threads
from fgkg.outfits.arrays import Floats, Rows, flattened
from fgkg.outfits.item_table import COARSE
from fgkg.outfits.scorer import Members, OutfitScorer

_WORN_TOGETHER_BONUS = 0.5
_BLOCK = 16
_OUTFITS_AT_ONCE = 64


class Affinities:
    """A candidate's weighted product with an outfit's mean content, and more if they were worn together."""

    def __init__(self, scorer: OutfitScorer, outfits: Sequence[Members]) -> None:
        items, sizes = flattened(outfits)
        starts = np.pad(sizes.cumsum(), (1, 0))
        means = sparse.csr_array(
            (np.repeat(1 / sizes, sizes).astype(np.float32), np.arange(len(items)), starts)
        )
        self.queries = (means @ scorer.encoded(items)[0]) * scorer.model.shortlist_weights
        history = scorer.cache.history()
        self.worn = _WORN_TOGETHER_BONUS * means @ (history.memberships(items) @ history.contains).log1p()
        self.table = scorer.cache.table

    def ranked(
        self, outfits: Rows, group: Rows, offsets: tuple[Floats, Rows], count: int, spare: int
    ) -> Rows:
        """[outfits, count]: the likeliest of the group, whose rows ascend, first.

        `offsets` are lines to add to the group's affinities, and each outfit's line. The whole group is
        compared by the first numbers of its content, and the best `count` and `spare` more by all of them.
        """
        vectors, (lines, chosen) = self.table.coarse.take(group, 0), offsets

        def ranked(start: int) -> Rows:
            page = slice(start, start + _OUTFITS_AT_ONCE)
            queries, worn = self.queries[outfits[page]], self.worn[outfits[page]].tocoo()
            coarse = queries[:, :COARSE] @ vectors.T
            for values, line in zip(coarse, chosen[page], strict=True):
                values += lines[line]
            places = group.searchsorted(worn.col).clip(max=len(group) - 1)
            inside = group[places] == worn.col
            coarse[worn.row[inside], places[inside]] += worn.data[inside]
            pool = top(coarse, count + spare)
            fine, rows = np.take_along_axis(coarse, pool, 1), group[pool]
            queries[:, :COARSE] = 0
            for values, own, query in zip(fine, rows, queries, strict=True):
                values += self.table.content.take(own, 0) @ query
            return np.take_along_axis(rows, np.argsort(-fine, 1)[:, :count], 1)

        return np.concatenate([*in_threads(ranked, range(0, len(outfits), _OUTFITS_AT_ONCE))])


def top(values: Floats, count: int) -> Rows:
    """The places of each line's largest `count` values, in no order."""
    lines, length = values.shape
    if length <= count:
        return np.tile(np.arange(length), (lines, 1))
    if (blocks := length // _BLOCK) < 4 * count:
        return np.argpartition(values, -count, 1)[:, -count:]
    # They lie in the blocks with the largest maxima, and a maximum is much quicker than a partition.
    best = top(values[:, : blocks * _BLOCK].reshape(lines, _BLOCK, blocks).max(1), count)
    inside = (best[:, None] + blocks * np.arange(_BLOCK)[:, None]).reshape(lines, -1)
    places = np.concatenate([inside, np.tile(np.arange(blocks * _BLOCK, length), (lines, 1))], 1)
    return np.take_along_axis(places, top(np.take_along_axis(values, places, 1), count), 1)
