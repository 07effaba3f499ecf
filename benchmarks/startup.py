"""How long fgkg takes to start, to answer a small query, and to rerun over unchanged files.

python benchmarks/startup.py --files 10000

Each figure is the median of whole commands, with the server running. The files are small and distinct. They
are first stored without running a model, as a rerun never opens them, and deleted afterwards.
"""

import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import click
from PIL import Image

import fgkg
from fgkg.cli.output import print_rows
from fgkg.client import Client
from fgkg.domain.batching import batches
from fgkg.domain.scene import SceneGraph
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.readers.photos import photo_id


def store_as_predicted(client: Client, folder: Path, count: int) -> None:
    models = {"model": client.vision.model, "embedding_model": client.vision.embedding_model}
    for numbers in batches(range(count), 1000):
        scenes = []
        for number in numbers:
            path = folder / f"{number}.png"
            Image.new("RGB", (8, 8), number).save(path)
            scenes.append(SceneGraph(id=photo_id(path), path=str(path), width=8, height=8, **models))
        write_scenes(client.database, client.collection, scenes)
    client.ingest(folder)


def measure(name: str, arguments: list[str], repeats: int) -> dict[str, object]:
    command = [sys.executable, "-m", "fgkg", *arguments]
    imports = subprocess.run(
        [command[0], "-X", "importtime", *command[1:]], check=True, capture_output=True, text=True
    )
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - started)
    loads_a_model = any(line.split()[-1] in ("torch", "onnxruntime") for line in imports.stderr.splitlines())
    return {"command": name, "seconds": round(statistics.median(seconds), 2), "loads a model": loads_a_model}


@click.command(help=__doc__)
@click.option("--files", default=10_000, show_default=True)
@click.option("--repeats", default=3, show_default=True)
def main(files: int, repeats: int) -> None:
    with fgkg.connect(f"startup-{uuid.uuid4().hex[:8]}") as client, tempfile.TemporaryDirectory() as folder:
        collection = ["--collection", client.collection]
        commands = {
            "--help": ["--help"],
            "query worn-with": ["query", "worn-with", *collection],
            f"ingest of {files:,} unchanged files": ["ingest", folder, *collection],
        }
        try:
            store_as_predicted(client, Path(folder), files)
            print_rows([measure(name, arguments, repeats) for name, arguments in commands.items()])
        finally:
            client.delete_collection()


if __name__ == "__main__":
    main()
