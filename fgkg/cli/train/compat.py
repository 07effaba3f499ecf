from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.commands._outfits import MODALITIES, NEGATIVES, match_option, seed_option
from fgkg.cli.options import NEW_FILE, format_option, with_client
from fgkg.cli.output import print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.option("--out", type=NEW_FILE, required=True, help="The weight file to write.")
@click.option(
    "--model", type=click.Choice(["pairnet", "ngnn", "hypergraph"]), default="pairnet", show_default=True
)
@click.option("--modality", type=MODALITIES, default="multimodal", show_default=True)
@click.option("--negatives", type=NEGATIVES, default="same-type", show_default=True)
@match_option
@click.option(
    "--from",
    "collections",
    multiple=True,
    metavar="COLLECTION",
    help="Train on this collection in the place of --collection; repeat for several.",
)
@click.option(
    "--validation",
    type=click.FloatRange(0, 0.5, min_open=True),
    default=0.1,
    show_default=True,
    help="The share of outfits held out, where a collection has no `valid` ones.",
)
@click.option("--epochs", type=click.IntRange(min=1), default=40, show_default=True, help="At most.")
@seed_option
@format_option
@with_client("device")
def command(client: "Client", out: Path, output_format: str, **recipe: Any) -> None:
    """Fit an outfit model to a collection's training outfits, and print its validation figures.

    Example: fgkg train compat --collection shop --out shop.safetensors
    """
    with progress() as report:
        figures = client.train_compat(out, report=report, **recipe)
    print_rows(figures, output_format)
