"""MDDNet (Image and Vision Computing, 2020): Multi-Depth Dilated blocks on a pretrained backbone."""

from collections import OrderedDict
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from fgkg.domain.landmarks import LANDMARKS
from fgkg.vision.runtime.dino import WIDTH, Dino
from fgkg.weights.files import read_weights, unpack_into

Blocks = Literal["mdd", "plain"]

TAPS = (6, 9)
"""The backbone's blocks whose maps are read. The last three cost time and help little with position."""

HEATMAP_SIDE = 48
CHANNELS = 64
BRANCH_CHANNELS = 24
BRANCH_RATES: dict[Blocks, list[tuple[int, ...]]] = {
    "mdd": [(2,), (2, 3), (2, 3, 5)],
    # The control: about as many weights, in one branch with no dilation.
    "plain": [(1,) * 7],
}
ADAPTER = "adapter."
"""The prefix, in a weight file, of the two low-rank factors of an adapted backbone layer's change."""


def convolution(inputs: int, outputs: int, size: int = 3, rate: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, padding=rate * (size // 2), dilation=rate, bias=False)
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
    """Pixels to the logits of one heatmap per landmark, [batch, 8, HEATMAP_SIDE, HEATMAP_SIDE]."""

    def __init__(self, blocks: Blocks = "mdd", drop_rate: float = 0.0) -> None:
        super().__init__()
        self.backbone = nn.Sequential(OrderedDict(dino=Dino(TAPS, drop_rate)))
        self.head = nn.Sequential(
            convolution(len(TAPS) * WIDTH, CHANNELS, size=1),
            nn.Dropout2d(0.05),
            *(MultiDepthDilated(BRANCH_RATES[blocks]) for _ in range(3)),
            nn.Conv2d(CHANNELS, 3 * 3 * len(LANDMARKS), 3, padding=1),
            nn.PixelShuffle(3),
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (self.head(*self.backbone(pixels)),)


def load_mddnet(path: Path) -> MddNet:
    tensors, settings = read_weights(path, "landmarks")
    network = MddNet(settings["blocks"])
    unpack_into(network, tensors, network.backbone.state_dict(prefix="backbone."), path)
    for name, layer in network.backbone.named_modules():
        if isinstance(layer, nn.Linear) and f"{ADAPTER}{name}.up" in tensors:
            up, down = (tensors[f"{ADAPTER}{name}.{factor}"].float() for factor in ("up", "down"))
            layer.weight.data += up @ down
    return network.eval()
