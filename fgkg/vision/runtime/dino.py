"""DINOv2-small (Oquab et al. 2023) on raw pixels of any size.

Not `transformers`' Dinov2Model: fgkg's weight files store changes, adapters and int8 ranges under these
module names, with the attention's three projections fused, and that library's names vary by release.
"""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from fgkg.vision.runtime.backbones import DINO, model_folder

PATCH = 14
WIDTH = 384
DEPTH = 12
HEADS = 6


class Block(nn.Module):
    def __init__(self, drop_rate: float) -> None:
        super().__init__()
        self.drop_rate = drop_rate
        self.norm1 = nn.LayerNorm(WIDTH, eps=1e-6)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.project = nn.Linear(WIDTH, WIDTH)
        self.gain1 = nn.Parameter(torch.ones(WIDTH))
        self.norm2 = nn.LayerNorm(WIDTH, eps=1e-6)
        self.fc1 = nn.Linear(WIDTH, 4 * WIDTH)
        self.fc2 = nn.Linear(4 * WIDTH, WIDTH)
        self.gain2 = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = self._add(x, self.project(attended), self.gain1)
        return self._add(x, self.fc2(functional.gelu(self.fc1(self.norm2(x)))), self.gain2)

    def _add(self, x: Tensor, branch: Tensor, gain: Tensor) -> Tensor:
        if self.training:
            gain = gain * functional.dropout(x.new_ones(len(x), 1, 1), self.drop_rate)  # Stochastic depth.
        return torch.addcmul(x, branch, gain)


def normalise(pixels: Tensor) -> Tensor:
    """RGB bytes [batch, height, width, 3] to ImageNet's scale, [batch, 3, height, width]."""
    mean, deviation = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], device=pixels.device)
    return torch.permute((pixels.float() - mean) / deviation, (0, 3, 1, 2))


class Dino(nn.Module):
    """Normalised images to the maps [batch, 384, rows, columns] after every third block."""

    def __init__(self, drop_rate: float = 0.0) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.positions = nn.Buffer(torch.zeros(1, WIDTH, 37, 37))
        self.class_token = nn.Buffer(torch.zeros(1, 1, WIDTH))
        self.blocks = nn.ModuleList(Block(drop_rate * index / (DEPTH - 1)) for index in range(DEPTH))
        self.norm = nn.LayerNorm(WIDTH, eps=1e-6)

    def forward(self, images: Tensor) -> list[Tensor]:
        patches = self.patches(images)
        grid = patches.shape[2:]
        patches = patches + functional.interpolate(self.positions, grid, mode="bicubic")
        x = torch.cat([self.class_token.expand(patches.shape[0], -1, -1), patches.flatten(2).mT], 1)
        maps = []
        for depth, block in enumerate(self.blocks, 1):
            x = block(x)
            if depth % 3 == 0:
                maps.append(self.norm(x[:, 1:]).mT.unflatten(2, grid))
        return maps


def pretrained_state(prefix: str = "") -> dict[str, Tensor]:
    """The published weights, as a state of `Dino`."""
    saved = load_file(model_folder(DINO) / "model.safetensors")
    positions = saved["embeddings.position_embeddings"]
    state = {
        "positions": positions[:, 1:].mT.reshape(1, WIDTH, 37, 37),
        "class_token": saved["embeddings.cls_token"] + positions[:, :1],
    }
    renamed = {"patches": "embeddings.patch_embeddings.projection", "norm": "layernorm"}
    for index in range(DEPTH):
        ours, theirs = f"blocks.{index}", f"encoder.layer.{index}"
        renamed[f"{ours}.project"] = f"{theirs}.attention.output.dense"
        for half in "12":
            renamed[f"{ours}.norm{half}"] = f"{theirs}.norm{half}"
            renamed[f"{ours}.fc{half}"] = f"{theirs}.mlp.fc{half}"
            state[f"{ours}.gain{half}"] = saved[f"{theirs}.layer_scale{half}.lambda1"]
        for kind in ("weight", "bias"):
            parts = [f"{theirs}.attention.attention.{part}.{kind}" for part in ("query", "key", "value")]
            state[f"{ours}.qkv.{kind}"] = torch.cat([saved[part] for part in parts])
    for ours, theirs in renamed.items():
        state |= {f"{ours}.{kind}": saved[f"{theirs}.{kind}"] for kind in ("weight", "bias")}
    return {prefix + name: tensor for name, tensor in state.items()}
