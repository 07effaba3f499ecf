"""Runs the manual's `sh` and `cypher` blocks, on a graph that holds examples/.

Commands run in this process, and each collection that they name gets a prefix of its own.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import Run

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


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


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(ROOT / "examples", folder / "examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield


@pytest.fixture(scope="module")
def client(new_client, workplace):
    client = new_client()
    assert not client.ingest(
        "examples/photos", "examples/shop/products.csv", "examples/shop/outfits.jsonl"
    ).skipped
    return client


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "cypher")], ids=lambda page: page.name
)
def test_the_queries_run(client, page):
    results = [client.query(block) for block in blocks(page, "cypher")]
    assert all(result.columns for result in results)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_run(client, page):
    for words in (words for block in blocks(page, "sh") for words in commands(block)):
        if "--collection" in words:
            at = words.index("--collection") + 1
            words[at] = f"{client.collection}-{words[at]}"
        Run(client.collection)(*words, exit_code=0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
