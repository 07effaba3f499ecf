"""Calibrates the image encoder for int8."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import save_file

from fgkg.vision.compiling import calibrate
from fgkg.vision.encoder import build_image_network, square_pixels

FRAGILE_LAYERS = (".0.mlp.fc2", ".11.mlp.fc2")
"""In int8, each of these alone moves some vectors further than all the other layers together."""


def calibrate_encoder(pictures: Sequence[Image.Image], out: Path) -> None:
    """A dozen varied pictures are enough."""
    batches = (torch.tensor(square_pixels(picture))[None] for picture in pictures)
    calibration = calibrate(build_image_network().eval(), batches, within="tower.encoder")
    save_file({key: value for key, value in calibration.items() if not key.endswith(FRAGILE_LAYERS)}, out)
