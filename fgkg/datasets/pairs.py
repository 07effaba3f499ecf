"""Products photographed twice, as in MANGO's 2024 datathon: alone, and worn by a person."""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fgkg.domain.errors import InputError
from fgkg.readers.tables import read_table


class ProductPhotos(NamedTuple):
    shot: Path
    worn: Path | None
    columns: dict[str, str]


def read_pairs(file: Path) -> list[ProductPhotos]:
    """The rows that have a `shot`, of a table whose `shot` and `worn` columns are paths from its folder."""
    table = read_table(file, ("shot", "worn"))
    if table.problems:
        raise table.problems[0]
    products = [
        ProductPhotos(
            file.parent / cells["shot"], file.parent / cells["worn"] if "worn" in cells else None, cells
        )
        for cells in (row.cells for row in table.rows)
        if "shot" in cells
    ]
    if not any(product.worn for product in products):
        raise InputError(f"{file}: no row has both a shot and a worn photo")
    return products


def shuffled_pairs(products: list[ProductPhotos]) -> list[tuple[ProductPhotos, Path]]:
    """Those with a worn photo, and that photo, in a fixed order. The pooling network learns the first."""
    listed = [(product, product.worn) for product in products if product.worn]
    return [listed[index] for index in np.random.default_rng(0).permutation(len(listed))]


def answers_of(product: ProductPhotos) -> dict[str, frozenset[str]]:
    """By facet: the attributes that MANGO's columns allow."""
    meanings = (values.get(product.columns.get(column), {}) for column, values in _meanings().items())
    return {facet: frozenset(names.split("|")) for meaning in meanings for facet, names in meaning.items()}


def ruled_out_by(product: ProductPhotos) -> frozenset[str]:
    """The attributes that MANGO's columns say it lacks."""
    stated = {name for names in answers_of(product).values() for name in names}
    lacking = (names for column, names in _meanings()["rules_out"].items() if column in product.columns)
    return frozenset(name for names in lacking for name in names) - stated


@cache
def _meanings() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("mango24.toml").read_text("utf-8"))
