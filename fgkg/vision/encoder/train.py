"""Calibrates the image encoder for int8."""

from collections.abc import Sequence
from pathlib import Path

from fgkg.domain.arguments import AnyPath
from fgkg.readers.photos import load_photo
from fgkg.vision.encoder.model import build_image_network, square_pixels
from fgkg.vision.runtime.compiling import calibrate
from fgkg.weights.files import new_weights_path, write_weights

FRAGILE_LAYERS = (".0.mlp.fc2", ".11.mlp.fc2")
"""In int8, each of these alone moves some vectors further than all the other layers together."""


def calibrate_encoder(photos: Sequence[AnyPath], out: Path) -> Path:
    """Writes the encoder's int8 calibration to `out`. A dozen varied photos are enough."""
    pixels = (square_pixels(load_photo(photo).picture) for photo in photos)
    out, calibration = new_weights_path(out), calibrate(build_image_network(), pixels, "tower.encoder")
    kept = {key: value for key, value in calibration.items() if not key.endswith(FRAGILE_LAYERS)}
    write_weights(out, "encoder", kept, {})
    return out
