"""Writes one collection for another tool."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TextIO, get_args

from fgkg.domain.arguments import AnyPath
from fgkg.domain.errors import InputError
from fgkg.domain.files import atomic_write
from fgkg.domain.scene import SceneGraph
from fgkg.export.coco import write_coco
from fgkg.export.provenance import SOURCES, checked_sources, only_from
from fgkg.export.reads import tagged_items
from fgkg.export.subgraph import Subgraph, read_subgraph, uids_in
from fgkg.export.tags import Tagged, write_tags
from fgkg.graph.database import Database
from fgkg.graph.querying import run_query
from fgkg.graph.scenes import iter_scenes
from fgkg.pictures.notebook import ShownScene

ExportKind = Literal["tags", "coco", "scenes", "pyg", "dgl"]
TaggedKind = Literal["products", "garments"]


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
        parameters: Mapping[str, Any] | None,
        timeout: float,
    ) -> int:
        if kind not in get_args(ExportKind):
            raise InputError(f"cannot export {kind!r}; the kinds are {', '.join(get_args(ExportKind))}")
        is_graph = kind in ("pyg", "dgl")
        for name, given, applies in (
            ("of", of, kind == "tags"),
            ("sources", sources, kind != "tags"),
            ("query", query, is_graph),
        ):
            if given and not applies:
                raise InputError(f"{name} does not apply to {kind}")
        if self.database.revision(self.collection) is None:
            raise InputError(f"the collection {self.collection!r} is empty")

        def write_text(text: TextIO, folder: Path | None) -> int:
            if kind == "tags":
                return write_tags(self.tags(of), text)
            scenes = self.scenes(embeddings and kind == "scenes", sources)
            return write_coco(scenes, text, folder) if kind == "coco" else _write_scenes(scenes, text)

        if not isinstance(out, str | os.PathLike):
            if is_graph:
                raise InputError(f"a {kind} graph needs a file name")
            return write_text(out, None)
        path = Path(out).expanduser().resolve()
        with atomic_write(path) as partial:
            if is_graph:
                return _save_graph(self.subgraph(query, parameters, sources, timeout), kind, partial, path)
            # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
            with partial.open("w", encoding="utf-8-sig" if kind == "tags" else "utf-8", newline="") as text:
                return write_text(text, path.parent)

    def tags(self, of: TaggedKind | None) -> Iterator[Tagged]:
        if of not in (None, *get_args(TaggedKind)):
            raise InputError(f"tags are of products or garments, not {of!r}")
        found = tagged_items(self.database, self.collection, "Garment" if of == "garments" else "Product")
        if of is None:
            first = next(found, None)
            found = (
                chain([first], found) if first else tagged_items(self.database, self.collection, "Garment")
            )
        return map(Tagged.of, found)

    def scenes(self, embeddings: bool, sources: Collection[str]) -> Iterator[SceneGraph]:
        found = iter_scenes(self.database, self.collection, embeddings=embeddings)
        return map(ShownScene.of, only_from(found, sources) if sources else found)

    def subgraph(
        self,
        query: str | None,
        parameters: Mapping[str, Any] | None,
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


def _save_graph(subgraph: Subgraph, kind: str, partial: Path, path: Path) -> int:
    if kind == "pyg":
        import torch

        torch.save(subgraph.to_pyg(), partial)
    else:
        graph = subgraph.to_dgl()
        import dgl

        dgl.save_graphs(str(partial), [graph])
        names = {"ids": subgraph.ids, "classes": subgraph.classes}
        path.with_name(f"{path.name}.json").write_text(json.dumps(names), "utf-8")
    return sum(map(len, subgraph.ids.values()))
