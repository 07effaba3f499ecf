"""`search`, `similar`, `train relations` and `eval search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli import options
from fgkg.cli.groups import evaluate, main, train
from fgkg.cli.options import EXISTING_FILE, EXISTING_PATH, VISION, format_option, with_client
from fgkg.cli.output import note, print_figures, print_rows
from fgkg.client import Client

if TYPE_CHECKING:
    from fgkg.search.hits import SearchResult

_FILTERS = ("category", "color", "attribute", "min_price", "max_price", "in_stock", "audience", "where")
mixtures_option = click.option("--mixtures", type=EXISTING_FILE, help="A file from `fgkg train relations`.")
offset_option = click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many hits.")
stock_option = click.option(
    "--in-stock/--out-of-stock", default=None, help="Only products in stock, or only the others."
)


def _weights(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, _, value in (pair.partition("=") for pair in pairs)}
    except ValueError as error:
        raise click.BadParameter("give a name and a number, such as colors=0.5") from error


@main.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("--graph", type=EXISTING_FILE, help="A scene-graph query, in JSON.")
@click.option(
    "--image", type=EXISTING_FILE, help="A photo to find looks like; with --category, that garment of it."
)
@click.option("--shop", is_flag=True, help="With --image: the best products for each garment in it.")
@options.k_option(help="How many hits.")
@offset_option
@options.filter_options
@stock_option
@click.option(
    "--weight",
    "weights",
    multiple=True,
    callback=_weights,
    metavar="NAME=NUMBER",
    help="For --image: embedding, objects, hierarchy, attributes or colors.",
)
@mixtures_option
@options.picture_option(help="Draw the hits and what matched in this picture.")
@click.option("--reindex", is_flag=True, help="First catch up with another client's changes to the graph.")
@format_option
@with_client(*VISION)
def search(
    client: Client,
    words: tuple[str, ...],
    out: Path | None,
    shop: bool,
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
    if shop and (not query["image"] or query["offset"]):
        raise click.UsageError("--shop needs --image, and takes no --offset")
    if reindex:
        note(f"Indexed {client.reindex():,} photos and products.")
    if not asked:
        return
    if shop:
        del query["graph"], query["offset"], query["mixtures"]
        _print_shop(client.shop(**query), out, output_format)
    else:
        _print_hits(client.search(" ".join(words) if words else None, **query), out, output_format)


@main.command()
@click.argument("id")
@click.option("--colorways", "--colourways", is_flag=True, help="Also list its other colourways.")
@options.k_option(help="How many products.")
@offset_option
@options.filter_options
@stock_option
@options.picture_option(help="Draw the products in this picture.")
@format_option
@with_client()
def similar(client: Client, out: Path | None, output_format: str, **query: Any) -> None:
    """Find the products most like the one with this id or SKU.

    Example: fgkg similar COAT-1 --in-stock
    """
    _print_hits(client.similar(**query), out, output_format)


def _print_hits(result: SearchResult, out: Path | None, output_format: str) -> None:
    note(f"Understood: {result.understood}")
    if not result:
        note("Nothing matches.")
    products = ["id", "title", "price"] if any(hit.kind == "product" for hit in result) else []
    print_rows(result, output_format, ["score", *products, "path", "matched"])
    if out:
        result.draw().save(out)


def _print_shop(results: list[SearchResult], out: Path | None, output_format: str) -> None:
    from fgkg.search.hits import draw_results

    rows = []
    for result in results:
        seen = {"garment": result.graph.describe(), "garment_box": result.garment and result.garment.box}
        rows += [seen | hit.model_dump() for hit in result]
        if not result:
            note(f"No product is {result.understood}.")
    if not results:
        note("No such garment was found in the photo.")
    print_rows(rows, output_format, ["garment", "score", "id", "title", "price", "path"])
    if out:
        draw_results(results).save(out)


@train.command("relations")
@click.argument("annotations", type=EXISTING_FILE, required=False)
@options.weights_out_option
@options.seed_option
@format_option
@with_client()
def train_relations(client: Client, output_format: str, **arguments: Any) -> None:
    """Fit search's relation mixtures to COCO boxes, or else to the collection's photos.

    Example: fgkg train relations fashionpedia/train.json --out relations.safetensors
    """
    print_rows(client.train_relations(**arguments), output_format)


@evaluate.command("search")
@click.argument("data", type=EXISTING_PATH)
@options.split_option(help="CCP's part. Of a COCO file, validation is every eighth photo.")
@click.option(
    "--labels", type=EXISTING_FILE, help="The label maps for CCP and H&M.  [default: labels.json beside DATA]"
)
@mixtures_option
@click.option("--collection", help="Where to ingest the photos.  [default: one for this data set alone]")
@format_option
@with_client(*VISION, collection=False)
def eval_search(client: Client, **arguments: Any) -> None:
    """Measure search on a COCO file, a CCP folder or an H&M table, beside embedding search.

    Example: fgkg eval search fashionpedia/test.json
    """
    print_figures(client.eval_search, **arguments)
