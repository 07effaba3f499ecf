"""Training pictures for the pooling network: studio photos, recomposed to resemble street and home photos.

Each piece is a person or a product cut from its backdrop, and knows the product shot that it shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fgkg.vision.masks import Mask

Bytes = NDArray[np.uint8]
CANVAS_AREA = 400 * 400


class Piece(NamedTuple):
    pixels: Bytes
    opacity: Bytes
    garment: Bytes
    """The mask of the product, from 0 to 255."""
    category: str
    product: int
    """Its pair's number from 0, or a catalogue product's from -1 down."""
    shop: int
    """0 for the pairs, else its catalogue's number from 1."""
    target: NDArray[np.float32]
    """The vector of its product shot."""


@dataclass
class Collage:
    pixels: Bytes
    random: np.random.Generator
    pieces: list[Piece] = field(default_factory=list)
    masks: list[NDArray[np.float32]] = field(default_factory=list)
    """What still shows of each piece's garment."""
    areas: list[float] = field(default_factory=list)
    """Of each mask before later pieces covered it."""

    def paste(self, piece: Piece, centre: tuple[float, float], extent: float, degrees: float) -> None:
        """Adds a piece on top. `centre` is in shares of the canvas, `extent` is its longer side in pixels."""
        height, width = self.pixels.shape[:2]
        layers = np.dstack([piece.pixels, piece.opacity, piece.garment])
        if self.random.random() < 0.5:
            layers = layers[:, ::-1]
        scale = extent / max(layers.shape[:2])
        stretch = self.random.uniform(0.9, 1.1)
        size = (max(2, round(layers.shape[1] * scale * stretch)), max(2, round(layers.shape[0] * scale)))
        move = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 1)
        move[:, 2] += (centre[0] * width - size[0] / 2, centre[1] * height - size[1] / 2)
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC

        def moved(part: Bytes, border: int) -> Bytes:
            resized = cv2.resize(np.ascontiguousarray(part), size, interpolation=interpolation)
            return np.asarray(cv2.warpAffine(resized, move, (width, height), borderMode=border))

        pixels, shapes = (
            moved(layers[..., :3], cv2.BORDER_REPLICATE),
            moved(layers[..., 3:], cv2.BORDER_CONSTANT),
        )
        opacity, garment = cv2.split(shapes.astype(np.float32) / 255)
        self.pixels = cv2.blendLinear(pixels, self.pixels, opacity, 1 - opacity)
        self.masks = [*(mask * (1 - opacity) for mask in self.masks), garment]
        self.pieces.append(piece)
        self.areas.append(float(garment.sum()))

    def relight(self) -> None:
        """Makes the light uneven, dimmer and tinted, as it is outside a studio."""
        random = self.random
        shade = random.normal(1, 0.08, (4, 3, 1)) * random.normal(1, 0.025, 3) * random.uniform(0.8, 1.1)
        light = cv2.resize(shade.astype(np.float32), self.pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        curve = (np.linspace(0, 1, 256) ** random.uniform(0.85, 1.25) * 255).astype(np.float32)
        self.pixels = (cv2.LUT(self.pixels, curve) * light).clip(0, 255).astype(np.uint8)

    def shown(self) -> list[tuple[Piece, NDArray[np.float32]]]:
        """The pieces whose garment is still mostly in view, with their masks."""
        return [
            (piece, mask)
            for piece, mask, area in zip(self.pieces, self.masks, self.areas, strict=True)
            if mask.sum() > max(0.5 * area, 30)
        ]


def studio(person: Piece, random: np.random.Generator) -> Collage:
    """The worn photo as it is."""
    mask = (person.garment / 255).astype(np.float32)
    return Collage(person.pixels, random, [person], [mask], [0.0])


def street(
    backdrop: Image.Image, people: Sequence[Piece], accessories: Sequence[Piece], random: np.random.Generator
) -> Collage:
    """People side by side or in two rows, at about the size that a full-length photo gives their clothes."""
    aspect = random.choice([0.67, 0.75, 1.0, 1.4], p=[0.5, 0.2, 0.15, 0.15])
    collage = Collage(_backdrop(backdrop, aspect, random), random)
    height, width = collage.pixels.shape[:2]
    in_a_row = aspect > 0.9 or (len(people) == 2 and random.random() < 0.4)
    for place, person in enumerate(people):
        along = (place + 0.5) / len(people)
        if len(people) == 1:
            centre = (random.uniform(0.35, 0.65), random.uniform(0.35, 0.65))
            extent = random.uniform(0.6, 1.1) * height
        elif in_a_row:
            centre = (along, random.uniform(0.3, 0.7))
            extent = min(height, 2 * width / len(people)) * random.uniform(0.7, 1.05)
        else:
            across = 0.5 if len(people) == 2 else 0.3 + 0.4 * (place % 2)
            centre = (across + random.normal(0, 0.08), 0.1 + 0.8 * along)
            extent = height * random.uniform(0.42, 0.65)
        collage.paste(person, centre, extent, random.normal(0, 4))
    for piece in accessories:
        largest = 0.3 if piece.category in ("bag", "scarf") else 0.2
        extent = np.sqrt(CANVAS_AREA) * random.uniform(0.45, 1.1) * largest
        row = {"shoe": random.uniform(0.7, 0.94), "hat": random.uniform(0.07, 0.4)}
        centre = (random.uniform(0.15, 0.85), row.get(piece.category, random.uniform(0.15, 0.8)))
        collage.paste(piece, centre, extent, random.normal(0, 15))
    collage.relight()
    return collage


def home(backdrop: Image.Image, product: Piece, random: np.random.Generator) -> Collage:
    """One item that nearly fills the frame, now and then sideways."""
    collage = Collage(_backdrop(backdrop, random.choice([0.56, 0.75, 0.75, 1.33]), random), random)
    fit = min(np.divide(collage.pixels.shape[:2], product.pixels.shape[:2])) * max(product.pixels.shape[:2])
    tilt = random.normal(0, 7) + 90 * (random.random() < 0.08)
    centre = (random.uniform(0.44, 0.56), random.uniform(0.44, 0.56))
    collage.paste(product, centre, fit * random.uniform(0.65, 1.05), tilt)
    collage.relight()
    return collage


def _backdrop(photo: Image.Image, aspect: float, random: np.random.Generator) -> Bytes:
    """A part of the photo: mostly a corner, since the middle of a fashion photo holds other clothes."""
    share = random.uniform(0.2, 0.4) if random.random() < 0.75 else random.uniform(0.7, 1)
    corner = random.beta(0.2, 0.2, 2) * (1 - share)
    box = np.concatenate([corner, corner + share]).clip(0, 1) * np.tile(photo.size, 2)
    size = (round(np.sqrt(CANVAS_AREA * aspect)), round(np.sqrt(CANVAS_AREA / aspect)))
    return np.asarray(photo.resize(size, Image.Resampling.BILINEAR, tuple(box.tolist())))


def person_opacity(pixels: Bytes, clothes: Mask) -> Bytes:
    """The clothes, and whatever else differs from the studio's wall beside it."""
    wall = np.median(pixels[:, [0, 1, -2, -1]], axis=1, keepdims=True)
    body = (clothes | (np.abs(pixels - wall).max(2) > 28)).astype(np.uint8) * 255
    return np.asarray(cv2.GaussianBlur(cv2.morphologyEx(body, cv2.MORPH_CLOSE, np.ones((5, 5))), (3, 3), 0))
