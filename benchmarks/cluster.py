"""`ingest --ray` on two loopback nodes, beside `--workers 2` and one process.

python benchmarks/cluster.py photos/ --photos 200

Each is a new command, so it also loads its models. Neo4j and the cluster are running already.
"""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import click
from huggingface_hub.constants import HF_HOME

import fgkg
from fgkg.cli.output import print_rows
from fgkg.domain.files import cache_folder, home_folder
from fgkg.readers.photos import find_photos


@contextmanager
def loopback_cluster() -> Iterator[str]:
    """The address of two nodes that contact nothing."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file, a head node asks cloud metadata addresses where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        kept = {"FGKG_CACHE": str(cache_folder()), "FGKG_HOME": str(home_folder()), "HF_HOME": HF_HOME}
        private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "HOME": home}
        with patch.dict(os.environ, kept | private):
            from ray.cluster_utils import Cluster

            cluster = Cluster()
            try:
                for _ in range(2):
                    cluster.add_node(
                        num_cpus=1, num_gpus=0, include_dashboard=False, node_ip_address="127.0.0.1"
                    )
                yield cluster.address
            finally:
                cluster.shutdown()


def seconds(paths: list[Path], *options: str) -> float:
    with fgkg.connect(f"cluster-{uuid.uuid4().hex[:8]}") as client:
        command = [
            sys.executable,
            "-m",
            "fgkg",
            "ingest",
            "--device",
            "cpu",
            "--collection",
            client.collection,
        ]
        client.query("summary")
        try:
            started = time.perf_counter()
            subprocess.run([*command, *options, *paths], check=True, stdout=subprocess.DEVNULL)
            return time.perf_counter() - started
        finally:
            client.delete_collection()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--photos", "count", default=200, show_default=True)
def main(folder: Path, count: int) -> None:
    os.environ.pop("FGKG_FEATURE_CACHE", None)
    paths = find_photos([folder])[:count]
    seconds(paths[:1])
    times = {"one process": seconds(paths), "--workers 2": seconds(paths, "--workers", "2")}
    with loopback_cluster() as address:
        times["--ray"] = seconds(paths, "--ray", address)
    print_rows(
        {"path": name, "seconds": round(taken, 1), "photos a second": round(len(paths) / taken, 2)}
        for name, taken in times.items()
    )


if __name__ == "__main__":
    main()
