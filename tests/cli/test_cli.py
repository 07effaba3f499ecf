import re
from pathlib import Path

import click
import pytest
from processes import finish, start_fgkg

from fgkg.cli import main
from fgkg.client import Client
from fgkg.graph.named_queries import named_queries

DOCS = Path(__file__).resolve().parents[2] / "docs"
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def commands(group=main, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(commands())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_a_method_and_a_place_in_the_docs(name):
    assert f"fgkg {name}" in COMMANDS[name].help
    assert f"`fgkg {name}" in (DOCS / "commands.md").read_text("utf-8")
    assert name == "serve" or hasattr(Client, re.sub("[ -]", "_", name))


def test_every_named_query_is_in_the_docs():
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    assert [name for name in named_queries() if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "neo4j", "pydantic"}),
        (["query", "summary"], {"torch", "onnxruntime", "cv2", "sklearn"}),
    ],
)
def test_light_commands_import_nothing_heavy(arguments, unwanted):
    modules = set(finish(start_fgkg(*arguments, prelude=LIST_MODULES)).stderr.split())
    assert "click" in modules
    assert modules & unwanted == set()


def test_wrong_usage_exits_with_2_and_a_failure_with_1(run):
    run("no-such-command", exit_code=2)
    run("ingest", exit_code=2)
    failed = run("query", "summary", "--collection", "a/b", exit_code=1)
    assert (failed.stdout, len(failed.stderr.splitlines())) == ("", 1)
