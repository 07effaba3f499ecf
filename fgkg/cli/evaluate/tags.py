from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.evaluate._vision import prints_figures
from fgkg.cli.options import EXISTING_PATH

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("labels", type=EXISTING_PATH)
@click.option("--limit", type=click.IntRange(1), help="Use only the first so many photos.")
@prints_figures
def command(client: "Client", **arguments: Any) -> list[Any]:
    """Measure tags against a catalogue, or the Stanford or DeepFashion set.

    Example: fgkg eval tags products.csv
    """
    return client.eval_tags(**arguments)
