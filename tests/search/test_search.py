import json
import random

import numpy as np
import pytest
from PIL import Image
from search.scenes import BOXES, direction, garment, ids, scene, store

from fgkg.domain.errors import InputError
from fgkg.domain.filters import Filters
from fgkg.domain.ontology import COLORS, GARMENTS
from fgkg.domain.scene import Proposal
from fgkg.graph.identity import uid
from fgkg.readers.photos import load_photo, photo_id
from fgkg.search import candidates, ranking
from fgkg.search.evidence import photo_evidence
from fgkg.search.index import matrices_of_garments
from fgkg.search.matrices import matrices_of
from fgkg.search.relation_mixtures import shipped_mixtures
from fgkg.search.scoring import GraphScorer
from fgkg.search.sentences import understand
from fgkg.vision.pooling.whitening import whitened

FIVE = [
    scene("wanted", garment("jacket", "black"), garment("dress", "red", "floral"), embedding=direction(1)),
    scene("swapped", garment("jacket", "red", "floral"), garment("dress", "black"), embedding=direction(2)),
    scene("belted", garment("dress", "blue", score=0.99), garment("belt", "brown"), embedding=direction(3)),
    scene(
        "pocketed coat", garment("coat", "green", score=0.6, pocket=True, jacket=0.3), embedding=direction(4)
    ),
    scene(
        "pocketed skirt",
        garment("coat", "beige"),
        garment("skirt", "white", pocket=True),
        embedding=direction(5),
    ),
]


@pytest.fixture(scope="module")
def five(new_client):
    client = new_client()
    store(client, *FIVE)
    return client


def test_a_sentence_finds_its_own_photo_and_not_the_swapped_one(five):
    result = five.search("a black jacket over a floral dress")
    assert result.understood == "black jacket over floral dress"
    assert result[0].id == "wanted"
    assert result[0].score > 0.8 > 0.3 > result[1].score
    assert five.search("floral jacket over a black dress")[0].id == "swapped"


def test_a_hit_says_which_box_matched_which_object(five):
    graph = {
        "objects": [
            {"id": "j", "category": "Jackets", "color": "black"},
            {"id": "d", "category": "dress"},
            {"id": "h", "category": "hat"},
        ],
        "relations": [["d", "under", "j"]],
    }
    hit = five.search(graph=graph)[0]
    found = [(match.object, match.id, match.box, round(match.score, 2)) for match in hit.matches]
    assert found == [
        ("j", "wanted-0", BOXES["jacket"], 0.81),
        ("d", "wanted-1", BOXES["dress"], 0.9),
        ("h", None, None, 0),
    ]
    assert [(link.subject, link.predicate, link.score > 0.8) for link in hit.relations] == [
        ("j", "over", True)
    ]


def test_a_runner_up_class_is_found(five):
    hit = five.search("green jacket")[0]
    assert (hit.id, hit.matches[0].category) == ("pocketed coat", "coat")


def test_what_was_too_unlikely_to_write_still_counts(client):
    proposed = scene("proposed", garment("coat", "red"))
    rejected = scene("rejected", garment("coat", "red", pocket=True))
    pocket = Proposal(category="pocket", score=0.2, box=(80, 200, 120, 240))
    proposed.doubts = rejected.doubts = [pocket]
    store(client, scene("bare", garment("coat", "red")), proposed, rejected)
    client.edit("rejected-1", reject=True)
    first, second, third = client.search("coat with a pocket")
    assert (first.id, first.matches[1].box, first.matches[1].id) == ("proposed", pocket.box, None)
    assert second.score == third.score < first.score
    assert ids(client.search("coat", category="pocket")) == []


def test_two_objects_never_share_a_box(five):
    hit = next(hit for hit in five.search("a coat and a jacket") if hit.id == "pocketed coat")
    assert [match.id for match in hit.matches] == ["pocketed coat-0", None]


def test_parts_and_negation_belong_to_their_garment(five):
    assert five.search("coat with pockets")[0].id == "pocketed coat"
    assert five.search("coat without pockets")[0].id == "pocketed skirt"
    assert five.search("dress")[0].id == "belted"
    assert set(ids(five.search("dress without a belt", k=2))) == {"wanted", "swapped"}
    assert five.search("a dress that is not blue or black")[0].id == "wanted"


def test_the_list_stops_where_nothing_matches(five):
    assert ids(five.search("hat")) == []
    assert ids(five.search("pink coat")) == ["pocketed skirt", "pocketed coat"]
    assert ids(five.search("something green")) == ["pocketed coat"]
    assert "belted" not in ids(five.search("dress without a belt"))


def test_a_complete_graph_prefers_photos_with_nothing_else(five):
    graph = {"objects": [{"category": "coat"}]}
    assert five.search(graph=graph)[0].id == "pocketed skirt"
    assert five.search(graph=graph | {"complete": True})[0].id == "pocketed coat"


def test_filters_hold_for_one_garment(five):
    assert ids(five.search("jacket", category="dress", color="red")) == ["wanted"]
    assert ids(five.search("jacket", category="dress", color="black", attribute="flowery")) == []
    assert set(ids(five.search(category="outerwear", color=["green", "beige"]))) == {
        "pocketed coat",
        "pocketed skirt",
    }


def test_weights_decide_between_the_matrices_and_the_embedding(five):
    photo = FIVE[0].model_copy(update={"id": "new", "embedding": direction(3)})
    assert five.search(image=photo)[0].id == "belted"
    best, second = five.search(image=photo, weights={"embedding": 0}, k=2)
    assert (best.id, second.id, best.score) == ("wanted", "swapped", pytest.approx(1))
    assert second.similarities == pytest.approx({"objects": 1, "attributes": 0, "colors": 0})
    with pytest.raises(InputError, match="there is no weight 'shape'"):
        five.search(image=photo, weights={"shape": 1})


def test_without_products_a_category_finds_single_garments(client):
    store(
        client,
        scene(
            "near",
            garment("top", "red", embedding=direction(1)),
            garment("skirt", "red", embedding=direction(2)),
        ),
        scene("far", garment("skirt", "red", embedding=direction(1))),
    )
    street = scene(
        "street",
        garment("top", "red", embedding=direction(1)),
        garment("skirt", "red", embedding=direction(2)),
    )
    result = client.search(image=street, category="skirt")
    assert [[match.id for match in hit.matches] for hit in result] == [["near-1"], ["far-0"]]
    with pytest.raises(InputError, match="no hat was found in the photo; it shows top, skirt"):
        client.search(image=street, category="hat")


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"objects": [{"category": "jaket"}]}, "unknown category 'jaket'; the nearest are jacket"),
        (
            {"objects": [{"category": "dress", "color": "bleu"}]},
            "unknown colour 'bleu'; the nearest are blue",
        ),
        ({"objects": [{"id": "a"}], "relations": [["a", "over", "b"]]}, "a relation names 'b'"),
        ({"objects": [{"id": "a"}, {"id": "a"}]}, "two objects have the id 'a'"),
        ({"objects": [{"id": "a"}, {"id": "b"}], "relations": [["a", "near", "b"]]}, "'over' or 'above'"),
        (
            {"objects": [{"id": "a"}, {"id": "b"}], "relations": [["a", "has_part", "b"]]},
            "a garment and its part",
        ),
        ({"objects": [{"categroy": "dress"}]}, "categroy"),
        ({"objects": [{}] * 65}, "at most 64"),
        ({"objects": []}, "no objects"),
    ],
)
def test_a_bad_query_graph_is_explained(five, graph, message):
    with pytest.raises(InputError, match=message):
        five.search(graph=graph)


def test_the_command_prints_rows_and_draws_the_groundings(client, run, tmp_path):
    photo, query, sheet = tmp_path / "photo.png", tmp_path / "query.json", tmp_path / "sheet.png"
    Image.new("RGB", (300, 500), "white").save(photo)
    query.write_text(json.dumps({"objects": [{"category": "jacket"}]}))
    assert "is empty" in run("search", "dress", exit_code=1).stderr
    store(client, scene(photo_id(photo), garment("jacket", "black")).model_copy(update={"path": str(photo)}))

    (row,) = run.rows("search", "--graph", query, "--out", sheet)
    assert (row["path"], row["score"]) == (str(photo), pytest.approx(0.9))
    # The photo is scaled by 0.8 into a tile at (12 + 30, 46); the jacket's left edge is at 60.
    assert Image.open(sheet).getpixel((42 + 49, 46 + 150)) == (0x00, 0x72, 0xB2)
    assert (
        "Understood: black jacket, no hat" in run("search", "black", "jacket", "without", "a", "hat").stderr
    )
    assert client.search("jacket")[0]._repr_png_().startswith(b"\x89PNG")
    assert "no products" in run("search", "dress", "--max-price", 5, exit_code=1).stderr
    run("search", "dress", "--graph", query, exit_code=2)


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


@pytest.mark.models
def test_a_product_stands_for_its_photo_and_sells_one_garment(client, tmp_path):
    top, skirt = direction(1), direction(2)
    for name, worn in {"a": (top, skirt), "b": (-top, skirt + direction(3))}.items():
        path = tmp_path / f"{name}.png"
        Image.new("L", (300, 500), ord(name)).save(path)
        seen = scene(
            photo_id(path),
            garment("top", "red", embedding=worn[0]),
            garment("skirt", "blue", embedding=worn[1]),
            embedding=direction(4),
        )
        seen.path, seen.model, seen.outfits = (
            str(path),
            client.vision.model,
            [[one.id for one in seen.garments]],
        )
        store(client, seen)
    (tmp_path / "products.csv").write_text("id,image,category\nT,a.png,top\nS,b.png,skirt\n")
    client.ingest(tmp_path / "products.csv")

    assert [(hit.kind, hit.id) for hit in client.search("blue skirt")] == [("product", "S")]
    (hit,) = client.search(image=tmp_path / "a.png", category="skirt")
    query, product = (whitened(one / np.linalg.norm(one)) for one in (skirt, skirt + direction(3)))
    assert (hit.id, hit.similarities["embedding"]) == ("S", pytest.approx(query @ product, abs=0.05))
    shopped = [(result.garment.category, ids(result)) for result in client.shop(tmp_path / "a.png")]
    assert shopped == [("top", ["T"]), ("skirt", ["S"])]
    assert [ids(result) for result in client.shop(tmp_path / "a.png", category="bottoms")] == [["S"]]


@pytest.mark.models
def test_photos_with_only_an_embedding_are_found_by_words_and_by_photo(client, shared):
    paths = [shared / "ccp" / "photos" / f"{name}.jpg" for name in ("0001", "0002")]
    photos = [load_photo(path) for path in paths]
    vectors = client.vision.encoder.embed(
        [Image.new("RGB", (64, 64), "red"), *(photo.picture for photo in photos)]
    )
    stored = [
        scene(name, embedding=vector)
        for name, vector in zip(("red", "first", "second"), vectors, strict=True)
    ]
    store(client, *(one.model_copy(update={"model": None}) for one in stored))

    assert client.search("a blank red square")[0].id == "red"
    assert "red" not in ids(client.search("a woman in the street"))
    assert client.search(image=paths[1])[0].id == "second"
