"""`fgkg train detector` and `fgkg train attributes`, for a few steps on the example pictures."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from conftest import ROOT

import fgkg
from fgkg.domain.catalogue import Product
from fgkg.domain.ontology import GARMENTS, PARTS
from fgkg.readers.photos import load_photo
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.training.batches import Batches
from fgkg.vision.detector.training.loop import Schedule, fit_detector
from fgkg.vision.detector.training.loss import with_drawn_classes
from fgkg.vision.detector.training.samples import TrainingSet
from fgkg.vision.locator.model import Locator
from fgkg.vision.tagger.model import Tagger
from fgkg.vision.training import optimise
from fgkg.weights import shipped

pytestmark = pytest.mark.models
PHOTOS = ROOT / "examples" / "photos"


def coco_file(folder, copies, attribute_ids=(), photo="black-coat"):
    """The coat as a user's own category, with a polygon mask."""
    image = {"file_name": str(PHOTOS / f"{photo}.jpg"), "width": 600, "height": 900}
    outline = [[100, 110, 500, 110, 450, 830, 150, 830]]
    annotation = {"category_id": 1, "segmentation": outline, "attribute_ids": list(attribute_ids)}
    coco = {
        "images": [{"id": number, **image} for number in range(copies)],
        "categories": [{"id": 1, "name": "coat" if attribute_ids else "haori"}],
        "annotations": [{"image_id": number, **annotation} for number in range(copies)],
    }
    (folder / f"{photo}.json").write_text(json.dumps(coco))
    return folder / f"{photo}.json"


def test_a_detector_learns_a_new_category_and_keeps_the_old_ones(run, client, tmp_path):
    out = tmp_path / "own.safetensors"
    run("train", "detector", coco_file(tmp_path, 2), "--out", out, "--steps", 2, "--device", "cpu")
    own = fgkg.connect(detector=str(out), runtime="eager").vision
    assert own.detector.garments == [*GARMENTS, "haori"]
    assert own.read([load_photo(PHOTOS / "blue-jeans.jpg")])[0].garments[0].category == "pants"
    assert own.model != client.vision.model
    assert not out.with_suffix(".checkpoint").exists()


def test_a_coarse_label_teaches_one_of_its_categories_as_often_as_the_network_expects_it(tmp_path):
    (tmp_path / "groups.json").write_text('{"outer": ["jacket", "coat"]}')
    data = TrainingSet.read([], [(coco_file(tmp_path, 2, [87]), tmp_path / "groups.json")], 0)
    batch = Batches(data.samples, data.garments, data.parts, size=1, seed=0)[0]
    jacket, coat, dress = map(data.garments.index, ("jacket", "coat", "dress"))
    assert batch.labelled[0].nonzero()[:, 0].tolist() == [jacket, coat]
    scores = torch.zeros(batch.tolerated.shape)
    scores[..., [jacket, coat, dress]] = torch.tensor([0.1, 0.3, 0.9])
    torch.manual_seed(0)
    drawn = [with_drawn_classes(batch, scores) for _ in range(400)]
    classes = Counter(one.classes[0, 0].item() for one in drawn)
    assert classes == {jacket: pytest.approx(100, abs=25), coat: pytest.approx(300, abs=25)}
    assert not drawn[0].tolerated.any()


def test_a_locator_learns_where_its_training_photos_have_their_garments(run, client, tmp_path):
    out, photo = tmp_path / "locator.safetensors", PHOTOS / "black-coat.jpg"
    more = ["--photos", PHOTOS / "t-shirt-and-jeans.jpg", "--unworn", PHOTOS / "blue-jeans.jpg"]
    run("train", "locator", coco_file(tmp_path, 3), *more, "--epochs", 40, "--out", out)
    (located,) = Locator(out, "cpu").locate(client.vision.encoder.encode([load_photo(photo).picture]))
    on_it, beside = located.logits_in(np.float32([[0.3, 0.3, 0.7, 0.7], [0, 0, 0.1, 1]]), ["haori"])[:, 0]
    assert on_it > 0 > beside
    assert sorted(path.name for path in tmp_path.iterdir()) == ["black-coat.json", out.name]


def test_a_category_that_only_a_catalogue_shows_is_absent_from_the_other_photos(tmp_path):
    data = TrainingSet()
    data.add_coco(coco_file(tmp_path, 2))
    data.add_products(
        [Product(id=str(n), category="poncho", images=[str(PHOTOS / "black-coat.jpg")]) for n in range(3)], 3
    )
    labelled = Batches(data.samples, data.garments, data.parts, size=1, seed=0)[0].labelled.all(0)
    assert [name for name, known in zip(data.garments, labelled, strict=False) if known] == [
        "haori",
        "poncho",
    ]


def test_fine_tuning_moves_the_backbone_and_resumes_from_its_checkpoint(tmp_path, caplog):
    data = TrainingSet()
    data.add_coco(coco_file(tmp_path, 2))
    schedule = Schedule(steps=1, batch_size=1, save_every=1)
    batches = Batches(data.samples, data.garments, PARTS, size=1, seed=0)
    caplog.set_level("INFO", "fgkg")
    first, second = (DetectorNetwork(data.garments, PARTS, unit=2) for _ in range(2))
    before = first.backbone.norm.weight.clone()
    trained = fit_detector(first, batches, [], schedule, "cpu", tmp_path / "state.pt")
    resumed = fit_detector(second, batches, [], schedule, "cpu", tmp_path / "state.pt")
    assert not torch.equal(trained.backbone.norm.weight, before)
    assert caplog.messages[-1] == "resuming after step 1"
    assert torch.equal(resumed.prototypes.weight, trained.prototypes.weight)


def test_a_resumed_run_ends_where_an_unbroken_one_does():
    def trained(*stretches):
        weight = torch.ones(3, requires_grad=True)
        state = None
        for steps in stretches:
            optimiser = torch.optim.AdamW([weight], 0.1)
            if state:
                optimiser.load_state_dict(state)
            losses = ({"size": weight.square().sum()} for _ in steps)
            done = [n for n, _ in optimise(losses, [optimiser], range(steps.start, 8), 5.0)]
            assert done[-1] == steps.stop
            state = optimiser.state_dict()
        return weight

    assert trained(range(8)).max() < 0.7
    assert torch.equal(trained(range(8)), trained(range(3), range(3, 8)))


def test_attributes_are_learned_from_a_coco_file_and_the_rest_is_kept(run, client, tmp_path):
    (raincoat, parka), out = (87, 80), tmp_path / "tags.safetensors"
    files = coco_file(tmp_path, 5, [raincoat]), coco_file(tmp_path, 5, [parka], "floral-dress")
    run("train", "attributes", *files, "--out", out)
    learned, before = Tagger.load(out), Tagger.load(shipped("attributes"))
    (vector,) = client.vision.encoder.embed([load_photo(PHOTOS / "black-coat.jpg").picture])
    style = learned.heads["coat style"].probabilities(vector, "coat")
    assert max(style, key=style.get) == "raincoat"
    assert learned.heads["pants style"].weight == pytest.approx(before.heads["pants style"].weight)


@pytest.mark.parametrize("task", ["detector", "attributes"])
def test_an_empty_collection_has_nothing_to_train_on(run, tmp_path, task):
    assert "no labelled" in run("train", task, "--out", tmp_path / "a.safetensors", exit_code=1).stderr
