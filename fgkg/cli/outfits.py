"""`compat`, `complete`, `looks`, `rate`, `train compat` and `eval compat`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli import options
from fgkg.cli.groups import evaluate, main, train
from fgkg.cli.options import EXISTING_FILE, POSITIVE, VISION, format_option, with_client
from fgkg.cli.output import print_figures, print_rows, printable, progress
from fgkg.client import Client

if TYPE_CHECKING:
    from fgkg.outfits.results import Look, OutfitScore

MODALITIES = click.Choice(["visual", "text", "multimodal"])
NEGATIVES = click.Choice(["same-type", "any-category"])
_SUGGESTION_COLUMNS = ["outfit", "id", "category", "score", "title", "price", "reason"]

model_option = click.option(
    "--model", default="pairnet", help="pairnet, ngnn, hypergraph, or a file from `fgkg train compat`."
)
picture_option = options.picture_option(help="Draw the first 20 outfits in this picture.")
person_option = click.option(
    "--person",
    type=POSITIVE,
    help="Whose outfit in a photo of several, from the left.  [default: the most prominent]",
)
candidate_options = options.stacked(
    options.filter_options,
    click.option(
        "--in-stock/--any-stock",
        default=True,
        callback=lambda context, option, value: value or None,  # False would ask for the sold-out alone
        help="Whether sold-out products are left out.",
    ),
    click.option("--exclude", multiple=True, metavar="ID", help="Never this item; repeat for several."),
    click.option(
        "--among",
        type=click.Choice(["products", "garments"]),
        help="What to add.  [default: products, if the collection has any]",
    ),
    click.option(
        "--from",
        "from_collection",
        metavar="COLLECTION",
        help="Add this collection's items, such as a shop's.",
    ),
)
match_option = click.option(
    "--match",
    multiple=True,
    default=["category"],
    metavar="PROPERTY",
    help="What a same-type negative shares with the item that it replaces; repeat for several.",
)


@main.command()
@click.argument("file", type=EXISTING_FILE)
@model_option
@click.option("--explain", is_flag=True, help="Say what works and what does not, and offer a swap.")
@person_option
@picture_option
@format_option
@with_client(*VISION)
def compat(
    client: Client,
    file: Path,
    model: str,
    explain: bool,
    person: int | None,
    out: Path | None,
    output_format: str,
) -> None:
    """Score outfits from 0 to 1: a JSON or JSON Lines file of them, or a photo of a dressed person.

    Example: fgkg compat outfit.json --explain
    """
    scores = client.compat(file, model=model, explain=explain or out is not None, person=person)
    columns = [
        "outfit",
        "score",
        *(["weakest", "swap", "swap_score", "works", "does_not_work"] if explain else []),
        "reason",
    ]
    in_table = explain and output_format == "table"
    print_rows(
        (_score_row(score, explain) for score in scores),
        output_format,
        [*columns[:-3], "reason"] if in_table else columns,
    )
    for scored in scores if in_table else ():
        for reason in scored.explanation.reasons if scored.explanation else ():
            click.echo(printable(f"{scored.outfit}  {reason.effect:+.3f}  {reason.text}"))
    if out:
        client.draw_scores(scores).save(out)


def _score_row(scored: OutfitScore, explain: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"outfit": scored.outfit, "score": scored.score, "reason": scored.reason}
    if explain and (explanation := scored.explanation):
        swap = explanation.swap
        row["weakest"] = explanation.items[explanation.weakest].label
        row["swap"], row["swap_score"] = (swap.id, swap.score) if swap else (None, None)
        for column, works in (("works", True), ("does_not_work", False)):
            row[column] = "; ".join(reason.text for reason in explanation.reasons if reason.works == works)
        row["explanation"] = explanation.model_dump(mode="json")
    return row


@main.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@click.option("--all", "everything", is_flag=True, help="Complete every product of the collection alone.")
@options.k_option(help="How many per outfit.")
@candidate_options
@click.option(
    "--variety/--no-variety",
    default=True,
    help="Whether --all spreads its suggestions over products and colours.",
)
@person_option
@model_option
@picture_option
@format_option
@with_client(*VISION)
def complete(
    client: Client,
    file: Path | None,
    everything: bool,
    variety: bool,
    person: int | None,
    out: Path | None,
    output_format: str,
    **request: Any,
) -> None:
    """Suggest the best stored items for the slots that an outfit lacks.

    Example: fgkg complete outfit.json -k 5 --max-price 80 --out look.png
    """
    if everything == (file is not None):
        raise click.UsageError("give either FILE or --all")
    if file is None:
        if out:
            raise click.UsageError("--out draws the outfits of a FILE, not --all")
        with progress() as report:
            print_rows(
                client.complete_all(variety=variety, report=report, **request),
                output_format,
                _SUGGESTION_COLUMNS,
            )
        return
    suggestions = client.complete(file, person=person, **request)
    print_rows(suggestions, output_format, _SUGGESTION_COLUMNS)
    if out:
        client.draw_suggestions(file, suggestions, person).save(out)


@main.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@options.k_option(help="How many looks, for each outfit of FILE.")
@click.option("--occasion", metavar="WORDS", help="Such as office, beach, wedding guest or cold weather.")
@candidate_options
@person_option
@model_option
@picture_option
@format_option
@with_client(*VISION)
def looks(client: Client, file: Path | None, out: Path | None, output_format: str, **request: Any) -> None:
    """Build complete and different outfits, around the items of FILE or from nothing.

    --category and --attribute describe, with any --color, one item that each look holds. The other filters
    hold for every added item.

    Example: fgkg looks -k 5 --occasion office --out looks.png
    """
    found = client.looks(file, **request)
    rows = found if output_format in ("json", "jsonl") else map(_look_row, found)
    print_rows(rows, output_format, [*(["outfit"] if file else []), "score", "items", "categories", "lacks"])
    if out:
        client.draw_looks(found).save(out)


def _look_row(look: Look) -> dict[str, Any]:
    ids, categories = [item.id for item in look.items], [item.category for item in look.items]
    return dict(look) | {"items": ids, "categories": categories}


@main.command()
@click.argument("item_id", metavar="[ID]", required=False)
@click.option("--like", "rating", flag_value="like", help="Suggest more like it.")
@click.option("--dislike", "rating", flag_value="dislike", help="Never suggest it, and fewer like it.")
@click.option("--forget", "rating", flag_value="none", help="Take the rating back.")
@click.option("--from", "from_collection", metavar="COLLECTION", help="The collection that the item is in.")
@format_option
@with_client()
def rate(
    client: Client, item_id: str | None, rating: Any, from_collection: str | None, output_format: str
) -> None:
    """Like or dislike a suggested item, which steers this collection's next suggestions; or list the ratings.

    Example: fgkg rate SKU-1 --dislike --collection ada --from shop
    """
    if (item_id is None) != (rating is None):
        raise click.UsageError(
            "give an ID with --like, --dislike or --forget; or neither, to list the ratings"
        )
    if item_id is not None:
        client.rate(item_id, rating, from_collection=from_collection)
    print_rows((one for one in client.ratings() if item_id in (None, one.item)), output_format)


@train.command("compat")
@options.weights_out_option
@click.option("--model", type=click.Choice(["pairnet", "ngnn", "hypergraph"]), default="pairnet")
@click.option("--start", metavar="MODEL", help="Go on from this shipped model or file, as few outfits need.")
@click.option("--modality", type=MODALITIES, default="multimodal")
@click.option("--negatives", type=NEGATIVES, default="same-type")
@match_option
@click.option(
    "--from",
    "collections",
    multiple=True,
    metavar="COLLECTION",
    help="Train on this collection in the place of --collection; repeat for several.",
)
@click.option(
    "--other-photos",
    multiple=True,
    metavar="COLLECTION",
    help="Items without outfits, such as snapshots, whose kind of photo the model should also serve.",
)
@click.option(
    "--validation",
    type=click.FloatRange(0, 0.5, min_open=True),
    default=0.1,
    help="The share of outfits held out, where a collection has no `valid` ones.",
)
@click.option("--epochs", type=POSITIVE, default=40, help="At most.")
@options.seed_option
@format_option
@with_client("device")
def train_compat(client: Client, **recipe: Any) -> None:
    """Fit an outfit model to a collection's training outfits, and print its validation figures.

    Example: fgkg train compat --collection shop --out shop.safetensors
    """
    print_figures(client.train_compat, **recipe)


@evaluate.command("compat")
@click.argument("files", nargs=-1, type=EXISTING_FILE)
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A model's name or file; repeat for several.  [default: the three shipped]",
)
@click.option("--modality", type=MODALITIES, default="multimodal", help="Hide the titles or the photos.")
@click.option(
    "--without", type=click.Choice(["color", "attribute", "part"]), multiple=True, help="Hide these tags."
)
@click.option("--negatives", type=NEGATIVES, help="Draw new negatives for the files' real outfits.")
@match_option
@options.seed_option
@format_option
@with_client("device")
def eval_compat(client: Client, files: tuple[Path, ...], output_format: str, **settings: Any) -> None:
    """Measure outfit models and baselines on files of questions, or else on the collection's test outfits.

    Example: fgkg eval compat fitb.jsonl compat.jsonl --collection shop
    """
    print_rows(client.eval_compat(*files, **settings), output_format)
