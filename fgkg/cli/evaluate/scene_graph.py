from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.evaluate._vision import prints_figures
from fgkg.cli.options import EXISTING_FILE

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("annotations", type=EXISTING_FILE)
@prints_figures
def command(client: "Client", **arguments: Any) -> list[Any]:
    """Measure Recall@K of relations against a COCO file.

    Example: fgkg eval scene-graph fashionpedia/test.json
    """
    return client.eval_scene_graph(**arguments)
