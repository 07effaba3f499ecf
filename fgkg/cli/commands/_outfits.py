"""What the outfit commands share."""

from pathlib import Path

import click

from fgkg.cli.options import NEW_FILE

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


def _picture(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise click.BadParameter(f"it should end in {', '.join(_PICTURE_SUFFIXES)}")
    return path


model_option = click.option(
    "--model",
    default="pairnet",
    show_default=True,
    help="pairnet, ngnn, hypergraph, or a file from `fgkg train compat`.",
)
out_option = click.option(
    "--out", type=NEW_FILE, callback=_picture, help="Draw the first 20 outfits in this picture."
)
match_option = click.option(
    "--match",
    multiple=True,
    default=["category"],
    show_default=True,
    metavar="PROPERTY",
    help="What a same-type negative shares with the item that it replaces; repeat for several.",
)
seed_option = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
MODALITIES = click.Choice(["visual", "text", "multimodal"])
NEGATIVES = click.Choice(["same-type", "any-category"])
