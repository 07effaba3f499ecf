"""Every model on a GPU: it gives the CPU's results, and it trains. None of this needs a database."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from conftest import ROOT

from fgkg.coparsing.appearance import feature_extractor, parser_appearance
from fgkg.domain.geometry import decode_mask
from fgkg.graph.files import PhotoFile
from fgkg.ingest.jobs import Job, Models
from fgkg.ingest.summary import IngestOptions
from fgkg.ingest.workers import run_models
from fgkg.outfits.arrays import padded, unit_rows
from fgkg.outfits.graphs import History
from fgkg.outfits.model import MODELS, OutfitModel, weights_path
from fgkg.outfits.models.registry import save_network
from fgkg.outfits.reads import Facts
from fgkg.outfits.recipe import CompatRecipe
from fgkg.outfits.training.data import OutfitData
from fgkg.outfits.training.train import fit_compat
from fgkg.readers.photos import load_photo, photo_id
from fgkg.vision.detector.network import DetectorNetwork
from fgkg.vision.detector.train import train_detector
from fgkg.vision.detector.training.loop import Schedule
from fgkg.vision.detector.training.samples import TrainingSet
from fgkg.vision.encoder.model import build_image_network, square_pixels
from fgkg.vision.landmarks.mddnet import load_mddnet
from fgkg.vision.landmarks.train import LandmarkTraining, train_landmarks
from fgkg.vision.locator.model import Locator
from fgkg.vision.locator.train import train_locator
from fgkg.vision.options import VisionOptions
from fgkg.vision.pooling.network import PoolingNetwork
from fgkg.vision.pooling.train import train_pooling
from fgkg.vision.reader import SceneReader
from fgkg.vision.runtime.runner import Network, resolve_device
from fgkg.weights import shipped

pytestmark = [pytest.mark.models, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU here")]
GPU = "cuda"
WORN, SHOT = (ROOT / "examples" / "photos" / f"{name}.jpg" for name in ("t-shirt-and-jeans", "black-coat"))
ON_GPU, ON_CPU = VisionOptions(GPU), VisionOptions("cpu", "eager")


def cosine(first, second):
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def quietly(*progress):
    pass


@pytest.fixture(scope="module")
def reader():
    return SceneReader(ON_GPU)


@pytest.fixture
def coat_labels(tmp_path):
    outline = [[100, 110, 500, 110, 450, 830, 150, 830]]
    coco = {
        "images": [{"id": at, "file_name": str(SHOT), "width": 600, "height": 900} for at in range(3)],
        "categories": [{"id": 1, "name": "haori"}],
        "annotations": [{"image_id": at, "category_id": 1, "segmentation": outline} for at in range(3)],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco))
    data = TrainingSet()
    data.add_coco(tmp_path / "coco.json")
    return data


def test_the_gpu_is_the_default():
    assert resolve_device("auto") == GPU


@pytest.mark.parametrize(
    ("build", "compared"),
    [
        (build_image_network, slice(None)),
        # Its other outputs are the best rows, whose order a rounding can change.
        (lambda: DetectorNetwork.load(shipped("detector")), slice(-1, None)),
        (lambda: load_mddnet(shipped("landmarks")), slice(None)),
    ],
    ids=["encoder", "detector", "landmarks"],
)
def test_half_precision_gives_the_cpus_outputs(build, compared):
    pixels = np.stack([square_pixels(load_photo(path).picture) for path in (WORN, SHOT)])
    ours, theirs = (Network("", build, None, 1, device, "eager")(pixels) for device in (GPU, "cpu"))
    assert all(np.isfinite(output).all() for output in ours)
    assert min(map(cosine, ours[compared], theirs[compared], strict=True)) > 0.999


def test_photos_give_the_cpus_scenes(reader):
    photos = [load_photo(WORN), load_photo(SHOT)]
    for ours, theirs in zip(reader.read(photos), SceneReader(ON_CPU).read(photos), strict=True):
        assert len(ours.garments) == len(theirs.garments) > 0
        for own, other in zip(
            *(sorted(one.garments, key=lambda g: g.box) for one in (ours, theirs)), strict=True
        ):
            masks = [decode_mask(one.mask, 600, 900) for one in (own, other)]
            assert (masks[0] & masks[1]).sum() > 0.95 * (masks[0] | masks[1]).sum()
            assert (own.category, own.colors[0].name) == (other.category, other.colors[0].name)
            assert own.score == pytest.approx(other.score, abs=0.03)
            assert cosine(own.embedding, other.embedding) > 0.995


def test_a_batch_that_does_not_fit_is_halved():
    class Greedy(torch.nn.Module):
        def forward(self, pixels):
            torch.empty(len(pixels) * torch.cuda.mem_get_info()[0] // 3, dtype=torch.uint8, device=GPU)
            torch.cuda.empty_cache()
            return (pixels.flatten(1),)

    network, pixels = Network("", Greedy, None, 1, GPU, "eager"), np.arange(8, dtype=np.uint8)
    assert network(pixels.reshape(8, 1, 1, 1))[0].ravel().tolist() == pixels.tolist()
    assert network.batch_size == 2


@pytest.mark.slow
def test_worker_processes_give_the_scenes_of_one(reader):
    jobs = [Job(photo_id(path), [PhotoFile(str(path), "", "")], "new") for path in [WORN, SHOT] * 20]
    alone, shared = (
        [
            sorted(garment.category for garment in one.result.garments)
            for one in run_models(iter(jobs), Models(reader), IngestOptions(workers=workers))
        ]
        for workers in (1, 2)
    )
    assert all(alone) and shared == alone


@pytest.mark.parametrize(
    "make",
    [lambda options: feature_extractor("deep", options.device), parser_appearance],
    ids=["features", "parser"],
)
def test_coparsing_sees_what_the_cpu_sees(make):
    picture = load_photo(WORN).picture
    assert cosine(make(ON_GPU)(picture)[0], make(ON_CPU)(picture)[0]) > 0.999


@pytest.mark.parametrize("fresh", [False, True])
def test_the_detector_trains_with_its_backbone(reader, coat_labels, tmp_path, fresh):
    out = train_detector(
        coat_labels, tmp_path / "own.safetensors", fresh, Schedule(8, 2, save_every=4), reader
    )
    trained, before = DetectorNetwork.load(out), DetectorNetwork.load(shipped("detector"))
    assert "haori" in trained.garments and all(one.isfinite().all() for one in trained.parameters())
    assert not torch.equal(trained.backbone.norm.weight, before.backbone.norm.weight)


def test_the_locator_trains(reader, coat_labels, tmp_path):
    out = train_locator(coat_labels, [WORN], [], tmp_path / "own.safetensors", 40, reader)
    (located,) = Locator(out, GPU).locate(reader.encoder.encode([load_photo(SHOT).picture]))
    on_it, beside = located.logits_in(np.float32([[0.3, 0.3, 0.7, 0.7], [0, 0, 0.1, 1]]), ["haori"])[:, 0]
    assert on_it > beside


def test_the_pooling_network_trains(reader, tmp_path):
    (tmp_path / "pairs.csv").write_text("shot,worn\n" + f"{SHOT},{SHOT}\n{WORN},{SHOT}\n" * 2)
    out, backdrops = tmp_path / "own.safetensors", (SHOT.parent, SHOT.parent)
    network = PoolingNetwork.load(train_pooling(tmp_path / "pairs.csv", [], backdrops, out, 4, 3, reader))
    assert network.out.weight.isfinite().all()
    assert not torch.equal(network.out.weight, reader.pooler.network.out.weight.cpu())


@pytest.mark.parametrize("adapt", [False, True])
def test_landmarks_train(tmp_path, adapt):
    points = [(250, 70), (350, 70), (212, 82), (388, 82), (218, 332), (382, 332), (108, 805), (492, 805)]
    files = {
        "Anno/list_landmarks.txt": "3 1 " + " ".join(f"0 {x} {y}" for x, y in points),
        "Anno/list_bbox.txt": "105 65 495 830",
        "Eval/list_eval_partition.txt": "train",
    }
    for name, row in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(f"{number}.jpg {row}\n" for number in range(17)))
    for number in range(17):
        (tmp_path / f"{number}.jpg").write_bytes(SHOT.read_bytes())
    out = tmp_path / "own.safetensors"
    errors = train_landmarks(tmp_path, out, LandmarkTraining(epochs=80), adapt, ON_GPU, quietly)
    assert errors[0].error < 0.1


def styled_items(count):
    """Tops, pants and shoes in turn. The three of an outfit share one of eight styles."""
    random = np.random.default_rng(0)
    styles = random.normal(size=(8, 768))[np.arange(count) // 3 % 8]
    items = [
        Facts(
            str(at), str(at), ("top", "pants", "shoe")[at % 3], "plain", None, tags=("color red",) * (at % 2)
        )
        for at in range(count)
    ]
    return unit_rows((styles + random.normal(size=(count, 768))).astype(np.float32)), items


def outfit_scores(path, device):
    model = OutfitModel(path, device, eager=True)
    graph = History.of([[0, 1, 2]], 9).graph_of(np.arange(9), *model.encode(*styled_items(9)))
    return model.output(graph, padded([[0, 1], [3, 4, 5], [0, 4, 8, 6]])).score


@pytest.mark.parametrize("name", MODELS)
def test_outfits_get_the_cpus_scores(name):
    path = weights_path(name)
    assert outfit_scores(path, GPU) == pytest.approx(outfit_scores(path, "cpu"), abs=1e-3)


@pytest.mark.parametrize("recipe", [*({"model": name} for name in MODELS), {"start": "pairnet"}], ids=str)
def test_an_outfit_model_trains_and_then_runs_on_a_cpu(tmp_path, recipe):
    (images, items), rows = styled_items(1200), np.arange(1200)
    outfits = rows.reshape(-1, 3).tolist()
    worn_with = Counter({("top", "pants"): 1})
    data = OutfitData(
        items, images, 0 * rows, rows % 3, outfits[80:], {"": outfits[:80]}, worn_with, rows[:0]
    )
    network, figures = fit_compat(data, CompatRecipe(epochs=6, **recipe), GPU, quietly)
    assert max(figure.value for figure in figures if figure.metric == "auc") > 0.7
    save_network(network, out := tmp_path / "own.safetensors")
    assert outfit_scores(out, GPU) == pytest.approx(outfit_scores(out, "cpu"), abs=1e-3)
