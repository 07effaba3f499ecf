from pathlib import Path
from typing import TYPE_CHECKING

import click

from fgkg.cli.options import EXISTING_FILE, EXISTING_FOLDER, format_option, with_client
from fgkg.cli.output import print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("folder", type=EXISTING_FOLDER)
@click.option("--weights", type=EXISTING_FILE, help="A file from `fgkg train landmarks`.")
@click.option("--limit", type=click.IntRange(min=1), help="Measure only the first garments.")
@format_option
@with_client("device", "runtime", collection=False)
def command(
    client: "Client", folder: Path, weights: Path | None, limit: int | None, output_format: str
) -> None:
    """Measure the normalised landmark error on DeepFashion, FLD or DeepFashion2, given the true boxes.

    Example: fgkg eval landmarks deepfashion
    """
    with progress() as report:
        errors = client.eval_landmarks(folder, weights=weights, limit=limit, report=report)
    print_rows(errors, output_format)
