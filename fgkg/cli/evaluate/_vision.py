"""What the evaluations of the vision models share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from fgkg.cli.options import NEW_FILE, VISION, Command, format_option, with_client
from fgkg.cli.output import print_rows, progress


def prints_figures(function: Callable[..., list[Any]]) -> Command:
    """Adds the models' options, and passes `predictions` and `report` on."""

    @click.option("--predictions", type=NEW_FILE, help="Keep the predicted graphs here, and reuse them.")
    @format_option
    @with_client(*VISION, collection=False)
    @functools.wraps(function)
    def run(client: Any, output_format: str, **arguments: Any) -> None:
        with progress() as report:
            figures = function(client, report=report, **arguments)
        print_rows(figures, output_format)

    return run
