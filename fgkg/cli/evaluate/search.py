from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.options import EXISTING_FILE, EXISTING_PATH, VISION, format_option, with_client
from fgkg.cli.output import print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("data", type=EXISTING_PATH)
@click.option(
    "--split",
    type=click.Choice(["test", "validation"]),
    default="test",
    show_default=True,
    help="CCP's part. Of a COCO file, validation is every eighth photo.",
)
@click.option(
    "--labels", type=EXISTING_FILE, help="The label maps for CCP and H&M.  [default: labels.json beside DATA]"
)
@click.option("--mixtures", type=EXISTING_FILE, help="A file from `fgkg train relations`.")
@click.option("--collection", help="Where to ingest the photos.  [default: one for this data set alone]")
@format_option
@with_client(*VISION, collection=False)
def command(client: "Client", data: Path, output_format: str, **settings: Any) -> None:
    """Measure search on a COCO file, a CCP folder or an H&M table, beside embedding search.

    Example: fgkg eval search fashionpedia/test.json
    """
    with progress() as report:
        figures = client.eval_search(data, report=report, **settings)
    print_rows(figures, output_format)
