"""Nodes and edges as GraphML, for Gephi and NetworkX."""

import re
from pathlib import Path

import networkx

from fgkg.export.nodes import id_of, label_of
from fgkg.graph.database import Row

# Vectors, masks and packed JSON are left out: they would be most of the file, and no graph tool reads them.
GRAPHML_FIELDS = """properties: [key IN keys(n)
  WHERE NOT key IN ['uid', 'collection', 'embedding', 'mask', 'doubts', 'uncorrected', 'picture_hash']
    AND NOT key ENDS WITH '_probabilities' AND NOT key STARTS WITH 'search_' AND NOT key STARTS WITH 'stated_'
  | [key, n[key]]]"""
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Gephi has columns of its own by these names.
_RENAMED = {"id": "fgkg_id", "source": "provenance", "x": "photo_x", "y": "photo_y", "size": "own_size"}


def write_graphml(nodes: list[Row], path: Path) -> int:
    """A node's id is `Label/id`. Its `label` is the name to show, and its `kind` is its label in Neo4j."""
    graph = networkx.MultiDiGraph()
    names = {node["uid"]: _cell(f"{label_of(node['uid'])}/{id_of(node['uid'])}") for node in nodes}
    for node in nodes:
        values = {_RENAMED.get(key, key): _cell(value) for key, value in node["properties"]}
        shown = (values.get(key) for key in ("title", "name", "category", "fgkg_id"))
        values |= {"kind": label_of(node["uid"]), "label": next(filter(None, shown), "")}
        graph.add_nodes_from([(names[node["uid"]], values)])
    edges = ((node["uid"], *edge) for node in nodes for edge in sorted(node["edges"], key=str))
    for number, (start, kind, end, weight, source) in enumerate(edges):
        if end in names:
            values = {"kind": kind, "weight": float(weight)} | ({"provenance": source} if source else {})
            graph.add_edge(names[start], names[end], key=number, **values)
    networkx.write_graphml(graph, path, infer_numeric_types=True)
    return len(graph)


def _cell(value: object) -> object:
    """GraphML holds numbers, booleans and text. A list's items are joined by `|`."""
    if isinstance(value, int | float):
        return value
    return _NOT_IN_XML.sub("", "|".join(map(str, value)) if isinstance(value, list) else str(value))
