"""What a catalogue's cells mean: prices, stock and photos."""

import os
import re
import unicodedata
from collections.abc import Iterable

from fgkg.readers.tables import Number, column_key

NOT_GIVEN = frozenset({"n/a", "#n/a", "na", "nan", "null", "none", "-", "\u2013", "\u2014", "\\n"})
"""What people and programs write in place of a blank."""
_UNIT = r"(?:(?![km]$)[^\W\d_]{1,4}\.?|[A-Z]{0,3}[$¢-¥\u0e3f\u20a0-\u20bf])?"  # EUR, kr., €, US$; not 1.2k
_PRICE = re.compile(rf"(?P<before>{_UNIT}) ?(?P<amount>[.,]?\d[\d.,]*)(?:(?<=[.,])-)? ?(?P<after>{_UNIT})")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")
_CURRENCY_SIGNS = {"€": "EUR", "£": "GBP"}
# With the words for TRUE and FALSE that spreadsheets write in other languages.
_YES = "true t yes y x in_stock instock available limited_availability wahr vrai verdadero vero waar"
_NO = "false f no n out_of_stock outofstock sold_out unavailable preorder backorder falsch faux falso onwaar"
_STOCK = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


def _amount(text: str) -> re.Match[str] | None:
    plain = unicodedata.normalize("NFKC", text.lstrip("'"))
    return _PRICE.fullmatch(_GROUP_SPACE.sub("", plain)) if len(text) < 40 else None


def _decimal_mark(amount: str) -> str | None:
    """The mark that this amount proves to be the decimal one. 1.234 proves nothing."""
    marks = re.findall("[.,]", amount)
    if not marks:
        return None
    if marks.count(marks[-1]) > 1:
        return "." if marks[-1] == "," else ","
    ambiguous = re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", amount)
    return None if ambiguous else str(marks[-1])


def decimal_mark_of(prices: Iterable[str]) -> str | None:
    """The decimal mark that a file's prices agree on, if they do."""
    amounts = (_amount(text) for text in set(prices) if not isinstance(text, Number))
    marks = {_decimal_mark(found["amount"]) for found in amounts if found} - {None}
    return marks.pop() if len(marks) == 1 else None


def parse_price(text: str, decimal_mark: str | None) -> tuple[float, str | None]:
    """The amount, and the currency where the cell names it. Raises ValueError."""
    if isinstance(text, Number) or re.fullmatch(r"\d(\.\d+)?[eE][+-]?\d\d?", text):
        if not 0 <= float(text) < 1e15:
            raise ValueError(f"{text} is not a price")
        return float(text), None
    found = _amount(text)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a price")
    amount, unit = found["amount"], found["before"] or found["after"]
    if unit in ("$", "€", "£", "¥", "₩"):  # none has thousandths, so the mark in ¥1,200 groups digits
        decimal_mark = decimal_mark or ("," if "." in amount else ".")
    mark = _decimal_mark(amount) or (decimal_mark if re.search("[.,]", amount) else ".")
    if mark is None:
        whole, cents = re.sub("[.,]", "", amount), amount.replace(",", ".")
        raise ValueError(f"the price {text!r} can mean {whole} or {cents}; write it with two decimals")
    if not re.fullmatch(rf"(\d*|\d{{1,3}}([^\d{mark}]\d\d\d?)*[^\d{mark}]\d{{3}})([{mark}]\d*)?", amount):
        raise ValueError(f"{text!r} is not a price")
    currency = unit.upper() if re.fullmatch("[A-Za-z]{3}", unit) else _CURRENCY_SIGNS.get(unit)
    return float(re.sub(rf"[^\d{mark}]", "", amount).replace(",", ".")), currency


def parse_stock(text: str) -> bool:
    """Whether it is in stock, from yes or no in its usual spellings, or a quantity. Raises ValueError."""
    if re.fullmatch(r"[+-]?\d[\d.,\s]*", quantity := text.lstrip("'")):
        return not quantity.startswith("-") and bool(re.search("[1-9]", quantity))
    stock = _STOCK.get(column_key(text.rpartition("schema.org/")[2]))
    if stock is None:
        raise ValueError(
            f"{text[:40]!r} does not say whether it is in stock; write true, false or a quantity"
        )
    return stock


def is_url(reference: str) -> bool:
    return bool(re.match("[A-Za-z][A-Za-z0-9+.-]+://", reference))


def parse_photos(text: str, folder: str) -> list[str]:
    """The URLs and absolute paths in a cell. A comma separates two only where it cannot be inside one."""
    between = r"[\n|]|[,;\s](?=\s*https?://)|(?:(?<=\.jpg|\.png)|(?<=\.jpeg|\.webp))[,;]"
    pieces = filter(None, (piece.strip(" \t,;") for piece in re.split(between, text, flags=re.IGNORECASE)))
    return [photo_reference(piece, folder) for piece in pieces]


def photo_reference(text: str, folder: str) -> str:
    if is_url(text):
        return text
    # Shopify's themes write addresses so. As a path, Windows would open it on the network, unchecked.
    if re.match(r"[/\\]{2}", text):
        return "https:" + text.replace("\\", "/")
    return os.path.normpath(os.path.join(folder, text.replace("\\", "/")))  # noqa: PTH118 (pathlib is slow)
