"""The rate of a whole ingest, beside its models alone and the same models in plain PyTorch.

python benchmarks/ingest.py photos/ --photos 40

All three are warm, and run on the same photos. `whole ingest` goes from files to a committed graph. The other
two get decoded photos and write nothing; `eager fp32` takes them one by one on the CPU.
"""

import os
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import click

import fgkg
from fgkg.cli.output import print_rows
from fgkg.domain.photo import Photo
from fgkg.ingest.overlap import CPU_BATCH, GPU_BATCH, batches
from fgkg.readers.photos import find_photos, load_photo
from fgkg.vision.options import VisionOptions
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.runner import resolve_device


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def read_all(reader: SceneReader, photos: Sequence[Photo], batch_size: int) -> None:
    for batch in batches(photos, batch_size):
        reader.read(batch)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--photos", "count", default=40, show_default=True)
@click.option("--eager-photos", default=8, show_default=True, help="Photos for the slow eager run.")
@click.option("--device", default="auto", show_default=True)
def main(folder: Path, count: int, eager_photos: int, device: str) -> None:
    os.environ.pop("FGKG_FEATURE_CACHE", None)
    warm_up, *paths = find_photos([folder])[: count + 1]
    photos = [load_photo(path) for path in paths]
    batch_size = CPU_BATCH if resolve_device(device) == "cpu" else GPU_BATCH
    with fgkg.connect(f"ingest-{uuid.uuid4().hex[:8]}", device) as client:
        try:
            client.ingest(warm_up)
            few, rest = photos[:eager_photos], photos[eager_photos:]
            alone_on_few = seconds(lambda: read_all(client.vision, few, batch_size))
            alone = alone_on_few + seconds(lambda: read_all(client.vision, rest, batch_size))
            whole = seconds(lambda: client.ingest(paths))
        finally:
            client.delete_collection()
    times = {"whole ingest": whole, "models alone": alone}
    if few:
        eager = SceneReader(VisionOptions(device="cpu", runtime="eager"))
        eager.read([load_photo(warm_up)])
        # Photos differ in cost, so its time is scaled by how the tuned models fared on the same few.
        times["eager fp32"] = seconds(lambda: read_all(eager, few, 1)) * alone / alone_on_few
    print_rows(
        {
            "path": name,
            "photos a second": round(len(paths) / taken, 2),
            "whole ingest is": f"{taken / whole:.2f} x",
        }
        for name, taken in times.items()
    )


if __name__ == "__main__":
    main()
