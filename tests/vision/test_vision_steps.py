"""The steps between the networks and the scene graph."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from fgkg.domain.errors import ModelError
from fgkg.domain.scene import Garment
from fgkg.vision.detector.decoding import merge_rows
from fgkg.vision.detector.detections import Detection, Detections
from fgkg.vision.detector.refiner import propose
from fgkg.vision.layering import NOBODY, relate, wearer_numbers
from fgkg.vision.runtime.backbones import DINO, pretrained
from fgkg.vision.runtime.compiling import SmoothedLinear
from fgkg.vision.runtime.dino import Dino, normalise
from fgkg.vision.selection import choose_garments
from fgkg.weights import shipped
from fgkg.weights.files import pack, read_weights, unpack_into, write_weights


def garment(category, *box):
    return Garment(id=category, category=category, box=box)


@pytest.mark.models
def test_our_backbone_computes_what_the_published_one_does():
    pixels = torch.randint(256, (1, 84, 56, 3), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        theirs = pretrained("Dinov2Model", DINO)(normalise(pixels)).last_hidden_state[:, 1:]
        assert torch.allclose(Dino().eval()(pixels)[0].flatten(2).mT, theirs, atol=2e-3)


@pytest.mark.models
def test_smoothing_leaves_a_linear_layer_unchanged():
    linear, inputs = torch.nn.Linear(6, 4), torch.randn(5, 6)
    smoothed = SmoothedLinear(linear, torch.randn(6), torch.rand(6) + 0.5)
    assert torch.allclose(smoothed(inputs), linear(inputs), atol=1e-5)


@pytest.mark.models
def test_a_tuned_layer_is_stored_as_its_change_and_a_misfit_is_refused():
    tuned, loaded = torch.nn.Linear(50, 4), torch.nn.Linear(50, 4)
    start = {"weight": tuned.weight.detach() + 0.01 * torch.rand(4, 50)}
    packed = pack(tuned.state_dict(), start)
    unpack_into(loaded, packed, start, Path("w"))
    assert packed["weight.change"].dtype == torch.int8
    assert torch.allclose(loaded.weight, tuned.weight, atol=1e-4)
    with pytest.raises(ModelError, match="do not fit"):
        unpack_into(torch.nn.Linear(50, 5), packed, start, Path("w"))


@pytest.mark.models
@pytest.mark.parametrize("kind", ["detector", "landmarks"])
def test_each_backbone_tensor_of_a_format_1_file_finds_its_layer_and_is_written_back(kind, tmp_path):
    tensors, settings = read_weights(shipped(kind), kind)
    layers = {name.removesuffix(".weight") for name in Dino().state_dict()}
    names = [
        re.sub(r"^.*(backbone|dino)\.|(\.weight)?\.(change|step|up|down)$", "", name)
        for name in tensors
        if re.search("backbone|dino", name)
    ]
    assert "blocks.5.attention.k_proj" in names and set(names) <= layers
    write_weights(tmp_path / "w.safetensors", kind, tensors, settings)
    assert not any("_proj" in name for name in load_file(tmp_path / "w.safetensors"))
    torch.testing.assert_close(read_weights(tmp_path / "w.safetensors", kind)[0], tensors)


def test_arrays_are_written_and_read_by_kind(tmp_path):
    path = tmp_path / "new" / "w.safetensors"
    write_weights(path, "toy", {"a.b": np.arange(6).reshape(2, 3).T}, {"size": 3})
    arrays, settings = read_weights(path, "toy", "a.", "np")
    assert (arrays["b"].tolist(), settings) == ([[0, 3], [1, 4], [2, 5]], {"size": 3})
    with pytest.raises(ModelError, match="holds toy weights"):
        read_weights(path, "detector")


def test_duplicates_merge_but_a_top_under_its_jacket_stays():
    jacket, top = np.eye(2)
    rows = [[0, 0, 100, 100, *0.8 * jacket], [0, 0, 100, 130, *0.6 * jacket], [5, 0, 95, 100, *0.5 * top]]
    merged = merge_rows(np.array(rows, np.float32), 2)
    assert merged.scores.argmax(1).tolist() == [0, 1]
    assert 100 < merged.boxes[0, 3] < 115, "the surer box has the larger vote"


@pytest.mark.models
def test_neighbouring_locations_make_one_proposal_between_their_boxes():
    boxes = torch.tensor([[[0.0, 0, 100, 100], [0, 0, 100, 110], [200, 0, 260, 50], [0, 0, 100, 70]]])
    scores = torch.tensor([[[0.8, 0.1], [0.7, 0.3], [0.5, 0.0], [0.0, 0.4]]])
    proposed = propose(boxes, torch.zeros(1, 4, 2), scores, considered=4, kept=4)
    best, names = proposed.logits[0].sigmoid().max(-1)
    assert best[:3].tolist() == pytest.approx([0.8, 0.5, 0.4], abs=0.01) and best[3] < 0.01
    assert names[:3].tolist() == [0, 0, 1], "a smaller box of another class is a thing of its own"
    assert 100 < proposed.boxes[0, 0, 3] < 105


def test_layers_and_order_within_an_outfit():
    outfit = [garment("coat", 0, 0, 50, 90), garment("top", 15, 0, 35, 50), garment("skirt", 10, 50, 40, 100)]
    outfit.append(garment("bag", 40, 60, 60, 80))
    assert {(edge.subject, edge.predicate, edge.object) for edge in relate(outfit)} == {
        ("coat", "over", "top"),
        ("coat", "above", "skirt"),
        ("top", "above", "skirt"),
    }


def test_garments_go_to_the_nearer_of_two_overlapping_people_or_to_nobody():
    coat, top, hat = (40, 0, 95, 60), (5, 0, 55, 50), (300, 0, 320, 20)
    assert wearer_numbers([coat, top, hat], [(40, 0, 100, 150), (0, 0, 60, 150)]).tolist() == [1, 0, NOBODY]


def test_one_pair_of_legs_wears_trousers_or_tights():
    legs, others = np.array([0.1, 0.5, 0.3, 0.9]), np.array([0.6, 0.5, 0.8, 0.9])
    named = [
        (legs, "pants"),
        (legs + 0.02, "tights"),
        (others, "tights"),
        (others - [0, 0, 0, 0.3], "shorts"),
    ]
    detections = Detections([Detection(box, {name: 0.9}) for box, name in named])
    assert list(choose_garments(detections, 0.4)) == [0, 2, 3]


def test_a_garment_that_is_there_under_one_name_or_another_is_written():
    names = {"sweater": 0.3, "cardigan": 0.25, "top": 0.2}
    unnamed, unlikely = Detection(np.array([0, 0, 1, 0.5]), names), Detection(np.ones(4), {"belt": 0.35})
    assert list(choose_garments(Detections([unlikely, unnamed]), 0.4)) == [1]
