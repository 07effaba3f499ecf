"""`fgkg export`."""

import sys
from pathlib import Path
from typing import Any

import click

from fgkg.cli.groups import main
from fgkg.cli.options import NEW_FILE, where_option, with_client
from fgkg.cli.output import note
from fgkg.client import Client

_UNITS = {
    "tags": "rows",
    "shopify": "products",
    "google": "items",
    "coco": "photos",
    "scenes": "photos",
    "pyg": "nodes",
    "dgl": "nodes",
    "graphml": "nodes",
}


@main.command()
@click.argument("kind", type=click.Choice(list(_UNITS), case_sensitive=False))
@click.option("--out", type=NEW_FILE, help="The file to write. Without it, text goes to stdout.")
@click.option(
    "--of", type=click.Choice(["products", "garments"]), help="tags: by default products, if there are any."
)
@click.option("--query", metavar="CYPHER", help="pyg, dgl, graphml: only the nodes that this returns.")
@click.option(
    "--source",
    "sources",
    multiple=True,
    type=click.Choice(["predicted", "annotated", "catalogue", "edited"]),
    help="All but tags: only facts from this source. Repeat it for several.",
)
@click.option("--embeddings", is_flag=True, help="scenes: with the vectors.")
@where_option
@with_client()
def export(client: Client, out: Path | None, **options: Any) -> None:
    """Write tags for a shop, COCO JSON, scene graphs, or a PyG, DGL or GraphML graph.

    Example: fgkg export tags --out tags.csv
    """
    count = client.export(out=out or sys.stdout, **options)
    note(f"Exported {count:,} {_UNITS[options['kind']]}.")
