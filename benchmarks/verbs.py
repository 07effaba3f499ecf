"""Times the verbs on a stored shop or set of photos: as a new process, in a warm client and over HTTP.

    python benchmarks/verbs.py --collection large-shop --baseline other-venv/bin/python other-home/

Each call gets fresh inputs, drawn from the collection. The baseline is another release, with the same shop in
its own home folder; what it lacks stays blank. Edits are undone afterwards.
"""

import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import click
import httpx
import numpy as np

import fgkg

FGKG = [sys.executable, "-P", "-m", "fgkg"]
PHOTO = Path(__file__).parent.parent / "examples" / "photos" / "coat-over-dress.jpg"
OUTFITS = """
MATCH (o:Outfit {collection: $collection}) WITH o LIMIT 2000
RETURN [(o)-[:CONTAINS]->(p) | p.category] AS categories
"""
PRODUCTS = "MATCH (p:Product {collection: $collection}) RETURN p.category AS category, collect(p.id) AS ids"
STYLES = ("boho", "elegant", "vintage", "sporty", "minimalist", "oversized", "office", "festival")
GARMENTS = """
MATCH (i:Image {collection: $collection}) WITH i LIMIT 20000 MATCH (i)-[:SHOWS]->(g:Garment)
RETURN g.category AS category, collect(g.id) AS ids, collect(i.id) AS photos
"""
COLORS = ("black", "white", "red", "blue", "green", "brown")
CATEGORIES = ("dress", "coat", "skirt", "shirt", "bag")
NO_SUCH_VERB = AttributeError, TypeError, fgkg.FgkgError, httpx.HTTPStatusError, subprocess.CalledProcessError


class Call(NamedTuple):
    command: list[Any] | None
    python: Callable[[], object] | None
    http: tuple[str, str, dict[str, Any]] | None = None


class Shop:
    def __init__(self, collection: str, folder: Path, seed: int) -> None:
        self.client, self.folder, self.random = fgkg.connect(collection), folder, random.Random(seed)
        products, garments = self.client.query(PRODUCTS), self.client.query(GARMENTS)
        self.kind = "product" if products else "garment"
        self.ids = {row["category"]: sorted(row["ids"]) for row in products or garments}
        self.photos = sorted(id for row in garments for id in row["photos"])
        self.patterns = sorted(sorted(row["categories"]) for row in self.client.query(OUTFITS))
        self.edited: set[str] = set()

    def outfit(self, size: int = 100) -> list[str]:
        """Random items, of the categories of a stored outfit."""
        pattern = self.random.choice(self.patterns)
        return [
            self.random.choice(self.ids[one]) for one in self.random.sample(pattern, min(size, len(pattern)))
        ]

    def items(self, size: int = 100) -> list[Any]:
        return [id if self.kind == "product" else {"garment": id} for id in self.outfit(size)]

    def file(self, *outfits: list[Any]) -> Path:
        (path := self.folder / "outfits.jsonl").write_text("\n".join(map(json.dumps, outfits)))
        return path

    def on_outfit(self, verb: str, size: int, **options: Any) -> Call:
        items = self.items(size)
        flags = [
            f"--{name.replace('_', '-')}={value}".removesuffix("=True") for name, value in options.items()
        ]
        flags = [flag.replace("--k=", "-k") for flag in flags]
        body = {"items": items, **options}
        return Call(
            [verb, self.file(items), *flags],
            lambda: getattr(self.client, verb)(items, **options),
            ("POST", verb, body),
        )

    def search(self, styled: bool = False, **filters: Any) -> Call:
        text = " ".join(map(self.random.choice, [*[STYLES] * styled, COLORS, CATEGORIES]))
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in filters.items()]
        body = {"text": text, "k": 10, **filters}
        return Call(
            ["search", text, *flags], lambda: self.client.search(text, **filters), ("POST", "search", body)
        )

    def similar(self) -> Call:
        [id] = self.outfit(1)
        return Call(["similar", id], lambda: self.client.similar(id), ("GET", "similar", {"id": id, "k": 10}))

    def edit(self) -> Call:
        [id], color = self.outfit(1), self.random.choice(COLORS)
        self.edited.add(id)
        request = "POST", "edits", {"id": id, "color": color}
        return Call(["edit", id, "--color", color], lambda: self.client.edit(id, color=color), request)

    def rate(self) -> Call:
        [id] = self.outfit(1)
        request = "POST", "ratings", {"id": id, "rating": "none"}
        return Call(["rate", id, "--forget"], lambda: self.client.rate(id, "none"), request)

    def complete_after_edit(self) -> Call:
        self.edit().python()
        return self.on_outfit("complete", 2)

    def new_price(self) -> Call:
        [id], file = self.outfit(1), self.folder / "prices.csv"
        file.write_text(f"id,price\n{id},{self.random.randrange(10, 300)}\n")
        return Call(["ingest", file], lambda: self.client.ingest(file))

    def complete_after_price(self) -> Call:
        self.new_price().python()
        return self.on_outfit("complete", 2)

    def show(self) -> Call:
        id = self.random.choice(self.photos)
        return Call(["show", id], lambda: self.client.show(id), ("GET", f"photos/{id}", {}))

    def delete(self) -> Call:
        id = self.client.save_outfit(self.items(2))
        request = "DELETE", f"outfits/{id}", {}
        return Call(["delete", "--outfit", id], lambda: self.client.delete(outfits=id), request)

    def cards(self, verb: str, route: str) -> Call:
        fields = {"kind": self.kind, "color": self.random.choice(COLORS)}
        return Call(None, lambda: getattr(self.client, verb)(**fields), ("GET", route, fields))

    def verbs(self) -> dict[str, Callable[[], Call]]:
        client, out = self.client, self.folder / "tags.csv"
        return {
            "compat": lambda: self.on_outfit("compat", 100),
            "compat --explain": lambda: self.on_outfit("compat", 100, explain=True),
            "complete": lambda: self.on_outfit("complete", 2),
            "complete --max-price": lambda: self.on_outfit(
                "complete", 2, max_price=self.random.randrange(30, 200)
            ),
            "complete after an edit": self.complete_after_edit,
            "complete after a new price": self.complete_after_price,
            "looks -k 5": lambda: self.on_outfit("looks", 1, k=5),
            "search": self.search,
            "search --max-price": lambda: self.search(max_price=self.random.randrange(30, 200)),
            "search with free words": lambda: self.search(styled=True),
            "search --image": lambda: Call(["search", "--image", PHOTO], lambda: client.search(image=PHOTO)),
            "similar": self.similar,
            "query": lambda: Call(
                ["query", "worn-with"],
                lambda: client.query("worn-with"),
                ("POST", "query", {"cypher": "worn-with"}),
            ),
            "browse": lambda: self.cards("browse", "items"),
            "facets": lambda: self.cards("facets", "facets"),
            "totals": lambda: Call(None, lambda: client.totals(), ("GET", "overview", {})),
            **({"show": self.show} if self.photos else {}),
            "ingest a price": self.new_price,
            "delete an outfit": self.delete,
            "attributes": lambda: Call(["attributes"], lambda: client.attributes()),
            "outfits": lambda: Call(["outfits"], lambda: client.outfits(), ("GET", "outfits", {})),
            "edit": self.edit,
            "rate": self.rate,
            "audit": lambda: Call(["audit"], None),
            "export tags": lambda: Call(["export", "tags", "--out", out], None),
        }


def in_new_process(arguments: list[Any], collection: str) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    # A child's peak counts the parent's memory at the fork, so a small process stands between.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, *FGKG, *map(str, arguments), "--collection", collection]
    seconds, peak = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def repeated(once: Callable[[], Any], count: int, seconds: float) -> list[Any]:
    """`count` results, or fewer if they take longer than that."""
    end, results = time.perf_counter() + seconds, []
    while len(results) < count and (not results or time.perf_counter() < end):
        results.append(once())
    return results


@contextmanager
def serving(collection: str) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [*FGKG, "serve", f"--port={port}", "--collection", collection], stdout=sys.stderr
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api/", timeout=600, trust_env=False) as http:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    http.get("queries")
                    break
                time.sleep(0.2)
            yield http
    finally:
        server.terminate()
        server.wait()


def figures(
    shop: Shop, only: str, interfaces: tuple[str, ...], calls: int
) -> Iterator[tuple[str, str, float]]:
    """Each verb, measure and value."""
    collection = shop.client.collection
    verbs = {name: make for name, make in shop.verbs().items() if re.search(only, name)}

    def warm(interface: str, run: Callable[[Call], object]) -> Iterator[tuple[str, str, float]]:
        for name, make in verbs.items():
            with suppress(*NO_SUCH_VERB):
                run(make())
                times = repeated(lambda make=make: timed(partial(run, make())), calls, 10)
                for share in (50, 95):
                    yield name, f"{interface}, p{share} ms", 1000 * np.percentile(times, share)

    for name, make in verbs.items() if "process" in interfaces else ():
        with suppress(*NO_SUCH_VERB):
            runs = repeated(lambda make=make: in_new_process(make().command, collection), 5, 8)
            yield from zip([name] * 2, ("process, s", "process, MB"), np.median(runs, 0), strict=True)
    if "client" in interfaces:
        yield from warm("client", lambda call: call.python())
    if "http" in interfaces:
        with serving(collection) as http:

            def request(call: Call) -> None:
                method, route, fields = call.http
                http.request(
                    method, route, **{"params" if method == "GET" else "json": fields}
                ).raise_for_status()

            yield from warm("HTTP", request)
    if re.search(only, "compat in bulk"):
        file = shop.file(*(shop.items() for _ in range(100_000)))
        runs = repeated(lambda: in_new_process(["compat", file, "--format=jsonl"], collection)[0], 5, 45)
        yield "compat in bulk", "outfits a second", 100_000 / np.median(runs)
    if re.search(only, "complete --all"):
        suggestions = shop.client.complete_all()
        shop.client.warm_outfits()
        seen: set[str] = set()
        seconds = timed(lambda: seen.update(one.outfit for one in islice(suggestions, 100_000)))
        yield "complete --all", "products a second", len(seen) / seconds


@click.command(help=__doc__)
@click.option("--collection", default="default", show_default=True)
@click.option("--baseline", nargs=2, metavar="PYTHON HOME", help="Another release, to run after this one.")
@click.option("--only", default="", help="A regular expression for the verbs to time.")
@click.option("--interface", "interfaces", multiple=True, default=["process", "client", "http"])
@click.option("--calls", default=40, show_default=True, help="Of each warm verb, within ten seconds.")
@click.option("--seed", default=0)
@click.option("--raw", is_flag=True, hidden=True)
def main(
    collection: str,
    baseline: tuple[str, str] | None,
    only: str,
    interfaces: tuple[str, ...],
    calls: int,
    seed: int,
    raw: bool,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(collection, Path(folder), seed)
        try:
            found = []
            for figure in figures(shop, only, interfaces, calls):
                print(*figure, file=sys.stderr)
                found.append(figure)
        finally:
            for id in shop.edited:
                with suppress(fgkg.FgkgError):
                    shop.client.edit(id, undo=True)
    if raw:
        print(json.dumps(found))
        return
    before = {}
    if baseline:
        options = [
            f"--collection={collection}",
            f"--only={only}",
            f"--calls={calls}",
            f"--seed={seed}",
            "--raw",
        ]
        options += [f"--interface={name}" for name in interfaces]
        environment = os.environ | {"FGKG_HOME": baseline[1]}
        done = subprocess.run(
            [baseline[0], __file__, *options], env=environment, stdout=subprocess.PIPE, check=True
        )
        before = {(verb, measure): f"{value:,.1f}" for verb, measure, value in json.loads(done.stdout)}
    print("| verb | measure | value | baseline |\n| --- | --- | --- | --- |")
    for verb, measure, value in found:
        print(f"| `{verb}` | {measure} | {value:,.1f} | {before.get((verb, measure), '')} |")


if __name__ == "__main__":
    main()
