"""How often a product type's name reaches search's least cosines, with photos of that type and of others.

python benchmarks/text_match.py hm/train.csv
"""

import csv
import random
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from fgkg.cli.output import note, print_rows
from fgkg.readers.photos import load_photo
from fgkg.search.scoring import MIN_PHOTO_COSINE, MIN_PRODUCT_COSINE
from fgkg.vision.encoder.text import TextEncoder
from fgkg.vision.reader import SceneReader

FEWEST_PRODUCTS, PHOTOS = 10, 3


@click.command(help=__doc__)
@click.argument("catalogue", type=click.Path(exists=True, path_type=Path))
def main(catalogue: Path) -> None:
    by_type = defaultdict(list)
    with catalogue.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            by_type[row["product_type_name"]].append(catalogue.parent / row["image"])
    names = [name for name, paths in by_type.items() if len(paths) >= FEWEST_PRODUCTS]
    paths = [path for name in names for path in random.Random(0).sample(by_type[name], PHOTOS)]
    photos = SceneReader().encoder.embed([load_photo(path).picture for path in paths])
    cosines = TextEncoder().embed(names) @ photos.T
    own = np.eye(len(names), dtype=bool).repeat(PHOTOS, 1)
    note(f"{len(names)} product types")
    print_rows(
        [
            {
                "cosine of at least": least,
                "photos of that type": (cosines[own] >= least).mean(),
                "photos of other types": (cosines[~own] >= least).mean(),
            }
            for least in (MIN_PRODUCT_COSINE, MIN_PHOTO_COSINE)
        ]
    )


if __name__ == "__main__":
    main()
