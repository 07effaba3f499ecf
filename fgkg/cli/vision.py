"""`retag` and `attributes`, and `train` and `eval` for the models that read photos."""

from typing import Any

import click

from fgkg.cli import options
from fgkg.cli.groups import evaluate, main, train
from fgkg.cli.options import EXISTING_FILE, EXISTING_FOLDER, EXISTING_PATH, POSITIVE, with_client
from fgkg.cli.output import note, print_figures, print_rows, progress
from fgkg.client import Client

evaluation_options = options.stacked(
    click.option("--predictions", type=options.NEW_FILE, help="Keep the predictions here, and reuse them."),
    options.format_option,
    with_client(*options.VISION, collection=False),
)
coarse_option = click.option(
    "--coarse",
    type=(EXISTING_PATH, EXISTING_FILE),
    multiple=True,
    metavar="SET GROUPS",
    help="A COCO or YOLO set with coarser classes, and a JSON file of the categories in each.",
)
most_products_option = click.option("--most-products", type=POSITIVE, default=2000, help="Per catalogue.")


@train.command("detector")
@click.argument("sources", type=EXISTING_PATH, nargs=-1)
@coarse_option
@click.option("--fresh", is_flag=True, help="Start from the pretrained backbone, not a trained detector.")
@click.option("--steps", type=POSITIVE, default=6000)
@click.option("--batch-size", type=POSITIVE, default=4, help="24 suits a large GPU.")
@options.seed_option
@most_products_option
@options.weights_out_option
@with_client("device", "detector")
def train_detector(client: Client, **arguments: Any) -> None:
    """Train on COCO or YOLO sets, catalogues or CCP; with no source, on the collection.

    Example: fgkg train detector labels.json --out shop.safetensors
    """
    note(f"Wrote {client.train_detector(**arguments)}")


@train.command("locator")
@click.argument("sources", type=EXISTING_PATH, nargs=-1, required=True)
@coarse_option
@click.option("--photos", type=EXISTING_PATH, multiple=True, help="More photos, for the detector to label.")
@click.option("--unworn", type=EXISTING_PATH, multiple=True, help="Photos of clothes that nobody wears.")
@most_products_option
@click.option("--epochs", type=POSITIVE, default=5, help="Passes over the training photos.")
@options.weights_out_option
@with_client("device", "runtime", collection=False)
def train_locator(client: Client, **arguments: Any) -> None:
    """Train the network that tells the detector where to look, on the detector's sources.

    Example: fgkg train locator labels.json --out locator.safetensors
    """
    note(f"Wrote {client.train_locator(**arguments)}")


@train.command("attributes")
@click.argument("sources", type=EXISTING_PATH, nargs=-1)
@click.option("--fresh", is_flag=True, help="Start from zero-shot, not from trained heads.")
@click.option("--most", type=POSITIVE, default=10_000, help="Per catalogue; other sources give fewer.")
@click.option(
    "--out", type=options.NEW_FILE, help="The weight file to write. A collection has a place for its own."
)
@with_client("device", "runtime", "detector", "attributes")
def train_attributes(client: Client, **arguments: Any) -> None:
    """Learn the collection's corrections and own tags, and retag it; or train on labelled sources.

    Example: fgkg train attributes --collection shop
    """
    with progress() as report:
        file = client.train_attributes(**arguments, report=report)
    note(f"Wrote {file}")


@main.command()
@options.format_option
@with_client("attributes")
def retag(client: Client, output_format: str) -> None:
    """Predict attributes and audiences again from the stored vectors, without reading any photo.

    Example: fgkg retag --attributes tags.safetensors
    """
    print_figures(lambda report: [client.retag(report)], output_format)


@main.command()
@options.format_option
@with_client("attributes")
def attributes(client: Client, output_format: str) -> None:
    """List the attributes that are predicted, with their labels and precision.

    Example: fgkg attributes --format csv
    """
    print_rows(client.attributes(), output_format)


@train.command("encoder")
@click.argument("photos", type=EXISTING_FILE, nargs=-1, required=True)
@options.weights_out_option
@with_client(collection=False)
def train_encoder(client: Client, **arguments: Any) -> None:
    """Calibrate the image encoder's int8 form on a dozen varied photos.

    Example: fgkg train encoder photos/*.jpg --out encoder.safetensors
    """
    note(f"Wrote {client.train_encoder(**arguments)}")


@train.command("pooling")
@click.argument("pairs", type=EXISTING_FILE)
@click.option("--streets", type=EXISTING_PATH, required=True, help="Street photos, to use as backdrops.")
@click.option("--homes", type=EXISTING_PATH, required=True, help="Photos taken at home, likewise.")
@click.option("--products", type=EXISTING_FILE, multiple=True, help="A catalogue to cut items from.")
@click.option("--fresh", is_flag=True, help="Start from SigLIP 2's own pooling, not the shipped weights.")
@click.option("--most", type=POSITIVE, default=100_000, help="Use only so many pairs.")
@click.option("--epochs", type=POSITIVE, default=8, help="Passes over the training garments.")
@options.weights_out_option
@with_client("device", "runtime", collection=False)
def train_pooling(client: Client, **arguments: Any) -> None:
    """Train the network that gives worn garments their vectors, on a table of `shot` and `worn` photos.

    Example: fgkg train pooling pairs.csv --streets street/ --homes home/ --out pooling.safetensors
    """
    note(f"Wrote {client.train_pooling(**arguments)}")


@train.command("landmarks")
@click.argument("folder", type=EXISTING_FOLDER)
@options.weights_out_option
@click.option(
    "--blocks", type=click.Choice(["mdd", "plain"]), default="mdd", help="Dilated or plain convolutions."
)
@click.option(
    "--mining",
    type=click.Choice(["none", "ohkm", "b-ohkm"], case_sensitive=False),
    default="b-ohkm",
    help="Train on all points, the hardest of each photo, or the hardest of each batch.",
)
@click.option("--adapt", is_flag=True, help="Train the backbone too. This needs a GPU's speed.")
@click.option("--epochs", type=POSITIVE, default=10, help="Passes over the training garments.")
@options.seed_option
@options.format_option
@with_client("device", "runtime", collection=False)
def train_landmarks(client: Client, **arguments: Any) -> None:
    """Train the landmark model on DeepFashion, FLD or DeepFashion2, and print its validation error.

    Example: fgkg train landmarks deepfashion --out landmarks.safetensors
    """
    print_figures(client.train_landmarks, **arguments)


@evaluate.command("detection")
@click.argument("annotations", type=EXISTING_PATH)
@click.option("--per-class", is_flag=True, help="Also give AP50 for each class.")
@click.option("--groups", type=EXISTING_FILE, help="A JSON file of the categories in each label.")
@evaluation_options
def eval_detection(client: Client, **arguments: Any) -> None:
    """Measure garment and part boxes against COCO or YOLO labels.

    Example: fgkg eval detection fashionpedia/test.json
    """
    print_figures(client.eval_detection, **arguments)


@evaluate.command("scene-graph")
@click.argument("annotations", type=EXISTING_PATH)
@evaluation_options
def eval_scene_graph(client: Client, **arguments: Any) -> None:
    """Measure Recall@K of relations against COCO or YOLO labels.

    Example: fgkg eval scene-graph fashionpedia/test.json
    """
    print_figures(client.eval_scene_graph, **arguments)


@evaluate.command("street")
@click.argument("ccp", type=EXISTING_FOLDER)
@options.split_option()
@click.option("--pairs", type=click.IntRange(0), default=101, help="Photos to paste side by side.")
@evaluation_options
def eval_street(client: Client, **arguments: Any) -> None:
    """Measure masks, layering, people and false alarms on the CCP set.

    Example: fgkg eval street ccp/
    """
    print_figures(client.eval_street, **arguments)


@evaluate.command("street-to-shop")
@click.argument("pairs", type=EXISTING_FILE)
@click.option("--limit", type=POSITIVE, help="Use only the first so many products.")
@evaluation_options
def eval_street_to_shop(client: Client, **arguments: Any) -> None:
    """Measure how often a worn garment finds its own product shot.

    Example: fgkg eval street-to-shop mango24/test.csv
    """
    print_figures(client.eval_street_to_shop, **arguments)


@evaluate.command("tags")
@click.argument("labels", type=EXISTING_PATH)
@click.option("--limit", type=POSITIVE, help="Use only the first so many photos.")
@click.option("--label-maps", type=EXISTING_FILE, help="A JSON file of the names that each label accepts.")
@evaluation_options
def eval_tags(client: Client, **arguments: Any) -> None:
    """Measure tags against a catalogue or one of the public sets.

    Example: fgkg eval tags products.csv
    """
    print_figures(client.eval_tags, **arguments)


@evaluate.command("landmarks")
@click.argument("folder", type=EXISTING_FOLDER)
@click.option("--weights", type=EXISTING_FILE, help="A file from `fgkg train landmarks`.")
@click.option("--limit", type=POSITIVE, help="Measure only the first garments.")
@click.option("--detected", is_flag=True, help="Start from the detector's boxes, not from the true ones.")
@options.format_option
@with_client("device", "runtime", collection=False)
def eval_landmarks(client: Client, **arguments: Any) -> None:
    """Measure the normalised landmark error on DeepFashion, FLD or DeepFashion2.

    Example: fgkg eval landmarks deepfashion
    """
    print_figures(client.eval_landmarks, **arguments)
