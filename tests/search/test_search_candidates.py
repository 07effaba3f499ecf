"""The indexes pick what scoring every photo would, also on the paths of a large collection."""

import random

import numpy as np
import pytest
from search.scenes import direction, garment, ids, scene, store

from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.ontology import COLORS, GARMENTS
from fgkg.graph.identity import uid
from fgkg.search import candidates, ranking
from fgkg.search.evidence import photo_evidence
from fgkg.search.index import matrices_of_garments
from fgkg.search.matrices import matrices_of
from fgkg.search.relation_mixtures import shipped_mixtures
from fgkg.search.scoring import GraphScorer
from fgkg.search.sentences import understand


def random_scene(draw, name):
    def one(category, runner_up):
        score = draw.uniform(0.4, 0.98)
        color, pattern = draw.choice(COLORS[:4]), draw.choice(["plain", "floral", "stripe"])
        return garment(
            category, color, pattern, score, draw.random() < 0.3, **{runner_up: draw.uniform(0, 1 - score)}
        )

    worn = [("jacket", "coat"), ("dress", "top"), ("skirt", "dress"), ("belt", "tie")]
    return scene(
        name, *(one(*pair) for pair in draw.sample(worn, 2)), embedding=direction(draw.getrandbits(32))
    )


CROWD = [random_scene(draw, f"p{number}") for draw in [random.Random(0)] for number in range(150)]
RARE = [
    scene(f"rare{number}", garment("top", "purple"), embedding=-CROWD[0].embedding + 0.1 * direction(number))
    for number in range(3)
]


@pytest.fixture(scope="module")
def crowd(new_client):
    client = new_client()
    store(client, *CROWD, *RARE)
    return client


@pytest.fixture
def as_if_large(monkeypatch):
    """Shrinks the limits, so that a small collection takes the paths of a large one."""
    monkeypatch.setattr(ranking, "_SPARE_CANDIDATES", 2)
    monkeypatch.setattr(ranking, "_CANDIDATES_PER_INDEX", 10)
    monkeypatch.setattr(ranking, "_GARMENTS_PER_INDEX", 20)
    monkeypatch.setattr(candidates, "_MAX_SCANNED", 10)
    monkeypatch.setattr(candidates, "_MIN_NEIGHBOURS", 10)
    monkeypatch.setattr(candidates, "_MAX_NEIGHBOURS", 80)


@pytest.mark.parametrize(
    "sentence",
    [
        "dress",
        "black jacket over a floral dress",
        "skirt with pockets",
        "white dress without a belt",
        "jacket without pockets",
        "something striped",
        "black or white dress",
    ],
)
def test_the_index_picks_what_scoring_every_photo_would(crowd, as_if_large, sentence):
    scorer = GraphScorer(understand(sentence), shipped_mixtures())
    everything = sorted((scorer.score(photo_evidence(one), None) for one in CROWD + RARE), reverse=True)
    assert [hit.score for hit in crowd.search(sentence, k=5)] == pytest.approx(everything[:5], abs=1e-3)


def test_the_index_counts_a_part_that_is_on_another_garment(client):
    plain = [scene(f"plain{n}", garment("skirt", "red", score=0.95)) for n in range(5)]
    beside = scene("beside", garment("skirt", "red"), garment("top", "blue", pocket=True))
    beside.garments[1].parts[0].box = (100, 100, 130, 130)
    store(client, *plain, beside, scene("own", garment("skirt", "red", pocket=True)))
    scorer = GraphScorer(understand("red skirt with pockets"), shipped_mixtures())
    finder = candidates.CandidateFinder(client.database, client.collection, Filters(), None)
    first = finder.by_terms(["Image"], scorer.clauses(client.collection), 2)
    assert [key.rpartition("/")[2] for key in first] == ["own", "beside"]


def test_a_fair_match_of_both_the_graph_and_the_vector_is_a_candidate(client):
    wanted = direction(0)
    sure = [scene(f"sure{n}", garment("top", "red"), embedding=direction(n)) for n in range(1, 6)]
    near = [scene(f"near{n}", garment("coat", "blue"), embedding=wanted) for n in range(5)]
    fair = scene("fair", garment("top", "red", score=0.7), embedding=0.2 * wanted + direction(9))
    store(client, *sure, *near, fair)
    clauses = GraphScorer(understand("red top"), shipped_mixtures()).clauses(client.collection)
    finder = candidates.CandidateFinder(client.database, client.collection, Filters(), wanted)
    key = uid("Image", client.collection, "fair")
    assert key not in finder.by_terms(["Image"], clauses, 5) | finder.nearest("Image", 5, 5)
    assert list(finder.by_terms_and_vector(["Image"], clauses, 35, 10, 1)) == [key]


def test_the_quickly_read_matrices_of_a_garment_are_those_of_its_whole_photo(crowd):
    garments = {
        uid("Garment", crowd.collection, one.id): (one, photo) for photo in CROWD for one in photo.garments
    }
    quick = matrices_of_garments(crowd.database, list(garments))
    for name, (one, photo) in garments.items():
        for matrix, cells in matrices_of(photo_evidence(photo), one.id).items():
            assert quick[name][matrix] == pytest.approx(cells, abs=1e-3)


@pytest.mark.slow
def test_filters_too_wide_for_the_index_still_hold(crowd, as_if_large):
    filters = Filters(GARMENTS, COLORS[3:])
    finder = candidates.CandidateFinder(crowd.database, crowd.collection, filters, RARE[0].embedding)
    assert {uid.rpartition("/")[2] for uid in finder.nearest("Image", 3, 3)} >= set(ids(RARE))


@pytest.mark.slow
def test_a_filter_never_shortens_the_list(crowd, as_if_large):
    assert sorted(ids(crowd.search("black top", color="purple"))) == ids(RARE)
    unlike = scene("unlike", garment("top", "red"), embedding=CROWD[0].embedding)
    assert sorted(ids(crowd.search(image=unlike, weights={"embedding": 0.01}, color="purple"))) == ids(RARE)
    both = [one.id for one in CROWD if {"skirt", "belt"} == {item.category for item in one.garments}]
    assert set(ids(crowd.search("skirt", category="belt", k=150))) >= set(both) != set()


def test_pages_neither_overlap_nor_skip(crowd):
    for query in ({"text": "black dress"}, {"category": "belt"}, {"image": CROWD[0]}):
        pages = [ids(crowd.search(k=7, offset=offset, **query)) for offset in range(0, 35, 7)]
        assert [id for page in pages for id in page] == ids(crowd.search(k=35, **query))
    with pytest.raises(InputError, match="the offset is from 0 to 9,990"):
        crowd.search("dress", offset=-1)


@pytest.mark.slow
def test_the_largest_query_stays_within_the_limits_of_the_index(crowd):
    wanted = {"color": list(COLORS[:3]), "attributes": ["floral"], "not_colors": ["pink"]}
    objects = [{"id": f"o{n}", "category": list(GARMENTS[n % 20 :][:9]), **wanted} for n in range(64)]
    relations = [[f"o{n}", "over", f"o{n + 1}"] for n in range(0, 64, 2)]
    graph = {"objects": objects, "relations": relations, "complete": True}
    best = crowd.search(graph=graph, category=list(GARMENTS), color=list(COLORS), k=1)[0]
    assert sum(match.id is not None for match in best.matches) == 2


@pytest.mark.parametrize(
    "filters", [Filters(), Filters(("belt",)), Filters(("top",), ("purple",)), Filters(exclude=("p0",))]
)
def test_nearest_neighbours_are_the_true_ones_that_pass(crowd, as_if_large, filters):
    def passes(one):
        kinds = [not filters.categories or item.category in filters.categories for item in one.garments]
        return any(kinds) and one.id not in filters.exclude

    query = CROWD[0].embedding + 0.5 * CROWD[1].embedding
    cosines = {
        one.id: one.embedding @ query / np.linalg.norm(one.embedding) for one in CROWD + RARE if passes(one)
    }
    finder = candidates.CandidateFinder(crowd.database, crowd.collection, filters, query)
    assert next(iter(finder.nearest("Image", 1, 1))).rpartition("/")[2] == max(cosines, key=cosines.get)
    assert len(finder.nearest("Image", 100, 100)) == min(100, len(cosines))


def test_search_follows_edits_and_reindexing(client, as_if_large):
    store(client, *CROWD[:12])
    client.edit("p7-0", category="kimono", color="pink", new=True)
    hit = client.search("pink kimono", k=1)[0]
    assert (hit.id, hit.score) == ("p7", pytest.approx(1))

    by_hand = "MATCH (g:Fgkg:Garment {collection: $collection, id: 'p9-0'}) SET g.category = 'cape'"
    client.database.write(lambda tx: tx.run(by_hand, collection=client.collection).consume())
    assert client.reindex() == 12
    assert ids(client.search("cape", k=1)) == ["p9"]
