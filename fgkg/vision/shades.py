"""Groups garments' pixels into shades in CIELAB, for all of a photo's garments at once."""

import torch
from torch import Tensor

from fgkg.vision.colors import Shade
from fgkg.vision.painting import mask_boxes

SAMPLED_PIXELS = 250
SHADE_RADIUS = 15.0
AXIS_WEIGHTS = (0.55, 1, 1)
"""Folds change a fabric's lightness much more than its hue."""
MAX_SHADES = 6
_TRIED_PIXELS = 1500
_STEPS = (0.7548776662, 0.5698402910)
"""Those of the R2 sequence, which spreads points evenly without falling into step with stripes."""
_CORNERS = ((0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
_RGB_TO_XYZ = ((0.433953, 0.376219, 0.189828), (0.212671, 0.71516, 0.072169), (0.017758, 0.109477, 0.872765))
"""Relative to sRGB's white."""


def find_shades(pixels: Tensor, masks: Tensor) -> list[list[Shade]]:
    """Each mask's densest clusters, largest first. The masks cover the picture, at any resolution."""
    return [
        sorted((Shade(row[:3], float(row[3])) for row in table if row[3]), key=lambda shade: -shade.share)
        for table in shade_tables(pixels, masks).cpu().numpy()
    ]


def shade_tables(pixels: Tensor, masks: Tensor) -> Tensor:
    """[garments, MAX_SHADES, 4]: each shade's colour and share. A share of 0 is no shade."""
    rgb, free = _samples(pixels, masks)
    lab, counts = as_lab(rgb), free.sum(1, keepdim=True)
    points = lab * lab.new_tensor(AXIS_WEIGHTS) / SHADE_RADIUS
    closeness = torch.cdist(points, points).neg_().add_(1).relu_()
    garments, clusters = torch.arange(len(masks), device=masks.device), []
    for _ in range(MAX_SHADES):
        densest = ((free[:, None].float() @ closeness)[:, 0] * free).argmax(1)
        is_left = free.sum(1, keepdim=True) > 0.03 * counts
        clusters.append(free & (closeness[garments, densest] > 0) & is_left)
        free = free & ~clusters[-1]
    members = torch.stack(clusters, 1)
    medians = torch.where(members[:, :, None], lab.mT[:, None], torch.nan).nanmedian(3).values
    return torch.cat([medians, (members.sum(2) / counts)[..., None]], 2)


def _samples(pixels: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """Pixels from each mask's box, [garments, SAMPLED_PIXELS, 3], and which of them are the garment's."""
    boxes, device = mask_boxes(masks).float(), masks.device
    sides, size = boxes[:, 2:] - boxes[:, :2], boxes.new_tensor(masks.shape[:0:-1])
    spread = torch.arange(_TRIED_PIXELS, device=device)[:, None] * boxes.new_tensor(_STEPS) % 1
    points = boxes[:, None, :2] + spread * sides[:, None]
    # The rim is where skin and background leak in.
    rims = (0.015 * sides.amin(1)).ceil()[:, None, None] * boxes.new_tensor(_CORNERS)
    x, y = (points[:, None] + rims[:, :, None]).clamp(0 * size, size - 1).long().unbind(3)
    around = masks.flatten(1).gather(1, (y * masks.shape[2] + x).flatten(1)).view_as(x)
    inside, core = around[:, 0], around.all(1)
    usable = torch.where(core.sum(1, keepdim=True) > 0.2 * inside.sum(1, keepdim=True), core, inside)
    usable |= ~usable.any(1, keepdim=True)
    ranks = torch.arange(1, SAMPLED_PIXELS + 1, device=device).repeat(len(masks), 1)
    chosen = torch.searchsorted(usable.cumsum(1), ranks)
    shares = points.gather(1, chosen.clamp(max=_TRIED_PIXELS - 1)[..., None].expand(-1, -1, 2)) / size
    extent = boxes.new_tensor(pixels.shape[1::-1])
    x, y = (shares * extent).minimum(extent - 1).long().unbind(2)
    return pixels[y, x], chosen < _TRIED_PIXELS


def as_lab(rgb: Tensor) -> Tensor:
    """From sRGB bytes, [..., 3]."""
    coded = rgb.float() / 255
    linear = torch.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92)
    xyz = linear @ linear.new_tensor(_RGB_TO_XYZ).T
    x, y, z = torch.where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 16 / 116).unbind(-1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)
