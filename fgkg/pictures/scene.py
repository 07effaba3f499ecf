"""Draws a scene graph on its photo."""

import math
import textwrap
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from fgkg.domain.geometry import decode_mask
from fgkg.domain.ontology import label_of
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.pictures.sheet import PALETTE

HEIGHT = 900
LEGEND_WIDTH = 340
LINE = 20
BADGE_RADIUS = 10


def draw_scene(picture: Image.Image, scene: SceneGraph) -> Image.Image:
    """Masks, parts and landmarks on the photo, and each garment's tags and relations beside it."""
    scale = min(HEIGHT / scene.height, 1.5 * HEIGHT / scene.width)
    size = (max(1, round(scale * scene.width)), max(1, round(scale * scene.height)))
    colored = list(zip(scene.garments, cycle(PALETTE)))
    legend = [(garment, color, _facts(garment, scene)) for garment, color in colored]
    legend_height = sum(LINE * (len(facts) + 1.6) for _, _, facts in legend)
    sheet = Image.new("RGB", (size[0] + LEGEND_WIDTH, max(size[1], round(legend_height) + LINE)), "white")
    sheet.paste(picture.resize(size, Image.Resampling.LANCZOS))
    for garment, color in colored:
        if garment.mask:
            pixels = decode_mask(garment.mask, scene.width, scene.height)
            mask = Image.fromarray(pixels).convert("L").resize(size)
            sheet.paste(color, (0, 0), mask.point([level // 5 for level in range(256)]))
            sheet.paste(color, (0, 0), mask.filter(ImageFilter.FIND_EDGES).filter(ImageFilter.MaxFilter(3)))
    pen = ImageDraw.Draw(sheet)
    small, large = ImageFont.load_default(12), ImageFont.load_default(15)
    badges: list[tuple[float, float]] = []
    for garment, color in colored:
        for part in garment.parts:
            box = (scale * np.array(part.box)).tolist()
            pen.rectangle(box, outline=color)
            corner = box[0] + 2, box[3] - 15
            pen.text(corner, part.category, "white", small, stroke_width=1, stroke_fill=color)
        for point in garment.landmarks:
            pen.circle((scale * point.x, scale * point.y), 5, color, "white", 2)
        box = (scale * np.array(garment.box)).tolist()
        if not garment.mask:
            pen.rectangle(box, outline=color, width=3)
        x, y = box[0] + BADGE_RADIUS, box[1] + BADGE_RADIUS
        # Layered garments share a corner.
        while any(math.dist((x, y), other) < 2 * BADGE_RADIUS for other in badges):
            x += BADGE_RADIUS
        badges.append((x, y))
    for number, (centre, color) in enumerate(zip(badges, cycle(PALETTE)), 1):
        _badge(pen, centre, number, color)

    left, top = size[0] + 22, 22.0
    for number, (garment, color, facts) in enumerate(legend, 1):
        _badge(pen, (left, top), number, color)
        pen.text((left + 18, top), f"{garment.category}  {garment.score:.2f}", "black", large, "lm")
        for place, shade in enumerate(one.hex for one in garment.colors if one.hex):
            pen.circle((sheet.width - 20 - 20 * place, top), 8, shade, "#888")
        for line, fact in enumerate(facts, 1):
            pen.text((left + 18, top + LINE * line), fact, "#444", small, "lm")
        top += LINE * (len(facts) + 1.6)
    if not legend:
        pen.text((left, top), "No garments", "#444", large, "lm")
    return sheet


def _badge(pen: ImageDraw.ImageDraw, centre: tuple[float, float], number: int, color: str) -> None:
    pen.circle(centre, BADGE_RADIUS, color, "white")
    pen.text(centre, str(number), "white", ImageFont.load_default(12), "mm")


def _facts(garment: Garment, scene: SceneGraph) -> list[str]:
    names = {other.id: f"{other.category} {number}" for number, other in enumerate(scene.garments, 1)}
    groups = [
        [color.shade or color.name for color in garment.colors]
        + [label_of(one.name).lower() for one in garment.attributes],
        list(dict.fromkeys(part.category for part in garment.parts)),
        [f"{edge.predicate} {names[edge.object]}" for edge in scene.relations if edge.subject == garment.id],
    ]
    return [line for group in groups for line in textwrap.wrap(", ".join(group), 48)]
