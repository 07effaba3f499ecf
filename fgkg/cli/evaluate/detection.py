from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.evaluate._vision import prints_figures
from fgkg.cli.options import EXISTING_FILE

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("annotations", type=EXISTING_FILE)
@click.option("--per-class", is_flag=True, help="Also give AP50 for each class.")
@prints_figures
def command(client: "Client", **arguments: Any) -> list[Any]:
    """Measure garment and part boxes against a COCO file.

    Example: fgkg eval detection fashionpedia/test.json
    """
    return client.eval_detection(**arguments)
