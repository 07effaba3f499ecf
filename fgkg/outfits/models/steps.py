"""A network's two steps as modules on plain tensors, which run in PyTorch or are exported to ONNX."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fgkg.outfits.arrays import padded
from fgkg.outfits.graphs import MemberGraph, OutfitBatch
from fgkg.outfits.models.network import OutfitNetwork
from fgkg.outfits.models.tensors import Features, member_data
from fgkg.vision.runtime.compiling import export_onnx

Example = tuple[NDArray[Any], tuple[str | None, ...]]
"""An input, and the names of those of its first axes whose sizes vary."""


class Step(nn.Module):
    def __init__(self, network: OutfitNetwork) -> None:
        super().__init__()
        self.network = network

    def examples(self) -> list[Example]:
        raise NotImplementedError

    @torch.no_grad()
    def run(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        outputs = self(*(torch.as_tensor(array, device=self.network.device) for array in arrays))
        return [output.cpu().numpy() for output in outputs]

    def export(self, out: Path) -> None:
        examples = self.examples()
        sizes = {name: torch.export.Dim(name) for _, names in examples for name in names if name}
        shapes = [{axis: sizes[name] for axis, name in enumerate(names) if name} for _, names in examples]
        export_onnx(self, [torch.tensor(array) for array, _ in examples], shapes, out)


class Encode(Step):
    def forward(self, image: Tensor, text: Tensor, category: Tensor, tags: Tensor) -> tuple[Tensor, Tensor]:
        content = self.network.encode(Features(image, text, category, tags))
        return content, content.new_tensor(self.network.shortlist_weights())

    def examples(self) -> list[Example]:
        settings = self.network.settings
        image, text, tags = (
            np.ones((3, size), np.float32)
            for size in (settings.image_size, settings.text_size, len(settings.tags))
        )
        return [(array, ("items",)) for array in (image, text, np.zeros(3, np.int64), tags)]


class Score(Step):
    def forward(
        self,
        content: Tensor,
        category: Tensor,
        wears: Tensor,
        neighbours: Tensor,
        members: Tensor,
        node: Tensor,
        item: Tensor,
        outfit: Tensor,
        edge_index: Tensor,
        cell: Tensor,
        together: Tensor,
    ) -> tuple[Tensor, ...]:
        outfits = OutfitBatch(members, node, item, outfit, edge_index, cell, together)
        return tuple(self.network(member_data(content, category, wears, neighbours), outfits))

    def examples(self) -> list[Example]:
        graph = MemberGraph.alone(np.ones((7, self.network.width), np.float32), np.zeros(7, np.int64))
        places, nodes, edges = ("outfits", "longest"), ("nodes",), ("edges",)
        axes = places, places, nodes, nodes, (None, "edges"), edges, edges
        batch: tuple[NDArray[Any], ...] = graph.batch(padded([[0, 1, 2, 3], [1, 2, 3, 4], [4, 5, 6]]))
        members = graph.content, graph.category, graph.wears, graph.neighbours
        return [*((array, ("members",)) for array in members), *zip(batch, axes, strict=True)]


STEPS: dict[str, type[Step]] = {"encode": Encode, "score": Score}
