"""Writes one collection for another tool."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TextIO, get_args

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write
from fgkg.domain.filters import Filters
from fgkg.domain.scene import SceneGraph
from fgkg.export.coco import write_coco
from fgkg.export.nodes import passing_uids, read_nodes, uids_in
from fgkg.export.provenance import SOURCES, checked_sources, only_from
from fgkg.export.shops import write_google, write_shopify
from fgkg.export.subgraph import SUBGRAPH_FIELDS, Subgraph, as_subgraph
from fgkg.export.tags import Tagged, read_tag_rows, tagged, write_tags
from fgkg.graph.database import Database, Row
from fgkg.graph.querying import run_query
from fgkg.graph.scenes import id_pages, iter_scenes
from fgkg.pictures.notebook import ShownScene

ExportKind = Literal["tags", "shopify", "google", "coco", "scenes", "pyg", "dgl", "graphml"]
TaggedKind = Literal["products", "garments"]
Parameters = Mapping[str, Any] | None
_NO_FILTERS = Filters()
_GRAPHS = ("pyg", "dgl", "graphml")
_KINDS_THAT_TAKE = {
    "of": ("tags",),
    "sources": ("coco", "scenes", *_GRAPHS),
    "embeddings": ("scenes",),
    "query": _GRAPHS,
}


@dataclass(frozen=True)
class Exporter:
    database: Database
    collection: str

    def write(
        self,
        kind: ExportKind,
        out: AnyPath | TextIO,
        embeddings: bool,
        of: TaggedKind | None,
        sources: Collection[str],
        query: str | None,
        parameters: Parameters,
        timeout: float,
        filters: Filters = _NO_FILTERS,
    ) -> int:
        _check(kind, of=of, sources=sources, query=query, embeddings=embeddings)
        if self.database.revision(self.collection) is None:
            raise InputError(f"the collection {self.collection!r} is empty")

        def write_text(text: TextIO, folder: Path | None) -> int:
            if kind == "tags":
                return write_tags(self.tags(of, filters), text)
            if kind in ("shopify", "google"):
                if not self._has_products():
                    raise InputError(f"the collection {self.collection!r} has no products")
                rows = read_tag_rows(self.database, self.collection, "Product", filters)
                return write_shopify(rows, text) if kind == "shopify" else write_google(rows, text)
            scenes = self.scenes(embeddings, sources, filters)
            return write_coco(scenes, text, folder) if kind == "coco" else _write_scenes(scenes, text)

        if not isinstance(out, str | os.PathLike):
            if kind in _GRAPHS:
                raise InputError(f"a {kind} graph needs a file name (--out)")
            return write_text(out, None)
        path = Path(out).expanduser().resolve()
        with atomic_write(path) as draft:
            if kind == "graphml":
                from fgkg.export.graphml import GRAPHML_FIELDS, write_graphml

                nodes = self._nodes(query, parameters, sources, timeout, GRAPHML_FIELDS, filters)
                return write_graphml(nodes, draft)
            if kind in _GRAPHS:
                nodes = self._nodes(query, parameters, sources, timeout, SUBGRAPH_FIELDS, filters)
                return _save_tensors(as_subgraph(nodes), kind, draft, path)
            # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
            with draft.open("w", encoding="utf-8-sig" if kind == "tags" else "utf-8", newline="") as text:
                return write_text(text, path.parent)

    def tags(self, of: TaggedKind | None, filters: Filters = _NO_FILTERS) -> Iterator[Tagged]:
        if of not in (None, *get_args(TaggedKind)):
            raise InputError(f"tags are of products or garments, not {of!r}")
        of_products = of == "products" if of else self._has_products()
        rows = read_tag_rows(self.database, self.collection, "Product" if of_products else "Garment", filters)
        return map(tagged, rows)

    def scenes(
        self, embeddings: bool, sources: Collection[str], filters: Filters = _NO_FILTERS
    ) -> Iterator[SceneGraph]:
        kept = None if filters == _NO_FILTERS else passing_uids(self.database, self.collection, filters)
        found = iter_scenes(self.database, self.collection, embeddings=embeddings, among=kept)
        return map(ShownScene.of, only_from(found, sources) if sources else found)

    def subgraph(
        self, query: str | None, parameters: Parameters, sources: Collection[str], timeout: float
    ) -> Subgraph:
        return as_subgraph(self._nodes(query, parameters, sources, timeout, SUBGRAPH_FIELDS))

    def _nodes(
        self,
        query: str | None,
        parameters: Parameters,
        sources: Collection[str],
        timeout: float,
        fields: str,
        filters: Filters = _NO_FILTERS,
    ) -> list[Row]:
        given = {"collection": self.collection, **(parameters or {})}
        uids = None if query is None else uids_in(run_query(self.database, query, given, timeout=timeout))
        if filters != _NO_FILTERS:
            kept = passing_uids(self.database, self.collection, filters)
            uids = iter(kept if uids is None else kept.intersection(uids))
        return read_nodes(self.database, self.collection, uids, checked_sources(sources) or SOURCES, fields)

    def _has_products(self) -> bool:
        return any(id_pages(self.database, "Product", self.collection, 1))


def _check(kind: str, **options: object) -> None:
    if kind not in get_args(ExportKind):
        raise InputError(f"cannot export {kind!r}; the kinds are {', '.join(get_args(ExportKind))}")
    for name, given in options.items():
        if given and kind not in _KINDS_THAT_TAKE[name]:
            raise InputError(f"the option {name!r} does not apply to {kind}")


def _write_scenes(scenes: Iterable[SceneGraph], out: TextIO) -> int:
    count = 0
    for scene in scenes:
        out.write(scene.model_dump_json(exclude_none=True) + "\n")
        count += 1
    return count


def _save_tensors(subgraph: Subgraph, kind: str, draft: Path, path: Path) -> int:
    if kind == "pyg":
        from fgkg.export.pyg import save_hetero_data

        save_hetero_data(subgraph.to_pyg(), draft)
    else:
        graph = subgraph.to_dgl()
        import dgl

        dgl.save_graphs(str(draft), [graph])
        with atomic_write(path.with_name(f"{path.name}.json")) as names:
            names.write_text(json.dumps({"ids": subgraph.ids, "classes": subgraph.classes}), "utf-8")
    return sum(map(len, subgraph.ids.values()))
