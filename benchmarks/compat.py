"""How fast outfits are scored on a stored catalogue, and what `complete`'s shortlist loses.

python benchmarks/compat.py --collection mango --outfits 100000

The outfits take their sizes and categories from the collection's training outfits, and their items evenly
from all its products.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np

import fgkg
from fgkg.client import Client
from fgkg.outfits.reads import read_all_facts, read_outfit_members


def draw_outfits(client: Client, count: int) -> list[list[str]]:
    chance = random.Random(0)
    products = read_all_facts(client.database, client.collection, "Product")
    ids = defaultdict(list)
    for product in products.values():
        ids[product.category].append(product.label)
    patterns = read_outfit_members(client.database, client.collection, "train")
    if not patterns:
        raise click.ClickException(f"the collection {client.collection!r} has no training outfits")
    return [
        [chance.choice(ids[products[uid].category]) for uid in pattern]
        for pattern in chance.choices(patterns, k=count)
    ]


def seconds_in_a_new_process(outfits: list[list[str]], collection: str, model: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "outfits.jsonl"
        file.write_text("\n".join(map(json.dumps, outfits)))
        options = ["--collection", collection, "--model", model, "--device", "cpu", "--format", "jsonl"]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "fgkg", "compat", file, *options], stdout=subprocess.PIPE, check=True
        )
        seconds = time.perf_counter() - start
    assert done.stdout.count(b"\n") == len(outfits)
    return seconds


def shortlist_recall(client: Client, outfits: list[list[str]]) -> float:
    """The share of the exhaustive top 10 that is kept, for the first two items of each outfit."""
    starts = [outfit[:2] for outfit in outfits]
    quick = {(one.outfit, one.id) for one in client.complete(starts)}
    with patch("fgkg.outfits.candidates.SHORTLIST", 1 << 30):
        exact = {(one.outfit, one.id) for one in client.complete(starts)}
    return len(quick & exact) / len(exact)


@click.command(help=__doc__)
@click.option("--collection", default="mango", show_default=True)
@click.option("--outfits", "count", default=100_000, show_default=True)
@click.option(
    "--model", "models", multiple=True, default=["pairnet", "ngnn", "hypergraph"], show_default=True
)
def main(collection: str, count: int, models: tuple[str, ...]) -> None:
    with fgkg.connect(collection, device="cpu") as client:
        outfits = draw_outfits(client, count)
        print(f"{count:,} outfits over {len({id for outfit in outfits for id in outfit}):,} products")
        print("| model | outfits a second, new process | one outfit, warm, p95 |\n| --- | --- | --- |")
        for model in models:
            rate = count / seconds_in_a_new_process(outfits, collection, model)
            client.warm_outfits(model)
            times = []
            for outfit in outfits[:200]:
                start = time.perf_counter()
                client.compat(outfit, model=model)
                times.append(time.perf_counter() - start)
            print(f"| {model} | {rate:,.0f} | {1000 * np.percentile(times, 95):.0f} ms |", flush=True)
        print(f"complete keeps {shortlist_recall(client, outfits[:40]):.1%} of the exhaustive top 10")


if __name__ == "__main__":
    main()
