import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from fgkg.datasets.ccp import Ccp
from fgkg.domain.geometry import decode_mask
from fgkg.graph.scenes import iter_scenes
from fgkg.readers.tags import read_tags

PHOTOS = Path(__file__).resolve().parents[2] / "examples" / "photos"


@pytest.fixture
def coparse(run, tmp_path):
    """Runs the command on tmp_path/photos with the given rows of a tags file."""
    (tmp_path / "photos").mkdir()

    def call(rows, *options, out="out", **keywords):
        (tmp_path / "tags.csv").write_text("image,tags\n" + "\n".join(rows) + "\n")
        arguments = ("--tags", tmp_path / "tags.csv", "--out", tmp_path / out, *options)
        return run("coparse", tmp_path / "photos", *arguments, **keywords)

    return call


def add_photo(path, size=(60, 90), **saving):
    path.parent.mkdir(exist_ok=True)
    Image.open(PHOTOS / "floral-dress.jpg").resize(size).save(path, **saving)


def named_map(out, name):
    image = Image.open(out / name)
    assert image.mode == "P"
    return np.array(json.loads((out / "labels.json").read_text()))[np.asarray(image)]


@pytest.mark.models
def test_tags_become_pixels_and_garments_even_one_that_no_model_knows(coparse, client, shared, tmp_path):
    ccp = Ccp(shared / "ccp")
    truths = {name: np.array(ccp.labels)[ccp.label_map(name)] for name in ccp.names("validation")}
    truths = dict([(name, truth) for name, truth in truths.items() if (truth == "coat").any()][:4])
    rows = []
    for name, truth in truths.items():
        shutil.copy(ccp.photo(name), tmp_path / "photos")
        tags = "|".join(set(np.unique(truth)) - {"null", "skin", "hair"})
        rows.append(f"{name}.jpg,{tags.replace('coat', 'Kimono')}")

    assert "these photos alone: kimono" in coparse(rows, "--ingest", "--runtime", "eager").stderr
    found = {name: named_map(tmp_path / "out", f"{name}.png") for name in truths}
    for name, truth in truths.items():
        assert set(np.unique(found[name])) <= {"background", "kimono", *np.unique(truth)} - {
            "skin",
            "hair",
            "coat",
        }
    guess, truth = (np.concatenate([one.ravel() for one in maps.values()]) for maps in (found, truths))
    kimono, coat = guess == "kimono", truth == "coat"
    assert (kimono & coat).sum() / (kimono | coat).sum() > 0.7

    scenes = list(iter_scenes(client.database, client.collection))
    assert len(scenes) == 4
    for scene in scenes:
        (garment,) = (one for one in scene.garments if one.category == "kimono")
        mask = decode_mask(garment.mask, scene.width, scene.height)
        assert (found[Path(scene.path).stem][mask] == "kimono").all()
        assert garment.source == "predicted" and garment.colors and garment.embedding is not None
        assert garment.id in scene.outfits[0]
    assert client.ingest([tmp_path / "photos"]).counts == {"photos unchanged": 4}


@pytest.mark.slow
def test_what_is_left_out_is_named_and_the_rest_is_written(coparse, tmp_path):
    for name in ("good.jpg", "untagged.jpg", "blank.jpg"):
        add_photo(tmp_path / "photos" / name)
    (tmp_path / "photos/broken.jpg").write_text("no photo")
    rows = ["good.jpg,dress", "gone.jpg,hat", "blank.jpg,", "broken.jpg,bag"]
    errors = coparse(rows, "--features", "hog", exit_code=1).stderr
    assert "tags.csv:3: no photo gone.jpg" in errors
    assert "untagged.jpg: it has no tags" in errors and "blank.jpg: it has no tags" in errors
    assert "broken.jpg: not a JPEG" in errors
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["good.png", "labels.json"]
    assert json.loads((tmp_path / "out/labels.json").read_text()) == ["background", "dress"]


@pytest.mark.slow
def test_maps_are_upright_named_apart_and_the_same_on_a_rerun(coparse, tmp_path):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    add_photo(tmp_path / "photos/a.jpg", exif=turned)
    add_photo(tmp_path / "photos/a.png")
    add_photo(tmp_path / "photos/thin/a.jpg", size=(1, 300))
    rows, out = ["a.jpg,dress", "a.png,dress", "thin/a.jpg,poncho|sari"], tmp_path / "photos/maps"
    runs = []
    for _ in range(2):
        coparse(rows, "--features", "hog", out=out)
        runs.append({path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*.png")})
    assert runs[0] == runs[1]
    sizes = {name: Image.open(out / name).size for name in runs[0]}
    assert sizes == {"a.jpg.png": (90, 60), "a.png.png": (60, 90), "thin/a.png": (1, 300)}


def test_refusals_come_before_anything_is_written(coparse, tmp_path):
    add_photo(tmp_path / "photos/a.png")
    before = (tmp_path / "photos/a.png").read_bytes()
    assert "would be overwritten" in coparse(["a.png,dress"], out="photos", exit_code=1).stderr
    assert (tmp_path / "photos/a.png").read_bytes() == before
    many = "|".join(f"tag {number}" for number in range(256))
    assert "256 different tags" in coparse([f"a.png,{many}"], exit_code=1).stderr
    assert "gives no tags for any photo" in coparse(["b.png,dress"], exit_code=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_tags_file_may_be_typed_in_many_ways(tmp_path):
    photos = [tmp_path / "photos" / name for name in ("One.JPG", "x/two.jpg", "x/same.jpg", "y/same.jpg")]
    (tmp_path / "tags.csv").write_text(
        'Tags;Image\n"Blazer,  blue jeans";one.jpg\nbag | BAG |NULL|;One\nhat;x\\two.jpg\n'
        "tie;photos/y/same.jpg\nbelt;same.jpg\n"
    )
    tags, problems = read_tags(tmp_path / "tags.csv", tmp_path / "photos", photos)
    assert tags == {photos[0]: ["bag", "blazer", "blue jeans"], photos[1]: ["hat"], photos[3]: ["tie"]}
    assert "tags.csv:6: same.jpg could be" in problems[0]


@pytest.mark.models
def test_a_model_trained_without_a_label_is_measured_on_it(run, shared, tmp_path):
    ccp = shutil.copytree(
        shared / "ccp", tmp_path / "ccp", copy_function=lambda file, link: Path(link).symlink_to(file)
    )
    (ccp / "train.txt").unlink()
    (ccp / "train.txt").write_text("\n".join((shared / "ccp/train.txt").read_text().split()[:41]))
    weights = tmp_path / "model.safetensors"
    run("train", "coparse", ccp, "--out", weights, "--features", "hog", "--without", "dress")
    rows = run.rows("eval", "coparse", ccp, "--weights", weights, "--split", "validation")
    by_method = {row["method"]: row for row in rows}
    assert len(by_method) == 9
    assert by_method["both phases"]["pixel_accuracy"] > by_method["all background"]["pixel_accuracy"]
    assert by_method["both phases"]["unseen_recall"] > by_method["appearance only"]["unseen_recall"] == 0
    assert (
        "has no label frock"
        in run("train", "coparse", ccp, "--out", weights, "--without", "frock", exit_code=1).stderr
    )
