"""Options of `coparse` and of its training and evaluation."""

import click

from fgkg.cli.options import EXISTING_FILE

features_option = click.option(
    "--features",
    type=click.Choice(["deep", "hog"], case_sensitive=False),
    default="deep",
    show_default=True,
    help="DINOv2 features, or the paper's HOG and colour, which are faster.",
)
weights_option = click.option(
    "--weights", type=EXISTING_FILE, help="A file from `fgkg train coparse`. It brings its own features."
)
