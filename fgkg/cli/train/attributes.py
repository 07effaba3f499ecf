from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import EXISTING_PATH, NEW_FILE, with_client
from fgkg.cli.output import note

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("sources", type=EXISTING_PATH, nargs=-1)
@click.option("--fresh", is_flag=True, help="Start from zero-shot, not from trained heads.")
@click.option(
    "--most", type=click.IntRange(1), default=10_000, show_default=True, help="Photos per catalogue."
)
@click.option("--out", type=NEW_FILE, required=True, help="The .safetensors file to write.")
@with_client("device", "runtime", "detector", "attributes")
def command(client: "Client", **arguments: Any) -> None:
    """Train on COCO files, catalogues or Stanford's set; with no source, on the collection.

    Example: fgkg train attributes products.csv --out tags.safetensors
    """
    note(f"Wrote {client.train_attributes(**arguments)}")
