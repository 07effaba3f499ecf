from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.commands._outfits import model_option, out_option
from fgkg.cli.options import EXISTING_FILE, VISION, format_option, with_client
from fgkg.cli.output import print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client

_COLUMNS = ["outfit", "id", "category", "score", "title", "price", "reason"]


@click.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@click.option("--all", "everything", is_flag=True, help="Complete every product of the collection alone.")
@click.option(
    "-k", type=click.IntRange(1, 10_000), default=10, show_default=True, help="How many per outfit."
)
@click.option("--category", multiple=True, help="Only this category; repeat for several.")
@click.option("--min-price", type=float, help="Only products that cost at least this.")
@click.option("--max-price", type=float, help="Only products that cost at most this.")
@click.option(
    "--in-stock/--any-stock", default=True, show_default=True, help="Whether sold-out products are left out."
)
@click.option("--exclude", multiple=True, metavar="ID", help="Never this item; repeat for several.")
@click.option(
    "--among",
    type=click.Choice(["products", "garments"]),
    help="What to suggest.  [default: products, if the collection has any]",
)
@model_option
@out_option
@format_option
@with_client(*VISION)
def command(
    client: "Client",
    file: Path | None,
    everything: bool,
    in_stock: bool,
    out: Path | None,
    output_format: str,
    **request: Any,
) -> None:
    """Suggest the best stored items for the slots that an outfit lacks.

    Example: fgkg complete outfit.json -k 5 --max-price 80 --out look.png
    """
    if everything == (file is not None):
        raise click.UsageError("give either FILE or --all")
    request["in_stock"] = in_stock or None
    if file is None:
        if out:
            raise click.UsageError("--out draws the outfits of a FILE, not --all")
        with progress() as report:
            print_rows(client.complete_all(report=report, **request), output_format, _COLUMNS)
        return
    suggestions = client.complete(file, **request)
    print_rows(suggestions, output_format, _COLUMNS)
    if out:
        client.draw_suggestions(file, suggestions).save(out)
