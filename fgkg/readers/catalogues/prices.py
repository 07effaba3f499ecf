"""Prices and currencies, as shops and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError, numbers
from babel.core import get_global

from fgkg.readers.tables import Number

MAX_PRICE_CHARACTERS = 40
# EUR, kr., €, US$, S/ and د.إ, but not the k of 1.2k.
_UNIT = (
    r"(?:(?![km]$)(?:[^\W\d_]\.?){1,5}/?\.?|[A-Z]{0,3} ?[$¢-¥\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20bf])?"
)
_PRICE = re.compile(
    rf"(?P<before>{_UNIT}) ?(?P<amount>[.,]?\d[\d.,]*)(?:(?<=[.,])[-\u2013]|[/:]-)? ?(?P<after>{_UNIT})"
)
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})|[\u200e\u200f]")
# The commonest signs, which spare loading every locale, and those that Babel's locales do not settle.
_SIGNS = {
    "€": {"EUR"},
    "£": {"GBP"},
    "$": {"USD", "CAD", "AUD"},
    "c$": {"CAD", "NIO"},
    "sr": {"SAR", "SCR"},
    "円": {"JPY"},
    "元": {"CNY", "TWD"},
    "원": {"KRW"},
    "\u0440\u0443\u0431": {"RUB", "BYN"},  # roubles, in Cyrillic
    "tl": {"TRY"},
    "lei": {"RON", "MDL"},
    "euro": {"EUR"},
}


def _sign_key(sign: str) -> str:
    return re.sub(r"[\s.\u200f]", "", unicodedata.normalize("NFKC", sign).casefold())


@cache
def _currencies_by_sign() -> dict[str, set[str]]:
    """Each currency's sign in English and in the countries that use it."""
    signs = [(sign, code) for code, sign in Locale("en").currency_symbols.items()]
    for territory in get_global("territory_currencies"):
        with suppress(UnknownLocaleError):
            locale = Locale.parse(f"und_{territory}")
            codes = numbers.get_territory_currencies(territory)
            signs += [(numbers.get_currency_symbol(code, locale), code) for code in codes]
    found: dict[str, set[str]] = {}
    for sign, code in signs:
        found.setdefault(_sign_key(sign), set()).add(code)
    return found


@lru_cache(maxsize=1000)
def _currencies(unit: str) -> set[str]:
    """The ISO codes that a code or sign can mean."""
    key = _sign_key(unit)
    if numbers.is_currency(key.upper()):
        return {key.upper()}
    return _SIGNS.get(key) or _currencies_by_sign().get(key, set()) if key else set()


def currency_named(unit: str) -> str | None:
    """The ISO code, if the unit can mean only one currency: "zł" is PLN, but "kr" and "$" say too little."""
    codes = _currencies(unit)
    return min(codes) if len(codes) == 1 else None


def _amount(text: str) -> re.Match[str] | None:
    if len(text) >= MAX_PRICE_CHARACTERS:
        return None
    return _PRICE.fullmatch(_GROUP_SPACE.sub("", unicodedata.normalize("NFKC", text.lstrip("'"))))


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
    amounts = map(_amount, {text for text in prices if not isinstance(text, Number)})
    marks = {_decimal_mark(found["amount"]) for found in amounts if found} - {None}
    return marks.pop() if len(marks) == 1 else None


def parse_price(text: str, decimal_mark: str | None, currency: str = "") -> tuple[float, str | None]:
    """The amount, and the currency where the cell names it. Raises ValueError.

    `decimal_mark` is the file's and `currency` the row's. They settle what 1,299 means.
    """
    if isinstance(text, Number) or re.fullmatch(r"\d(\.\d+)?[eE][+-]?\d\d?", text):
        if not 0 <= float(text) < 1e15:
            raise ValueError(f"{text} is not a price")
        return float(text), None
    found = _amount(text)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a price")
    amount, units = found["amount"], (found["after"], found["before"])
    mark = _decimal_mark(amount) or ("." if amount.isdecimal() else None)
    mark = mark or _mark_by_currency(amount, (*units, currency), decimal_mark)
    if mark is None:
        whole, cents = re.sub("[.,]", "", amount), amount.replace(",", ".")
        raise ValueError(f"the price {text!r} can mean {whole} or {cents}; write it with two decimals")
    if not re.fullmatch(rf"(\d*|\d{{1,3}}([^\d{mark}]\d\d\d?)*[^\d{mark}]\d{{3}})([{mark}]\d*)?", amount):
        raise ValueError(f"{text!r} is not a price")
    code = next(filter(None, map(currency_named, sorted(units, key=len, reverse=True))), None)
    return float(re.sub(rf"[^\d{mark}]", "", amount).replace(",", ".")), code


def _mark_by_currency(amount: str, units: Iterable[str], of_file: str | None) -> str | None:
    """The decimal mark for an amount such as 1,299: few currencies have thousandths, and yen no cents."""
    decimals = {numbers.get_currency_precision(code) for unit in units for code in _currencies(unit)}
    if not decimals or 3 in decimals or (of_file and decimals != {0}):
        return of_file
    return "," if "." in amount else "."
