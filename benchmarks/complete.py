"""The latency of `complete` and `compat` in a large catalogue.

python benchmarks/complete.py --products 200000

It writes made-up products and a training outfit for every four of them to a collection of its own, and
deletes that afterwards. The work done does not depend on what the vectors hold, so they are random.
"""

import random
import resource
import time
import uuid
from collections.abc import Callable
from functools import partial
from itertools import islice

import click
import numpy as np

import fgkg
from fgkg.client import Client
from fgkg.domain.ontology import COLORS
from fgkg.graph.database import rows
from fgkg.graph.identity import uid

CATEGORIES = ("top", "pants", "shoe", "bag", "jewellery", "coat", "dress", "shirt", "skirt", "sweater")
PAGE = 2000

PRODUCTS = """
UNWIND $rows AS row
CREATE (p:Fgkg:Product:FgkgProduct) SET p = row.facts
WITH p, row CALL db.create.setNodeVectorProperty(p, 'embedding', row.embedding)
"""
OUTFITS = """
UNWIND $rows AS row
CREATE (o:Fgkg:Outfit) SET o = row.facts
WITH o, row UNWIND row.members AS member
MATCH (p:Fgkg {uid: member}) CREATE (o)-[:CONTAINS]->(p)
"""


def draw_outfit(chance: random.Random, products: int, size: int) -> list[str]:
    """A top, pants, shoes, a bag and jewellery, or the first of them. Low numbers are worn far more often."""
    kinds = len(CATEGORIES)
    return [str(int(chance.random() ** 2 * (products // kinds)) * kinds + kind) for kind in range(size)]


def build(client: Client, products: int) -> None:
    chance, vectors, collection = random.Random(0), np.random.default_rng(0), client.collection

    def key(label: str, number: object) -> dict[str, object]:
        return {"uid": uid(label, collection, str(number)), "id": str(number), "collection": collection}

    def product(number: int) -> dict[str, object]:
        category = CATEGORIES[number % len(CATEGORIES)]
        facts = {
            "category": category,
            "title": f"{chance.choice(COLORS)} {category} no. {number}",
            "price": chance.uniform(5, 200),
            "in_stock": chance.random() < 0.9,
        }
        return {
            "facts": key("Product", number) | facts,
            "embedding": (vectors.normal(size=768) / 27.7).tolist(),
        }

    def outfit(number: int) -> dict[str, object]:
        members = [uid("Product", collection, id) for id in draw_outfit(chance, products, 5)]
        return {"facts": key("Outfit", number) | {"split": "train"}, "members": members}

    for cypher, make, count in ((PRODUCTS, product, products), (OUTFITS, outfit, products // 4)):
        for start in range(0, count, PAGE):
            page = [make(number) for number in range(start, min(start + PAGE, count))]
            client.database.change(
                collection, lambda tx, cypher=cypher, page=page: rows(tx, cypher, rows=page)
            )


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(client: Client, products: int) -> None:
    chance = random.Random(1)
    print(f"first call, which reads and encodes the catalogue: {seconds(client.warm_outfits):.1f} s")
    calls = {
        "`complete`, one item": (1, client.complete),
        "`complete`, three items": (3, client.complete),
        "`complete`, shoes under a price": (2, partial(client.complete, category="shoe", max_price=30)),
        "`complete`, a new price each time": (
            2,
            lambda outfit: client.complete(outfit, max_price=chance.uniform(20, 200)),
        ),
        "`compat`": (5, client.compat),
    }
    print("| call | median | p95 |\n| --- | --- | --- |")
    for name, (size, call) in calls.items():
        times = [seconds(partial(call, draw_outfit(chance, products, size))) for _ in range(60)]
        median, p95 = 1000 * np.percentile(times, [50, 95])
        print(f"| {name} | {median:.0f} ms | {p95:.0f} ms |", flush=True)
    sample = min(products, 1024)
    rate = sample / seconds(lambda: list(islice(client.complete_all(), 10 * sample)))
    print(f"`complete --all`: {rate:.0f} products a second")
    client.database.change(client.collection, lambda tx: None)
    print(f"first call after a change: {seconds(partial(client.complete, ['0'])):.1f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


@click.command(help=__doc__)
@click.option("--products", default=200_000, show_default=True)
def main(products: int) -> None:
    with fgkg.connect(f"benchmark-{uuid.uuid4().hex[:8]}", device="cpu") as client:
        try:
            build(client, products)
            measure(client, products)
        finally:
            client.delete_collection()


if __name__ == "__main__":
    main()
