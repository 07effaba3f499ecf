"""DINOv2-small (Oquab et al. 2023) on raw pixels of any size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.vision.runtime.backbones import DINO, pretrained

PATCH = 14
WIDTH = 384
DEPTH = 12
TRAINED_GRID = 37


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
        grid = (pixels.shape[1] // PATCH, pixels.shape[2] // PATCH)
        tokens, maps = self._embedded(pixels, grid), []
        for depth, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if depth in self.taps:
                maps.append(self.norm(tokens[:, 1:]).mT.unflatten(2, grid))
        return (torch.cat(maps, 1),)

    def _embedded(self, pixels: Tensor, grid: tuple[int, int]) -> Tensor:
        """What `self.embeddings` gives. Its bicubic resize would take a seventh of a pass in ONNX Runtime."""
        first, positions = self.embeddings.position_embeddings[0].split([1, TRAINED_GRID**2])
        identity = torch.eye(TRAINED_GRID, device=pixels.device)[None, None]
        down, across = (
            functional.interpolate(identity, (side, TRAINED_GRID), mode="bicubic")[0, 0] for side in grid
        )
        positions = across @ (down @ positions.reshape(TRAINED_GRID, -1)).unflatten(1, (TRAINED_GRID, WIDTH))
        patches = self.embeddings.patch_embeddings(normalise(pixels)) + positions.flatten(0, 1)
        return torch.cat([(self.embeddings.cls_token + first).expand(len(pixels), -1, -1), patches], 1)
