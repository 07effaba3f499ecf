"""MDDNet (Image and Vision Computing, 2020): Multi-Depth Dilated blocks on a pretrained backbone."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.domain.landmarks import LANDMARKS
from fgkg.vision.dino import PATCH, WIDTH, Dino, normalise, pretrained_state
from fgkg.vision.weight_files import read_weights, unpack_into

Blocks = Literal["mdd", "plain"]

CHANNELS = 128
BRANCH_CHANNELS = 48
BRANCH_RATES: dict[Blocks, list[tuple[int, ...]]] = {
    "mdd": [(2,), (2, 3), (2, 3, 5)],
    # The control: about as many weights, in one branch with no dilation.
    "plain": [(1,) * 7],
}
ADAPTER = "adapter."
"""The prefix, in a weight file, of the two low-rank factors of each backbone layer's change."""


def convolution(inputs: int, outputs: int, size: int = 3, rate: int = 1, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, rate * (size // 2) * (stride == 1), rate, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class MultiDepthDilated(nn.Module):
    """x + fuse(branch_1(x), ..., branch_n(x)), where each branch chains one 3x3 convolution per rate."""

    def __init__(self, branch_rates: list[tuple[int, ...]]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                convolution(CHANNELS, BRANCH_CHANNELS, size=1),
                *(convolution(BRANCH_CHANNELS, BRANCH_CHANNELS, rate=rate) for rate in rates),
            )
            for rates in branch_rates
        )
        self.fuse = nn.Conv2d(BRANCH_CHANNELS * len(branch_rates), CHANNELS, 1)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.fuse(torch.cat([branch(x) for branch in self.branches], 1)))


class MddNet(nn.Module):
    """Pixels [batch, 224, 224, 3] to the logits of one heatmap per landmark, [batch, 8, 64, 64]."""

    def __init__(self, blocks: Blocks = "mdd", drop_rate: float = 0.0) -> None:
        super().__init__()
        self.backbone = Dino(drop_rate)
        self.spread = nn.Sequential(convolution(4 * WIDTH, 4 * CHANNELS, size=1), nn.PixelShuffle(2))
        # The backbone's patches are too coarse to show where a hem ends.
        self.detail = nn.Sequential(
            convolution(3, 48, PATCH // 2, stride=PATCH // 2), convolution(48, CHANNELS)
        )
        self.blocks = nn.Sequential(*(MultiDepthDilated(BRANCH_RATES[blocks]) for _ in range(3)))
        self.heatmaps = nn.Sequential(
            nn.Conv2d(CHANNELS, 4 * len(LANDMARKS), 3, padding=1), nn.PixelShuffle(2)
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        images = normalise(pixels)
        features = self.detail(images) + self.spread(torch.cat(self.backbone(images), 1))
        return (self.heatmaps(self.blocks(features)),)


def load_mddnet(path: Path) -> MddNet:
    tensors, settings = read_weights(path, "landmarks")
    network = MddNet(settings["blocks"])
    unpack_into(network, tensors, pretrained_state("backbone."), path)
    for name, layer in network.backbone.named_modules():
        if isinstance(layer, nn.Linear):
            layer.weight.data += (
                tensors[f"{ADAPTER}{name}.up"].float() @ tensors[f"{ADAPTER}{name}.down"].float()
            )
    return network.eval()
