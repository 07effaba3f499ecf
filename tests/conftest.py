"""One real Neo4j server for the whole run, and a fresh collection for each test.

`FGKG_TEST_HOME` names a home folder whose server stays up between runs.
`FGKG_TEST_URI` and `FGKG_TEST_PASSWORD` run the tests on another server instead.
"""

import json
import os
import uuid
from contextlib import contextmanager
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import fgkg
from fgkg.cli import main
from fgkg.server.local import LocalServer

ROOT = Path(__file__).resolve().parent.parent
# Servers that live for minutes never win back what the optimising compiler costs.
QUICK_JAVA = "-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """Keeps every test away from the developer's own data."""
    kept = os.environ.get("FGKG_TEST_HOME")
    folder = Path(kept or tmp_path_factory.mktemp("home")).resolve()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FGKG_HOME", str(folder))
        for name in ("URI", "USERNAME", "PASSWORD", "DATABASE"):
            patch.setenv(f"NEO4J_{name}", os.environ.get(f"FGKG_TEST_{name}", ""))
        if not kept:
            patch.setenv("JDK_JAVA_OPTIONS", QUICK_JAVA)
        yield folder
    if not kept:
        LocalServer(folder).stop()


@contextmanager
def separate_server(folder):
    """Points fgkg at a new home folder, whose server is stopped afterwards. It starts on first use."""
    server = LocalServer(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FGKG_HOME", str(folder))
        patch.setenv("NEO4J_URI", "")
        patch.setenv("JDK_JAVA_OPTIONS", QUICK_JAVA)
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def new_client(home):
    """Makes clients, each on a fresh collection, that share one connection and one copy of the models."""
    with fgkg.connect() as first:
        yield lambda: first.in_collection(f"test-{uuid.uuid4().hex[:12]}")


@pytest.fixture
def client(new_client):
    return new_client()


class Run:
    """The command line, on one collection unless the arguments name another."""

    def __init__(self, collection):
        self.collection = collection

    def __call__(self, *arguments, exit_code=0, input=None):
        words = [str(argument) for argument in arguments]
        if "--collection" not in words and _takes_collection(words):
            words += ["--collection", self.collection]
        result = CliRunner().invoke(main, words, input=input, catch_exceptions=False, prog_name="fgkg")
        assert result.exit_code == exit_code, result.output
        return result

    def rows(self, *arguments, **keywords):
        return json.loads(self(*arguments, "--format", "json", **keywords).stdout)


def _takes_collection(words):
    command = main
    for word in words:
        if isinstance(command, click.Group):
            command = command.get_command(click.Context(command), word)
    return command is not None and any(parameter.name == "collection" for parameter in command.params)


@pytest.fixture
def run(client):
    return Run(client.collection)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def load(client, tmp_path):
    """Writes a file of this text, and ingests it."""

    def load(text, name="feed.csv", **options):
        (tmp_path / name).write_text(text)
        return client.ingest(tmp_path / name, **options)

    return load
