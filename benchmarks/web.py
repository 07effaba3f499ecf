"""The HTTP API: warm `compat` on stored items, then many clients at once while photos are ingested.

python benchmarks/web.py --collection mango --photos street/

Photos arrive both by `fgkg ingest` and as uploads. A collection that exists needs products and is only read:
the photos go to another. A new one gets the example shop and the photos. All that was added is removed
afterwards. Exits with 1 if any request failed.
"""

import io
import itertools
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click
import httpx
import numpy as np

import fgkg
from fgkg.cli.output import note, print_rows
from fgkg.readers.photos import find_photos, load_photo

EXAMPLES = Path(__file__).parent.parent / "examples"
FGKG = [sys.executable, "-m", "fgkg"]
SLOTS = (["top", "shirt", "sweater"], ["pants", "skirt"], ["shoe"], ["bag"])
SENTENCES = ("black coat", "striped top", "blue pants", "red floral dress", "brown bag")


class Visitor:
    """One connection, which notes each request's time and each failure."""

    def __init__(self, url: str, collection: str) -> None:
        self.http = httpx.Client(
            base_url=f"{url}/api", params={"collection": collection}, timeout=600, trust_env=False
        )
        self.times: dict[str, list[float]] = defaultdict(list)
        self.failures: list[str] = []

    def ask(self, name: str, path: str, **request: Any) -> httpx.Response | None:
        started = time.perf_counter()
        try:
            answer = self.http.request("POST" if request.keys() - {"params"} else "GET", path, **request)
        except httpx.HTTPError as error:
            self.failures.append(f"{name}: {error!r}")
            return None
        self.times[name].append(time.perf_counter() - started)
        if answer.is_error:
            self.failures.append(f"{name}: {answer.status_code} {answer.text}")
            return None
        return answer


@contextmanager
def running(*arguments: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([*FGKG, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def new_photos(folder: Path) -> Iterator[bytes]:
    """Each differs from all before it, so each goes through the models."""
    for path in itertools.cycle(find_photos([folder])):
        picture, file = load_photo(path).picture, io.BytesIO()
        picture.paste(tuple(random.randbytes(3)), (0, 0, 8, 8))
        picture.save(file, "JPEG", quality=90, comment=uuid.uuid4().hex)
        yield file.getvalue()


def visit(visitor: Visitor, slots: list[list[Any]], until: float, seed: int) -> None:
    rng = random.Random(seed)
    while time.monotonic() < until:
        cards = [rng.choice(slot) for slot in slots]
        items = [card.id for card in cards]
        visitor.ask("compat", "compat", json={"items": items})
        visitor.ask("complete", "complete", json={"items": items[:2]})
        visitor.ask("search", "search", json={"text": rng.choice(SENTENCES), "k": 10})
        visitor.ask("browse", "items", params={"kind": "product", "category": cards[0].category})
        if cards[0].image_id:
            visitor.ask("picture", f"photos/{cards[0].image_id}/picture")


def upload(visitor: Visitor, photos: Iterator[bytes], done: threading.Event) -> None:
    while not done.is_set():
        answer = visitor.ask("upload", "photos", files={"photos": ("photo.jpg", next(photos))})
        visitor.failures += [one["error"] for one in answer.json() if one["error"]] if answer else []


def figures(visitors: list[Visitor]) -> Iterator[dict[str, object]]:
    for name in dict.fromkeys(name for visitor in visitors for name in visitor.times):
        times = 1000 * np.concatenate([visitor.times[name] for visitor in visitors])
        median, p95 = np.percentile(times, [50, 95]).round(1).tolist()
        yield {"request": name, "count": len(times), "median ms": median, "p95 ms": p95}


@click.command(help=__doc__)
@click.option("--collection", default="web-benchmark", show_default=True)
@click.option("--photos", type=click.Path(exists=True, path_type=Path), default=EXAMPLES / "photos")
@click.option("--requests", default=500, show_default=True, help="For the warm latency.")
@click.option("--clients", default=16, show_default=True)
@click.option("--seconds", default=60, show_default=True)
def main(collection: str, photos: Path, requests: int, clients: int, seconds: int) -> None:
    with ExitStack() as stack:
        client = stack.enter_context(fgkg.connect(collection))
        if collection not in client.collections():
            stack.callback(client.delete_collection)
            subprocess.run(
                [*FGKG, "ingest", EXAMPLES / "shop/products.csv", "--collection", collection], check=True
            )
            target = client
        else:
            target = client.in_collection(f"web-benchmark-{uuid.uuid4().hex[:8]}")
            stack.callback(target.delete_collection)
        slots = [client.browse("product", category=slot, limit=500).cards for slot in SLOTS]
        if len(slots := [slot for slot in slots if slot]) < 2:
            raise click.ClickException(f"{collection!r} has too few products to make outfits of")
        server = stack.enter_context(running("serve", "--port", 0, "--collection", collection))
        url = next(found[0] for line in server.stderr or () if (found := re.search(r"http://[\d.:]+", line)))

        alone, rng = Visitor(url, collection), random.Random(0)
        alone.http.post("complete", json={"items": [slots[0][0].id]})  # waits until the server is warm
        for _ in range(requests):
            alone.ask("compat, alone", "compat", json={"items": [rng.choice(slot).id for slot in slots]})
        print_rows(figures([alone]))

        fresh, folder = new_photos(photos), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for number in range(2 * seconds):
            (folder / f"{number}.jpg").write_bytes(next(fresh))
        uploader, done = Visitor(url, target.collection), threading.Event()
        uploader.http.post("photos", files={"photos": ("photo.jpg", next(fresh))})  # loads the models
        visitors = [Visitor(url, collection) for _ in range(clients)]
        before = target.totals().photo
        with running("ingest", folder, "--collection", target.collection) as ingest:
            while target.totals().photo == before and ingest.poll() is None:
                time.sleep(0.5)
            before, until = target.totals().photo, time.monotonic() + seconds
            with ThreadPoolExecutor(clients + 1) as pool:
                uploading = pool.submit(upload, uploader, fresh, done)
                try:
                    list(pool.map(visit, visitors, [slots] * clients, [until] * clients, range(clients)))
                finally:
                    done.set()
                uploading.result()
            if ingest.poll():
                uploader.failures.append(f"fgkg ingest ended with {ingest.returncode}")
        print_rows(figures([*visitors, uploader]))
        failures = [failure for visitor in (alone, uploader, *visitors) for failure in visitor.failures]
        added = target.totals().photo - before
    note(f"{clients} clients, {seconds} s, {added} photos ingested meanwhile: {len(failures)} errors")
    if failures:
        raise click.ClickException("\n".join(failures[:10]))


if __name__ == "__main__":
    main()
