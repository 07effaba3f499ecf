"""Outfits as pictures: a row of tiles for each."""

from collections.abc import Sequence

from PIL import Image

from fgkg.domain.errors import InputError
from fgkg.domain.item import Item
from fgkg.outfits.results import Look, OutfitScore, Suggestion
from fgkg.pictures.sheet import BLUE, ORANGE, Section, Tile, draw_sheet

MAX_OUTFITS = 20
_MIN_COLUMNS, _MAX_COLUMNS = 3, 8
_TILE_SIZE = (180, 240)


def draw_scores(scores: Sequence[OutfitScore]) -> Image.Image:
    """Each outfit with its weakest item marked, and then the swap."""
    sections = []
    for scored in scores[:MAX_OUTFITS]:
        if (explanation := scored.explanation) is None:
            raise InputError("only an explained score can be drawn; call compat(..., explain=True)")
        tiles = [_tile(item) for item in explanation.items]
        tiles[explanation.weakest] = _tile(explanation.items[explanation.weakest], ("weakest", ORANGE))
        if swap := explanation.swap:
            tiles.append(_tile(swap, (f"swap: {swap.score:.2f}", BLUE)))
        sections.append((f"Outfit {scored.outfit}: {scored.score:.2f}   {scored.reason or ''}", tiles))
    return _draw(sections)


def draw_completed(
    outfits: Sequence[tuple[str, Sequence[Item]]], suggestions: Sequence[Suggestion]
) -> Image.Image:
    """Each named outfit's items, and then the suggestions for it."""
    sections = []
    for name, items in outfits:
        added = [_tile(one, (f"add: {one.score:.2f}", BLUE)) for one in suggestions if one.outfit == name]
        sections.append((f"Outfit {name}", [*map(_tile, items), *added]))
    return _draw(sections)


def draw_looks(looks: Sequence[Look]) -> Image.Image:
    """Each look, with the items that it was built around marked."""
    sections = []
    for number, look in enumerate(looks[:MAX_OUTFITS], 1):
        tiles = [_tile(item, ("given", BLUE) if item.given else None) for item in look.items]
        sections.append((f"Look {number}: {look.score:.2f}", tiles))
    return _draw(sections)


def _tile(item: Item, frame: tuple[str, str] | None = None) -> Tile:
    price = None if item.price is None else f"{item.price:.2f}"
    details = (item.category, item.id if item.kind == "product" and item.title else None, price)
    return Tile(item, (item.name, "  ".join(filter(None, details))), frame=frame)


def _draw(sections: Sequence[Section]) -> Image.Image:
    longest = max((len(tiles) for _, tiles in sections), default=0)
    return draw_sheet(sections, _TILE_SIZE, min(max(longest, _MIN_COLUMNS), _MAX_COLUMNS))
