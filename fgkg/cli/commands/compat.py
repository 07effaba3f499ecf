from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fgkg.cli.commands._outfits import model_option, out_option
from fgkg.cli.options import EXISTING_FILE, VISION, format_option, with_client
from fgkg.cli.output import print_rows

if TYPE_CHECKING:
    from fgkg.client import Client
    from fgkg.outfits.results import OutfitScore


@click.command()
@click.argument("file", type=EXISTING_FILE)
@model_option
@click.option("--explain", is_flag=True, help="Name the weakest item and the best swap for it.")
@out_option
@format_option
@with_client(*VISION)
def command(
    client: "Client", file: Path, model: str, explain: bool, out: Path | None, output_format: str
) -> None:
    """Score outfits from 0 to 1: a JSON or JSON Lines file of them, or a photo of a dressed person.

    Example: fgkg compat outfit.json --explain
    """
    scores = client.compat(file, model=model, explain=explain or out is not None)
    columns = ["outfit", "score", *(["weakest", "swap", "swap_score"] if explain else []), "reason"]
    print_rows((_row(score, explain) for score in scores), output_format, columns)
    if out:
        client.draw_scores(scores).save(out)


def _row(scored: "OutfitScore", explain: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"outfit": scored.outfit, "score": scored.score, "reason": scored.reason}
    if explain and (explanation := scored.explanation):
        swap = explanation.swap
        row["weakest"] = explanation.items[explanation.weakest].label
        row["swap"], row["swap_score"] = (swap.id, swap.score) if swap else (None, None)
        row["explanation"] = explanation.model_dump(mode="json")
    return row
