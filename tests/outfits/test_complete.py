"""`fgkg complete`, with the shipped models."""

import json
from collections import Counter

import pytest
from builders import garment, scene, vector
from PIL import Image
from small_shop import COLORS, KINDS, LOOK, MODELS, load_shop, score, write_json

from fgkg.domain.errors import InputError
from fgkg.ingest.writes.scenes import write_scenes

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    return load_shop(new_client(), tmp_path_factory.mktemp("shop"))


@pytest.mark.parametrize("model", MODELS)
def test_complete_takes_the_missing_slots_in_turn(shop, model):
    found = shop.complete(["black-shirt"], 5, model=model)
    assert [one.category for one in found] == ["pants", "shoe", "bag", "coat", "jewellery"]
    scores = {color: score(shop, ["black-shirt", f"{color}-jeans"], model=model) for color in COLORS[:3]}
    assert found[0].score == pytest.approx(max(scores.values()), abs=1e-5)
    assert found[0].id == f"{max(scores, key=scores.get)}-jeans"


def test_complete_starts_from_text_too(shop):
    assert [one.category for one in shop.complete([{"text": "red silk gown"}], 2)] == ["shoe", "bag"]


def test_complete_honours_every_condition(shop, run, tmp_path):
    def ids(*options):
        rows = run.rows("complete", write_json(tmp_path, LOOK), "--collection", shop.collection, *options)
        return {row["id"] for row in rows}

    assert ids("--category", "bag", "--color", "red") == {"red-bag"}
    assert ids("--attribute", "striped") == set()
    assert ids("--category", "handbags") == {"black-bag", "white-bag", "red-bag"}
    assert ids("--category", "bag", "--any-stock", "--min-price", 25) == {"red-bag", "green-bag"}
    assert ids("--category", "bag", "--max-price", 20, "--exclude", "black-bag") == {"white-bag"}
    assert len(ids("-k", 4, "--out", tmp_path / "a.png")) == 4
    assert Image.open(tmp_path / "a.png").width > 7 * 180
    with pytest.raises(InputError, match="nearest are shoe"):
        shop.complete(LOOK, category="shoos")
    run("complete", exit_code=2)


def test_complete_gives_k_where_k_exist_with_clashes_last(shop):
    found = shop.complete(LOOK, 100)
    assert {one.id for one in found} == {f"{c}-{kind}" for c in COLORS[:3] for kind in KINDS} - set(LOOK)
    assert len(found) == 18
    assert [bool(one.reason) for one in found] == [False] * 14 + [True] * 4
    assert all(one.score < 0.2 for one in found[14:])


def test_all_without_variety_completes_each_product_as_if_alone(shop, run):
    rows = run.rows("complete", "--all", "--no-variety", "-k", 3, "--collection", shop.collection)
    assert Counter(row["outfit"] for row in rows) == {f"{c}-{kind}": 3 for c in COLORS for kind in KINDS}
    alone = [one.id for one in shop.complete(["red-dress"], 3)]
    assert [row["id"] for row in rows if row["outfit"] == "red-dress"] == alone


def test_variety_spreads_suggestions_over_products(shop):
    plain, varied = (list(shop.complete_all(3, variety=variety)) for variety in (False, True))
    assert len(varied) == len(plain) and not any(one.reason for one in varied)
    plainly, spread = (Counter(one.id for one in found).values() for found in (plain, varied))
    assert sum(count**2 for count in spread) < sum(count**2 for count in plainly)
    assert varied[0].score == pytest.approx(score(shop, [varied[0].outfit, varied[0].id]), abs=1e-5)


def test_of_equally_good_items_variety_prefers_another_colour_and_an_unused_one(client):
    def twin(id, category, color):
        return scene(id, [garment(id, category, (0, 0, 200, 400), color, embedding=vector(category))])

    pants = [twin(id, "pants", color) for id, color in (("p0", "red"), ("p1", "blue"), ("p2", "blue"))]
    write_scenes(
        client.database, client.collection, [*pants, twin("t0", "top", "red"), twin("t1", "top", "red")]
    )
    assert sorted(one.id for one in client.complete_all(1) if one.category == "pants") == ["p1", "p2"]


def test_complete_says_when_a_look_lacks_nothing(shop, run, tmp_path):
    assert shop.complete(["black-shirt"], 1)[0].lacks == ["bottom", "shoes"]
    for outfit, is_whole in ((LOOK, True), (["red-dress", "red-boots"], True), (["red-dress"], False)):
        result = run(
            "complete", write_json(tmp_path, outfit), "--collection", shop.collection, "--format", "json"
        )
        assert ("outfit 1 lacks nothing" in result.stderr) == is_whole
        assert {not row["lacks"] for row in json.loads(result.stdout)} == {is_whole}
