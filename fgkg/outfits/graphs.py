"""The graph that outfit networks take, as PyG's `HeteroData`.

| nodes | are | features |
| --- | --- | --- |
| `member` | the items that outfits are scored over | `x`, from a network's `encode`, and `category` |
| `outfit` | the training outfits that hold any of them | |
| `item` | all the items of those outfits | `x` |

Messages go from items to their outfits along `IN`, and on to members along `CONTAINS`. A member only
receives, so an item can be a member several times over, each time with other outfits left out.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fgkg.outfits.geometric import HeteroData
from fgkg.outfits.tensors import OutfitRows, Rows, batches, flattened

IN = ("item", "in", "outfit")
CONTAINS = ("outfit", "contains", "member")


class History:
    """The training outfits, and how many of them hold each item (`wears`) and each two (`together`)."""

    def __init__(self, outfits: OutfitRows, size: int, identities: Sequence[Sequence[str]] = ()) -> None:
        """`identities` names the same outfits' items, for a history that outfits can be left out of."""
        items, sizes = flattened(outfits)
        owners = np.repeat(np.arange(len(outfits)), sizes)
        self.contains = sparse.csr_array(
            (np.ones(len(items), np.float32), (owners, items)), (len(outfits), size)
        )
        self.held_by = self.contains.T.tocsr()
        self.wears = self.contains.sum(0)
        self.together = (self.held_by @ self.contains - sparse.diags_array(self.wears)).tocsr()
        self.together.eliminate_zeros()
        self.fingerprints = fingerprints(*flattened([list(map(hash, outfit)) for outfit in identities]))
        self.stored = set(self.fingerprints.tolist())

    def grow(self, size: int) -> None:
        """Makes room for items that are in no training outfit."""
        if size > len(self.wears):
            self.wears = np.pad(self.wears, (0, size - len(self.wears)))
            self.together.resize((size, size))
            self.held_by.resize((size, self.contains.shape[0]))

    def memberships(self, rows: Rows, *left_out: Rows) -> Rows:
        """[2, edges]: each outfit that holds one of `rows`, and that row's position. Negative rows have none.

        Each of `left_out` has a fingerprint for each row: the outfits with it do not count for that row.
        """
        stored = np.flatnonzero(rows >= 0)
        found = self.held_by[rows[stored]].tocoo()
        edges = np.stack([found.col, stored[found.row]]).astype(np.int64)
        for own in left_out:
            edges = edges[:, self.fingerprints[edges[0]] != own[edges[1]]]
        return edges


def fingerprints(hashes: Rows, sizes: Rows) -> Rows:
    """A number for each outfit, from its items' hashes, that neither their order nor a repeat changes."""
    sums = np.zeros(len(sizes), np.int64)
    for positions, outfits in batches(hashes, sizes):
        ordered = np.sort(outfits, axis=1)
        sums[positions] = (ordered * (np.diff(ordered, prepend=0) != 0)).sum(1)
    return sums


def item_graph(content: Tensor, category: Tensor) -> HeteroData:
    """A graph of these members, without training outfits."""
    graph = HeteroData()
    graph["member"].x, graph["member"].category = content, category
    graph["item"].x, graph["outfit"].num_nodes = content[:0], 0
    graph[IN].edge_index = graph[CONTAINS].edge_index = category.new_zeros(2, 0)
    return graph


def add_history(graph: HeteroData, content: Tensor, history: History, memberships: Rows) -> HeteroData:
    """Adds the outfits of `memberships`, whose items must have their rows in `content`."""
    outfits, senders = np.unique(memberships[0], return_inverse=True)
    held = history.contains[outfits].tocoo()
    items, positions = np.unique(held.col, return_inverse=True)
    graph["item"].x, graph["outfit"].num_nodes = content[items], len(outfits)
    for edges, ends in ((IN, [positions, held.row]), (CONTAINS, [senders, memberships[1]])):
        graph[edges].edge_index = torch.as_tensor(np.stack(ends), dtype=torch.long, device=content.device)
    return graph


def graph_with_history(content: Tensor, category: Tensor, history: History, rows: Rows) -> HeteroData:
    """The graph whose members are these rows of `content` and `category`."""
    return add_history(item_graph(content[rows], category[rows]), content, history, history.memberships(rows))
