from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import EXISTING_PATH, NEW_FILE, with_client
from fgkg.cli.output import note

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("sources", type=EXISTING_PATH, nargs=-1)
@click.option(
    "--fresh", is_flag=True, help="Start from the pretrained backbone, not from a trained detector."
)
@click.option("--steps", type=click.IntRange(1), default=6000, show_default=True)
@click.option(
    "--batch-size", type=click.IntRange(1), default=4, show_default=True, help="24 suits a large GPU."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--most-products", type=click.IntRange(1), default=2000, show_default=True, help="Per catalogue."
)
@click.option("--out", type=NEW_FILE, required=True, help="The .safetensors file to write.")
@with_client("device", "detector")
def command(client: "Client", **arguments: Any) -> None:
    """Train on COCO files, catalogues or CCP; with no source, on the collection.

    Example: fgkg train detector labels.json --out shop.safetensors
    """
    note(f"Wrote {client.train_detector(**arguments)}")
