"""An outfit's subgraph as PyG's `HeteroData`, from the named query `outfit-subgraph`, and its score.

`compat` on ids gets the same score through its cache. docs/outfits.md lists the node and edge types.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from fgkg.domain.errors import InputError
from fgkg.domain.kinds import color_of
from fgkg.graph.collections import check_embedding_model
from fgkg.graph.database import Database, Row
from fgkg.graph.identity import stable_hash
from fgkg.graph.named_queries import named_queries
from fgkg.outfits import rules
from fgkg.outfits.arrays import flattened
from fgkg.outfits.graphs import History, fingerprints
from fgkg.outfits.model import OutfitModel
from fgkg.outfits.models.geometric import HeteroData
from fgkg.outfits.reads import Facts, as_facts
from fgkg.outfits.results import OutfitScore
from fgkg.vision.encoder.model import EMBEDDING_MODEL, EMBEDDING_SIZE

_EDGES = {
    "category": ("item", "is_a", "category"),
    "colors": ("item", "has_color", "color"),
    "attributes": ("item", "has_attribute", "attribute"),
    "parts": ("item", "has_part", "part"),
    "outfits": ("item", "in", "outfit"),
}
"""By the query's column that lists their ends."""
_WORN_WITH = ("category", "worn_with", "category")
_PROPERTIES = ("id", "title", "shop_category", "image_id", "seen_with")


def read_subgraph(database: Database, collection: str, ids: Sequence[str]) -> HeteroData:
    check_embedding_model(database, collection, EMBEDDING_MODEL)
    rows = database.read(named_queries()["outfit-subgraph"].cypher, collection=collection, ids=list(ids))
    if unknown := set(ids) - {row["id"] for row in rows}:
        raise InputError(f"no product or garment {min(unknown)!r} in the collection {collection!r}")
    graph = HeteroData()
    items = graph["item"]
    items.x = torch.tensor([row["embedding"] or [0.0] * EMBEDDING_SIZE for row in rows])
    items.given = torch.tensor([row["given"] for row in rows])
    for name in _PROPERTIES:
        items[name] = [row[name] for row in rows]
    numbers: dict[str, dict[str, int]] = {kind: {} for _, _, kind in _EDGES.values()}

    def node(kind: str, name: str) -> int:
        return numbers[kind].setdefault(name, len(numbers[kind]))

    for column, edge in _EDGES.items():
        ends = [(item, node(edge[2], name)) for item, row in enumerate(rows) for name in _names(row, column)]
        graph[edge].edge_index = _edge_index(ends)
    colors = [color for row in rows for color in row["colors"]]
    graph[_EDGES["colors"]].shade = [color["shade"] for color in colors]
    graph[_EDGES["colors"]].share = torch.tensor([color["share"] or 1.0 for color in colors])
    graph[_EDGES["colors"]].predicted = torch.tensor([color["source"] == "predicted" for color in colors])
    weights = {
        (node("category", row["category"]), node("category", other["name"])): other["weight"]
        for row in rows
        for other in row["worn_with"]
    }
    graph[_WORN_WITH].edge_index = _edge_index(list(weights))
    graph[_WORN_WITH].weight = torch.tensor(list(weights.values()))
    for kind, names in numbers.items():
        graph[kind].name, graph[kind].num_nodes = list(names), len(names)
    return graph


def _names(row: Row, column: str) -> list[str]:
    if column == "category":
        return [row[column]] if row[column] else []
    return [end["name"] if column == "colors" else end for end in row[column]]


def _edge_index(ends: Sequence[tuple[int, int]]) -> torch.Tensor:
    return torch.tensor(ends, dtype=torch.long).view(-1, 2).T


def _facts(graph: HeteroData) -> list[Facts]:
    """Each item's facts, from the nodes and edges as they are now, since a caller may have changed them."""
    items, colors = graph["item"], graph[_EDGES["colors"]]
    rows: list[dict[str, Any]] = [
        {name: items[name][item] for name in _PROPERTIES}
        | {"category": None, "colors": [], "attributes": [], "parts": []}
        for item in range(len(items.id))
    ]
    for item, end in graph[_EDGES["category"]].edge_index.T.tolist():
        rows[item]["category"] = graph["category"].name[end]
    for column in ("attributes", "parts"):
        for item, end in graph[_EDGES[column]].edge_index.T.tolist():
            rows[item][column].append(graph[_EDGES[column][2]].name[end])
    for (item, end), shade, share, predicted in zip(
        colors.edge_index.T.tolist(),
        colors.shade,
        colors.share.tolist(),
        colors.predicted.tolist(),
        strict=True,
    ):
        name, source = graph["color"].name[end], "predicted" if predicted else None
        # A caller who gives the edge another colour has not also changed its shade.
        shade = shade if color_of(shade or "") == name else None
        rows[item]["colors"].append({"name": name, "shade": shade, "share": share, "source": source})
    return [as_facts(row) for row in rows]


def score_subgraph(model: OutfitModel, graph: HeteroData) -> OutfitScore:
    """The score of the outfit of the `given` items."""
    try:
        facts, given = _facts(graph), graph["item"].given.nonzero().flatten().tolist()
        outfits: list[list[int]] = [[] for _ in range(graph["outfit"].num_nodes)]
        for item, outfit in graph[_EDGES["outfits"]].edge_index.T.tolist():
            outfits[outfit].append(item)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the graph is not laid out as `outfit_subgraph` gives it: {error}") from error
    members, sizes = flattened([rules.one_of_each_pair(given, facts.__getitem__)])
    if len(members) < 2:
        raise InputError("an outfit needs two items or more, and fewer of the graph's are `given`")
    content, category = model.encode(graph["item"].x.detach().float().cpu().numpy(), facts)
    outfits = [outfit for outfit in outfits if len(outfit) > 1]
    history = History.of(outfits, len(facts), [[facts[item].identity for item in one] for one in outfits])
    own = fingerprints(np.array([stable_hash(facts[member].identity) for member in members]), sizes)
    scored = history.graph_of(members, content, category, own.repeat(len(members)))
    scores = model.probabilities(scored, np.arange(len(members)), sizes)
    reason = rules.clash_reason([facts[member] for member in members])
    return OutfitScore(outfit="1", score=(rules.capped(scores) if reason else scores).item(), reason=reason)
