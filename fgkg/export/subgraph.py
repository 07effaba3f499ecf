"""Any part of the graph as arrays, and those as a PyG or DGL graph."""

import os
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fgkg.domain.errors import FgkgError, InputError
from fgkg.domain.ontology import CATEGORIES
from fgkg.export.nodes import CLASSES, ITEM_LABELS, id_of, label_of
from fgkg.export.provenance import SOURCES
from fgkg.graph.database import Row

EdgeType = tuple[str, str, str]
Arrays = dict[str, NDArray[Any]]

SUBGRAPH_FIELDS = (
    ".category, .split, .score, .box, pos: [n.x, n.y], .width, .height, .price, .source, .embedding"
)
_NUMBERS = {
    "Image": ("width", "height"),
    "Garment": ("score", "box"),
    "Part": ("score", "box"),
    "Landmark": ("score", "pos"),
    "Product": ("price",),
}
_SPLITS = {"train_mask": "train", "val_mask": "valid", "test_mask": "test"}


@dataclass(frozen=True)
class Subgraph:
    ids: dict[str, list[str]]
    """For each label, its nodes' ids or names. A node's place here is its index."""
    nodes: dict[str, Arrays]
    edges: dict[EdgeType, Arrays]
    """Each has `edge_index` [2, edges], `edge_weight` and `source`, an index into SOURCES or -1."""
    classes: list[str]
    """The category of each value of `y`; -1 is none. The first 46 are in Fashionpedia's order."""

    def to_pyg(self) -> Any:
        """A `torch_geometric.data.HeteroData`. Each node type also has `ids`."""
        import torch

        from fgkg.outfits.models.geometric import HeteroData

        data = HeteroData()
        for label, names in self.ids.items():
            data[label].num_nodes, data[label].ids = len(names), names
        for kind, arrays in (*self.nodes.items(), *self.edges.items()):
            for name, values in arrays.items():
                data[kind][name] = torch.from_numpy(values)
        data.classes = self.classes
        return data

    def to_dgl(self) -> Any:
        """A `dgl.DGLGraph`, with the same types and tensors. DGL holds no strings: the ids are in `ids`."""
        import torch

        os.environ.setdefault("DGLBACKEND", "pytorch")  # or DGL writes a settings file in the home folder
        try:
            import dgl
        except ImportError as error:
            install = "uv pip install --no-deps --python-version 3.11 dgl==1.1.3"
            raise FgkgError(f"DGL cannot be imported ({error}); run: {install}") from error
        if not self.edges:
            raise InputError("DGL cannot hold a graph without edges")
        ends = {kind: tuple(torch.from_numpy(arrays["edge_index"])) for kind, arrays in self.edges.items()}
        graph = dgl.heterograph(ends, {label: len(names) for label, names in self.ids.items()})
        for view, tables in ((graph.nodes, self.nodes), (graph.edges, self.edges)):
            for kind, arrays in tables.items():
                for name in arrays.keys() - {"edge_index"}:
                    view[kind].data[name] = torch.from_numpy(arrays[name])
        return graph


def as_subgraph(found: list[Row]) -> Subgraph:
    by_label: dict[str, list[Row]] = defaultdict(list)
    for node in found:
        by_label[label_of(node["uid"])].append(node)
    index = {node["uid"]: at for nodes in by_label.values() for at, node in enumerate(nodes)}
    classes = [*CLASSES, *sorted({node["category"] for node in found} - {None, *CATEGORIES})]

    links: dict[EdgeType, list[tuple[int, int, float, int]]] = defaultdict(list)
    for node in found:
        for kind, end, weight, source in node["edges"]:
            if end in index:
                link = index[node["uid"]], index[end], weight, _source_index(source)
                links[label_of(node["uid"]), kind, label_of(end)].append(link)
    edges: dict[EdgeType, Arrays] = {}
    for edge_type, of_type in sorted(links.items()):
        starts, ends, weights, sources = zip(*sorted(of_type), strict=True)
        edges[edge_type] = {
            "edge_index": np.array([starts, ends], np.int64),
            "edge_weight": np.array(weights, np.float32),
            "source": np.array(sources, np.int64),
        }
    return Subgraph(
        ids={label: [id_of(node["uid"]) for node in nodes] for label, nodes in by_label.items()},
        nodes={label: _node_arrays(label, nodes, classes) for label, nodes in by_label.items()},
        edges=edges,
        classes=classes,
    )


def _node_arrays(label: str, nodes: list[Row], classes: list[str]) -> Arrays:
    arrays: Arrays = {
        name: np.array([node[name] for node in nodes], np.float32) for name in _NUMBERS.get(label, ())
    }
    vectors = [node["embedding"] for node in nodes]
    if (example := next((vector for vector in vectors if vector is not None), None)) is not None:
        blank = np.zeros_like(example)
        arrays["x"] = np.stack([blank if vector is None else vector for vector in vectors])
        arrays["has_x"] = np.array([vector is not None for vector in vectors])
    if label in ("Garment", "Part", "Product"):
        numbers = {name: number for number, name in enumerate(classes)}
        arrays["y"] = np.array([numbers.get(node["category"], -1) for node in nodes], np.int64)
    if label == "Outfit":
        splits = np.array([node["split"] or "train" for node in nodes])
        arrays |= {name: splits == split for name, split in _SPLITS.items()}
    if label in ITEM_LABELS and label != "Image":
        arrays["source"] = np.array([_source_index(node["source"]) for node in nodes], np.int64)
    return arrays


def _source_index(source: str | None) -> int:
    return SOURCES.index(source) if source in SOURCES else -1
