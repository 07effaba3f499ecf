"""Runs the manual's `sh`, `cypher` and `python` blocks as printed, and checks that each gives results.

The reader is taken to have loaded examples/ into the default collection, as the README shows.
"""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner
from conftest import ROOT, separate_server

import fgkg
from fgkg.cli import main

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
PRINT_ROWS = {"query", "search", "show", "compat", "complete", "doctor"}


def blocks(page):
    """The language and the text of each block that is run."""
    return re.findall(r"^```(sh|cypher|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(block):
    """The arguments of each line that runs fgkg. What follows a pipe or a redirection is left out."""
    pending = ""
    for line in block.replace("\\\n", " ").splitlines(keepends=True):
        try:
            words, pending = shlex.split(pending + line, comments=True), ""
        except ValueError:  # a quotation goes on in the next line
            pending += line
            continue
        if words[:1] == ["fgkg"]:
            yield words[1 : next((at for at, word in enumerate(words) if word in ("|", ">")), None)]
    assert not pending


def fault_of_command(words):
    """What is wrong with the command's result, or None."""
    out = Path(words[words.index("--out") + 1]) if "--out" in words else None
    if out and out.is_file():
        out.unlink()
    result = CliRunner().invoke(main, words, catch_exceptions=False, prog_name="fgkg")
    if result.exit_code:
        return result.output
    if out and not (out.exists() and out.stat().st_size):
        return f"{out} is missing or empty"
    if not result.output.strip() or re.search(r"^(No rows|Exported 0 )", result.stderr, re.MULTILINE):
        return "it gives nothing"
    header = "csv" in words
    if words[0] in PRINT_ROWS and not out and len(result.stdout.strip("[]\n").splitlines()) <= header:
        return "it prints no rows"
    return None


def fault_of_script(block):
    printed = []
    exec(block, {"fgkg": fgkg, "print": lambda *values, **_: printed.append(values)})
    if "print(" in block and not printed:
        return "it prints nothing"
    return None


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """On a server of its own, so that the examples can use the collections that they name."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "examples", folder / "examples")
    with separate_server(folder / "home"), chdir(folder), fgkg.connect() as client:
        loaded = client.ingest("examples/photos", "examples/shop/products.csv", "examples/shop/outfits.jsonl")
        assert not loaded.skipped
        yield client


@pytest.mark.models
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_give_results(client, page):
    faults = {}
    for language, block in blocks(page):
        if language == "sh":
            faults |= {shlex.join(words): fault_of_command(words) for words in commands(block)}
        elif language == "cypher":
            faults[block] = None if client.query(block) else "it returns no rows"
        else:
            faults[block] = fault_of_script(block)
    assert not any(faults.values()), "\n".join(f"{text}: {fault}" for text, fault in faults.items() if fault)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
