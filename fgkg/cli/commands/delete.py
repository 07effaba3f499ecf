from typing import TYPE_CHECKING

import click

from fgkg.cli.options import format_option, with_client
from fgkg.cli.output import print_rows

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("images", nargs=-1, metavar="[IMAGE]...")
@click.option("--product", "products", multiple=True, metavar="ID", help="A product, with its own photos.")
@click.option("--outfit", "outfits", multiple=True, metavar="ID", help="An outfit. Its items stay.")
@click.option("--all", "everything", is_flag=True, help="The whole collection.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting a whole collection.")
@format_option
@with_client()
def command(
    client: "Client",
    images: tuple[str, ...],
    products: tuple[str, ...],
    outfits: tuple[str, ...],
    everything: bool,
    yes: bool,
    output_format: str,
) -> None:
    """Remove images, folders, products, outfits or a collection from the graph. Files stay.

    Example: fgkg delete photos/old.jpg --product SKU-1
    """
    if everything == bool(images or products or outfits):
        raise click.UsageError("name images, --product or --outfit, or give --all for the whole collection")
    if not everything:
        return print_rows([client.delete(images, products, outfits)], output_format)
    if client.collection not in client.collections():
        raise click.ClickException(f"there is no collection {client.collection!r}")
    if not yes:
        click.confirm(f"Delete everything in the collection {client.collection!r}?", abort=True, err=True)
    return print_rows([client.delete_collection()], output_format)
