from itertools import product

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import csc_array

from fgkg.coparsing.colabelling import colabel, label_distances
from fgkg.coparsing.cosegmentation import Segmentation, cosegment, find_similar_photos
from fgkg.coparsing.evaluate import score_maps
from fgkg.coparsing.exemplars import best_match, train_exemplar
from fgkg.coparsing.model import CoparsingModel
from fgkg.coparsing.settings import Steps
from fgkg.coparsing.solvers import alpha_expansion, multicut
from fgkg.coparsing.store import garment_masks
from fgkg.coparsing.superpixels import build_graph
from fgkg.domain.photo import Photo
from fgkg.weights import shipped

NAMES = ["background", "skirt"]


@pytest.fixture(scope="module")
def model():
    return CoparsingModel.load(shipped("coparsing"))


def square(model, row, column, seed=0):
    """A photo of a red square with features of its own, and which of its superpixels are the square."""
    inside = np.zeros((16, 16), bool)
    inside[row : row + 5, column : column + 5] = True
    features = np.random.default_rng(seed).normal(0, 0.2, (16, 16, 12)) + 2 * np.eye(12)[inside.astype(int)]
    picture = Image.fromarray(np.where(inside[..., None], (200, 30, 30), 230).astype(np.uint8)).resize(
        (160, 160), 0
    )
    logits = np.zeros((16, 16, len(model.labels)), np.float32)
    photo = build_graph(
        Photo("", "", 160, 160, picture), NAMES, model, lambda _: (logits, features.astype(np.float32))
    )
    return photo, photo.colors[:, 1] > 30


def scores_of(is_skirt, probability):
    skirt = np.where(is_skirt, probability, 0.02)
    return np.log(np.c_[1 - skirt, skirt]).astype(np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_no_expansion_move_improves_the_labelling(seed):
    random = np.random.default_rng(seed)
    allowed = random.random((7, 4)) < 0.7
    allowed[:, 0] = True
    costs = np.where(allowed, random.random((7, 4)), np.inf)
    edges, weights = random.permuted(np.tile(np.arange(7), (12, 1)), axis=1)[:, :2], random.random(12) * 0.5
    distances = np.triu(random.uniform(0.5, 1, (4, 4)), 1)
    distances += distances.T

    def energy(labels):
        return costs[np.arange(7), labels].sum() + weights @ distances[*labels[edges.T]]

    found = alpha_expansion(csc_array((costs[allowed], allowed.nonzero()), (7, 4)), edges, weights, distances)
    moves = [
        np.where(moved, label, found) for label in range(4) for moved in product([False, True], repeat=7)
    ]
    assert energy(found) == pytest.approx(min(map(energy, moves)))


def test_label_distances_are_a_metric_that_favours_garments_that_adjoin(model):
    names = ["background", "hat", "hair", "shoes", "kimono"]
    distances = label_distances(names, model)
    assert (distances[:, None] <= distances[..., None] + distances + 1e-6).all()
    assert distances[1, 2] < distances[1, 3]


def test_the_multicut_weighs_whole_borders():
    edges = np.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4]])
    groups = multicut(6, edges, np.array([5.0, 1, -3, 2, -1]))
    assert groups.tolist() == [0, 0, 1, 1, 2, 3]


def test_an_exemplar_finds_its_region_elsewhere_and_not_in_a_photo_without_it(model):
    exemplar = train_exemplar(*square(model, 2, 3))
    other, truth = square(model, 9, 8, seed=1)
    cover = best_match(exemplar, other, other.features.astype(np.float32))
    assert cover[truth].mean() > 0.5
    assert cover[~truth].mean() < 0.05
    empty, _ = square(model, 16, 16, seed=2)
    assert best_match(exemplar, empty, empty.features.astype(np.float32)).max() < 0.3


@pytest.fixture(scope="module")
def one_uncertain(model):
    """Three photos of a skirt, and in the last it looks a little more like background."""
    photos, truths = zip(*(square(model, 2 + 3 * seed, 4, seed) for seed in range(3)), strict=True)
    scores = list(map(scores_of, truths, (0.95, 0.95, 0.48), strict=True))
    return photos, truths[-1], scores, find_similar_photos(photos, scores)


@pytest.mark.parametrize("exemplars", [False, True])
def test_exemplars_carry_a_garment_to_the_uncertain_photo(one_uncertain, exemplars):
    photos, truth, scores, similar = one_uncertain
    found = cosegment(photos, scores, similar, Steps(exemplars=exemplars), lambda *_: None)
    assert len(set(found[0].regions)) < 10
    assert (found[-1].scores.argmax(1)[truth].mean() > 0.5) == exemplars


@pytest.mark.parametrize("cross_photo", [False, True])
def test_cross_photo_edges_carry_a_garment_to_the_uncertain_photo(model, one_uncertain, cross_photo):
    photos, truth, scores, similar = one_uncertain
    regions = [Segmentation((score[:, 1] > -2).astype(int), score) for score in scores]
    labels = colabel(photos, regions, similar, NAMES, model, Steps(cross_photo=cross_photo))
    assert np.array_equal(labels[-1], truth * cross_photo)


def test_free_text_tags_reach_the_labels_of_their_category(model):
    def labels(tag):
        return {model.labels[at] for at in model.labels_for(tag)}

    assert labels("jeans") == {"jeans"}
    assert labels("black leather jacket") == {"jacket", "blazer"}
    assert labels("kimono") == set()


def test_a_pair_is_two_garments_and_specks_are_dropped():
    mask = np.zeros((20, 40), bool)
    mask[5:15, :10] = mask[5:15, 20:28] = mask[0, 39] = True
    assert [one.sum() for one in garment_masks(mask, "shoe")] == [100, 80]
    assert [one.sum() for one in garment_masks(mask, "coat")] == [180]


def test_garment_recall_leaves_out_the_body_and_rare_labels():
    labels = ["background", "skin", "coat", "hat"]
    truths = [np.array([[0, 1, 2, 2]], np.uint8)] * 5 + [np.array([[0, 0, 3, 3]], np.uint8)]
    score = score_maps("", [np.array([[0, 0, 2, 3]], np.uint8)] * 6, truths, labels, unseen=[3])
    assert (score.pixel_accuracy, score.garment_recall, score.unseen_recall) == (13 / 24, 0.5, 0.5)
