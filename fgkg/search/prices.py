"""Finds price limits in a sentence: "under $30", "20-40 euros", "no more than 100"."""

import re
from typing import NamedTuple

ABOUT = 0.2
"""How far a price may be from "around 50", as a share."""
_CURRENCY = (
    r"(?:(?:\b(?:us|au?|ca?|nz))?[$£€¥₹₩]|(?<![a-z])"
    r"(?:usd|eur|gbp|cad|aud|chf|jpy|inr|sek|pln|kr|rs|dollars?|bucks|euros?|pounds?|quid|yen|rupees?)\b\.?)"
)
_NUMBER = r"(?<![\d.,/])(?:\d{1,3}(?:[.,]\d{3}){1,3}|\d{1,9})(?:[.,]\d\d?)?(?![.,/]?\d)(?:k\b)?"
_UNIT = r" ?(?:%|\"|(?:percent|cm|mm|inch|inches|kg|g|lbs|oz|l|litres?|liters?|den|denier|years?|months?)\b)"
_AMOUNT = rf"(?:{_CURRENCY} ?{_NUMBER}(?: ?{_CURRENCY})?|{_NUMBER} ?{_CURRENCY})"
_BARE = rf"{_NUMBER}(?![a-z]|{_UNIT})"
_ANY = rf"(?:{_AMOUNT}|{_BARE})"
_TO = r" ?(?:-|\u2013|to) ?"
_NOT = (
    r"\b(?:no|not|nothing|never)(?: (?:want|wanna|to|spend|spending|pay|paying|cost|costing|be|go|any)){0,4}"
)
_LESS = r"(?:\b(?:under|below|(?:less|lower|cheaper) th[ae]n|up ?to|at most|within)|<=?|≤)"
_MORE = r"(?:\b(?:(?:more|higher|more expensive) th[ae]n|at least|starting (?:at|from))|>=?|≥)"
# "Air max 90" and "for women over 50" hold no price, so these words need a currency.
_MAX, _MIN = r"\b(?:max|maximum)\.?(?: of)?", r"\b(?:over|above|from|exceed|exceeding|min|minimum)\.?"
_FORMS = {
    "range": rf"\bbetween {_ANY} ?(?:and|&|to|-) ?{_ANY}"
    rf"|(?:\bfrom )?(?:{_AMOUNT}{_TO}{_ANY}|{_BARE}{_TO}{_AMOUNT})",
    "about": rf"(?:\b(?:about|around|roughly|approx\.?|approximately) |~){_AMOUNT}",
    "max": rf"{_NOT} (?:{_MORE}|{_MIN}) ?{_ANY}|{_LESS} ?{_ANY}|{_MAX} ?{_AMOUNT}"
    rf"|\b(?:budget|max price)(?: is| of|:)? {_ANY}"
    rf"|{_ANY} (?:or|and|&) (?:less|under|below|cheaper)\b|{_AMOUNT} (?:max|maximum|at most)\b",
    "min": rf"{_NOT} {_LESS} ?{_ANY}|{_MORE} ?{_ANY}|{_MIN} ?{_AMOUNT}"
    rf"|{_AMOUNT}(?:\+| (?:or|and|&) (?:more|over|above|up)\b)",
    "budget": _AMOUNT,
}
_NUMBER_WORDS = {
    "ten": 10, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60,
    "seventy": 70, "eighty": 80, "ninety": 90, "a hundred": 100, "one hundred": 100, "two hundred": 200,
}  # fmt: skip
_IN_WORDS = re.compile(rf"(?<!hundred )(?<!hundred and )\b(?:{'|'.join(_NUMBER_WORDS)})(?= {_CURRENCY})")
_PRICE = re.compile("|".join(f"(?P<{name}>{form})" for name, form in _FORMS.items()))


class PriceLimits(NamedTuple):
    rest: str
    """The sentence, with a comma in place of each price."""
    min_price: float | None
    max_price: float | None


def price_limits(sentence: str) -> PriceLimits:
    """`sentence` is in lower case, with single spaces. A price on its own is the most to pay."""
    sentence = _IN_WORDS.sub(lambda found: str(_NUMBER_WORDS[found[0]]), sentence)
    if not re.search(r"\d", sentence):  # as in most titles, which ingest reads by the thousand
        return PriceLimits(sentence, None, None)
    lows, highs = [], []
    for found in _PRICE.finditer(sentence):
        amounts = [_amount(number) for number in re.findall(_NUMBER, found[0])]
        if found.lastgroup == "about":
            amounts = [round(amounts[0] * share, 2) for share in (1 - ABOUT, 1 + ABOUT)]
        if found.lastgroup in ("range", "about", "min"):
            lows.append(min(amounts))
        if found.lastgroup != "min":
            highs.append(max(amounts))
    return PriceLimits(_PRICE.sub(" , ", sentence), max(lows, default=None), min(highs, default=None))


def _amount(number: str) -> float:
    """A mark before three digits groups thousands, and one before fewer is the decimal mark."""
    digits = re.sub(r"[.,](?=\d{3})", "", number.removesuffix("k"))
    return float(digits.replace(",", ".")) * (1000 if number.endswith("k") else 1)
