"""`coparse`, `train coparse` and `eval coparse`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from fgkg.cli import options
from fgkg.cli.groups import evaluate, main, train
from fgkg.cli.options import EXISTING_FILE, EXISTING_FOLDER, NEW_FOLDER, POSITIVE, format_option, with_client
from fgkg.cli.output import note, print_rows, progress
from fgkg.client import Client

features_option = click.option(
    "--features",
    type=click.Choice(["deep", "hog"], case_sensitive=False),
    default="deep",
    help="DINOv2 features, or the paper's HOG and colour, which are faster.",
)
weights_option = click.option(
    "--weights", type=EXISTING_FILE, help="A file from `fgkg train coparse`. It brings its own features."
)


@main.command()
@click.argument("folder", type=EXISTING_FOLDER)
@click.option("--tags", type=EXISTING_FILE, required=True, help="CSV with `image` and `tags`, split by |.")
@click.option("--out", type=NEW_FOLDER, required=True, help="The folder for indexed PNGs and labels.json.")
@click.option("--ingest", is_flag=True, help="Also write the regions to the graph, as garments.")
@features_option
@weights_option
@format_option
@with_client("device", "runtime", "attributes")
def coparse(client: Client, output_format: str, **arguments: Any) -> None:
    """Label every pixel of a folder of photos, from tags on the whole photos.

    Example: fgkg coparse photos --tags tags.csv --out labels
    """
    with progress() as report:
        result = client.coparse(report=report, **arguments)
    print_rows(result.photos, output_format, columns=["label_map", "found", "missing"])
    if result.discovered:
        note(f"New to the model, and located from these photos alone: {', '.join(result.discovered)}")
    for problem in result.skipped:
        note(f"Skipped {problem}")
    if result.skipped:
        raise SystemExit(1)


@train.command("coparse")
@click.argument("folder", type=EXISTING_FOLDER)
@options.weights_out_option
@features_option
@click.option("--without", multiple=True, metavar="LABEL", help="Leave out every photo that has this label.")
@click.option("--limit", type=POSITIVE, help="Train on only this many photos.")
@with_client("device", collection=False)
def train_coparse(client: Client, out: Path, **arguments: Any) -> None:
    """Fit co-parsing's appearance, location and neighbour terms to pixel labels in the CCP layout.

    Example: fgkg train coparse ccp --without skirt --out no-skirts.safetensors
    """
    with progress() as report:
        labels = client.train_coparse(out=out, report=report, **arguments)
    note(f"Wrote {out}, with {len(labels)} labels.")


@evaluate.command("coparse")
@click.argument("folder", type=EXISTING_FOLDER)
@features_option
@weights_option
@options.split_option(help="Which photos.")
@click.option("--limit", type=POSITIVE, help="Measure only the first photos.")
@click.option("--ablation/--no-ablation", default=True, help="Also measure with each part switched off.")
@format_option
@with_client("device", "runtime", collection=False)
def eval_coparse(client: Client, output_format: str, **arguments: Any) -> None:
    """Measure co-parsing on a set in the CCP layout, with each photo's tags given.

    Example: fgkg eval coparse ccp
    """
    with progress() as report:
        rows = client.eval_coparse(report=report, **arguments)
    figures = [name for name, value in asdict(rows[-1]).items() if isinstance(value, float)]
    print_rows(rows, output_format, columns=["method", *figures])
