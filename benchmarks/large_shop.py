"""Makes a large shop from variations of a real one, and loads it for benchmarks/verbs.py.

    python benchmarks/large_shop.py make shop/ --like mango --products 200000
    python benchmarks/large_shop.py load shop/ --collection large-shop

`make` reads a stored collection that has photos and training outfits. `load` runs on any release, and times
the first load and three nightly reruns, each with 1% of the products changed. No model runs: the products
have no photos, and their vectors are written directly.
"""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np

import fgkg

PRODUCTS = """
MATCH (p:Product {collection: $collection}) WHERE p.embedding IS NOT NULL AND p.category IS NOT NULL
RETURN p.id AS id, p.title AS title, p.category AS category, p.embedding AS vector,
  [(p)-[:HAS_COLOR]->(c) | c.name][0] AS color ORDER BY id
"""
OUTFITS = (
    "MATCH (o:Outfit {collection: $collection, split: 'train'}) RETURN [(o)-[:CONTAINS]->(p) | p.id] AS ids"
)
MODEL = "google/siglip2-base-patch16-224"
"""Written out, since releases keep this name in different modules."""
# Without the log of changes, the outfit models' caches read the whole collection again.
SET_VECTORS = """
MATCH (c:Fgkg {uid: $collection_uid}) SET c.embedding_model = $model REMOVE c.log
WITH c UNWIND $rows AS row MATCH (p:Fgkg {uid: row[0]})
CALL db.create.setNodeVectorProperty(p, 'embedding', row[1])
"""
main = click.Group(help=__doc__)


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--like", required=True, help="The collection to vary.")
@click.option("--products", "count", default=200_000, show_default=True)
def make(folder: Path, like: str, count: int) -> None:
    client, random = fgkg.connect(like), np.random.default_rng(0)
    real = client.database.read(PRODUCTS, collection=like)[:count]
    vectors, categories = (np.array([one[key] for one in real]) for key in ("vector", "category"))
    alike = {name: np.flatnonzero(categories == name) for name in set(categories)}
    folder.mkdir(parents=True, exist_ok=True)
    made = np.empty((count, vectors.shape[1]), np.float16)
    with (folder / "products.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "title", "category", "color", "price", "in_stock", "brand"])
        for number in range(count):
            one = real[number % len(real)]
            moved = (
                vectors[number % len(real)]
                + random.uniform(0, 0.5, 2) @ vectors[random.choice(alike[one["category"]], 2)]
            )
            made[number] = moved / np.linalg.norm(moved)
            offer = random.integers(10, 300), random.random() < 0.9, f"brand {random.integers(500)}"
            writer.writerow([f"P{number}", one["title"], one["category"], one["color"], *offer])
    np.save(folder / "vectors.npy", made)
    numbers = {one["id"]: number for number, one in enumerate(real)}
    looks = [[numbers[id] for id in row["ids"] if id in numbers] for row in client.query(OUTFITS)]
    looks = [look for look in looks if len(look) > 1]
    with (folder / "outfits.jsonl").open("w") as file:
        for number in range(count // 4):
            look = looks[number % len(looks)]
            ids = [f"P{random.choice(range(item, count, len(real)))}" for item in look]
            print(json.dumps({"id": f"look {number}", "items": ids}), file=file)


def ingest(path: Path, collection: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-P", "-m", "fgkg", "ingest", path, "--sync", "--collection", collection]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return time.perf_counter() - start


def change_some(path: Path) -> None:
    """A new price for one product in 200, and a new title for another."""
    header, *products = csv.reader(path.open(newline=""))
    for first, second in zip(products[::200], products[100::200], strict=False):
        first[header.index("price")] = str(int(first[header.index("price")]) + 1)
        second[header.index("title")] += " new"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *products])


@main.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--collection", default="large-shop", show_default=True)
def load(folder: Path, collection: str) -> None:
    database, vectors = fgkg.connect(collection).database, np.load(folder / "vectors.npy")
    first, started = ingest(folder / "products.csv", collection), time.perf_counter()
    for start in range(0, len(vectors), 2000):
        page = enumerate(vectors[start : start + 2000].tolist(), start)
        rows = [[f"Product/{collection}/P{number}", vector] for number, vector in page]
        values = {"rows": rows, "collection_uid": f"Collection/{collection}/", "model": MODEL}
        database.change(collection, lambda tx, values=values: tx.run(SET_VECTORS, values).consume())
    print(f"first load: {first:.0f} s, and {time.perf_counter() - started:.0f} s for the vectors")
    ingest(folder / "outfits.jsonl", collection)
    # The first may share the cores with Neo4j, which is still busy with the load.
    for _ in range(3):
        change_some(folder / "products.csv")
        nightly = ingest(folder / "products.csv", collection)
        print(f"nightly rerun: {nightly:.1f} s, or {nightly / first:.1%} of the first load")


if __name__ == "__main__":
    main()
