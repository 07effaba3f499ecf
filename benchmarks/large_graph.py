"""Write speed and named lookups on a large graph, built through the product's own writer.

python benchmarks/large_graph.py --photos 200000 --scenes predictions.jsonl

The records are variations of real predictions, from `fgkg export scenes` or from --folder's photos. The
collection is kept for benchmarks/search.py, and a second run only adds what is missing. Set FGKG_HOME to keep
it apart from your own data.
"""

import hashlib
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np

import fgkg
from fgkg.cli.output import note, print_rows
from fgkg.client import Client
from fgkg.domain.files import collection_folder
from fgkg.domain.ontology import COLORS
from fgkg.domain.scene import Garment, SceneGraph, Vector
from fgkg.graph.files import PhotoFile
from fgkg.graph.scenes import id_pages, read_scenes
from fgkg.ingest.overlap import write_behind
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.ingest.writes.settle import settle
from fgkg.readers.photos import find_photos, load_photo

EXAMPLES = Path(__file__).parent.parent / "examples" / "photos"


def id_of(number: int) -> str:
    return hashlib.sha256(str(number).encode()).hexdigest()


class Variations:
    """Real scenes with new ids, shaken scores, and vectors moved towards others of their category."""

    def __init__(self, scenes: Sequence[SceneGraph]) -> None:
        self.scenes = scenes
        self.vectors: dict[str, list[Vector]] = defaultdict(list)
        for scene in scenes:
            for kind, vector in [
                ("photo", scene.embedding),
                *((g.category, g.embedding) for g in scene.garments),
            ]:
                if vector is not None:
                    self.vectors[kind].append(vector)
        self.noise = np.random.default_rng(0).normal(scale=0.005, size=(4096, 768)).astype(np.float32)

    def make(self, number: int) -> SceneGraph:
        draw = random.Random(number)
        scene, image_id = draw.choice(self.scenes), id_of(number)
        ids = {region.id: f"{image_id[:16]}-{index}" for index, region in enumerate(scene.regions())}
        relations = [
            link.model_copy(update={"subject": ids[link.subject], "object": ids[link.object]})
            for link in scene.relations
        ]
        changes = {
            "id": image_id,
            "path": f"/photos/{number}.jpg",
            "embedding": self._moved("photo", scene.embedding, draw),
            "garments": [self._garment(garment, ids, draw) for garment in scene.garments],
            "relations": relations,
            "outfits": [[ids[member] for member in outfit] for outfit in scene.outfits],
        }
        return scene.model_copy(update=changes)

    def _garment(self, garment: Garment, ids: dict[str, str], draw: random.Random) -> Garment:
        shake, turn = draw.uniform(0.85, 1), draw.choice([0, draw.randrange(len(COLORS))])
        recolor = dict(zip(COLORS, COLORS[turn:] + COLORS[:turn], strict=True))
        changes = {
            "id": ids[garment.id],
            "score": garment.score * shake,
            "category_probabilities": {name: p * shake for name, p in garment.category_probabilities.items()},
            "colors": [color.model_copy(update={"name": recolor[color.name]}) for color in garment.colors],
            "color_probabilities": {recolor[name]: p for name, p in garment.color_probabilities.items()},
            "embedding": self._moved(garment.category, garment.embedding, draw),
            "parts": [
                part.model_copy(update={"id": ids[part.id], "score": part.score * draw.uniform(0.85, 1)})
                for part in garment.parts
            ],
        }
        return garment.model_copy(update=changes)

    def _moved(self, kind: str, vector: Vector | None, draw: random.Random) -> Vector | None:
        if vector is None:
            return None
        moved = vector + sum(draw.uniform(0, 0.6) * draw.choice(self.vectors[kind]) for _ in range(2))
        moved = moved / np.linalg.norm(moved) + self.noise[draw.randrange(len(self.noise))]
        return moved / np.linalg.norm(moved)


def time_writes(client: Client, variations: Variations, numbers: Sequence[int]) -> None:
    """As in an ingest, this thread makes the records and others write them."""
    written, times = [0], [time.perf_counter()]

    def write(scenes: list[SceneGraph]) -> None:
        files = [PhotoFile(scene.path, "", scene.id, "/photos") for scene in scenes]
        write_scenes(client.database, client.collection, scenes, files)
        written.append(written[-1] + len(scenes))
        times.append(time.perf_counter())
        if len(times) % 40 == 0:
            note(f"{written[-1]:,} of {len(numbers):,} photos, {rate(written[-40], written[-1])} a second")

    def rate(first: float, last: float) -> int:
        start, end = np.interp([first, last], written, times)
        return round((last - first) / (end - start))

    write_behind(map(variations.make, numbers), write)
    settle(client.database, client.collection)
    ended = time.perf_counter()
    client.warm_search()
    tenth = len(numbers) / 10
    rates = {
        "all": round(len(numbers) / (ended - times[0])),
        "all, with the search index": round(len(numbers) / (time.perf_counter() - times[0])),
        # The first tenth is Java's warm-up, which would flatter the comparison of the end with the start.
        "second tenth": rate(tenth, 2 * tenth),
        "last tenth": rate(9 * tenth, 10 * tenth),
    }
    print_rows({"writes": name, "photos a second": value} for name, value in rates.items())


def time_lookups(client: Client, image_ids: list[str], repeats: int) -> None:
    draw = random.Random(0)
    drawn = read_scenes(client.database, client.collection, draw.choices(image_ids, k=repeats), masks=False)
    seconds = defaultdict(list)
    for warm in (False, True):
        for scene in (scene for scene in drawn if scene.garments):
            garment, other = draw.choice(scene.garments), draw.choice(scene.garments)
            category, color = garment.category, draw.choice(COLORS)
            lookups: dict[str, dict[str, str]] = {
                "photo": {"image": scene.id},
                "garments": {"category": category, "color": color},
                "with-part": {
                    "category": category,
                    "color": color,
                    "part": draw.choice(["pocket", "collar"]),
                },
                "layered": {"outer": category, "inner": other.category},
                "uncertain": {"category": category},
                "worn-with": {"category": category},
                "outfits-with": {"id": garment.id},
            }
            for name, parameters in lookups.items():
                started = time.perf_counter()
                client.query(name, parameters)
                seconds[name] += [time.perf_counter() - started] * warm
    print_rows(
        {
            "lookup": name,
            "median ms": round(1000 * np.median(times)),
            "p95 ms": round(1000 * np.percentile(times, 95)),
        }
        for name, times in seconds.items()
    )


@click.command(help=__doc__)
@click.option("--photos", default=10_000, show_default=True)
@click.option("--scenes", "scene_files", multiple=True, type=click.File(), help="Scene graphs as JSON Lines.")
@click.option("--folder", default=EXAMPLES, type=click.Path(exists=True), help="Photos to predict instead.")
@click.option("--collection", default="large", show_default=True)
@click.option("--lookups", default=60, show_default=True, help="Of each named query.")
def main(
    photos: int, scene_files: Sequence[Iterator[str]], folder: str, collection: str, lookups: int
) -> None:
    with fgkg.connect(collection) as client:
        scenes = [SceneGraph.model_validate_json(line) for file in scene_files for line in file]
        scenes = scenes or [client.vision.read([load_photo(path)])[0] for path in find_photos([folder])]
        garments = np.mean([len(scene.garments) for scene in scenes])
        parts = np.mean([len(scene.regions()) for scene in scenes]) - garments
        note(f"{len(scenes)} real scenes, with {garments:.1f} garments and {parts:.1f} parts each.")

        def stored() -> list[str]:
            return [id for page in id_pages(client.database, "Image", collection, 20_000) for id in page]

        present = set(stored())
        if missing := [number for number in range(photos) if id_of(number) not in present]:
            time_writes(client, Variations(scenes), missing)
        if lookups:
            time_lookups(client, stored(), lookups)
        if server_folder := client.db_status().folder:
            store, index = (
                round(sum(file.stat().st_size for file in folder.rglob("*")) / photos / 1000)
                for folder in (
                    Path(server_folder, "data", "databases"),
                    collection_folder("indexes", collection),
                )
            )
            note(
                f"A photo takes {store} kB in the store at its last checkpoint, and {index} kB in the index."
            )


if __name__ == "__main__":
    main()
