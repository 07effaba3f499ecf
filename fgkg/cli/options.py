"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "jsonl", "csv"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the rows.",
)

_CLIENT_OPTIONS = {
    "collection": click.option(
        "--collection",
        default="default",
        show_default=True,
        help="Whose items: a shop, a person, a data set.",
    ),
    "device": click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N."),
    "runtime": click.option(
        "--runtime",
        type=click.Choice(["int8", "fp32", "eager"]),
        default="int8",
        show_default=True,
        help="How a CPU runs the networks.",
    ),
    "detector": click.option(
        "--detector", help="A file from `fgkg train detector`, or a Hugging Face detection checkpoint."
    ),
    "label_map": click.option("--label-map", help="A JSON file from that checkpoint's labels to categories."),
    "attributes": click.option("--attributes", help="A file from `fgkg train attributes`."),
    "embed_only": click.option(
        "--embed-only", is_flag=True, help="Embed each whole photo and look for no garments."
    ),
}
VISION = ("device", "runtime", "detector", "label_map", "attributes")


def with_client(*names: str, collection: bool = True) -> Callable[[Command], Command]:
    """Adds `--collection` and the named vision options, and passes a `Client` as the first argument."""
    names = ("collection", *names) if collection else names

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def run(**arguments: Any) -> Any:
            import fgkg

            with fgkg.connect(**{name: arguments.pop(name) for name in names}) as client:
                return function(client, **arguments)

        command: Command = run
        for name in reversed(names):
            command = _CLIENT_OPTIONS[name](command)
        return command

    return decorate
