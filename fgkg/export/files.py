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
from fgkg.domain.scene import SceneGraph
from fgkg.export.coco import write_coco
from fgkg.export.provenance import SOURCES, checked_sources, only_from
from fgkg.export.subgraph import Subgraph, read_subgraph, uids_in
from fgkg.export.tags import Tagged, read_tags, write_tags
from fgkg.graph.database import Database
from fgkg.graph.querying import run_query
from fgkg.graph.scenes import id_pages, iter_scenes
from fgkg.pictures.notebook import ShownScene

ExportKind = Literal["tags", "coco", "scenes", "pyg", "dgl"]
TaggedKind = Literal["products", "garments"]
Parameters = Mapping[str, Any] | None
_OPTIONS: dict[ExportKind, set[str]] = {
    "tags": {"of"},
    "coco": {"sources"},
    "scenes": {"sources", "embeddings"},
    "pyg": {"sources", "query"},
    "dgl": {"sources", "query"},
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
    ) -> int:
        if kind not in _OPTIONS:
            raise InputError(f"cannot export {kind!r}; the kinds are {', '.join(_OPTIONS)}")
        for name, given in {"of": of, "sources": sources, "query": query, "embeddings": embeddings}.items():
            if given and name not in _OPTIONS[kind]:
                raise InputError(f"the option {name!r} does not apply to {kind}")
        if self.database.revision(self.collection) is None:
            raise InputError(f"the collection {self.collection!r} is empty")

        def write_text(text: TextIO, folder: Path | None) -> int:
            if kind == "tags":
                return write_tags(self.tags(of), text)
            scenes = self.scenes(embeddings, sources)
            return write_coco(scenes, text, folder) if kind == "coco" else _write_scenes(scenes, text)

        is_graph = kind in ("pyg", "dgl")
        if not isinstance(out, str | os.PathLike):
            if is_graph:
                raise InputError(f"a {kind} graph needs a file name (--out)")
            return write_text(out, None)
        path = Path(out).expanduser().resolve()
        with atomic_write(path) as draft:
            if is_graph:
                return _save_graph(self.subgraph(query, parameters, sources, timeout), kind, draft, path)
            # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
            with draft.open("w", encoding="utf-8-sig" if kind == "tags" else "utf-8", newline="") as text:
                return write_text(text, path.parent)

    def tags(self, of: TaggedKind | None) -> Iterator[Tagged]:
        if of not in (None, *get_args(TaggedKind)):
            raise InputError(f"tags are of products or garments, not {of!r}")
        of_products = of == "products" if of else any(id_pages(self.database, "Product", self.collection, 1))
        return read_tags(self.database, self.collection, "Product" if of_products else "Garment")

    def scenes(self, embeddings: bool, sources: Collection[str]) -> Iterator[SceneGraph]:
        found = iter_scenes(self.database, self.collection, embeddings=embeddings)
        return map(ShownScene.of, only_from(found, sources) if sources else found)

    def subgraph(
        self,
        query: str | None,
        parameters: Parameters,
        sources: Collection[str],
        timeout: float,
    ) -> Subgraph:
        given = {"collection": self.collection, **(parameters or {})}
        uids = None if query is None else uids_in(run_query(self.database, query, given, timeout=timeout))
        return read_subgraph(self.database, self.collection, uids, checked_sources(sources) or SOURCES)


def _write_scenes(scenes: Iterable[SceneGraph], out: TextIO) -> int:
    count = 0
    for scene in scenes:
        out.write(scene.model_dump_json(exclude_none=True) + "\n")
        count += 1
    return count


def _save_graph(subgraph: Subgraph, kind: str, draft: Path, path: Path) -> int:
    if kind == "pyg":
        import torch

        torch.save(subgraph.to_pyg(), draft)
    else:
        graph = subgraph.to_dgl()
        import dgl

        dgl.save_graphs(str(draft), [graph])
        names = {"ids": subgraph.ids, "classes": subgraph.classes}
        path.with_name(f"{path.name}.json").write_text(json.dumps(names), "utf-8")
    return sum(map(len, subgraph.ids.values()))
