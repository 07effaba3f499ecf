"""How `complete --all` spreads its suggestions over a stored catalogue, with and without variety.

python benchmarks/variety.py --collection mango
"""

from collections import Counter
from statistics import fmean

import click

import fgkg
from fgkg.outfits.reads import read_all_facts


@click.command(help=__doc__)
@click.option("--collection", default="mango", show_default=True)
@click.option("-k", default=3, show_default=True)
def main(collection: str, k: int) -> None:
    with fgkg.connect(collection, device="cpu") as client:
        products = read_all_facts(client.database, collection, "Product").values()
        colors = {product.label: product.color for product in products}
        print("| | the ten commonest | products ever suggested | in the product's colour | mean score |")
        print("| --- | --- | --- | --- | --- |")
        for name, variety in (("default", True), ("`--no-variety`", False)):
            found = list(client.complete_all(k, variety=variety))
            counts = Counter(one.id for one in found)
            commonest = sum(count for _, count in counts.most_common(10)) / len(found)
            same = fmean(colors[one.id] == colors[one.outfit] for one in found if colors[one.outfit])
            mean = fmean(one.score for one in found)
            print(f"| {name} | {commonest:.1%} | {len(counts) / len(colors):.0%} | {same:.0%} | {mean:.3f} |")


if __name__ == "__main__":
    main()
