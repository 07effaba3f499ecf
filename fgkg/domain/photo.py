"""A decoded photo, as the readers hand it to vision."""

from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True)
class Photo:
    id: str
    """The SHA-256 of its file."""
    path: str
    width: int
    height: int
    """Of the upright photo at full size: the frame of every box and mask."""
    picture: Image.Image
    """Upright, 8-bit sRGB, on white where it was transparent. May be a scaled-down copy."""
    taken: str | None = None
    """When, by the camera's clock, in ISO 8601."""
