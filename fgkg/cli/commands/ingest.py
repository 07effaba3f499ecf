from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import EXISTING_PATH, VISION, format_option, with_client
from fgkg.cli.output import note, print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("paths", nargs=-1, required=True, type=EXISTING_PATH, metavar="PATH...")
@click.option(
    "--annotations",
    is_flag=True,
    help="Load the COCO or Fashionpedia labels among the paths; a folder says where their photos are.",
)
@click.option("--profile", help="A catalogue's profile, by name or TOML file. By default its columns decide.")
@click.option(
    "--encoding", default="utf-8-sig", help="Of a CSV or TSV file that is not UTF-8: cp1252, utf-16."
)
@click.option(
    "--split",
    type=click.Choice(["train", "valid", "test"]),
    help="Of outfits that name none. By default the file's name says it, or else it is train.",
)
@click.option(
    "--allow-host",
    "allow_hosts",
    multiple=True,
    metavar="HOST",
    help="Fetch photos from this private host too.",
)
@click.option("--sync", is_flag=True, help="Remove what has left each folder or file.")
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
@click.option(
    "--workers", type=click.IntRange(min=1), help="Processes that run the models. By default a few per GPU."
)
@click.option("--ray", metavar="ADDRESS", help="Run the models on this Ray cluster.")
@format_option
@with_client(*VISION, "embed_only")
def command(client: "Client", paths: tuple[Path, ...], output_format: str, **options: Any) -> None:
    """Load photos, folders, catalogues and outfit files into the graph.

    Example: fgkg ingest photos/ products.csv --collection shop
    """
    with progress() as report:
        summary = client.ingest(*paths, report=report, **options)
    for line in summary.notes:
        for part in line.splitlines():
            note(part)
    for skipped in summary.skipped:
        note(f"Skipped {skipped}")
    counts = summary.counts | ({"skipped": len(summary.skipped)} if summary.skipped else {})
    print_rows(({"outcome": outcome, "count": count} for outcome, count in counts.items()), output_format)
    note("Dry run: nothing was changed." if options["dry_run"] else f"Done in {summary.seconds:.1f} s.")
    if summary.skipped:
        raise SystemExit(1)
