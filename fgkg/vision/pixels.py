"""Pictures as tensors of RGB bytes, [height, width, 3], which stay on the device that reads them."""

from typing import Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from fgkg.vision.detector.detections import Floats

_ROUNDING = 1e-3
"""In pixels: more than float32's error in a share."""


def as_pixels(picture: Image.Image, device: str = "cpu") -> Tensor:
    return torch.from_numpy(np.array(picture)).to(device)


def size_of(pixels: Tensor) -> tuple[int, int]:
    """The width and the height."""
    return pixels.shape[1], pixels.shape[0]


def pixel_box(shares: Floats, size_wh: tuple[int, int]) -> tuple[int, int, int, int]:
    """The whole pixels that a box, in shares of a picture, touches. There is at least one."""
    size = np.array(size_wh)
    low = np.floor(shares[:2] * size + _ROUNDING).clip(0, size - 1)
    left, top, right, bottom = map(int, (*low, *np.ceil(shares[2:] * size - _ROUNDING).clip(low + 1, size)))
    return left, top, right, bottom


def cropped(pixels: Tensor, shares: Floats) -> Tensor:
    left, top, right, bottom = pixel_box(shares, size_of(pixels))
    return pixels[top:bottom, left:right]


def scaled(pixels: Tensor, size_wh: tuple[int, int], mode: Literal["bilinear", "bicubic"]) -> Tensor:
    """What Pillow's `resize` gives, several times sooner. Only a CPU has a kernel for bytes."""
    batch = pixels.permute(2, 0, 1)[None]
    if pixels.is_cpu:
        batch = functional.interpolate(batch, size_wh[::-1], mode=mode, antialias=True)
    else:
        batch = functional.interpolate(batch.float(), size_wh[::-1], mode=mode, antialias=True)
        batch = batch.round().clamp(0, 255).byte()
    return batch[0].permute(1, 2, 0).contiguous()
