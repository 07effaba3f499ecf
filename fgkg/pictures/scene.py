"""Draws a scene graph on its photo."""

import textwrap
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from fgkg.domain.geometry import decode_mask
from fgkg.domain.scene import Garment, SceneGraph

PALETTE = ("#e6194b", "#2f6fed", "#f58231", "#1f9d55", "#911eb4", "#00a3b4", "#d629b8", "#9a6324", "#6b7d00")
HEIGHT = 900
LEGEND_WIDTH = 340
LINE = 20


def draw_scene(picture: Image.Image, scene: SceneGraph) -> Image.Image:
    """Masks, parts and landmarks on the photo, and each garment's tags and relations beside it."""
    scale = min(HEIGHT / scene.height, 1.5 * HEIGHT / scene.width)
    size = (max(1, round(scale * scene.width)), max(1, round(scale * scene.height)))
    inks = list(zip(scene.garments, cycle(PALETTE), strict=False))
    legend = [(garment, ink, _facts(garment, scene)) for garment, ink in inks]
    legend_height = sum(LINE * (len(facts) + 1.6) for _, _, facts in legend)
    sheet = Image.new("RGB", (size[0] + LEGEND_WIDTH, max(size[1], round(legend_height) + LINE)), "white")
    sheet.paste(picture.resize(size, Image.Resampling.LANCZOS))
    for garment, ink in inks:
        if garment.mask:
            mask = (
                Image.fromarray(decode_mask(garment.mask, scene.width, scene.height))
                .convert("L")
                .resize(size)
            )
            sheet.paste(ink, (0, 0), mask.point([level // 5 for level in range(256)]))
            sheet.paste(ink, (0, 0), mask.filter(ImageFilter.FIND_EDGES).filter(ImageFilter.MaxFilter(3)))
    pen = ImageDraw.Draw(sheet)
    small, large = ImageFont.load_default(12), ImageFont.load_default(15)
    for number, (garment, ink) in enumerate(inks, 1):
        for part in garment.parts:
            box = (scale * np.array(part.box)).tolist()
            pen.rectangle(box, outline=ink)
            pen.text(
                (box[0] + 2, box[3] - 15), part.category, "white", small, stroke_width=1, stroke_fill=ink
            )
        for point in garment.landmarks:
            pen.circle((scale * point.x, scale * point.y), 5, ink, "white", 2)
        box = (scale * np.array(garment.box)).tolist()
        if not garment.mask:
            pen.rectangle(box, outline=ink, width=3)
        _badge(pen, (box[0] + 10, box[1] + 10), number, ink)

    left, top = size[0] + 22, 22.0
    for number, (garment, ink, facts) in enumerate(legend, 1):
        _badge(pen, (left, top), number, ink)
        pen.text((left + 18, top), f"{garment.category}  {garment.score:.2f}", "black", large, "lm")
        for place, color in enumerate(color for color in garment.colors if color.hex):
            pen.circle((sheet.width - 20 - 20 * place, top), 8, color.hex, "#888")
        for line, fact in enumerate(facts, 1):
            pen.text((left + 18, top + LINE * line), fact, "#444", small, "lm")
        top += LINE * (len(facts) + 1.6)
    if not legend:
        pen.text((left, top), "No garments", "#444", large, "lm")
    return sheet


def _badge(pen: ImageDraw.ImageDraw, centre: tuple[float, float], number: int, ink: str) -> None:
    pen.circle(centre, 10, ink, "white")
    pen.text(centre, str(number), "white", ImageFont.load_default(12), "mm")


def _facts(garment: Garment, scene: SceneGraph) -> list[str]:
    names = {other.id: f"{other.category} {number}" for number, other in enumerate(scene.garments, 1)}
    groups = [
        [color.name for color in garment.colors] + [attribute.name for attribute in garment.attributes],
        list(dict.fromkeys(part.category for part in garment.parts)),
        [f"{edge.predicate} {names[edge.object]}" for edge in scene.relations if edge.subject == garment.id],
    ]
    return [line for group in groups for line in textwrap.wrap(", ".join(group), 48)]
