"""The graph solvers: a multicut for phase one, and alpha-expansion for phase two."""

import heapq
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csc_array, csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow

from fgkg.coparsing.model import Floats, Indices

MAX_SWEEPS = 4
MAX_CAPACITY = 2**28
"""SciPy's flows are 32-bit integers."""


def multicut(count: int, edges: Indices, rewards: Floats) -> Indices:
    """Each node's group, by greedy additive edge contraction (Keuper et al. 2015).

    The two groups whose joint border is rewarded most are merged, until no border has a positive reward.
    skimage.graph.merge_hierarchical can do this too, but takes 24 times as long.
    """
    borders: list[dict[int, float]] = [{} for _ in range(count)]
    queue = []
    for (first, second), reward in zip(edges.tolist(), rewards.tolist(), strict=True):
        borders[first][second] = borders[second][first] = reward
        if reward > 0:
            queue.append((-reward, first, second))
    heapq.heapify(queue)
    merged_into = list(range(count))
    while queue:
        cost, kept, absorbed = heapq.heappop(queue)
        if borders[kept].get(absorbed) != -cost:
            continue
        if len(borders[kept]) < len(borders[absorbed]):
            kept, absorbed = absorbed, kept
        merged_into[absorbed] = kept
        del borders[kept][absorbed], borders[absorbed][kept]
        for other, reward in borders[absorbed].items():
            del borders[other][absorbed]
            total = borders[kept][other] = borders[other][kept] = borders[kept].get(other, 0) + reward
            if total > 0:
                heapq.heappush(queue, (-total, kept, other))
        borders[absorbed] = {}
    forest = coo_array((np.ones(count), (np.arange(count), merged_into)), shape=(count, count))
    groups: Indices = connected_components(forest, directed=False)[1]
    return groups


def alpha_expansion(unary: csc_array, edges: Indices, weights: Floats, distances: Floats) -> Indices:
    """The labels x that minimise sum_i unary[i, x_i] + sum_(i, j) weight_ij * distances[x_i, x_j].

    A node may take only those labels for which `unary` [nodes, labels] has an entry. `distances` is a metric
    of at most 1. The method is Boykov, Veksler and Zabih's (2001), and starts from the cheapest labels.
    """
    count = unary.shape[0]
    candidates = [(unary.indices[start:end], unary.data[start:end]) for start, end in pairwise(unary.indptr)]
    labels, costs = np.zeros(count, np.intp), np.full(count, np.inf)
    for label, (nodes, new_costs) in enumerate(candidates):
        cheaper = new_costs < costs[nodes]
        labels[nodes[cheaper]], costs[nodes[cheaper]] = label, new_costs[cheaper]
    edge_totals = np.bincount(edges.ravel(), weights.repeat(2), count)
    for _ in range(MAX_SWEEPS):
        before = labels.copy()
        for label, (nodes, new_costs) in enumerate(candidates):
            # A node whose own cost would rise by more than all its edges weigh can never gain.
            movable = (labels[nodes] != label) & (new_costs - costs[nodes] < edge_totals[nodes])
            if movable.any():
                nodes, new_costs = nodes[movable], new_costs[movable]
                moved = _expand(edges, weights, distances, labels, label, nodes, new_costs - costs[nodes])
                labels[nodes[moved]], costs[nodes[moved]] = label, new_costs[moved]
        if np.array_equal(before, labels):
            break
    return labels


def _expand(
    edges: Indices,
    weights: Floats,
    distances: Floats,
    labels: Indices,
    label: int,
    nodes: Indices,
    rises: Floats,
) -> NDArray[np.bool_]:
    """Which of `nodes` take `label` in the best move, by Kolmogorov and Zabih's (2004) construction."""
    count = len(nodes)
    source, sink, fixed = count, count + 1, count
    position = np.full(len(labels), fixed)
    position[nodes] = np.arange(count)
    involved = (position[edges] != fixed).any(1)
    edges, weights = edges[involved], weights[involved]
    (first, second), (first_label, second_label) = position[edges.T], labels[edges.T]
    neither_moves = weights * distances[first_label, second_label]
    first_moves = weights * distances[label, second_label]
    second_moves = weights * distances[first_label, label]

    both_free = (first != fixed) & (second != fixed)
    second_rises = np.where(both_free, -first_moves, second_moves - neither_moves)
    edge_rises = np.r_[first_moves - neither_moves, second_rises]
    net_rises = rises + np.bincount(np.r_[first, second], edge_rises, count + 1)[:-1]
    coupling = (first_moves + second_moves - neither_moves)[both_free].clip(min=0)

    own = np.arange(count)
    tails = np.r_[np.where(net_rises > 0, source, own), first[both_free]]
    heads = np.r_[np.where(net_rises > 0, own, sink), second[both_free]]
    graph = csr_array((np.r_[np.abs(net_rises), coupling], (tails, heads)), shape=(count + 2, count + 2))
    graph.data = (graph.data / max(graph.data.max(), 1e-30) * MAX_CAPACITY).round().astype(np.int32)
    residual = graph - maximum_flow(graph, source, sink).flow
    moved = np.zeros(count + 2, bool)
    moved[breadth_first_order((residual > 0).T, sink, return_predecessors=False)] = True
    return moved[:count]
