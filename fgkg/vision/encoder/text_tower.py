"""SigLIP 2's text tower (Tschannen et al. 2025), from its tokens' vectors on."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.vision.runtime.backbones import SIGLIP, pretrained
from fgkg.vision.runtime.compiling import export_onnx


class TextTower(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        model = pretrained("SiglipTextModel", SIGLIP)
        tower = getattr(model, "text_model", model)
        self.positions, self.layers = tower.embeddings.position_embedding.weight, tower.encoder.layers
        self.norm, self.head = tower.final_layer_norm, tower.head

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = tokens + self.positions
        for layer in self.layers:
            hidden = layer(hidden, attention_mask=None)
        return functional.normalize(self.head(self.norm(hidden[:, -1])), dim=1)


def export_text_tower(length: int, out: Path) -> None:
    tower = TextTower()
    example = torch.zeros(2, length, tower.positions.shape[1])
    export_onnx(tower, [example], [{0: torch.export.Dim("sentences")}], out)
