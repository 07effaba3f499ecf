"""`fgkg looks`, and the rules that it shares with `complete`: audience, leggings and people."""

import csv
import json

import pytest
from builders import garment, scene, street
from PIL import Image

from fgkg.domain.errors import InputError
from fgkg.domain.synonyms import category_in
from fgkg.ingest.writes.scenes import write_scenes
from fgkg.outfits import loose, rules
from fgkg.outfits.occasions import PRESETS, Occasion
from fgkg.outfits.photos import with_one_person

pytestmark = pytest.mark.models

PRODUCTS = {
    "female": [
        ("blouse", "white silk blouse", "shirt", 60),
        ("tank", "yellow tank top", "top", 10),
        ("knit", "grey wool sweater", "sweater", 70),
        ("trousers", "black tailored trousers", "Trousers & leggings", 80),
        ("shorts", "blue denim shorts", "shorts", 20),
        ("skirt", "green midi skirt", "skirt", 40),
        ("sculpt", "Sculpt 7/8", "Leggings", 30),
        ("gown", "red satin dress", "dress", 150),
        ("nightie", "pink nightgown", "dress", 25),
        ("pumps", "black pumps", "shoes", 90),
        ("sandals", "brown sandals", "shoes", 25),
        ("boots", "black boots", "shoes", 120),
        ("coat", "camel wool coat", "coat", 200),
        ("clutch", "black clutch bag", "bag", 45),
    ],
    "male": [
        ("his-shirt", "blue oxford shirt", "shirt", 50),
        ("his-chinos", "beige chinos", "pants", 50),
        ("his-loafers", "brown loafers", "shoes", 90),
    ],
    "unisex": [("cap", "navy cap", "hat", 15)],
    "": [("any-skirt", "black pleated skirt", "skirt", 35)],
    "girls": [("kid-dress", "pink dress", "dress", 20), ("kid-shoes", "pink shoes", "shoes", 20)],
    "boys": [("kid-tee", "green t-shirt", "top", 8), ("kid-jeans", "blue jeans", "pants", 15)],
}


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    file = tmp_path_factory.mktemp("shop") / "products.csv"
    with file.open("w", newline="") as opened:
        rows = [[*product, gender] for gender, products in PRODUCTS.items() for product in products]
        csv.writer(opened).writerows([["id", "title", "category", "price", "gender"], *rows])
    client = new_client()
    assert not client.ingest(file).skipped
    return client


def ids(look):
    return {item.id for item in look.items}


def added(looks):
    return {item.id for look in looks for item in look.items if not item.given}


@pytest.mark.parametrize("model", ["pairnet", "ngnn"])
def test_looks_are_complete_wearable_different_and_scored_as_compat_does(shop, model):
    looks = shop.looks(k=8, model=model)
    assert len({frozenset(ids(look)) for look in looks}) == 8 and looks == shop.looks(k=8, model=model)
    assert [look.score for look in looks] == sorted((look.score for look in looks), reverse=True)
    for look, scored in zip(
        looks, shop.compat([list(ids(look)) for look in looks], model=model), strict=True
    ):
        categories = {item.category for item in look.items}
        tops, bottoms = categories & {"shirt", "top", "sweater"}, categories & {"pants", "shorts", "skirt"}
        assert "shoe" in categories and (len(tops), len(bottoms)) == (
            (0, 0) if "dress" in categories else (1, 1)
        )
        assert scored.reason is None and look.score == pytest.approx(scored.score, abs=1e-5)
        assert len({id[:4] for id in ids(look) if id[:4] in ("his-", "kid-")}) < 2
    assert "nightie" not in added(looks)


def test_the_command_builds_around_each_given_outfit_and_draws(shop, run, tmp_path):
    (tmp_path / "given.jsonl").write_text('["gown"]\n' + json.dumps([{"text": "women's black handbag"}]))
    options = [tmp_path / "given.jsonl", "-k", 2, "--collection", shop.collection]
    rows = run.rows("looks", *options, "--out", tmp_path / "looks.png")
    assert [row["outfit"] for row in rows] == ["1", "1", "2", "2"]
    assert all([item["given"] for item in row["items"][:2]] == [True, False] for row in rows)
    assert Image.open(tmp_path / "looks.png").height > 4 * 240
    assert "gown, " in run("looks", *options).stdout


def test_filters_hold_for_every_added_item_and_a_category_for_one(shop):
    cheap = shop.looks(["knit"], max_price=40, exclude="skirt")
    assert cheap and all(item.given or item.price <= 40 for look in cheap for item in look.items)
    assert "skirt" not in added(cheap)
    assert added(shop.looks(["blouse"], color="black")) <= {
        "trousers",
        "any-skirt",
        "pumps",
        "boots",
        "clutch",
    }
    in_red = shop.looks(category="dress", color="red")
    assert len(in_red) == 3 and all("gown" in ids(look) for look in in_red)
    assert shop.looks(["trousers"], category="dress") == []


def test_looks_that_cannot_be_made_are_explained(shop, client, run):
    result = run("looks", "--max-price", 12, "--collection", shop.collection, "--format", "json")
    assert json.loads(result.stdout) == [] and "found 0 of 10 looks" in result.stderr
    assert client.looks() == [] and client.looks(occasion="office") == []
    with pytest.raises(InputError, match="one pair of shoes"):
        shop.looks(["pumps", "boots"])
    for wrong in ({"k": 1000}, {"occasion": " "}, {"from_collection": client.collection}):
        with pytest.raises(InputError):
            shop.looks(**wrong)


def test_an_occasion_rules_items_in_and_out(shop):
    cold, beach = (shop.looks(k=4, occasion=words) for words in ("Cold weather", "a day at the beach"))
    assert cold and all("coat" in ids(look) for look in cold)
    assert not added(cold) & {"shorts", "sandals", "tank"}
    assert beach and not added(beach) & {"coat", "boots", "knit", "pumps"}
    assert Occasion.of("winter wedding").outerwear == "needed"
    assert "boots" not in Occasion.of("winter wedding").avoids


def test_every_phrase_of_an_occasion_names_a_garment():
    phrases = [
        phrase for preset in PRESETS.values() for key in ("suits", "avoids") for phrase in preset.get(key, ())
    ]
    assert [phrase for phrase in phrases if not rules.slot_to_fill(category_in(phrase))] == []


def test_suggestions_stay_within_the_audience(shop):
    def offered(*items):
        return {one.id for one in shop.complete(list(items), 100)}

    assert offered("his-shirt") == {"his-chinos", "his-loafers", "cap"}
    assert offered("kid-tee") == {"kid-jeans"}
    assert offered("kid-dress") == {"kid-shoes", "any-skirt"}
    assert {"blouse", "his-shirt"} <= offered("cap") and "kid-tee" not in offered("cap")
    assert added(shop.looks(audience="men")) <= {"his-shirt", *offered("his-shirt")}
    assert added(shop.looks(["his-shirt"])) <= offered("his-shirt")
    assert {one.id for one in shop.complete_all() if one.outfit == "his-shirt"} == offered("his-shirt")


def test_shorts_or_a_skirt_go_over_leggings_whatever_their_titles(shop, client):
    outfits = [["sculpt", "shorts"], ["skirt", {"text": "running tights", "category": "pants"}]]
    outfits += [["trousers", {"text": "legging friendly skirt"}], ["sculpt", {"text": "leggings"}]]
    assert [bool(one.reason) for one in shop.compat(outfits)] == [False, False, True, True]
    layers = [garment("under", "pants", (40, 200, 160, 400)), garment("over", "shorts", (40, 200, 160, 280))]
    write_scenes(
        client.database, client.collection, [scene("b", layers, outfits=[["under", "over"]]), street("a")]
    )
    worn, mixed = client.compat([[{"garment": id}, {"garment": "over"}] for id in ("under", "a-2")])
    assert worn.reason is None and mixed.reason


def test_own_items_are_dressed_from_a_shop(shop, client):
    write_scenes(client.database, client.collection, [street("a")])
    top, source = [{"garment": "a-1"}], {"from_collection": shop.collection}
    assert [(one.kind, one.category) for one in client.complete(top, 2, **source)][1] == ("product", "shoe")
    assert {one.outfit for one in client.complete_all(2, **source)} == {"a-0", "a-1", "a-2"}
    for looks in (client.looks(top, 3, **source), client.looks(k=3, **source)):
        assert len(looks) == 3
        for look in looks:
            assert [item.kind for item in look.items] == ["garment"] + ["product"] * (len(look.items) - 1)
            assert [item.given for item in look.items] == [item.kind == "garment" for item in look.items]
    assert {one.id for one in client.complete(top, where="price>150", **source)} == {"coat"}
    with pytest.raises(InputError, match="no product 'gown'"):
        client.looks(["gown"], **source)


def test_a_wardrobe_without_shoes_still_has_looks(client):
    write_scenes(client.database, client.collection, [street("a"), street("b")])
    looks = client.looks()
    assert len(looks) == 4 and all(look.lacks == ["shoes"] for look in looks)


def test_one_person_is_one_outfit_and_can_be_chosen():
    left = [garment("tee", "top", (0, 0, 50, 100)), garment("jeans", "pants", (0, 100, 50, 200))]
    right = [
        garment("dress", "dress", (100, 0, 200, 300)),
        garment("twice", "jumpsuit", (100, 0, 200, 300), score=0.4),
        *(garment(f"shoe{x}", "shoe", (x, 350, x + 20, 400)) for x in (100, 130, 160)),
    ]
    both = scene("two", left + right, outfits=[[one.id for one in person] for person in (left, right)])

    def worn(person):
        return [item.category for item, _, _ in loose.worn_items(with_one_person(both, person, True))]

    assert worn(None) == worn(2) == ["dress", "shoe"] and worn(1) == ["top", "pants"]
    assert loose.described("", None, None, with_one_person(both, 1, False))[0].category == "top"
    with pytest.raises(InputError, match="no person 3; found 2"):
        worn(3)
