"""What a shop's nightly catalogue costs apart from the models: a first load, a rerun, and new prices.

python benchmarks/catalogue.py --products 200000

The products are made up and have no photos. Their collection is deleted at the end.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import click

import fgkg
from fgkg.domain.ontology import COLORS, GARMENTS


def write_catalogue(path: Path, count: int, discount: int) -> None:
    """`discount` comes off every tenth price."""
    chance = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "title", "category", "color", "pattern", "price", "in_stock", "brand"])
        for number in range(count):
            category, color = chance.choice(GARMENTS), chance.choice(COLORS)
            pattern, title = chance.choice(["plain", "stripe", "check"]), f"{color} {category} {number}"
            price = chance.randrange(10, 300) - discount * (number % 10 == 0)
            writer.writerow([f"{number:07}", title, category, color, pattern, price, "true", number % 500])


def ingest(path: Path, collection: str) -> tuple[float, float]:
    """Seconds and peak megabytes of the command, without the server's."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "fgkg", "ingest", str(path), "--sync", "--collection", collection]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise click.ClickException("the ingest failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


@click.command(help=__doc__)
@click.option("--products", default=200_000, show_default=True)
def main(products: int) -> None:
    with fgkg.connect(f"benchmark-{uuid.uuid4().hex[:8]}") as client, tempfile.TemporaryDirectory() as folder:
        client.collections()  # starts the server
        path = Path(folder) / "products.csv"
        try:
            for run, discount in (("first load", 0), ("unchanged", 0), ("a tenth of the prices changed", 1)):
                write_catalogue(path, products, discount)
                seconds, megabytes = ingest(path, client.collection)
                click.echo(
                    f"{run}: {seconds:.0f} s, {products / seconds:,.0f} products/s, {megabytes:.0f} MB"
                )
        finally:
            client.delete_collection()


if __name__ == "__main__":
    main()
