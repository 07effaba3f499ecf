"""Products photographed twice, as in MANGO's 2024 datathon: alone, and worn by a person."""

from pathlib import Path
from typing import NamedTuple

from fgkg.domain.errors import InputError
from fgkg.readers.tables import read_table


class ProductPhotos(NamedTuple):
    shot: Path
    worn: Path | None


def read_pairs(file: Path) -> list[ProductPhotos]:
    """The rows that have a `shot`, of a table whose `shot` and `worn` columns are paths from its folder."""
    table = read_table(file, ("shot", "worn"))
    if table.problems:
        raise table.problems[0]
    products = [
        ProductPhotos(file.parent / cells["shot"], file.parent / cells["worn"] if "worn" in cells else None)
        for cells in (row.cells for row in table.rows)
        if "shot" in cells
    ]
    if not any(product.worn for product in products):
        raise InputError(f"{file}: no row has both a shot and a worn photo")
    return products
