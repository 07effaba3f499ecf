"""The index picks what scoring every photo would, in a small collection and in a large one."""

import random

import numpy as np
import pytest
from search.scenes import direction, garment, ids, scene, store

from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.ontology import COLORS, GARMENTS
from fgkg.graph import changes
from fgkg.search import candidates, ranking
from fgkg.search.evidence import photo_evidence
from fgkg.search.matrices import DEFAULT_WEIGHTS, matrices_of
from fgkg.search.query_graph import QueryGraph
from fgkg.search.relation_mixtures import shipped_mixtures
from fgkg.search.scoring import GraphScorer, PhotoScorer
from fgkg.search.sentences import Understanding, understand


def random_scene(draw, name):
    def one(category, runner_up):
        score = draw.uniform(0.4, 0.98)
        color, pattern = draw.choice(COLORS[:4]), draw.choice(["plain", "floral", "stripe"])
        has_pocket, look = draw.random() < 0.3, direction(draw.getrandbits(32))
        return garment(
            category, color, pattern, score, has_pocket, look, **{runner_up: draw.uniform(0, 1 - score)}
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


@pytest.fixture(scope="module", params=["small", "large"])
def crowd(new_client, request):
    """A collection is large, and its index has vectors, if it was when it last changed."""
    client = new_client()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changes, "LARGE", {"small": 2000, "large": 1}[request.param])
        store(client, *CROWD, *RARE)
    return client


@pytest.fixture
def as_if_large(monkeypatch):
    """Shrinks the limits, so that most of the crowd is never read."""
    monkeypatch.setattr(ranking, "_SPARE_CANDIDATES", 1)
    monkeypatch.setattr(candidates, "PAGE", 10)


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def picked(client, scorer, count, kind="Image", filters=None):
    tables = client._search_index().tables(kind)
    finder = candidates.CandidateFinder(client.database, client.collection, filters or Filters(), tables)
    return {one.uid.rpartition("/")[2]: one.estimate for one in finder.best(kind, scorer, count)}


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


@pytest.mark.parametrize(
    "query",
    [
        understand("black dress"),
        understand("a floral dress and a white jacket"),
        understand("skirt, not black"),
        understand("dress without a belt"),
        Understanding(graph=QueryGraph(objects=[{"category": "belt"}], complete=True)),
    ],
    ids=Understanding.describe,
)
def test_an_estimate_is_the_score_where_one_garment_fits_each_object(crowd, query):
    scorer, photos = GraphScorer(query, shipped_mixtures()), {one.id: one for one in CROWD + RARE}
    for name, estimate in list(picked(crowd, scorer, 5).items())[:5]:
        assert estimate == pytest.approx(scorer.score(photo_evidence(photos[name]), None), abs=1e-3)


def test_each_of_two_alike_garments_has_its_own_colour_in_the_estimate(client):
    photos = {
        name: scene(name, garment("top", "red", score=0.9), garment("top", color, score=0.7))
        for name, color in (("pair", "red"), ("odd", "blue"))
    }
    store(client, *photos.values())
    scorer = GraphScorer(understand("a red top and a red top"), shipped_mixtures())
    scores = {name: scorer.score(photo_evidence(one), None) for name, one in photos.items()}
    assert picked(client, scorer, 2) == pytest.approx(scores, abs=1e-3)


def test_the_index_counts_a_part_that_is_on_another_garment(client):
    plain = [scene(f"plain{n}", garment("skirt", "red", score=0.95)) for n in range(5)]
    beside = scene("beside", garment("skirt", "red"), garment("top", "blue", pocket=True))
    beside.garments[1].parts[0].box = (100, 100, 130, 130)
    store(client, *plain, beside, scene("own", garment("skirt", "red", pocket=True)))
    scorer = GraphScorer(understand("red skirt with pockets"), shipped_mixtures())
    assert list(picked(client, scorer, 2))[:2] == ["own", "beside"]


def test_a_sentences_vector_and_its_graph_choose_together(crowd, as_if_large):
    vector = CROWD[3].embedding + CROWD[4].embedding + 8 * direction(7)
    scorer = GraphScorer(understand("boho dress"), shipped_mixtures(), vector)
    scores = {one.id: scorer.score(photo_evidence(one), cosine(vector, one.embedding)) for one in CROWD}
    assert list(picked(crowd, scorer, 5))[:3] == sorted(scores, key=scores.get, reverse=True)[:3]


@pytest.mark.parametrize("color", [None, "white"])
def test_the_garments_like_one_are_those_that_scoring_each_would_give(crowd, as_if_large, color):
    wanted = next(one for photo in CROWD for one in photo.garments if one.category == "dress")
    query = scene("query", wanted.model_copy(deep=True))
    scorer = PhotoScorer(matrices_of(photo_evidence(query)), wanted.embedding, DEFAULT_WEIGHTS)
    everything = [
        scorer.score_matrices(
            matrices_of(photo_evidence(photo), one.id), cosine(one.embedding, wanted.embedding)
        )
        for photo in CROWD
        for one in photo.garments
        if one.category == "dress" and color in (None, one.colors[0].name)
    ]
    hits = crowd.search(image=query, category="dress", color=color, k=5)
    assert [hit.score for hit in hits] == pytest.approx(sorted(everything, reverse=True)[:5], abs=1e-3)


def test_a_filter_that_only_cypher_knows_finds_the_last_of_the_crowd(crowd, as_if_large):
    *others, last = ids(crowd.search(image=CROWD[0], k=150))
    assert len(others) > 100 and ids(crowd.search(image=CROWD[0], where=f"id={last}")) == [last]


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
def test_the_largest_query_works(crowd):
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
    scorer = PhotoScorer({}, query, {"embedding": 1})
    assert next(iter(picked(crowd, scorer, 1, filters=filters))) == max(cosines, key=cosines.get)
    assert len(picked(crowd, scorer, 100, filters=filters)) >= min(100, len(cosines))
