"""Options that several commands share."""

import functools
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fgkg.client import connect
from fgkg.domain.filters import AUDIENCES
from fgkg.graph.driver_import import import_driver_without_dataframes

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)
VISION = ("device", "runtime", "detector", "label_map", "attributes")
"""The client's options that choose the models which read photos."""

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
_CLIENT_OPTIONS = {
    "collection": click.option(
        "--collection", help="Whose items: a shop, a person, a data set.  [default: default]"
    ),
    "device": click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N."),
    "runtime": click.option(
        "--runtime",
        type=click.Choice(["int8", "fp32", "eager"]),
        default="int8",
        help="How a CPU runs the networks.",
    ),
    "detector": click.option(
        "--detector", help="A file from `fgkg train detector`, a Hugging Face checkpoint, or default."
    ),
    "label_map": click.option("--label-map", help="A JSON file from that checkpoint's labels to categories."),
    "attributes": click.option("--attributes", help="A file from `fgkg train attributes`, or default."),
    "embed_only": click.option(
        "--embed-only", is_flag=True, help="Embed each whole photo and look for no garments."
    ),
}


def stacked(*decorators: Decorator) -> Decorator:
    """One decorator that acts as these would, written one above the other."""
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def _tune_process() -> None:
    """Settings for the whole process, which the library leaves to the program that imports it."""
    from fgkg.domain.machine import limit_library_threads

    limit_library_threads()
    import_driver_without_dataframes()
    # With Python's default, a large file's records are searched for garbage again and again.
    gc.set_threshold(100_000)


def with_client(*names: str, collection: bool = True) -> Decorator:
    """Adds `--collection` and the named vision options, and passes a `Client` as the first argument."""
    names = ("collection", *names) if collection else names

    def decorate(function: Command) -> Command:
        @stacked(*(_CLIENT_OPTIONS[name] for name in names))
        @functools.wraps(function)
        def run(**arguments: Any) -> Any:
            _tune_process()
            with connect(**{name: arguments.pop(name) for name in names}) as client:
                return function(client, **arguments)

        return run

    return decorate


def _check_picture_suffix(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise click.BadParameter(f"it should end in {', '.join(_PICTURE_SUFFIXES)}")
    return path


picture_option = functools.partial(click.option, "--out", type=NEW_FILE, callback=_check_picture_suffix)
k_option = functools.partial(click.option, "-k", type=click.IntRange(1, 10_000), default=10)
split_option = functools.partial(
    click.option, "--split", type=click.Choice(["test", "validation"]), default="test"
)
seed_option = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
weights_out_option = click.option("--out", type=NEW_FILE, required=True, help="The weight file to write.")
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "jsonl", "csv"], case_sensitive=False),
    default="table",
    help="How to print the rows.",
)
where_option = click.option(
    "--where", multiple=True, metavar="CONDITION", help="On any property or column: brand=Acme, 'price<50'."
)
filter_options = stacked(
    click.option(
        "--category", multiple=True, help="Only this category, group or style; repeat for any of several."
    ),
    click.option(
        "--color", "--colour", multiple=True, help="Only this colour or shade; repeat for any of several."
    ),
    click.option("--attribute", multiple=True, help="Only with this attribute; repeat for all of several."),
    click.option("--audience", type=click.Choice(AUDIENCES), help="Leave out the items that are for others."),
    where_option,
    click.option("--min-price", type=float, help="Only products that cost at least this."),
    click.option("--max-price", type=float, help="Only products that cost at most this."),
)
