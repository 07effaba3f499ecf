from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import VISION, format_option, with_client
from fgkg.cli.output import print_rows

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("item_id", metavar="ID")
@click.option("--category", help="What it really is.")
@click.option("--color", "--colour", "color", help="Its main colour.")
@click.option(
    "--attribute", "add", multiple=True, help="An attribute that it has. Those that contradict it go."
)
@click.option("--no-attribute", "remove", multiple=True, help="An attribute that it does not have.")
@click.option("--reject", is_flag=True, help="This garment or part is not in the photo.")
@click.option("--undo", is_flag=True, help="Forget its edits. A garment's photo is read again.")
@click.option("--new", is_flag=True, help="Accept a category or attribute outside the vocabulary.")
@format_option
@with_client(*VISION)
def command(client: "Client", item_id: str, output_format: str, **changes: Any) -> None:
    """Correct a product, garment or part, for good.

    Example: fgkg edit SKU-1 --category cardigan --color beige --attribute stripe
    """
    if not any(value for name, value in changes.items() if name != "new"):
        raise click.UsageError("Give --category, --color, --attribute, --no-attribute, --reject or --undo.")
    print_rows([client.edit(item_id, **changes)], output_format)
