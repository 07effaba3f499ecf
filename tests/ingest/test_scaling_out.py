"""Several processes and a Ray cluster give the graph of one process."""

import os
import sys
from contextlib import suppress

import psutil
import pytest
from builders import count, snapshot, write_photo
from huggingface_hub.constants import HF_HOME
from processes import finish, start_fgkg, wait_until

import fgkg
from fgkg.domain.files import cache_folder

pytestmark = pytest.mark.models

OPTIONS = ("--embed-only", "--device", "cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(24):
        write_photo(folder / f"{seed}.png", seed)
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:200])
    return folder


@pytest.fixture(scope="module")
def alone(new_client, folder):
    with fgkg.connect(new_client().collection, device="cpu", embed_only=True) as client:
        client.ingest(folder)
        assert count(client, "Image") == 24
        return snapshot(client)


def test_several_processes(client, run, folder, alone):
    assert "cut.png: truncated" in run("ingest", folder, *OPTIONS, "--workers", 2, exit_code=1).stderr
    assert snapshot(client) == alone


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Two nodes on loopback that contact nothing."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # Even with usage reporting off, a head node without this file asks cloud metadata addresses where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("FGKG_CACHE", str(cache_folder()))
    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "ray" not in sys.modules, "Ray reads these settings when it is first imported"
    utilities = pytest.importorskip("ray.cluster_utils", reason="the ray extra is not installed")

    cluster = utilities.Cluster()
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, num_gpus=0, include_dashboard=False, node_ip_address="127.0.0.1")
        yield cluster
    finally:
        cluster.shutdown()


def busy_worker(other_than=None):
    for process in psutil.Process(os.getpid()).children(recursive=True):
        try:
            if "_Worker.run" in " ".join(process.cmdline()) and process != other_than:
                return process
        except psutil.Error:
            continue
    return None


def test_a_ray_cluster_with_a_frozen_worker_and_a_killed_one(client, folder, alone, cluster):
    ingest = start_fgkg(
        "ingest", folder, *OPTIONS, "--ray", cluster.address, "--collection", client.collection
    )
    frozen = wait_until(lambda: busy_worker() or ingest.poll() is not None)
    assert isinstance(frozen, psutil.Process), ingest.communicate()
    frozen.suspend()
    try:
        wait_until(lambda: busy_worker(other_than=frozen)).kill()
        assert "cut.png: truncated" in finish(ingest, exit_code=1).stderr
    finally:
        with suppress(psutil.NoSuchProcess):
            frozen.kill()
    assert snapshot(client) == alone
