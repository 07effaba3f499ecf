from pathlib import Path
from typing import TYPE_CHECKING

import click

from fgkg.cli.options import EXISTING_FILE, NEW_FILE, format_option, with_client
from fgkg.cli.output import print_rows

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("annotations", type=EXISTING_FILE, required=False)
@click.option("--out", type=NEW_FILE, required=True, help="The weight file to write.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For the mixtures' start."
)
@format_option
@with_client()
def command(client: "Client", annotations: Path | None, out: Path, seed: int, output_format: str) -> None:
    """Fit search's relation mixtures to COCO boxes, or else to the collection's photos.

    Example: fgkg train relations fashionpedia/train.json --out relations.safetensors
    """
    print_rows(client.train_relations(annotations, out, seed), output_format)
