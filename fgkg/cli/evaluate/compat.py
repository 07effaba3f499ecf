from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.commands._outfits import MODALITIES, NEGATIVES, match_option, seed_option
from fgkg.cli.options import EXISTING_FILE, format_option, with_client
from fgkg.cli.output import print_rows

if TYPE_CHECKING:
    from fgkg.client import Client


@click.command()
@click.argument("files", nargs=-1, type=EXISTING_FILE)
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A model's name or file; repeat for several.  [default: the three shipped]",
)
@click.option(
    "--modality",
    type=MODALITIES,
    default="multimodal",
    show_default=True,
    help="Hide the titles or the photos.",
)
@click.option("--negatives", type=NEGATIVES, help="Draw new negatives for the files' real outfits.")
@match_option
@seed_option
@format_option
@with_client("device")
def command(client: "Client", files: tuple[Path, ...], output_format: str, **settings: Any) -> None:
    """Measure outfit models and baselines on files of questions, or else on the collection's test outfits.

    Example: fgkg eval compat fitb.jsonl compat.jsonl --collection shop
    """
    print_rows(client.eval_compat(*files, **settings), output_format)
