"""The wheel holds everything, and works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT

pytestmark = pytest.mark.slow
INSTALLED_AS = {"fgkg": "fgkg", "cypher": "fgkg/cypher", "ingest": "fgkg/profiles"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, where no leftover of an earlier build can hide a gap."""
    source = tmp_path_factory.mktemp("source")
    for folder in INSTALLED_AS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    built = subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=source,
        capture_output=True,
        text=True,
    )
    assert built.returncode == 0, built.stdout + built.stderr
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_module_and_data_file(wheel):
    expected = {
        f"{package}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, package in INSTALLED_AS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.models
def test_the_wheel_runs_the_main_job_outside_the_checkout(wheel, client, tmp_path):
    wheel.extractall(tmp_path / "site")
    shutil.copy(ROOT / "examples" / "photos" / "black-coat.jpg", tmp_path)
    script = """
import json, sys, fgkg, fgkg.cypher, fgkg.profiles
client = fgkg.connect(sys.argv[1], device="cpu")
client.ingest("black-coat.jpg")
files = [module.__file__ for name, module in sys.modules.items() if name.partition(".")[0] == "fgkg"]
print(json.dumps([files, client.query("summary")]))
"""
    result = subprocess.run(
        [sys.executable, "-c", script, client.collection],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    files, summary = json.loads(result.stdout)
    assert all(Path(file).is_relative_to(tmp_path) for file in files)
    assert {"kind": "Garment", "count": 1} in summary


def test_a_clone_finds_its_own_queries_and_profiles():
    """After a plain install, Python in the clone imports the clone, which lacks these two packages."""
    code = """
import sys
sys.modules["fgkg.cypher"] = sys.modules["fgkg.profiles"] = None
from fgkg.graph.migrations import migrations
from fgkg.graph.named_queries import named_queries
from fgkg.readers.catalogues.profiles import load_profile
assert migrations() and "worn-with" in named_queries() and load_profile("shopify").variants
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)
