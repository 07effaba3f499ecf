"""Contact sheets: sections of captioned tiles, for search hits and for outfits."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from PIL import Image, ImageDraw, ImageFont, ImageOps

from fgkg.domain.item import Item
from fgkg.domain.scene import Box
from fgkg.pictures.photos import cropped, find_photo

# From the palettes of Okabe and Ito and of Paul Tol, which stay apart for colour-blind readers.
BLUE, ORANGE = "#0072b2", "#d55e00"
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933", "#332288")
MAX_TILES = 100
"""In one section."""
_LINE, _CAPTION, _GAP, _HEADING = 18, 44, 12, 34


@dataclass(frozen=True)
class Tile:
    item: Item
    captions: tuple[str, str]
    boxes: Sequence[tuple[str, Box]] = ()
    """Labelled boxes to draw on the item's whole photo."""
    frame: tuple[str, str] | None = None
    """A label and a colour that mark the whole tile."""


Section = tuple[str, Sequence[Tile]]
"""A heading and its tiles."""


def draw_sheet(sections: Sequence[Section], size: tuple[int, int], columns: int) -> Image.Image:
    """`size` is a tile's width and height. A section wraps after `columns` tiles."""
    sections = [(heading, tiles[:MAX_TILES]) for heading, tiles in sections]
    step_x, step_y = size[0] + _GAP, size[1] + _CAPTION + _GAP
    heights = [_HEADING * bool(heading) + -(-len(tiles) // columns) * step_y for heading, tiles in sections]
    sheet = Image.new("RGB", (_GAP + columns * step_x, _GAP + sum(heights)), "white")
    pen, top = ImageDraw.Draw(sheet), _GAP
    for (heading, tiles), height in zip(sections, heights, strict=True):
        _write(pen, (_GAP, top), heading, sheet.width - 2 * _GAP, "black", 20)
        for number, tile in enumerate(tiles):
            row, column = divmod(number, columns)
            x, y = _GAP + column * step_x, top + _HEADING * bool(heading) + row * step_y
            sheet.paste(_draw_tile(tile, size), (x, y))
            for line, (text, color) in enumerate(zip(tile.captions, ("black", "#555555"), strict=True)):
                _write(pen, (x, y + size[1] + 4 + _LINE * line), text, size[0], color)
        top += height
    return sheet


def _draw_tile(tile: Tile, size: tuple[int, int]) -> Image.Image:
    item, (width, height) = tile.item, size
    picture = Image.new("RGB", size, "#f2f2f2")
    pen = ImageDraw.Draw(picture)
    boxes: list[tuple[str, Sequence[float], str]] = []
    if photo := find_photo(item.image_id, [item.path]):
        shown = ImageOps.contain(cropped(photo, None if tile.boxes else item.box), size)
        corner, scale = ((width - shown.width) // 2, (height - shown.height) // 2), shown.width / photo.width
        picture.paste(shown, corner)
        for (label, box), color in zip(tile.boxes, cycle(PALETTE)):
            placed = [scale * value + shift for value, shift in zip(box, corner * 2, strict=True)]
            boxes.append((label, placed, color))
    else:
        note = "the photo has moved or changed" if item.path else item.name[:300]
        words, font = textwrap.fill(note, width // 11, max_lines=7), ImageFont.load_default(18)
        pen.multiline_text((width / 2, height / 2), words, "#555555", font, "mm", align="center")
    if tile.frame:
        boxes.append((tile.frame[0], (0, 0, width - 1, height - 1), tile.frame[1]))
    _draw_boxes(pen, boxes, width)
    return picture


def _draw_boxes(
    pen: ImageDraw.ImageDraw, boxes: Sequence[tuple[str, Sequence[float], str]], room: int
) -> None:
    """Each label sits on its box's top left corner, or lower if another is in the way."""
    for _, box, color in boxes:
        pen.rectangle(box, outline=color, width=3)
    taken: list[tuple[float, float, float]] = []
    for label, box, color in boxes:
        width = min(ImageFont.load_default(14).getlength(label) + 6, room)
        x, y = max(min(box[0], room - width), 0), max(box[1] - _LINE, 0)
        while any(x < end and start < x + width and abs(y - level) < _LINE for start, end, level in taken):
            y += _LINE / 2
        taken.append((x, x + width, y))
        pen.rectangle((x, y, x + width, y + _LINE), color)
        _write(pen, (x + 3, y), label, room - 6, "white")


def _write(
    pen: ImageDraw.ImageDraw, at: tuple[float, float], text: str, width: int, color: str, size: int = 14
) -> None:
    """Writes one line, cut to `width`."""
    font = ImageFont.load_default(size)
    line = whole = " ".join(text[:400].split())
    while line and font.getlength(line if line == whole else f"{line}...") > width:
        line = line[:-1]
    pen.text(at, line if line == whole else f"{line}...", color, font)
