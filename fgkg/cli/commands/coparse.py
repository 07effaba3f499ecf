from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.commands._coparsing import features_option, weights_option
from fgkg.cli.options import EXISTING_FILE, EXISTING_FOLDER, format_option, with_client
from fgkg.cli.output import note, print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("folder", type=EXISTING_FOLDER)
@click.option(
    "--tags", type=EXISTING_FILE, required=True, help="CSV with `image` and `tags`, separated by |."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the indexed PNGs and labels.json.",
)
@click.option("--ingest", is_flag=True, help="Also write the regions to the graph, as garments.")
@features_option
@weights_option
@format_option
@with_client("device", "runtime", "attributes")
def command(
    client: "Client", folder: Path, tags: Path, out: Path, output_format: str, **choices: Any
) -> None:
    """Label every pixel of a folder of photos, from tags on the whole photos.

    Example: fgkg coparse photos --tags tags.csv --out labels
    """
    with progress() as report:
        result = client.coparse(folder, tags, out, report=report, **choices)
    print_rows(result.photos, output_format, columns=["label_map", "found", "missing"])
    if result.discovered:
        note(f"New to the model, and located from these photos alone: {', '.join(result.discovered)}")
    for problem in result.skipped:
        note(f"Skipped {problem}")
    if result.skipped:
        raise SystemExit(1)
