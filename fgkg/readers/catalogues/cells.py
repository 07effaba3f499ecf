"""What a catalogue's cells mean: text, ids, stock and photos."""

import html
import os
import re
from pathlib import Path

from fgkg.readers.photos import locate_photo
from fgkg.readers.tables import column_key

NOT_GIVEN = frozenset({
    "n/a", "#n/a", "na", "nan", "null", "none", "-", "\u2013", "\u2014", "\\n", "no_selection", "0000-00-00",
    "0000-00-00 00:00:00",
})  # fmt: skip
"""What people and programs write in place of a blank."""
# With the words for TRUE and FALSE that spreadsheets write in other languages.
_YES = "true t yes y x wahr vrai verdadero vero waar"
_NO = "false f no n falsch faux falso onwaar"
_BOOLEANS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
# Google's, Facebook's, WooCommerce's and Shopify's words, and all of schema.org's ItemAvailability.
_AVAILABLE = "instock available limitedavailability onlineonly instoreonly lowstock limitedstock unlimited"
_UNAVAILABLE = (
    "outofstock soldout unavailable notavailable notinstock notstocked discontinued reserved pending "
    "preorder presale comingsoon backorder backordered onbackorder availablefororder madetoorder buildtoorder"
)
_STOCK = _BOOLEANS | dict.fromkeys(_AVAILABLE.split(), True) | dict.fromkeys(_UNAVAILABLE.split(), False)
_GUARDED = re.compile(r"""'([\d=+@-].*)|="(.*)\"""")
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|span|font|sub|sup)\b[^<>]*>", re.IGNORECASE)
_MARKUP = re.compile(
    r"<(script|style)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|</?[a-z][^<>]*>|\\n", re.IGNORECASE | re.DOTALL
)
_BETWEEN_PHOTOS = re.compile(
    r"[\n|]|[,;\s](?=\s{0,9}https?://)|(?:(?<=\.(?:jpg|png|gif|tif))|(?<=\.(?:jpeg|webp|avif|heic|tiff)))[,;]",
    re.IGNORECASE,
)


def decode_entities(text: str) -> str:
    """The text with `&amp;` as &, also where it was escaped twice. The `&copy=1` of a URL stays."""
    if "&" not in text:
        return text
    return re.sub(r"&(?:amp;)?(#?\w{1,32};)", lambda found: _entity(found[0], found[1]), text)


def _entity(written: str, name: str) -> str:
    decoded = html.unescape(f"&{name}")
    return decoded if len(decoded) <= 2 else written.replace("&amp;", "&")


def plain_text(markup: str) -> str:
    """The words of an HTML description. WooCommerce writes its line breaks as a backslash and an n."""
    return " ".join(_MARKUP.sub(" ", _INLINE_TAG.sub("", markup)).split())


def unguarded(cell: str) -> str:
    """The cell, without the marks that make a spreadsheet keep it as text: '007 and ="007"."""
    guarded = _GUARDED.fullmatch(cell)
    return guarded[1] or guarded[2] if guarded else str(cell)


def split_list(cell: str, separator: str) -> list[str]:
    """The values in a cell. A backslash before the separator makes it part of a value."""
    if not separator:
        return [cell]
    values = re.split(rf"(?<!\\){re.escape(separator)}|\n", decode_entities(cell))
    return [value.strip().replace(f"\\{separator}", separator) for value in values if value.strip()]


def setting_key(cell: str) -> str:
    """A key that is the same for 1, TRUE and WAHR, and for "Draft" and "draft"."""
    word = unguarded(cell).casefold()
    if number := re.fullmatch(r"(-?\d)(?:[.,]0+)?", word):
        return {"0": "false", "1": "true"}.get(number[1], number[1])
    return str(_BOOLEANS.get(word, word)).lower()


def parse_stock(text: str) -> bool:
    """Whether it can be had now, from a word for that or a quantity. Raises ValueError."""
    if re.fullmatch(r"[+<>-]?\s?\d[\d.,\s]*\+?", quantity := text.lstrip("'")):
        return not quantity.startswith("-") and bool(re.search("[1-9]", quantity))
    stock = _STOCK.get(column_key(re.split(r"schema\.org/|schema:", text)[-1]).replace("_", ""))
    if stock is None:
        raise ValueError(
            f"{text[:40]!r} does not say whether it is in stock; write true, false or a quantity"
        )
    return stock


def is_url(reference: str) -> bool:
    return bool(re.match("[A-Za-z][A-Za-z0-9+.-]+://", reference))


def split_photos(cell: str) -> list[str]:
    """The URLs and paths in a cell. A comma separates two only where it cannot be inside one."""
    return list(filter(None, (name.strip(" \t,;") for name in _BETWEEN_PHOTOS.split(cell))))


def photo_reference(text: str, folder: str, base: str | None = None) -> str:
    """A URL or an absolute path. `base` is the URL or folder under which the shop keeps its photos."""
    if is_url(text):
        return text
    # Shopify's themes write addresses so. As a path, Windows would open it on the network, unchecked.
    if re.match(r"[/\\]{2}", text):
        return "https:" + text.replace("\\", "/")
    beside = str(locate_photo(Path(folder), text))
    if base is None or os.path.isfile(beside):  # noqa: PTH113 (it never raises)
        return beside
    name = text.replace("\\", "/").lstrip("/")
    return f"{base.rstrip('/')}/{name}" if is_url(base) else str(locate_photo(Path(folder, base), name))
