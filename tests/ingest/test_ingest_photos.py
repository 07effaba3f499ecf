"""The models here are the real image encoder, or none: the detector has its own tests."""

import os
import shutil
import subprocess
import sys

import pytest
from builders import count, snapshot, street, write_labelled_photos, write_photo

from fgkg.client import Client
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.readers.photos import photo_id
from fgkg.vision.options import VisionOptions

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def embedder():
    with Client(options=VisionOptions(device="cpu", embed_only=True)) as client:
        yield client


@pytest.fixture
def client(client, embedder):
    return embedder.in_collection(client.collection)


@pytest.fixture
def folder(tmp_path):
    write_photo(tmp_path / "photos" / "a.png", 1)
    write_photo(tmp_path / "photos" / "sub folder" / "b 'é' $x {y}.PNG", 2)
    return tmp_path / "photos"


def paths(client):
    found = client.query("MATCH (i:Fgkg:Image {collection: $collection}) RETURN i.paths AS paths")
    return sorted([os.path.basename(path)[:5] for path in row["paths"]] for row in found)  # noqa: PTH119


def test_a_rerun_changes_nothing_and_loads_no_model(client, folder):
    assert client.ingest(folder).counts == {"photos added": 2}
    before = snapshot(client)
    script = (
        "import sys, fgkg; print(fgkg.connect(sys.argv[1], embed_only=True).ingest(sys.argv[2]).counts,"
        "{'torch', 'onnxruntime'} & set(sys.modules))"
    )
    rerun = subprocess.run(
        [sys.executable, "-c", script, client.collection, folder], capture_output=True, text=True
    )
    assert rerun.stdout.strip() == "{'photos unchanged': 2} set()", rerun.stderr
    assert snapshot(client) == before
    assert client.show(folder / "a.png").id == photo_id(folder / "a.png")


def test_copies_and_moves_only_change_the_paths(client, folder):
    shutil.copy(folder / "a.png", folder / "c.png")
    assert client.ingest(folder).counts == {"photos added": 2, "photos moved or copied": 1}
    (folder / "a.png").rename(folder / "0.png")
    assert client.ingest(folder).counts == {"photos unchanged": 2, "photos moved or copied": 1}
    assert paths(client) == [["0.png", "c.png"], ["b 'é'"]]
    assert client.show("c.png").path == str(folder / "0.png")
    assert [len(row["paths"]) for row in client.query("duplicates")] == [2]


def test_an_overwritten_file_replaces_its_image_unless_a_copy_holds_it(client, folder):
    shutil.copy(folder / "a.png", folder / "c.png")
    client.ingest(folder)
    write_photo(folder / "c.png", 3)
    assert "photos removed" not in client.ingest(folder).counts
    assert paths(client) == [["a.png"], ["b 'é'"], ["c.png"]]
    times = (folder / "a.png").stat()
    os.utime(write_photo(folder / "a.png", 4), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert client.ingest(folder).counts["photos removed"] == 1
    assert count(client, "Image") == count(client, "File") == 3


def test_swapped_files_keep_their_images(client, tmp_path):
    first, second = write_photo(tmp_path / "a.png", 1), write_photo(tmp_path / "b.png", 2)
    client.ingest(tmp_path)
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert client.ingest(tmp_path).counts == {"photos moved or copied": 2}
    assert client.show(first).path == str(first)


def test_bad_files_are_named_and_the_rest_load(client, run, folder):
    client.ingest(folder)
    (folder / "empty.jpg").touch()
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:200])
    (folder / "notes.txt").write_text("passed over")
    (folder / "dangling.jpg").symlink_to(folder / "nowhere")
    result = run("ingest", folder, "--embed-only", "--device", "cpu", exit_code=1)
    for cause in ("empty.jpg: the file is empty", "cut.png: truncated", "dangling.jpg: No such file"):
        assert cause in result.stderr
    assert "notes.txt" not in result.output
    assert count(client, "Image") == 2


def test_sync_removes_what_left_but_never_empties(client, run, folder, tmp_path):
    client.ingest(folder, write_photo(tmp_path / "photos 2" / "c.png", 3).parent)
    (folder / "a.png").unlink()
    client.ingest(folder)
    assert client.ingest(folder, sync=True, dry_run=True).counts["files gone"] == 1
    assert count(client, "Image") == 3
    assert client.ingest(folder, sync=True).counts["photos removed"] == 1
    assert paths(client) == [["b 'é'"], ["c.png"]]
    shutil.rmtree(folder / "sub folder")
    assert "would remove all" in run("ingest", folder, "--sync", exit_code=1).stderr
    assert count(client, "Image") == 2


def test_a_dry_run_writes_nothing(client, run, folder):
    assert run.rows("ingest", folder, "--dry-run") == [{"outcome": "photos added", "count": 2}]
    assert snapshot(client) == []


def test_an_embed_only_run_never_downgrades_a_prediction(client, folder):
    predicted = street("a").model_copy(update={"id": photo_id(folder / "a.png")})
    write_scenes(client.database, client.collection, [predicted])
    client.ingest(folder / "a.png")
    stored = client.show(folder / "a.png")
    assert (stored.model, len(stored.garments)) == ("model-1", 3)


def test_an_outdated_prediction_is_redone_once(client, new_client, folder):
    outdated = street("a").model_copy(update={"id": photo_id(folder / "a.png")})
    write_scenes(client.database, client.collection, [outdated])
    full = new_client().in_collection(client.collection)
    assert full.ingest(folder / "a.png").counts["photos updated"] == 1
    assert full.show(folder / "a.png").model == full.vision.model
    assert full.ingest(folder / "a.png").counts == {"photos unchanged": 1}


def test_annotations_load_rerun_and_follow_their_file(client, run, tmp_path):
    labels = write_labelled_photos(tmp_path, [1, 2, 3])
    run("ingest", "--annotations", labels)
    before = client.show(tmp_path / "1.png")
    assert [(found.category, found.source) for found in before.garments] == [
        ("coat", "annotated"),
        ("pants", "annotated"),
    ]
    assert client.ingest(annotations=labels).counts == {"photos unchanged": 3}

    write_labelled_photos(tmp_path, [1, 2], upper="jacket")
    counts = client.ingest(annotations=labels, sync=True).counts
    assert (counts["photos updated"], counts["photos removed"]) == (2, 1)
    jacket = client.show(tmp_path / "1.png").garments[0]
    assert (jacket.id, jacket.category) == (before.garments[0].id, "jacket")


def test_annotations_find_their_photos_in_a_named_folder(client, run, tmp_path):
    labels = write_labelled_photos(tmp_path / "set" / "deep", [1, 2]).rename(tmp_path / "labels.json")
    assert "1.png: No such file" in run("ingest", "--annotations", labels, exit_code=1).stderr
    run("ingest", tmp_path / "set", "--annotations", labels)
    assert count(client, "Garment") == 4


def test_the_official_fashionpedia_format_loads_with_masks_and_attributes(client, shared):
    client.ingest(annotations=shared / "fashionpedia" / "sample" / "sample.json")
    stored = client.show("000000009813.jpg")
    assert all(region.mask and region.source == "annotated" for region in stored.regions())
    assert any(region.attributes for region in stored.regions())
