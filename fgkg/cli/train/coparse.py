from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.commands._coparsing import features_option
from fgkg.cli.options import EXISTING_FOLDER, NEW_FILE, with_client
from fgkg.cli.output import note, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("folder", type=EXISTING_FOLDER)
@click.option("--out", type=NEW_FILE, required=True, help="The weight file to write.")
@features_option
@click.option("--without", multiple=True, metavar="LABEL", help="Leave out every photo that has this label.")
@click.option("--limit", type=click.IntRange(min=1), help="Train on only this many photos.")
@with_client("device", collection=False)
def command(client: "Client", folder: Path, out: Path, **choices: Any) -> None:
    """Fit co-parsing's appearance, location and neighbour terms to pixel labels in the CCP layout.

    Example: fgkg train coparse ccp --without skirt --out no-skirts.safetensors
    """
    with progress() as report:
        labels = client.train_coparse(folder, out, report=report, **choices)
    note(f"Wrote {out}, with {len(labels)} labels.")
