"""The rate of a whole ingest, beside its models alone and other ways to do the same.

python benchmarks/ingest.py photos/ --photos 40
python benchmarks/ingest.py photos/ --photos 2000 --device cuda

All paths are warm, and run on the same photos. `whole ingest` goes from files to a committed graph, and so
does `other install`. The rest get decoded photos and write nothing. `eager fp32` is the same models in plain
PyTorch on the CPU. `DETR and crops` is facebook/detr-resnet-50 from transformers, with SigLIP 2 on the photo
and on each garment that fgkg found. Those two are slow, so they take only the first few photos, one by one.
On a GPU, those photos' garments are also compared with the CPU's.
"""

import os
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from PIL import ImageOps

import fgkg
from fgkg.cli.output import print_rows
from fgkg.domain.batching import batches
from fgkg.domain.geometry import box_ious
from fgkg.domain.photo import Photo
from fgkg.domain.scene import SceneGraph
from fgkg.ingest.overlap import block_size
from fgkg.readers.photos import find_photos, load_photo
from fgkg.vision.options import VisionOptions
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.backbones import SIGLIP, pretrained
from fgkg.vision.runtime.runner import resolve_device

DETR = "facebook/detr-resnet-50"
OTHER_INGEST = """
import sys, time, fgkg
device, warm_up, *paths = sys.stdin.read().splitlines()
client = fgkg.connect(device=device)
try:
    client.ingest(warm_up)
    started = time.perf_counter()
    client.ingest(*paths)
    print(time.perf_counter() - started)
finally:
    client.db_stop()
"""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def read_all(reader: SceneReader, photos: Sequence[Photo], batch_size: int) -> list[SceneGraph]:
    return [scene for batch in batches(photos, batch_size) for scene in reader.read(batch)]


def outside_networks(reader: SceneReader, paths: Sequence[Path]) -> float:
    """The seconds spent on decoding, resizing, masks, colours and tags."""
    inside = []

    def timed(run: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started, result = time.perf_counter(), run(*arguments)
            inside.append(time.perf_counter() - started)
            return result

        return call

    reader.read([load_photo(paths[0])])
    for network in (reader.encoder.runner, reader.detector.runner):
        network.each = timed(network.each)
    reader.locator.maps, reader.pooler.pool = timed(reader.locator.maps), timed(reader.pooler.pool)
    return seconds(lambda: [reader.read([load_photo(path)]) for path in paths]) - sum(inside)


def resized(path: Path, megapixels: int, folder: str) -> Path:
    picture, copy = load_photo(path).picture, Path(folder, f"{uuid.uuid4().hex}.jpg")
    ImageOps.scale(picture, (megapixels * 1e6 / picture.width / picture.height) ** 0.5).save(copy, quality=92)
    return copy


def detr_and_crops(photos: Sequence[Photo], scenes: Sequence[SceneGraph], device: str) -> float:
    detector, encoder = (
        pretrained("AutoModelForObjectDetection", DETR),
        pretrained("SiglipVisionModel", SIGLIP),
    )
    steps = [
        (pretrained("AutoImageProcessor", name), model.to(device))
        for name, model in ((DETR, detector), (SIGLIP, encoder))
    ]

    @torch.inference_mode()
    def read(photo: Photo, scene: SceneGraph) -> None:
        boxes = (np.multiply(garment.box, photo.picture.width / photo.width) for garment in scene.garments)
        crops = [photo.picture, *(photo.picture.crop(tuple(box)) for box in boxes)]
        for (processor, model), pictures in zip(steps, ([photo.picture], crops), strict=True):
            model(**processor(pictures, return_tensors="pt").to(device))[0].cpu()

    read(photos[0], scenes[0])
    return seconds(lambda: list(map(read, photos, scenes, strict=True)))


def other_install(python: Path, device: str, paths: Sequence[Path]) -> float:
    """The seconds that the fgkg of another interpreter takes, with a database of its own."""
    with tempfile.TemporaryDirectory() as home:
        settings = {name: value for name, value in os.environ.items() if not name.startswith("NEO4J_")}
        lines = "\n".join([device, *map(str, paths)])
        command, settings = [python.absolute(), "-c", OTHER_INGEST], settings | {"FGKG_HOME": home}
        return float(subprocess.check_output(command, input=lines, text=True, env=settings, cwd=home))


def print_agreement(scenes: Sequence[SceneGraph], on_cpu: Sequence[SceneGraph]) -> None:
    cosines = []
    for ours, theirs in zip(scenes, on_cpu, strict=True):
        for garment in theirs.garments:
            alike = [one for one in ours.garments if one.category == garment.category]
            same = [one for one in alike if box_ious(one.box, garment.box).item() >= 0.5]
            cosines += [one.embedding @ garment.embedding for one in same[:1]]
    counts = [sum(len(scene.garments) for scene in side) for side in (on_cpu, scenes)]
    click.echo(f"{len(cosines)} of the CPU's {counts[0]} garments are among the GPU's {counts[1]}")
    click.echo(f"Their vectors' mean cosine is {np.mean(cosines):.4f}")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--photos", "count", default=40, show_default=True)
@click.option("--slow-photos", default=8, show_default=True, help="Photos for the two slow paths.")
@click.option("--device", default="auto", show_default=True)
@click.option("--other", type=click.Path(exists=True, path_type=Path), help="The Python of another install.")
def main(folder: Path, count: int, slow_photos: int, device: str, other: Path | None) -> None:
    os.environ.pop("FGKG_FEATURE_CACHE", None)
    warm_up, *paths = find_photos([folder])[: count + 1]
    photos, device = [load_photo(path) for path in paths], resolve_device(device)
    batch_size = block_size(device)
    with fgkg.connect(f"ingest-{uuid.uuid4().hex[:8]}", device) as client:
        try:
            client.ingest(warm_up)
            reader, few, rest = client.vision, photos[:slow_photos], photos[slow_photos:]
            reader.read(photos[:2])
            alone_on_few = seconds(lambda: read_all(reader, few, batch_size))
            alone = alone_on_few + seconds(lambda: read_all(reader, rest, batch_size))
            whole = seconds(lambda: client.ingest(paths))
        finally:
            client.delete_collection()
    times = {"whole ingest": whole, "models alone": alone}
    if other:
        times["other install"] = other_install(other, device, [warm_up, *paths])
    if few:
        scenes, eager = read_all(reader, few, batch_size), SceneReader(VisionOptions("cpu", "eager"))
        eager.read([load_photo(warm_up)])
        # Photos differ in cost, so the time is scaled by how fgkg's models fared on the same few.
        times["eager fp32"] = seconds(lambda: read_all(eager, few, 1)) * alone / alone_on_few
        times["DETR and crops"] = detr_and_crops(few, scenes, device) * alone / alone_on_few
        if device != "cpu":
            print_agreement(scenes, read_all(eager, few, 1))
    print_rows(
        {
            "path": name,
            "photos a second": round(len(paths) / taken, 2),
            "whole ingest is": f"{taken / whole:.2f} x",
        }
        for name, taken in times.items()
    )
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {"as it is": paths[:16]}
        for megapixels in (3, 12):
            sizes[f"at {megapixels} megapixels"] = [resized(one, megapixels, scratch) for one in paths[:16]]
        for size, files in sizes.items():
            outside = outside_networks(SceneReader(VisionOptions(device)), files) / len(files)
            click.echo(f"Outside the networks: {1000 * outside:.0f} ms a photo {size}")


if __name__ == "__main__":
    main()
