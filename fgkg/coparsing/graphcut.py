"""Alpha-expansion (Boykov, Veksler and Zabih 2001) on SciPy's maximum flow."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from fgkg.coparsing.model import Floats, Indices

MAX_SWEEPS = 4
LARGEST_CAPACITY = 2**28
"""SciPy's flows are 32-bit integers."""


@dataclass(frozen=True)
class Energy:
    """E(x) = sum_i unary[i, x_i] + sum_(i, j) weight_ij * distances[x_i, x_j]"""

    unary: csc_array
    """[nodes, labels]. A node may take only those labels for which it has an entry."""
    edges: Indices
    weights: Floats
    distances: Floats
    """[labels, labels]: a metric, at most 1."""

    def candidates(self, label: int) -> tuple[Indices, NDArray[np.float64]]:
        """The nodes that may take a label, and what it costs each."""
        entries = slice(*self.unary.indptr[label : label + 2])
        return self.unary.indices[entries], self.unary.data[entries]


def minimise(energy: Energy) -> Indices:
    """A labelling that no label's expansion improves, starting from each node's cheapest label."""
    count, label_count = energy.unary.shape
    labels, costs = np.zeros(count, np.intp), np.full(count, np.inf)
    for label in range(label_count):
        nodes, offered = energy.candidates(label)
        cheaper = offered < costs[nodes]
        labels[nodes[cheaper]], costs[nodes[cheaper]] = label, offered[cheaper]
    pull = np.bincount(energy.edges.ravel(), energy.weights.repeat(2), count)
    for _ in range(MAX_SWEEPS):
        before = labels.copy()
        for label in range(label_count):
            nodes, offered = energy.candidates(label)
            # A node whose own cost would rise by more than all its edges weigh can never gain.
            movable = (labels[nodes] != label) & (offered - costs[nodes] < pull[nodes])
            if movable.any():
                nodes, offered = nodes[movable], offered[movable]
                moved = _expand(energy, labels, label, nodes, offered - costs[nodes])
                labels[nodes[moved]], costs[nodes[moved]] = label, offered[moved]
        if np.array_equal(before, labels):
            break
    return labels


def _expand(
    energy: Energy, labels: Indices, label: int, nodes: Indices, rises: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Which of `nodes` take `label` in the best move, by Kolmogorov and Zabih's (2004) construction."""
    count = len(nodes)
    source, sink, fixed = count, count + 1, count
    position = np.full(len(labels), fixed)
    position[nodes] = np.arange(count)
    involved = (position[energy.edges] != fixed).any(1)
    edges, weights = energy.edges[involved], energy.weights[involved]
    (first, second), (first_label, second_label) = position[edges.T], labels[edges.T]
    neither_moves = weights * energy.distances[first_label, second_label]
    first_moves = weights * energy.distances[label, second_label]
    second_moves = weights * energy.distances[first_label, label]

    both_free = (first != fixed) & (second != fixed)
    second_rises = np.where(both_free, -first_moves, second_moves - neither_moves)
    rises = (
        rises
        + np.bincount(np.r_[first, second], np.r_[first_moves - neither_moves, second_rises], count + 1)[:-1]
    )
    coupling = (first_moves + second_moves - neither_moves)[both_free].clip(min=0)

    own = np.arange(count)
    tails = np.r_[np.where(rises > 0, source, own), first[both_free]]
    heads = np.r_[np.where(rises > 0, own, sink), second[both_free]]
    graph = csr_array((np.r_[np.abs(rises), coupling], (tails, heads)), shape=(count + 2, count + 2))
    graph.data = (graph.data / max(graph.data.max(), 1e-30) * LARGEST_CAPACITY).round().astype(np.int32)
    residual = graph - maximum_flow(graph, source, sink).flow
    moved = np.zeros(count + 2, bool)
    moved[breadth_first_order((residual > 0).T, sink, return_predecessors=False)] = True
    return moved[:count]
