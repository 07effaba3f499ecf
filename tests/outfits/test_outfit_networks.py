"""The three networks and the measures, on tiny graphs with no database."""

import numpy as np
import pytest
import torch

from fgkg.outfits.arrays import flattened, padded, unit_rows
from fgkg.outfits.graphs import History, MemberGraph, fingerprints
from fgkg.outfits.model import MODELS, OutfitModel, weights_path
from fgkg.outfits.models.hypergraph import key_nodes
from fgkg.outfits.models.layers import CategoryLinear
from fgkg.outfits.models.tensors import as_outfits
from fgkg.outfits.questions import FitbQuestions, LabelledOutfits, NegativeSampler, make_questions
from fgkg.outfits.reads import Facts
from fgkg.outfits.shortlists import top

pytestmark = pytest.mark.models

OUTFITS = [[0, 1], [2, 3, 4, 5, 6], [1, 4, 7], [7, 6, 0, 3]]


def graph_for(model):
    """Item 2 has no photo, 3 no title, 4 neither; 5 has no category, and 6 and 7 share one."""
    images = unit_rows(np.random.default_rng(0).normal(size=(8, 768)).astype(np.float32))
    images[[2, 4]] = 0
    categories = ["shirt", "pants", "shoe", "bag", "coat", None, "scarf", "scarf"]
    items = [
        Facts("", "", category, None if n in (3, 4) else f"item {n}", None, tags=("color red",) * (n % 2))
        for n, category in enumerate(categories)
    ]
    return History.of([[0, 1, 2], [0, 1], [3, 7]], 8).graph_of(np.arange(8), *model.encode(images, items))


@pytest.mark.parametrize("name", MODELS)
def test_order_batch_and_runtime_change_no_score(name):
    model, eager = OutfitModel(weights_path(name)), OutfitModel(weights_path(name), eager=True)
    graph = graph_for(model)
    alone = [eager.output(graph_for(eager), np.array(outfit)).score[0] for outfit in OUTFITS]
    backwards = [model.output(graph, np.array(outfit[::-1])).score[0] for outfit in OUTFITS]
    assert np.isfinite(alone).all() and len(set(alone)) == len(OUTFITS)
    assert backwards == pytest.approx(alone, abs=1e-4)
    assert model.output(graph, padded(OUTFITS)).score == pytest.approx(alone, abs=1e-4)


def test_messages_stay_inside_an_outfit():
    batch = MemberGraph.alone(np.zeros((8, 1)), np.zeros(8)).batch(padded(OUTFITS))
    source, target = batch.edge_index
    assert (batch.outfit[source] == batch.outfit[target]).all() and (source != target).all()
    assert len(source) == sum(len(outfit) * (len(outfit) - 1) for outfit in OUTFITS)


def test_key_nodes_are_the_least_similar_two():
    state = torch.tensor([[1.0, 0.1], [1, 0], [0, 1], [-1, 0.1], [0, 1], [0, 1]])
    batch = as_outfits(MemberGraph.alone(state.numpy(), np.zeros(6)), padded([[0, 1, 2, 3], [4, 5]]), "cpu")
    assert key_nodes(state, batch).tolist() == [False, True, False, True, True, True]


@pytest.mark.parametrize("length", [3, 100, 5003, 40_007])
def test_the_top_by_blocks_is_exact(length):
    values = np.random.default_rng(0).random((3, length))
    assert (np.sort(top(values, 7)) == np.sort(np.argsort(-values)[:, :7])).all()


def test_category_linear_uses_each_rows_own_mapping():
    layer, x, category = CategoryLinear(4, 3, 2), torch.randn(5, 3), torch.tensor([3, 0, 3, 1, 0])
    torch.nn.init.normal_(layer.own_weight)
    expected = layer.shared(x) + torch.einsum("ni,nio->no", x, layer.own_weight[category])
    assert torch.allclose(layer(x, category), expected, atol=1e-5)


def test_history_gives_neighbours_and_counts_also_in_a_batch_of_graphs():
    content, category = np.eye(5, dtype=np.float32), np.zeros(5, np.int64)
    own = History.of([[0, 1, 2], [0, 1]], 5).graph_of(np.array([0, 1, 4]), content, category)
    graph = MemberGraph.joined([own, MemberGraph.alone(content[:1], category[:1]), own])
    assert graph.wears.tolist() == [2, 2, 0, 0, 2, 2, 0]
    assert graph.neighbours[4].tolist() == pytest.approx([0, 2 / 3, 1 / 3, 0, 0])
    assert not graph.neighbours[2:4].any()
    assert graph.together(np.zeros(7, int), np.arange(7)).tolist() == [2, 2, 0, 0, 0, 0, 0]


def test_a_fingerprint_ignores_order_and_repeats():
    same, also, other = fingerprints(*flattened([[3, -8, 20], [20, 3, 3, -8], [3, 20]]))
    assert same == also != other


def test_ties_score_at_chance():
    blanks = FitbQuestions([[0], [0]], [[1, 2, 3, 4], [4, 2]])
    assert blanks.measure(lambda outfits: np.zeros(len(outfits))) == (1 / 4 + 1 / 2) / 2
    assert blanks.measure(lambda outfits: np.array([outfit[-1] for outfit in outfits])) == 1 / 2


def test_auc_counts_a_tie_as_half():
    labelled = LabelledOutfits([[0, 1]] * 3, [True, False, False])
    assert labelled.measure(lambda _: np.array([1.0, 1.0, 0.0])) == 0.75


def test_negatives_are_of_the_same_pool_and_as_common_as_they_are_worn():
    sampler = NegativeSampler([[0, 2]] * 3 + [[1, 3]], np.array([0, 0, 1, 1]), np.random.default_rng(0))
    drawn = sampler.draw(np.ones(4000, int))
    assert set(drawn) == {0, 1} and np.mean(drawn == 0) == pytest.approx(0.75, abs=0.03)


def test_made_questions_keep_new_and_known_items_apart():
    outfits, pool, known = [[n, 40 + n] for n in range(40)], np.arange(80) // 40, np.arange(80) % 2 == 0
    questions = dict(make_questions(outfits, pool, np.random.default_rng(0), known))
    for name, are_known in (("new items", False), ("known items", True)):
        assert len(questions[name].outfits) == 40
        for rest, choices in zip(questions[name].outfits, questions[name].choices, strict=True):
            assert sorted([*rest, choices[0]]) in outfits and len(set(choices)) == 4
            assert len(set(pool[choices])) == 1 and set(known[choices]) == {are_known}
