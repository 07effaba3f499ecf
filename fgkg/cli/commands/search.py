from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import EXISTING_FILE, NEW_FILE, VISION, format_option, with_client
from fgkg.cli.output import note, print_rows

if TYPE_CHECKING:
    from fgkg.client import Client

_SHEET_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_FILTERS = ("category", "color", "attribute", "min_price", "max_price", "in_stock")


def _weights(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, _, value in (pair.partition("=") for pair in pairs)}
    except ValueError as error:
        raise click.BadParameter("give a name and a number, such as colors=0.5") from error


@click.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("--graph", type=EXISTING_FILE, help="A scene-graph query, in JSON.")
@click.option(
    "--image", type=EXISTING_FILE, help="A photo to find looks like; with --category, that garment of it."
)
@click.option("-k", type=click.IntRange(1, 10_000), default=10, show_default=True, help="How many hits.")
@click.option("--category", multiple=True, help="Only this category; repeat for any of several.")
@click.option("--color", "--colour", multiple=True, help="Only this colour; repeat for any of several.")
@click.option("--attribute", multiple=True, help="Only with this attribute; repeat for all of several.")
@click.option("--min-price", type=float, help="Only products that cost at least this.")
@click.option("--max-price", type=float, help="Only products that cost at most this.")
@click.option(
    "--in-stock/--out-of-stock", default=None, help="Only products in stock, or only those out of it."
)
@click.option(
    "--weight",
    "weights",
    multiple=True,
    callback=_weights,
    metavar="NAME=NUMBER",
    help="For --image: embedding, objects, hierarchy, attributes or colors.",
)
@click.option("--mixtures", type=EXISTING_FILE, help="A file from `fgkg train relations`.")
@click.option("--out", type=NEW_FILE, help="Draw the hits and what matched in this picture.")
@click.option("--reindex", is_flag=True, help="First bring search up to date with changes made in Cypher.")
@format_option
@with_client(*VISION)
def command(
    client: "Client",
    words: tuple[str, ...],
    out: Path | None,
    reindex: bool,
    output_format: str,
    **query: Any,
) -> None:
    """Find photos and products by a sentence, a scene graph or a photo.

    Example: fgkg search "black jacket over a floral dress" --out results.png
    """
    given = sum(map(bool, (words, query["graph"], query["image"])))
    asked = given or any(query[name] not in (None, ()) for name in _FILTERS)
    if given > 1 or not (asked or reindex):
        raise click.UsageError("give one of TEXT, --graph and --image")
    if out and out.suffix.lower() not in _SHEET_SUFFIXES:
        raise click.BadParameter(f"it should end in {', '.join(_SHEET_SUFFIXES)}", param_hint="--out")
    if reindex:
        note(f"Indexed {client.reindex():,} photos and products.")
    if not asked:
        return
    result = client.search(" ".join(words) if words else None, **query)
    note(f"Understood: {result.understood}")
    products = ["id", "title", "price"] if any(hit.kind == "product" for hit in result) else []
    print_rows(result, output_format, ["score", *products, "path", "matched"])
    if out:
        result.draw().save(out)
