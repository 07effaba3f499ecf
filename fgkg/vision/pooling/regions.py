"""What the pooling network is told about each garment, from its mask and the photo's one encoder pass."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fgkg.vision.encoder.model import SIDE
from fgkg.vision.encoder.siglip import EARLY_DEPTHS, GRID, WIDTH

MASK_SIDE = SIDE // 2
COLOR_BINS = (6, 5, 5)
"""Along lightness, red to green, and yellow to blue."""
SUMMARY_SIZE = len(EARLY_DEPTHS) * WIDTH + math.prod(COLOR_BINS) + 7


class Regions(NamedTuple):
    coverage: Tensor
    """[garments, patches]: the share of each patch that the mask covers."""
    summary: Tensor
    """[garments, SUMMARY_SIZE]: the mean of the early tokens, the pixels' colours, and the mask's area."""


def square_masks(masks: Tensor) -> Tensor:
    """Masks from 0 to 1, squashed as their photo is: [garments, MASK_SIDE, MASK_SIDE].

    It averages four samples a cell, which is several times faster than averaging every pixel.
    """
    values = masks.view(torch.uint8) if masks.dtype == torch.bool else masks
    samples = functional.interpolate(values[None], (SIDE, SIDE), mode="nearest-exact")[0]
    rows = samples[:, ::2] + samples[:, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def describe_regions(pixels: Tensor, early_tokens: Tensor, masks: Tensor) -> Regions:
    """The regions of one photo, from the encoder's pixels and early tokens, and `square_masks`."""
    masks = masks + 1e-6  # An empty mask then stands for the whole photo.
    coverage = functional.avg_pool2d(masks, MASK_SIDE // GRID).flatten(1)
    texture = _weights(coverage) @ early_tokens
    colors = _colors(pixels[::2, ::2].flatten(0, 1), _weights(masks.flatten(1)))
    return Regions(coverage, torch.cat([texture, colors, coverage.mean(1, keepdim=True).log()], 1))


def _weights(shares: Tensor) -> Tensor:
    """Rows that sum to one. Squaring makes the rim, where skin and neighbours leak in, count for little."""
    return shares.square() / shares.square().sum(1, keepdim=True)


def _colors(rgb: Tensor, weights: Tensor) -> Tensor:
    """A histogram, mean and deviation. A shoe covers a patch or two, whose tokens blur its colour."""
    red, green, blue = rgb.float().unbind(1)
    # Faint tints decide between white, beige and pink, so they are magnified.
    tints = torch.stack([red - green, (red + green) / 2 - blue], 1)
    axes = torch.cat([(red + green + blue)[:, None] / 766, 0.5 + 0.5 * tints / (tints.abs() + 25)], 1)
    light, first, second = (
        (axis * bins).long() for axis, bins in zip(axes.unbind(1), COLOR_BINS, strict=True)
    )
    cells = (light * COLOR_BINS[1] + first) * COLOR_BINS[2] + second
    histogram = weights.new_zeros(len(weights), math.prod(COLOR_BINS)).index_add(1, cells, weights)
    mean = weights @ axes
    deviation = (weights @ axes.square() - mean.square()).clamp(min=0).sqrt()
    return torch.cat([histogram.sqrt(), mean, deviation], 1)
