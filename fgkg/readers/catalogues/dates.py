"""Dates, as exports write them and as spreadsheets resave them."""

import re
from collections.abc import Iterable
from datetime import datetime, time, timedelta

from dateutil import parser

_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d\d")


def day_first_of(dates: Iterable[str]) -> bool | None:
    """Whether a file's dates put the day before the month, if they show it and agree."""
    orders = set()
    for text in set(dates):
        if found := _DAY_AND_MONTH.match(text):
            if int(found[1]) > 12 or found[2] == ".":
                orders.add(True)
            elif int(found[3]) > 12:
                orders.add(False)
    return orders.pop() if len(orders) == 1 else None


def readings_of(text: str, day_first: bool | None) -> set[datetime]:
    """What a date can mean: two moments for 1/2/2024 when the order is unknown. Raises ValueError."""
    orders = [False]  # dateutil would swap the month and day of 2024-01-02 too
    if _DAY_AND_MONTH.match(text):
        orders = [False, True] if day_first is None else [day_first]
    try:
        # dateutil fills in from today whatever is missing.
        if len(text) > 60 or not re.search(r"\d{4}|\d[./-]\d+[./-]\d", text) or text.isdecimal():
            raise ValueError(text)
        return {parser.parse(text, dayfirst=order, tzinfos=_offset) for order in orders}
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"{text[:40]!r} is not a date; write it as 2024-12-31") from error


def _offset(_zone_name: str | None, seconds: int | None) -> int | None:
    """A zone that is only named counts as local time."""
    return seconds


def has_passed(text: str, day_first: bool | None, whole_day: bool = False) -> bool:
    """Whether that moment is over. With `whole_day`, a date lasts until its end. Raises ValueError."""
    answers = set()
    for moment in readings_of(text, day_first):
        lasts = timedelta(days=whole_day and moment.tzinfo is None and moment.time() == time.min)
        answers.add(moment <= datetime.now(moment.tzinfo) - lasts)
    if len(answers) > 1:
        raise ValueError(f"{text!r} can be day/month or month/day; write it as 2024-12-31")
    return answers.pop()
