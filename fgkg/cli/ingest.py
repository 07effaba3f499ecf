"""The commands that change the graph: `ingest`, `edit`, `outfits` and `delete`."""

import sys
from pathlib import Path
from typing import Any

import click

from fgkg.cli.groups import main
from fgkg.cli.options import EXISTING_PATH, POSITIVE, VISION, format_option, with_client
from fgkg.cli.output import note, print_rows, printable, progress
from fgkg.client import Client


def _ask(warning: str) -> bool:
    """Without a terminal the answer is no, so that a nightly job fails rather than waits."""
    return sys.stdin.isatty() and click.confirm(f"{printable(warning)}. Go on?", err=True)


@main.command()
@click.argument("paths", nargs=-1, required=True, type=EXISTING_PATH, metavar="PATH...")
@click.option(
    "--annotations",
    is_flag=True,
    help="Load the COCO or YOLO labels among the paths; another folder says where their photos are.",
)
@click.option("--profile", help="A catalogue's profile, by name or TOML file. By default its columns decide.")
@click.option("--encoding", default="utf-8-sig", help="Of a CSV or TSV file, such as cp1252 or utf-16.")
@click.option(
    "--split",
    type=click.Choice(["train", "valid", "test"]),
    help="Of outfits that name none. By default the file's name says it, or else it is train.",
)
@click.option(
    "--allow-host", "allow_hosts", multiple=True, metavar="HOST", help="Fetch from this private host too."
)
@click.option("--sync", is_flag=True, help="Remove what has left each folder or file.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before a sync that removes much.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")
@click.option("--download/--no-download", default=True, help="Whether to fetch a catalogue's image URLs.")
@click.option(
    "--landmarks",
    is_flag=True,
    help="Add landmarks. The shipped weights are for non-commercial research only.",
)
@click.option(
    "--landmark-weights", metavar="FILE", help="Add landmarks with a file from `fgkg train landmarks`."
)
@click.option("--workers", type=POSITIVE, help="Processes that run the models. By default a few per GPU.")
@click.option("--ray", metavar="ADDRESS", help="Run the models on this Ray cluster.")
@format_option
@with_client(*VISION, "embed_only")
def ingest(client: Client, paths: tuple[Path, ...], yes: bool, output_format: str, **options: Any) -> None:
    """Load photos, folders, catalogues and outfit files into the graph.

    Example: fgkg ingest photos/ products.csv --collection shop
    """
    with progress() as report:
        summary = client.ingest(*paths, yes=yes or _ask, report=report, **options)
    for line in "\n".join(summary.notes).splitlines():
        note(line)
    for skipped in summary.skipped:
        note(f"Skipped {skipped}")
    counts = summary.counts | ({"skipped": len(summary.skipped)} if summary.skipped else {})
    print_rows(({"outcome": outcome, "count": count} for outcome, count in counts.items()), output_format)
    note("Dry run: nothing was changed." if options["dry_run"] else f"Done in {summary.seconds:.1f} s.")
    if summary.skipped:
        raise SystemExit(1)


@main.command()
@click.argument("item_id", metavar="ID")
@click.option("--category", help="What it really is.")
@click.option("--color", "--colour", help="Its main colour.")
@click.option(
    "--attribute", "add", multiple=True, help="An attribute that it has. Those that contradict it go."
)
@click.option("--no-attribute", "remove", multiple=True, help="An attribute that it does not have.")
@click.option("--name", help="What to call a garment.")
@click.option("--reject", is_flag=True, help="This garment or part is not in the photo.")
@click.option("--undo", is_flag=True, help="Bring it back if it was rejected, and else forget its edits.")
@click.option("--new", is_flag=True, help="Accept a category or attribute outside the vocabulary.")
@format_option
@with_client(*VISION)
def edit(client: Client, item_id: str, output_format: str, **changes: Any) -> None:
    """Correct a product, garment or part, for good.

    Example: fgkg edit SKU-1 --category cardigan --color beige --attribute stripe
    """
    if all(value in (None, (), False) for name, value in changes.items() if name != "new"):
        raise click.UsageError("Give a correction, such as --category or --color; or --reject; or --undo.")
    print_rows([client.edit(item_id, **changes)], output_format)


@main.command()
@click.option(
    "--save", "items", multiple=True, metavar="ITEM", help="Save an outfit of these ids; repeat it."
)
@click.option("--id", "outfit_id", help="The id to save it under. By default one is made from its items.")
@format_option
@with_client()
def outfits(client: Client, items: tuple[str, ...], outfit_id: str | None, output_format: str) -> None:
    """List the saved outfits, or save one.

    Example: fgkg outfits --save TOP-1 --save PANTS-1 --id monday
    """
    if items or outfit_id:
        return print_rows([{"id": client.save_outfit(items, outfit_id)}], output_format)
    saved = client.outfits(limit=sys.maxsize)
    rows = ({"id": one.id, "items": [item.id for item in one.items], "absent": one.absent} for one in saved)
    return print_rows(rows, output_format)


@main.command()
@click.argument("images", nargs=-1, metavar="[IMAGE]...")
@click.option("--product", "products", multiple=True, metavar="ID", help="A product, with its own photos.")
@click.option("--outfit", "outfits", multiple=True, metavar="ID", help="An outfit. Its items stay.")
@click.option("--all", "everything", is_flag=True, help="The whole collection.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting a whole collection.")
@format_option
@with_client()
def delete(client: Client, everything: bool, yes: bool, output_format: str, **named: tuple[str, ...]) -> None:
    """Remove images, folders, products, outfits or a collection from the graph. Files stay.

    Example: fgkg delete photos/old.jpg --product SKU-1
    """
    if everything == any(named.values()):
        raise click.UsageError("name images, --product or --outfit, or give --all for the whole collection")
    if everything and client.collection not in client.collections():
        raise click.ClickException(f"there is no collection {client.collection!r}")
    if everything and not yes:
        click.confirm(f"Delete everything in the collection {client.collection!r}?", abort=True, err=True)
    print_rows([client.delete_collection() if everything else client.delete(**named)], output_format)
