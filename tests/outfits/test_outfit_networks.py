"""The three networks and the measures, on tiny graphs with no database."""

import numpy as np
import pytest
import torch

from fgkg.outfits.geometric import Batch
from fgkg.outfits.graphs import History, fingerprints, graph_with_history, item_graph
from fgkg.outfits.models.hypergraph import key_nodes
from fgkg.outfits.models.layers import CategoryLinear
from fgkg.outfits.models.pairnet import HistoryLayer
from fgkg.outfits.models.registry import NETWORKS, load_network, weights_path
from fgkg.outfits.questions import FitbQuestions, LabelledOutfits, NegativeSampler, make_questions
from fgkg.outfits.tensors import Features, OutfitBatch, flattened, padded

pytestmark = pytest.mark.models

OUTFITS = [[0, 1], [2, 3, 4, 5, 6], [1, 4, 7], [7, 6, 0, 3]]


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    return load_network(weights_path(request.param), "cpu")


@pytest.fixture(scope="module")
def graph(network):
    """Item 2 has no photo, 3 no title, 4 neither; 5 has no category, and 6 and 7 share one."""
    torch.manual_seed(0)
    image, text = (torch.nn.functional.normalize(torch.randn(8, size)) for size in (768, 384))
    image[[2, 4]], text[[3, 4]] = 0, 0
    tags = (torch.rand(8, len(network.settings.tags)) < 0.02).float()
    items = Features(image, text, torch.tensor([1, 7, 24, 25, 5, 0, 28, 28]), tags)
    history = History([[0, 1, 2], [0, 1], [3, 7]], 8)
    return graph_with_history(network.encode(items), items.category, history, np.arange(8))


def test_order_and_batch_change_no_score(network, graph):
    alone = [network.raw_scores(graph, *flattened([outfit]))[0] for outfit in OUTFITS]
    backwards = network.raw_scores(graph, *flattened([outfit[::-1] for outfit in OUTFITS]))
    with_padding = network(graph, OutfitBatch(padded(OUTFITS), "cpu")).score
    assert np.isfinite(alone).all() and len(set(alone)) == len(OUTFITS)
    assert backwards == pytest.approx(alone, abs=1e-4)
    assert with_padding.tolist() == pytest.approx(alone, abs=1e-4)


def test_messages_stay_inside_an_outfit(network, graph):
    batch = OutfitBatch(padded(OUTFITS), "cpu")
    source, target = network(graph, batch).edge_index
    assert (batch.outfit[source] == batch.outfit[target]).all() and (source != target).all()


def test_key_nodes_are_the_least_similar_two():
    state = torch.tensor([[1.0, 0.1], [1, 0], [0, 1], [-1, 0.1], [0, 1], [0, 1]])
    batch = OutfitBatch(padded([[0, 1, 2, 3], [4, 5]]), "cpu")
    assert key_nodes(state, batch).tolist() == [False, True, False, True, True, True]


def test_category_linear_uses_each_rows_own_mapping():
    layer, x, category = CategoryLinear(4, 3, 2), torch.randn(5, 3), torch.tensor([3, 0, 3, 1, 0])
    torch.nn.init.normal_(layer.own_weight)
    expected = layer.shared(x) + torch.einsum("ni,nio->no", x, layer.own_weight[category])
    assert torch.allclose(layer(x, category), expected, atol=1e-5)


def test_history_gives_neighbours_and_counts_also_in_a_batch_of_graphs():
    content, category = torch.eye(5), torch.zeros(5, dtype=torch.long)
    own = graph_with_history(content, category, History([[0, 1, 2], [0, 1]], 5), np.array([0, 1, 4]))
    graph = Batch.from_data_list([own, item_graph(content[:1], category[:1]), own])
    HistoryLayer(5)(graph)
    members = graph["member"]
    assert members.wears.tolist() == [2, 2, 0, 0, 2, 2, 0]
    assert members.neighbours[4].tolist() == pytest.approx([0, 2 / 3, 1 / 3, 0, 0])
    assert not members.neighbours[2:4].any()
    assert (members.outfits @ members.outfits.T).toarray()[0].tolist() == [2, 2, 0, 0, 0, 0, 0]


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
