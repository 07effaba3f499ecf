"""DINOv2-small (Oquab et al. 2023) on raw pixels of any size."""

import torch
from torch import Tensor, nn

from fgkg.vision.runtime.backbones import DINO, pretrained

PATCH = 14
WIDTH = 384
DEPTH = 12


def normalise(pixels: Tensor) -> Tensor:
    """RGB bytes [batch, height, width, 3] to ImageNet's scale, [batch, 3, height, width]."""
    mean, deviation = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], device=pixels.device)
    return torch.permute((pixels.float() - mean) / deviation, (0, 3, 1, 2))


class Dino(nn.Module):
    """Pixels to the joined maps after the blocks in `taps`, [batch, 384 * len(taps), rows, columns]."""

    def __init__(self, taps: tuple[int, ...] = (DEPTH,), drop_rate: float = 0.0) -> None:
        from torchvision.ops import StochasticDepth

        super().__init__()
        model = pretrained("Dinov2Model", DINO)
        self.taps, self.embeddings, self.norm = taps, model.embeddings, model.layernorm
        self.blocks = model.encoder.layer[: max(taps)]
        for index, block in enumerate(self.blocks):
            block.drop_path = StochasticDepth(drop_rate * index / (DEPTH - 1), "row")

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        tokens, maps = self.embeddings(normalise(pixels)), []
        grid = (pixels.shape[1] // PATCH, pixels.shape[2] // PATCH)
        for depth, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if depth in self.taps:
                maps.append(self.norm(tokens[:, 1:]).mT.unflatten(2, grid))
        return (torch.cat(maps, 1),)
