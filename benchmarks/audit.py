"""What `fgkg audit` finds of faults that were put into H&M's catalogue.

    python benchmarks/audit.py hm/test.csv

One product in twenty gets another's category, or another's colour, and 100 get a copy whose photo is resized,
recompressed and cropped by up to 5% on each side. A flag on any other product counts as wrong.
"""

import csv
import random
import tempfile
from pathlib import Path

import click
from PIL import Image, ImageOps

import fgkg
from fgkg.cli.output import print_rows
from fgkg.readers.catalogues.files import read_catalogue

COLUMNS = {
    "category": ["product_type_name"],
    "color": ["colour_group_name", "perceived_colour_master_name"],
}
COPIES = 100


def swap_labels(rows: list[dict[str, str]], table: Path, chance: random.Random) -> dict[str, set[str]]:
    """Changes the rows, and returns the ids that have each problem."""
    products = {product.id: product for product in read_catalogue(table).products}
    labels = {
        "category": {
            id: one.category
            for id, one in products.items()
            if not one.category_from_title and not one.category_options
        },
        "color": {id: one.color_name for id, one in products.items() if not one.color_from_title},
    }
    before, swapped = [dict(row) for row in rows], {problem: set() for problem in COLUMNS}
    labelled = [row for row in rows if all(own.get(row["article_id"]) for own in labels.values())]
    for number, row in enumerate(chance.sample(labelled, len(rows) // 20)):
        problem = list(COLUMNS)[number % 2]
        own = labels[problem]
        other = chance.choice(
            [one for one in before if own.get(one["article_id"]) not in (None, own[row["article_id"]])]
        )
        row |= {column: other[column] for column in COLUMNS[problem]}
        swapped[problem].add(row["article_id"])
    return swapped


def copy_of(row: dict[str, str], folder: Path, chance: random.Random) -> dict[str, str]:
    picture, id = Image.open(row["image"]), f"9{row['article_id'][1:]}"
    picture = ImageOps.crop(
        picture, tuple(round(chance.uniform(0, 0.05) * side) for side in picture.size * 2)
    )
    ImageOps.scale(picture, chance.uniform(0.5, 1)).save(folder / f"{id}.jpg", quality=chance.randint(40, 90))
    return row | {"article_id": id, "image": str(folder / f"{id}.jpg")}


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=5, help="How many times the labels are swapped afresh.")
def main(table: Path, seeds: int) -> None:
    with table.open(encoding="utf-8", newline="") as file:
        clean = [row | {"image": str(table.parent.resolve() / row["image"])} for row in csv.DictReader(file)]
    with tempfile.TemporaryDirectory() as name, fgkg.connect("audit-benchmark") as client:

        def load(rows: list[dict[str, str]]) -> None:
            with Path(name, "products.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
            client.ingest(Path(name, "products.csv"))

        load(clean)
        flags = len(client.audit(list(COLUMNS)))
        results = [
            {
                "measure": "labels flagged in the catalogue as it is",
                "share": flags / len(clean),
                "of": len(clean),
            }
        ]
        counts = {problem: [0, 0, 0] for problem in (*COLUMNS, "both")}
        for seed in range(seeds):
            swapped = swap_labels(rows := [dict(row) for row in clean], table, random.Random(seed))
            load(rows)
            for problem, wrong in swapped.items():
                flagged = {finding.product.id for finding in client.audit(problem)}
                for key in (problem, "both"):
                    counts[key] = [
                        a + len(b)
                        for a, b in zip(counts[key], (wrong & flagged, wrong, flagged), strict=True)
                    ]
        for problem, (right, *totals) in counts.items():
            for measure, total in zip(("recall", "precision"), totals, strict=True):
                results.append({"measure": f"{problem}: {measure}", "share": right / total, "of": total})
        chance = random.Random(0)
        copies = [copy_of(row, Path(name), chance) for row in chance.sample(clean, COPIES)]
        load(clean + copies)
        pairs = [(one.product.id[1:], one.other.id[1:]) for one in client.audit("duplicate") if one.other]
        colorways = sum(a != b and a[:6] == b[:6] for a, b in pairs)
        results += [
            {"measure": "copies found", "share": sum(a == b for a, b in pairs) / COPIES, "of": COPIES},
            {"measure": "pairs that are colourways", "share": colorways / len(pairs), "of": len(pairs)},
            {
                "measure": "pairs that are no planted copy",
                "share": sum(a != b for a, b in pairs) / len(pairs),
                "of": len(pairs),
            },
        ]
        client.delete_collection()
    print_rows(results)


if __name__ == "__main__":
    main()
