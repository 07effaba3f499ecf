"""Random lives of a collection, with the real models: no step loses a correction or a saved outfit."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import save_file

import fgkg
from fgkg.vision.reader import SceneReader
from fgkg.weights import shipped

pytestmark = pytest.mark.models
PHOTOS = Path(__file__).resolve().parents[2] / "examples" / "photos"
NAMES = ["black-coat", "blue-jeans", "t-shirt-and-jeans"]
PRODUCTS = {"A": "Merino jumper", "B": "Slim jeans", "C": "Ankle boots"}
COLORS = ["green", "purple", "orange"]
any_index = st.integers(0, 20)


@pytest.fixture(scope="module")
def own_tagger(tmp_path_factory):
    """The shipped weights with one number nudged stand in for a model that a user trained."""
    with safe_open(shipped("attributes"), "numpy") as file:
        tensors, metadata = (
            {name: file.get_tensor(name).copy() for name in list(file.keys())},
            file.metadata(),
        )
    tensors[min(name for name in tensors if name.endswith("bias"))].flat[0] += 0.01
    path = tmp_path_factory.mktemp("weights") / "own.safetensors"
    save_file(tensors, path, metadata)
    return path


@pytest.fixture(scope="module")
def clients(own_tagger):
    """A plain client, one that names the user's own model, and one that names the shipped one."""
    readings, read = {}, SceneReader.read

    def read_each_picture_once(reader, photos):
        for photo in photos:
            key = hashlib.sha256(photo.picture.tobytes()).digest()
            if key not in readings:
                readings[key] = read(reader, [photo])[0]
            text = readings[key].model_dump_json().replace(readings[key].id[:16], photo.id[:16])
            fields = {"id": photo.id, "path": photo.path, "model": reader.model}
            yield readings[key].model_validate_json(text).model_copy(update=fields)

    with (
        pytest.MonkeyPatch.context() as patch,
        fgkg.connect() as plain,
        fgkg.connect(attributes=str(own_tagger)) as own,
        fgkg.connect(attributes="default") as default,
    ):
        patch.setattr(SceneReader, "read", lambda *arguments: list(read_each_picture_once(*arguments)))
        yield plain, own, default


def test_a_collection_remembers_its_models_until_told_otherwise(client, clients, own_tagger, tmp_path):
    plain, own, default = (one.in_collection(client.collection) for one in clients)
    photo = PHOTOS / "black-coat.jpg"
    own.ingest(photo)
    assert plain.ingest(photo).counts == {"photos unchanged": 1}
    (uploaded,) = plain.upload([("jeans.jpg", (PHOTOS / "blue-jeans.jpg").read_bytes())])
    assert uploaded.scene.model == own.vision.model != plain.vision.model
    away = own_tagger.rename(tmp_path / "away")
    try:
        with pytest.raises(fgkg.ModelError, match="--attributes default"):
            plain.ingest(photo)
    finally:
        away.rename(own_tagger)
    assert default.ingest(photo).counts["photos updated"] == 1
    assert plain.ingest(photo).counts == {"photos unchanged": 1}


def test_a_resized_photo_keeps_its_corrections_and_another_picture_does_not_get_them(
    client, clients, tmp_path
):
    client, path = clients[0].in_collection(client.collection), tmp_path / "look.jpg"
    original = shutil.copy(PHOTOS / "t-shirt-and-jeans.jpg", tmp_path / "original")
    shutil.copy(original, path)
    client.ingest(path)
    first, second, *_ = client.show(path).garments
    client.edit(first.id, color="green")
    client.edit(second.id, reject=True)
    Image.open(original).reduce(2).save(path, quality=60)
    client.ingest(path)
    stored = client.show(path)
    assert (stored.garments[0].id, stored.garments[0].colors[0].name) == (first.id, "green")
    assert stored.rejected[0].box == pytest.approx(
        [side / 2 for side in second.box], abs=0.05 * stored.height
    )
    # The old bytes, elsewhere, are a photo of their own, although their first ids are taken.
    client.ingest(shutil.copy(original, tmp_path / "copy.jpg"))
    assert {one.id for one in client.show(tmp_path / "copy.jpg").garments}.isdisjoint({first.id, second.id})
    shutil.copy(PHOTOS / "floral-dress.jpg", path)
    client.ingest(path)
    assert not any(region.edits for region in client.show(path).regions())


def test_a_products_photo_keeps_its_corrections_at_a_new_address(client, clients, tmp_path):
    client = clients[0].in_collection(client.collection)
    for version in (1, 2):
        (tmp_path / f"v{version}.jpg").write_bytes((PHOTOS / "black-coat.jpg").read_bytes() + b"\0" * version)
        (tmp_path / "feed.csv").write_text(f"id,title,image\nA,Coat,v{version}.jpg\n")
        client.ingest(tmp_path / "feed.csv")
        if version == 1:
            client.edit(client.show("v1.jpg").garments[0].id, color="green")
    assert ([row.color for row in client.tags()], client.totals().photo) == (["green"], 1)
    assert len(client.query("corrections")) == 1
    (tmp_path / "feed.csv").write_text(f"id,title,image\nA,Coat,{PHOTOS / 'coat-over-dress.jpg'}\n")
    client.ingest(tmp_path / "feed.csv")
    assert [row["present"] for row in client.query("corrections")] == [False]
    client.delete(products="A")
    assert (
        client.query("MATCH (n:Fgkg|Absent {collection: $collection}) WHERE NOT n:Collection RETURN n") == []
    )


def test_a_sync_asks_before_it_empties_a_subfolder_but_not_for_a_move(client, clients, tmp_path):
    client, photos = clients[0].in_collection(client.collection), tmp_path / "photos"
    for folder, name in zip(("", "drive"), NAMES, strict=False):
        (photos / folder).mkdir()
        shutil.copy(PHOTOS / f"{name}.jpg", photos / folder)
    client.ingest(photos)
    (photos / "drive").rename(photos / "renamed")
    client.ingest(photos, sync=True)
    (photos / "renamed").rename(tmp_path / "unmounted")
    with pytest.raises(fgkg.InputError, match="renamed has no photos"):
        client.ingest(photos, sync=True)
    assert client.totals().photo == 2
    assert client.ingest(photos, sync=True, yes=True).counts["photos removed"] == 1


def test_no_step_loses_a_persons_work_and_search_follows_the_graph(new_client, clients, tmp_path):
    class Life(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            name = new_client().collection
            self.client, *self.models = (one.in_collection(name) for one in clients)
            self.folder = Path(tempfile.mkdtemp(dir=tmp_path))
            (self.folder / "photos").mkdir()
            self.paths = {name: self.folder / "photos" / f"{name}.jpg" for name in NAMES}
            self.away, self.colors, self.rejected, self.outfits, self.steps = set(), {}, set(), {}, 0
            for name, path in self.paths.items():
                shutil.copy(PHOTOS / f"{name}.jpg", path)
            self.ingest()
            self.source = {id: id for id in PRODUCTS} | {
                one.id: name for name, path in self.paths.items() for one in self.client.show(path).garments
            }

        def ingest(self, client=None, sync=True):
            rows = [f"{id},{title}" for id, title in PRODUCTS.items() if id not in self.away]
            (self.folder / "feed.csv").write_text("\n".join(["id,title", "Z,Cap", *rows, ""]))
            (client or self.client).ingest(
                self.folder / "photos", self.folder / "feed.csv", sync=sync, yes=True
            )

        def present(self):
            return sorted(
                id
                for id, source in self.source.items()
                if source not in self.away and id not in self.rejected
            )

        def pick(self, ids, index):
            return sorted(ids)[index % len(ids)]

        def photos(self):
            return self.paths.keys() - self.away

        @rule(model=st.sampled_from([0, 1]))
        def change_model(self, model):
            self.ingest(self.models[model], sync=False)

        @precondition(photos)
        @rule(index=any_index)
        def resave(self, index):
            self.steps += 1
            path = self.paths[self.pick(self.photos(), index)]
            content = path.read_bytes()
            path.write_bytes(
                content[:2] + b"\xff\xfe\x00\x06%04d" % self.steps + content[2:]
            )  # a JPEG comment
            self.ingest()

        @precondition(photos)
        @rule(index=any_index)
        def move(self, index):
            self.steps += 1
            name = self.pick(self.photos(), index)
            self.paths[name] = self.paths[name].rename(self.folder / "photos" / f"{self.steps}.jpg")
            self.ingest()

        @rule(index=any_index)
        def leave_or_return(self, index):
            source = self.pick({*self.paths, *PRODUCTS}, index)
            if source in self.paths:
                places = [self.paths[source], self.folder / source]
                Path.rename(*(reversed(places) if source in self.away else places))
            self.away ^= {source}
            self.ingest()
            if source in self.paths and source not in self.away:  # with no work on it, it was read anew
                stored = self.client.show(self.paths[source])
                self.source = {id: name for id, name in self.source.items() if name != source}
                self.source |= {one.id: source for one in (*stored.garments, *stored.rejected)}

        @precondition(present)
        @rule(index=any_index, color=st.sampled_from(COLORS))
        def edit(self, index, color):
            id = self.pick(self.present(), index)
            self.client.edit(id, color=color)
            self.colors[id] = color

        @precondition(lambda self: {*self.present()} - {*PRODUCTS})
        @rule(index=any_index)
        def reject(self, index):
            id = self.pick({*self.present()} - {*PRODUCTS}, index)
            self.client.edit(id, reject=True)
            self.rejected.add(id)

        def undoable(self):
            return [id for id in {*self.colors, *self.rejected} if self.source[id] not in self.away]

        @precondition(undoable)
        @rule(index=any_index)
        def undo(self, index):
            id = self.pick(self.undoable(), index)
            self.client.edit(id, undo=True)
            self.rejected.remove(id) if id in self.rejected else self.colors.pop(id)

        @precondition(lambda self: len(self.present()) > 1)
        @rule(index=any_index)
        def save_outfit(self, index):
            items = {self.pick(self.present(), index), self.pick(self.present(), index + 1)}
            self.outfits[self.client.save_outfit(sorted(items))] = items

        @precondition(lambda self: len(self.photos()) > 1)
        @rule(index=any_index)
        def delete(self, index):
            name = self.pick(self.photos(), index)
            self.client.delete(self.paths[name])
            self.paths.pop(name).unlink()
            self.source = {id: source for id, source in self.source.items() if source != name}
            self.colors = {id: color for id, color in self.colors.items() if id in self.source}
            self.rejected &= {*self.source}
            self.outfits = {
                id: left for id, items in self.outfits.items() if (left := items & {*self.source})
            }

        @invariant()
        def nothing_is_lost(self):
            stored = {(row["item"], row["value"]) for row in self.client.query("corrections")}
            assert stored == {*self.colors.items(), *((id, True) for id in self.rejected)}
            present = {*self.present()}
            saved = {
                one.id: ({item.id for item in one.items}, {*one.absent}) for one in self.client.outfits()
            }
            assert saved == {id: (items & present, items - present) for id, items in self.outfits.items()}

        @invariant()
        def search_agrees_with_the_graph(self):
            cypher = """MATCH (n:Fgkg {collection: $collection})-[e:HAS_COLOR]->(c) WHERE e.share >= 0.25
                RETURN n.id AS id, c.name AS color, coalesce([(i)-[:SHOWS]->(n) | i.id][0], n.id) AS hit"""
            facts = self.client.query(cypher)
            wanted = {(id, color) for id, color in self.colors.items() if id in self.present()}
            assert {(row["id"], row["color"]) for row in facts if row["color"] in COLORS} == wanted
            for color in COLORS:
                hits = {hit.id for hit in self.client.search(color=color)}
                assert hits == {row["hit"] for row in facts if row["color"] == color}

    quick = settings(
        max_examples=4,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Life, settings=quick)
