"""Values as the cells of a CSV file."""

import json
import re

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def spreadsheet_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. Lists and maps are JSON."""
    if isinstance(value, list | tuple | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
