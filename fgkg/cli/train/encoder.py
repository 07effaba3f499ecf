from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import EXISTING_FILE, NEW_FILE, with_client
from fgkg.cli.output import note

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("photos", type=EXISTING_FILE, nargs=-1, required=True)
@click.option("--out", type=NEW_FILE, required=True, help="The .safetensors file to write.")
@with_client(collection=False)
def command(client: "Client", **arguments: Any) -> None:
    """Calibrate the image encoder's int8 form on a dozen varied photos.

    Example: fgkg train encoder photos/*.jpg --out encoder.safetensors
    """
    note(f"Wrote {client.train_encoder(**arguments)}")
