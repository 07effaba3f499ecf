"""The graph for other tools."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TextIO, get_args

from fgkg.api.graph import GraphVerbs
from fgkg.domain.errors import InputError

if TYPE_CHECKING:
    from fgkg.domain.scene import SceneGraph
    from fgkg.export.subgraph import Subgraph
    from fgkg.export.tags import Tagged

ExportKind = Literal["tags", "coco", "scenes", "pyg", "dgl"]
TaggedKind = Literal["products", "garments"]


class ExportVerbs(GraphVerbs):
    def export(
        self, kind: ExportKind, out: str | os.PathLike[str] | TextIO, embeddings: bool = False, **choice: Any
    ) -> int:
        """Writes a file, whole or not at all, and gives the number of rows, photos or nodes in it.

        `choice` is passed to `tags` for tags, to `scenes` for coco and scenes, and else to `subgraph`.
        """
        if kind not in get_args(ExportKind):
            raise InputError(f"cannot export {kind!r}; the kinds are {', '.join(get_args(ExportKind))}")
        if self.database.revision(self.collection) is None:
            raise InputError(f"the collection {self.collection!r} is empty")
        if not isinstance(out, str | os.PathLike):
            if kind in ("pyg", "dgl"):
                raise InputError(f"a {kind} graph needs a file name")
            return self._write_text(kind, out, None, embeddings, choice)
        path = Path(out).expanduser().resolve()
        with _replacing(path) as partial:
            if kind in ("pyg", "dgl"):
                return _save_graph(self.subgraph(**choice), kind, partial, path)
            # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
            with partial.open("w", encoding="utf-8-sig" if kind == "tags" else "utf-8", newline="") as text:
                return self._write_text(kind, text, path.parent, embeddings, choice)

    def tags(self, of: TaggedKind | None = None) -> Iterator["Tagged"]:
        """By default of the products, or of the garments if the collection has no products."""
        from fgkg.export.tags import Tagged
        from fgkg.graph.exporting import tagged_items

        if of not in (None, *get_args(TaggedKind)):
            raise InputError(f"tags are of products or garments, not {of!r}")
        found = tagged_items(self.database, self.collection, "Garment" if of == "garments" else "Product")
        if of is None:
            first = next(found, None)
            found = (
                chain([first], found) if first else tagged_items(self.database, self.collection, "Garment")
            )
        return map(Tagged.of, found)

    def scenes(self, embeddings: bool = False, sources: Collection[str] = ()) -> Iterator["SceneGraph"]:
        """Every photo's scene graph, in bounded memory. `sources` keeps only those facts: see `subgraph`."""
        from fgkg.export.notebook import ShownScene
        from fgkg.export.provenance import only_from
        from fgkg.graph.scene_reader import iter_scenes

        found = iter_scenes(self.database, self.collection, embeddings=embeddings)
        return map(ShownScene.of, only_from(found, sources) if sources else found)

    def subgraph(
        self,
        query: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        sources: Collection[str] = (),
        timeout: float = 600,
    ) -> "Subgraph":
        """The nodes that a query returns and all edges between them; by default the whole collection.

        Call `.to_pyg()` or `.to_dgl()` on it. `sources`, such as `["annotated", "edited"]`, keeps only the
        nodes and edges that came from those.
        """
        from fgkg.export.provenance import SOURCES, checked_sources
        from fgkg.export.subgraph import read_subgraph, uids_in

        uids = None if query is None else uids_in(self.query(query, parameters, timeout=timeout))
        return read_subgraph(self.database, self.collection, uids, checked_sources(sources) or SOURCES)

    def _write_text(
        self, kind: str, out: TextIO, folder: Path | None, embeddings: bool, choice: dict[str, Any]
    ) -> int:
        from fgkg.export.coco import write_coco
        from fgkg.export.tags import write_tags

        if kind == "tags":
            return write_tags(self.tags(**choice), out)
        if kind == "coco":
            return write_coco(self.scenes(**choice), out, folder)
        count = 0
        for scene in self.scenes(embeddings, **choice):
            out.write(scene.model_dump_json(exclude_none=True) + "\n")
            count += 1
        return count


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A failed export leaves the last good one in place."""
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a regular file")
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _save_graph(subgraph: "Subgraph", kind: str, partial: Path, path: Path) -> int:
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
