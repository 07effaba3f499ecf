"""Reads which categories each class of a coarsely labelled set stands for."""

from pathlib import Path

from fgkg.domain.errors import InputError
from fgkg.readers.text import read_json


def read_groups(file: Path) -> dict[str, list[str]]:
    groups = read_json(file)
    if not isinstance(groups, dict) or not all(isinstance(own, list) for own in groups.values()):
        raise InputError(f'{file}: expected groups of categories, as in {{"jacket": ["jacket", "coat"]}}')
    return {group: list(map(str, names)) for group, names in groups.items()}
