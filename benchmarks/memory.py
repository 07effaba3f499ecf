"""The memory of an ingest as it goes, Neo4j aside.

python benchmarks/memory.py photos/ --photos 10000

If the folder has too few photos, they are used again, each copy with other bytes at its end. With
--replay N, a network runs on only one in N of the inputs that it has seen before, and repeats its last
output for the others. The rest is an ordinary ingest, in a fraction of the time.
"""

import hashlib
import os
import tempfile
import uuid
from collections.abc import Sequence
from itertools import count, cycle
from pathlib import Path

import click
import psutil
from torch import Tensor

import fgkg
from fgkg.cli.output import print_rows
from fgkg.readers.photos import find_photos
from fgkg.vision.runtime.runner import Network


def replay_in(network: Network, every: int) -> None:
    run, known, calls = network.each, {}, count(1)

    def replay(pictures: Sequence[Tensor]) -> list[list[Tensor]]:
        outputs = []
        for one in pictures:
            key = hashlib.sha1(one.numpy().tobytes()).digest()
            if key not in known or next(calls) % every == 0:
                (known[key],) = run([one])
            outputs.append(known[key])
        return outputs

    network.each = replay


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--photos", default=10_000, show_default=True)
@click.option("--replay", default=1, show_default=True)
def main(folder: Path, photos: int, replay: int) -> None:
    os.environ.pop("FGKG_FEATURE_CACHE", None)
    process, peaks = psutil.Process(), dict.fromkeys(range(1, 11), 0)

    def sample(stage: str, done: int, total: int) -> None:
        tenth = max(1, -(-10 * done // total))
        peaks[tenth] = max(peaks[tenth], process.memory_info().rss)

    client = fgkg.connect(f"memory-{uuid.uuid4().hex[:8]}", "cpu")
    for model in (client.vision.encoder, client.vision.detector) if replay > 1 else ():
        replay_in(model.runner, replay)
    with client, tempfile.TemporaryDirectory() as copies:
        for number, path in zip(range(photos), cycle(find_photos([folder]))):
            Path(copies, f"{number}{path.suffix}").write_bytes(path.read_bytes() + str(number).encode())
        try:
            client.ingest(copies, report=sample)
        finally:
            client.delete_collection()
    print_rows(
        {"photos": photos * tenth // 10, "resident MB": peak // 10**6}
        for tenth, peak in peaks.items()
        if peak
    )


if __name__ == "__main__":
    main()
