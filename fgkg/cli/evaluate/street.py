from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.evaluate._vision import prints_figures
from fgkg.cli.options import EXISTING_FOLDER

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("ccp", type=EXISTING_FOLDER)
@click.option("--split", type=click.Choice(["test", "validation"]), default="test", show_default=True)
@click.option(
    "--pairs", type=click.IntRange(0), default=101, show_default=True, help="Photos to paste side by side."
)
@prints_figures
def command(client: "Client", **arguments: Any) -> list[Any]:
    """Measure masks, layering, people and false alarms on the CCP set.

    Example: fgkg eval street ccp/
    """
    return client.eval_street(**arguments)
