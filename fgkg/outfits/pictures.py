"""Outfits as pictures: a row of tiles for each."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from fgkg.domain.errors import InputError
from fgkg.outfits.results import OutfitScore, Piece, Suggestion
from fgkg.readers.photos import load_photo

MAX_OUTFITS = 20
_MAX_TILES = 60
_COLUMNS = 8
_WIDTH, _HEIGHT, _CAPTION, _GAP, _HEADING = 180, 240, 40, 12, 36
# Okabe and Ito's, which stay apart for colour-blind readers.
_WEAK, _OFFERED = "#d55e00", "#0072b2"


@dataclass(frozen=True)
class Tile:
    piece: Piece
    mark: str = ""
    color: str | None = None


Row = tuple[str, list[Tile]]
"""A heading and its tiles."""


def scored_row(scored: OutfitScore) -> Row:
    """The outfit with its weakest item marked, and then the swap."""
    explanation = scored.explanation
    if explanation is None:
        raise InputError("only an explained score can be drawn; call compat(..., explain=True)")
    tiles = [
        Tile(piece, "weakest", _WEAK) if place == explanation.weakest else Tile(piece)
        for place, piece in enumerate(explanation.items)
    ]
    if swap := explanation.swap:
        tiles.append(Tile(swap.piece(), f"swap: {swap.score:.2f}", _OFFERED))
    return f"Outfit {scored.outfit}: {scored.score:.2f}   {scored.reason or ''}", tiles


def completed_row(name: str, items: Sequence[Piece], suggestions: Sequence[Suggestion]) -> Row:
    offered = [
        Tile(suggestion.piece(), f"add: {suggestion.score:.2f}", _OFFERED) for suggestion in suggestions
    ]
    return f"Outfit {name}", [*map(Tile, items), *offered]


def draw_rows(rows: Sequence[Row]) -> Image.Image:
    rows = [(heading, tiles[:_MAX_TILES]) for heading, tiles in rows[:MAX_OUTFITS]]
    columns = min(_COLUMNS, max([3, *(len(tiles) for _, tiles in rows)]))
    step_x, step_y = _WIDTH + _GAP, _HEIGHT + _CAPTION + _GAP
    heights = [_HEADING + -(-len(tiles) // columns) * step_y for _, tiles in rows]
    sheet = Image.new("RGB", (_GAP + columns * step_x, _GAP + sum(heights)), "white")
    top = _GAP
    for (heading, tiles), height in zip(rows, heights, strict=True):
        _write(sheet, (_GAP, top + 4), heading, sheet.width - 2 * _GAP, 18, "black")
        for number, tile in enumerate(tiles):
            line, column = divmod(number, columns)
            sheet.paste(_drawn(tile), (_GAP + column * step_x, top + _HEADING + line * step_y))
        top += height
    return sheet


def _drawn(tile: Tile) -> Image.Image:
    piece = tile.piece
    picture = Image.new("RGB", (_WIDTH, _HEIGHT + _CAPTION), "white")
    pen = ImageDraw.Draw(picture)
    name = piece.title or (Path(piece.path).name if piece.path and piece.kind != "product" else piece.id)
    if photo := _photo_of(piece):
        picture.paste(ImageOps.pad(photo, (_WIDTH, _HEIGHT), color="#f2f2f2"))
    else:
        pen.rectangle((0, 0, _WIDTH, _HEIGHT - 1), "#f2f2f2")
        words, font = textwrap.fill(name[:300], 16, max_lines=7), ImageFont.load_default(18)
        pen.multiline_text((_WIDTH / 2, _HEIGHT / 2), words, "#333333", font, "mm", align="center")
    if tile.color:
        pen.rectangle((0, 0, _WIDTH - 1, _HEIGHT - 1), outline=tile.color, width=3)
        pen.rectangle((0, 0, 90, 22), tile.color)
        _write(picture, (6, 3), tile.mark, 84, 14, "white")
    price = None if piece.price is None else f"{piece.price:.2f}"
    details = (piece.category, piece.id if piece.kind == "product" and piece.title else None, price)
    _write(picture, (0, _HEIGHT + 4), name, _WIDTH, 14, "black")
    _write(picture, (0, _HEIGHT + 22), "  ".join(filter(None, details)), _WIDTH, 13, "#555555")
    return picture


def _photo_of(piece: Piece) -> Image.Image | None:
    """None also if the file has gone or is now another photo."""
    try:
        photo = load_photo(piece.path) if piece.path else None
    except InputError:
        return None
    if photo is None or piece.image_id not in (None, photo.id):
        return None
    if piece.box is None:
        return photo.picture
    left, top, right, bottom = (value * photo.picture.width / photo.width for value in piece.box)
    margin = 1 + 0.04 * max(right - left, bottom - top)
    width, height = photo.picture.size
    return photo.picture.crop(
        (
            max(left - margin, 0),
            max(top - margin, 0),
            min(right + margin, width),
            min(bottom + margin, height),
        )
    )


def _write(picture: Image.Image, at: tuple[int, int], text: str, width: int, size: int, color: str) -> None:
    """On one line, cut to `width`."""
    font = ImageFont.load_default(size)
    line = whole = " ".join(text[:300].split())
    while line and font.getlength(line if line == whole else f"{line}...") > width:
        line = line[:-1]
    ImageDraw.Draw(picture).text(at, line if line == whole else f"{line}...", color, font)


def draw_scores(scores: Sequence[OutfitScore]) -> Image.Image:
    return draw_rows([scored_row(score) for score in scores])
