"""How fast each kind of search is on a large graph, and how much of the exhaustive top 10 it keeps.

python benchmarks/search.py --collection large --baseline other-venv/bin/python other-home/

It reads the collection that benchmarks/large_graph.py keeps, or any other. Each query is timed once, after
others have warmed the server, and without the text encoder. The baseline is another release, with the same
graph in its own home folder.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from pydantic_core import to_json
from search_exhaustive import K, true_scores

import fgkg
from fgkg.cli.output import print_rows
from fgkg.client import Client
from fgkg.domain.scene import Garment, SceneGraph
from fgkg.graph.scenes import id_pages, read_scenes
from fgkg.search.query_graph import QueryGraph, QueryObject

TIE = 1e-5
WARM_UP = 30
"""Queries of each kind."""
STYLES = ("boho", "elegant", "casual", "vintage", "sporty", "minimalist", "oversized summer", "office")


def described(garment: Garment) -> QueryObject:
    patterns = [
        one.name for one in garment.attributes if one.group == "textile pattern" and one.name != "plain"
    ]
    colors = [color.name for color in garment.colors[:1]]
    return QueryObject(id=garment.id, category=[garment.category], color=colors, attributes=patterns)


def graph_of(scene: SceneGraph, garments: Sequence[Garment]) -> QueryGraph:
    ids, parts = {garment.id for garment in garments}, garments[0].parts[:2]
    links = [
        (one.subject, one.predicate, one.object)
        for one in scene.relations
        if {one.subject, one.object} <= ids
    ]
    return QueryGraph(
        objects=[
            *map(described, garments),
            *(QueryObject(id=part.id, category=[part.category]) for part in parts),
        ],
        relations=[*links, *((garments[0].id, "has_part", part.id) for part in parts)],
    )


def trials_for(
    scene: SceneGraph, other: SceneGraph, draw: random.Random, priced: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The filters come from another photo, so they often disagree with the query."""
    garments = draw.sample(scene.garments, min(len(scene.garments), 3))
    graph, first = graph_of(scene, garments), described(garments[0])
    sentence = " and ".join(described(garment).describe() for garment in garments[: draw.randint(1, 2)])
    sentence += draw.choice(["", "", " without a belt", " with pockets"])
    queries: dict[str, dict[str, Any]] = {
        "graph": {"graph": graph},
        "sentence": {"text": sentence},
        "sentence with other words": {"text": f"{draw.choice(STYLES)} {first.describe()}"},
        "photo": {"image": scene},
        "photo and category": {"image": scene, "category": first.category},
    }
    limit = described(draw.choice(other.garments))
    for kind, query in queries.items():
        choices: list[dict[str, Any]] = [{"color": limit.color}]
        if "image" not in query:
            choices += [{"category": limit.category}, {"category": limit.category, "color": limit.color}]
        choices += [{"max_price": draw.choice([20, 50, 100]), "in_stock": True}] * priced
        yield kind, query
        yield f"{kind}, filtered", query | draw.choice(choices)


def drawn_trials(client: Client, count: int, seed: int) -> list[tuple[str, dict[str, Any]]]:
    draw, database, collection = random.Random(seed), client.database, client.collection
    ids = [id for page in id_pages(database, "Image", collection, 20_000) for id in page]
    drawn = read_scenes(database, collection, draw.sample(ids, min(len(ids), 3 * count)), masks=False)
    scenes = [scene for scene in drawn if scene.garments]
    priced = bool(next(id_pages(database, "Product", collection, 1), []))
    return [one for scene in scenes[:count] for one in trials_for(scene, draw.choice(scenes), draw, priced)]


def timed(
    searches: Sequence[dict[str, Any]], collection: str, python: str, home: str | None = None
) -> list[tuple[float, list[float]]]:
    """The seconds and the scores of each search."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "searches.jsonl")).write_bytes(b"\n".join(map(to_json, searches)))
        command = [python, Path(__file__).with_name("search_timing.py"), collection, file]
        printed = subprocess.check_output(command, env=os.environ | ({"FGKG_HOME": home} if home else {}))
    return list(map(json.loads, printed.splitlines()))


def kept_share(scores: Sequence[float], best: Sequence[float]) -> float:
    """A hit counts if it scores as well as the exhaustive tenth, since photos may tie."""
    return sum(score >= best[-1] - TIE for score in scores) / len(best) if best else 1.0


def milliseconds(seconds: Sequence[float]) -> str:
    return "; ".join(f"{1000 * one:.0f}" for one in np.percentile(seconds, [50, 95]))


@click.command(help=__doc__)
@click.option("--collection", default="large", show_default=True)
@click.option("--queries", default=100, show_default=True, help="Of each kind, with and without filters.")
@click.option("--seed", default=0)
@click.option("--baseline", nargs=2, metavar="PYTHON HOME", help="Another release, to run after this one.")
@click.option("--truth", type=Path, help="A file that keeps these queries' exhaustive scores for later runs.")
def main(
    collection: str, queries: int, seed: int, baseline: tuple[str, str] | None, truth: Path | None
) -> None:
    with fgkg.connect(collection=collection) as client:
        warm_up = [arguments for _, arguments in drawn_trials(client, WARM_UP, seed + 1000)]
        kinds, searches = zip(*drawn_trials(client, queries, seed), strict=True)
        ours = timed([*warm_up, *searches], collection, sys.executable)[len(warm_up) :]
        theirs = timed([*warm_up, *searches], collection, *baseline)[len(warm_up) :] if baseline else []
        if truth and truth.exists():
            best = json.loads(truth.read_text())
        else:
            best = true_scores(client, searches, [one[-1] - TIE if len(one) == K else 0 for _, one in ours])
            if truth:
                truth.write_text(json.dumps(best))
    places = defaultdict(list)
    for place, kind in enumerate(kinds):
        places[kind].append(place)
    print_rows(
        {
            "search": kind,
            "median; p95 ms": milliseconds([ours[place][0] for place in own]),
            "baseline": milliseconds([theirs[place][0] for place in own]) if theirs else None,
            "top 10 kept": float(np.mean([kept_share(ours[place][1], best[place]) for place in own])),
        }
        for kind, own in places.items()
    )


if __name__ == "__main__":
    main()
