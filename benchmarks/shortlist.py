"""What `complete`'s shortlist loses on a stored catalogue.

python benchmarks/shortlist.py --collection mango

The outfits take their categories from the collection's training outfits, and their items evenly from all its
products.
"""

import random
from collections import defaultdict
from unittest.mock import patch

import click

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


def shortlist_recall(client: Client, outfits: list[list[str]]) -> float:
    """The share of the exhaustive top 10 that is kept, for the first two items of each outfit."""
    starts = [outfit[:2] for outfit in outfits]
    quick = {(one.outfit, one.id) for one in client.complete(starts)}
    with patch("fgkg.outfits.candidates.SHORTLIST", 1 << 30):
        exact = {(one.outfit, one.id) for one in client.complete(starts)}
    return len(quick & exact) / len(exact)


@click.command(help=__doc__)
@click.option("--collection", default="mango", show_default=True)
@click.option("--outfits", "count", default=40, show_default=True)
def main(collection: str, count: int) -> None:
    with fgkg.connect(collection) as client:
        recall = shortlist_recall(client, draw_outfits(client, count))
    print(f"complete keeps {recall:.1%} of the exhaustive top 10")


if __name__ == "__main__":
    main()
