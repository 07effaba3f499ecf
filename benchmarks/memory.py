"""The memory of an ingest as it goes, Neo4j aside.

python benchmarks/memory.py photos/ --photos 10000

If the folder has too few photos, they are used again, each copy with other bytes at its end.
"""

import os
import tempfile
import uuid
from itertools import cycle
from pathlib import Path

import click
import psutil

import fgkg
from fgkg.cli.output import print_rows
from fgkg.sources.photos import find_photos


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--photos", "count", default=10_000, show_default=True)
@click.option("--embed-only", is_flag=True)
def main(folder: Path, count: int, embed_only: bool) -> None:
    os.environ.pop("FGKG_FEATURE_CACHE", None)
    process, peaks = psutil.Process(), dict.fromkeys(range(1, 11), 0)

    def sample(stage: str, done: int, total: int) -> None:
        tenth = max(1, -(-10 * done // total))
        peaks[tenth] = max(peaks[tenth], process.memory_info().rss)

    client = fgkg.connect(f"memory-{uuid.uuid4().hex[:8]}", "cpu", embed_only=embed_only)
    with client, tempfile.TemporaryDirectory() as copies:
        for number, path in zip(range(count), cycle(find_photos([folder]))):
            Path(copies, f"{number}{path.suffix}").write_bytes(path.read_bytes() + str(number).encode())
        try:
            client.ingest(copies, report=sample)
        finally:
            client.delete_collection()
    print_rows(
        {"photos": count * tenth // 10, "resident MB": peak // 10**6} for tenth, peak in peaks.items() if peak
    )


if __name__ == "__main__":
    main()
