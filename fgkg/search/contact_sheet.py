"""Hits side by side, each with the boxes that matched."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from fgkg.domain.errors import InputError
from fgkg.readers.photos import load_photo
from fgkg.search.hits import Hit

MAX_TILES = 100
_COLUMNS = 5
_LINE = 18
_WIDTH, _HEIGHT, _CAPTION, _GAP, _HEADING = 300, 400, 44, 12, 34
# Okabe and Ito's, which stay apart for colour-blind readers.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def draw_sheet(hits: Sequence[Hit], heading: str) -> Image.Image:
    hits = hits[:MAX_TILES]
    columns, top = min(max(len(hits), 1), _COLUMNS), _GAP + (_HEADING if heading else 0)
    rows = -(-len(hits) // columns)
    size = (_GAP + columns * (_WIDTH + _GAP), top + rows * (_HEIGHT + _CAPTION + _GAP))
    sheet = Image.new("RGB", size, "white")
    pen, large, small = ImageDraw.Draw(sheet), ImageFont.load_default(20), ImageFont.load_default(14)
    pen.text((_GAP, _GAP), _fitted(heading, large, size[0] - 2 * _GAP), "black", large)
    for number, hit in enumerate(hits):
        row, column = divmod(number, columns)
        left, upper = _GAP + column * (_WIDTH + _GAP), top + row * (_HEIGHT + _CAPTION + _GAP)
        sheet.paste(_tile(hit, small), (left, upper))
        name = hit.title or (Path(hit.path).name if hit.path and hit.kind == "photo" else hit.id)
        lines = [(f"{hit.score:.2f} | {name}", "black"), (hit.matched, "#555555")]
        for line, (text, color) in enumerate(lines):
            pen.text((left, upper + _HEIGHT + 4 + _LINE * line), _fitted(text, small, _WIDTH), color, small)
    return sheet


def _tile(hit: Hit, font: Font) -> Image.Image:
    tile = Image.new("RGB", (_WIDTH, _HEIGHT), "#f2f2f2")
    pen = ImageDraw.Draw(tile)
    try:
        photo = load_photo(hit.path) if hit.path else None
    except InputError:
        photo = None
    if photo is None or photo.id != hit.image:
        note = "the photo has moved or changed" if hit.path else "no photo"
        pen.text((_WIDTH / 2, _HEIGHT / 2), note, "#777777", font, anchor="mm")
        return tile
    picture = ImageOps.contain(photo.picture, tile.size)
    left, top, scale = (
        (_WIDTH - picture.width) // 2,
        (_HEIGHT - picture.height) // 2,
        picture.width / photo.width,
    )
    tile.paste(picture, (left, top))
    labels = []
    for match, color in zip(hit.matches, itertools.cycle(_COLORS)):
        if match.box:
            box = [scale * value + shift for value, shift in zip(match.box, (left, top) * 2, strict=True)]
            pen.rectangle(box, outline=color, width=3)
            labels.append((f"{match.wanted} {match.score:.2f}", box[0], box[1], color))
    _draw_labels(pen, labels, font)
    return tile


def _draw_labels(
    pen: ImageDraw.ImageDraw, labels: Sequence[tuple[str, float, float, str]], font: Font
) -> None:
    """Each sits on its box's top left corner, or lower if another is in the way."""
    taken: list[tuple[float, float, float]] = []
    for text, left, top, color in labels:
        line = _fitted(text, font, _WIDTH - 6)
        width = font.getlength(line) + 6
        x, y = max(min(left, _WIDTH - width), 0), max(top - _LINE, 0)
        while any(x < end and start < x + width and abs(y - level) < _LINE for start, end, level in taken):
            y += _LINE / 2
        taken.append((x, x + width, y))
        pen.rectangle((x, y, x + width, y + _LINE), color)
        pen.text((x + 3, y), line, "white", font)


def _fitted(text: str, font: Font, width: int) -> str:
    line = " ".join(text[:400].split())
    if font.getlength(line) <= width:
        return line
    while line and font.getlength(f"{line}...") > width:
        line = line[:-1]
    return f"{line}..."
