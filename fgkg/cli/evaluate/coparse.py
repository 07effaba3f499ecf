from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.commands._coparsing import features_option, weights_option
from fgkg.cli.options import EXISTING_FOLDER, format_option, with_client
from fgkg.cli.output import print_rows, progress

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=EXISTING_FOLDER)
@features_option
@weights_option
@click.option("--split", type=click.Choice(["test", "validation"]), default="test", help="Which photos.")
@click.option("--limit", type=click.IntRange(min=1), help="Measure only the first photos.")
@click.option("--ablation/--no-ablation", default=True, help="Also measure with each part switched off.")
@format_option
@with_client("device", "runtime", collection=False)
def command(client: "Client", folder: Path, output_format: str, **choices: Any) -> None:
    """Measure co-parsing on a set in the CCP layout, with each photo's tags given.

    Example: fgkg eval coparse ccp
    """
    with progress() as report:
        rows = client.eval_coparse(folder, report=report, **choices)
    figures = [name for name, value in asdict(rows[-1]).items() if isinstance(value, float)]
    print_rows(rows, output_format, columns=["method", *figures])
