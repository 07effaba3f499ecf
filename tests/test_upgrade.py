"""What a user stored with the first release opens whole today. That release's own code makes it."""

import io
import json
import os
import subprocess
import sys
import zipfile
from contextlib import chdir
from pathlib import Path

import pytest
from conftest import ROOT, separate_server
from processes import finish, start_fgkg
from released_home import EDGES, NODES, model_outputs

import fgkg
from fgkg.graph import vector_indexes

pytestmark = pytest.mark.models

RELEASE = "d92b450"
# Migration 002 turns the first three into nodes and plain properties. The rest are derived.
CONVERTED = {"edits", "rejected", "stated", "fgkg_pair", "search_terms", "revision", "tallied", "version"}
CORRECTIONS = """
MATCH (c:Correction {collection: $collection})-[:CORRECTS]->(item)
RETURN item.id AS id, c.field AS field, c.value AS value
"""
KILL_WHEN = """
import os
from fgkg.graph.database import Database
in_session = Database.in_session
def then_die(database, use, write=True):
    result = in_session(database, use, write)
    if in_session(database, lambda session: session.run({!r}).data()):
        os._exit(9)
    return result
Database.in_session = then_die
"""


def unpack_release(folder):
    """Lays the release out as it is installed."""
    try:
        archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE], cwd=ROOT)
    except OSError, subprocess.CalledProcessError:
        pytest.skip(f"the git history lacks the release {RELEASE}")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    (folder / "cypher").rename(folder / "fgkg" / "cypher")
    (folder / "ingest").rename(folder / "fgkg" / "profiles")
    # The release read HEIC with a package that is no longer a dependency.
    (folder / "pi_heif.py").write_text("from pillow_heif import register_heif_opener")
    (folder / "tests" / "builders.py").rename(folder / "builders.py")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    release, work = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("work")
    unpack_release(release)
    with separate_server(work / "home"), chdir(work):
        script = [sys.executable, "-P", ROOT / "tests" / "released_home.py", release]
        subprocess.run(script, env=os.environ | {"PYTHONPATH": str(release)}, check=True)
        yield json.loads(Path("expected.json").read_text())


@pytest.fixture(scope="module")
def client(expected):
    """On the release's home, whose migration is killed twice before it can finish."""
    for halfway in ("SHOW CONSTRAINTS WHERE name = 'fgkg_absent_uid'", "MATCH (c:Correction) RETURN c.uid"):
        finish(start_fgkg("query", "RETURN 1", prelude=KILL_WHEN.format(halfway)), exit_code=9)
    with fgkg.connect(device="cpu") as client:
        yield client


def assert_whole(client, expected):
    for cypher, before in ((NODES, expected["nodes"]), (EDGES, expected["edges"])):
        now = {row["key"]: row for row in client.database.read(cypher)}
        assert [old["key"] for old in before if old["key"] not in now] == []
        for old in before:
            kept = {name: value for name, value in old["properties"].items() if name not in CONVERTED}
            assert {name: now[old["key"]]["properties"].get(name) for name in kept} == kept, old["key"]
            assert set(old.get("labels", ())) <= set(now[old["key"]].get("labels", ()))

    kinds = {id: kind for kind, id in expected["ids"].items()}
    assert {(kinds[row["id"]], row["field"], row["value"]) for row in client.query(CORRECTIONS)} == {
        ("garment", "category", "shorts"),
        ("garment", "color", "green"),
        ("garment", "attribute", "stripe"),
        ("garment", "no-attribute", "plain"),
        ("own term", "category", "kurta"),
        ("own term", "attribute", "hand-dyed"),
        ("part", "category", "bow"),
        ("rejected part", "rejected", True),
        ("rejected garment", "rejected", True),
        ("product", "category", "cardigan"),
        ("product", "color", "red"),
        ("product", "attribute", "stripe"),
    }
    assert Path(expected["upload"]).is_file()
    assert {row["name"] for row in client.database.read("SHOW VECTOR INDEXES")} == set(vector_indexes.NAMES)
    assert client.search("green shorts", k=1)[0].path.endswith("t-shirt-and-jeans.jpg")
    assert client.query("with-part", category="coat", part="bow")[0]["path"].endswith("black-coat.jpg")


def regions(client):
    """The category of each garment and part that the photos show, by its id."""
    garments = [garment for photo in Path("photos").iterdir() for garment in client.show(photo).garments]
    return {one.id: one.category for garment in garments for one in (garment, *garment.parts)}


def test_the_home_opens_whole_after_a_killed_migration(client, expected):
    assert_whole(client, expected)


def test_trained_weights_give_the_answers_that_they_gave(client, expected):
    assert all(expected["outputs"].values())
    with fgkg.connect(device="cpu", runtime="eager") as eager:
        outputs = model_outputs(eager)
    assert outputs == {name: pytest.approx(values, abs=0.005) for name, values in expected["outputs"].items()}
    assert client.search("coat with a bow", k=1, mixtures="relations.safetensors")[0].path.endswith(
        "coat.jpg"
    )


def test_edits_outlast_an_ingest_and_can_be_undone(client, expected):
    ids = expected["ids"]
    assert not client.ingest("photos", "products.csv", "outfits.jsonl", sync=True).skipped
    shown = regions(client)
    assert [shown.get(id) for id in ids.values()] == ["shorts", "kurta", "bow", None, None, None]

    assert {kind: client.edit(id, undo=True).category for kind, id in ids.items()} == expected["unedited"]
    assert {ids["rejected part"], ids["rejected garment"]} <= regions(client).keys()
    assert not client.query(CORRECTIONS)
    attached = (
        "MATCH (:Note)-[:ABOUT]->(g {collection: $collection})<-[:CONTAINS]-({id: 'weekend'}) RETURN g.id"
    )
    assert client.query(attached) == [{"g.id": ids["garment"]}]


def test_the_backup_restores_whole(client, expected):
    Path(expected["upload"]).unlink()
    client.db_restore("backup.zip", replace=True)
    assert_whole(client, expected)
