from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import EXISTING_FOLDER, NEW_FILE, format_option, with_client
from fgkg.cli.output import print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=EXISTING_FOLDER)
@click.option("--out", type=NEW_FILE, required=True, help="The weight file to write.")
@click.option(
    "--blocks",
    type=click.Choice(["mdd", "plain"]),
    default="mdd",
    help="Dilated blocks, or plain convolutions.",
)
@click.option(
    "--mining",
    type=click.Choice(["none", "ohkm", "b-ohkm"], case_sensitive=False),
    default="b-ohkm",
    help="Train on all points, the hardest of each photo, or the hardest of each batch.",
)
@click.option("--adapt", is_flag=True, help="Train the backbone too. This needs a GPU's speed.")
@click.option("--epochs", type=click.IntRange(min=1), default=10, help="Passes over the training garments.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the order and the augmentation.")
@format_option
@with_client("device", "runtime", collection=False)
def command(client: "Client", folder: Path, out: Path, output_format: str, **settings: Any) -> None:
    """Train the landmark model on DeepFashion, FLD or DeepFashion2, and print its validation error.

    Example: fgkg train landmarks deepfashion --out landmarks.safetensors
    """
    with progress() as report:
        errors = client.train_landmarks(folder, out, report=report, **settings)
    print_rows(errors, output_format)
