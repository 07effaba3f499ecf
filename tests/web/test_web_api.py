"""The HTTP API, through a real server."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from serving import EXAMPLES, fill, serving

from fgkg.domain.filters import Filters
from fgkg.domain.ontology import ATTRIBUTES, GARMENTS
from fgkg.graph.filtering import resolved
from fgkg.ingest.uploads import upload_folder

pytestmark = pytest.mark.models
BAG = (EXAMPLES / "photos" / "brown-bag.jpg").read_bytes()


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    client, folder = new_client(), tmp_path_factory.mktemp("shop")
    ids = fill(client, folder)
    with serving(client) as http:
        yield SimpleNamespace(client=client, http=http, ids=ids, folder=folder)


@pytest.fixture
def http(shop):
    return shop.http


@pytest.fixture
def own(client):
    """Parameters that send a request to this test's own collection."""
    return {"collection": client.collection}


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["detail"]


def listed(http, **parameters):
    return [card["id"] for card in ok(http.get("/api/items", params=parameters))["cards"]]


def test_pages_hold_every_item_once(http):
    for parameters, total in [
        ({"kind": "photo"}, 8),
        ({"kind": "garment"}, 11),
        ({"kind": "product"}, 19),
        ({"kind": "photo", "category": ["top", "trousers", "dress"]}, 6),
    ]:
        ids, after = [], ""
        while after is not None:
            page = ok(http.get("/api/items", params=parameters | {"limit": 4, "after": after}))
            ids, after = ids + [card["id"] for card in page["cards"]], page["next"]
        assert len(ids) == len(set(ids)) == total == ok(http.get("/api/facets", params=parameters))["total"]


def test_filters_must_hold_for_one_garment(shop, http):
    assert set(listed(http, color="red")) == {shop.ids["coat-over-dress"], shop.ids["floral-dress"]}
    assert listed(http, category="coat", color="red") == []
    assert listed(http, kind="garment", attribute="striped") == ["lone-tee", "tee"]
    assert listed(http, kind="product", text="LEATHER boots") == ["SHOE-1"]
    assert "coat" in refusal(http.get("/api/items", params={"category": "coaat"}))


def test_a_facet_is_counted_without_its_own_filter(http):
    facets = ok(http.get("/api/facets", params={"kind": "garment", "category": "top"}))
    counts = {key: {one["name"]: one["count"] for one in facets[key]} for key in facets.keys() - {"total"}}
    assert counts == {
        "categories": {"top": 3, "coat": 2, "dress": 2, "pants": 2, "bag": 1, "shoe": 1},
        "colors": {"white": 3},
        "attributes": {"stripe": 2, "plain": 1},
    }


def test_every_word_that_a_facet_can_show_filters_as_itself(shop):
    filters = resolved(shop.client.database, shop.client.collection, Filters.of(GARMENTS, None, ATTRIBUTES))
    assert (filters.categories, filters.attributes) == (GARMENTS, tuple(ATTRIBUTES))


def test_a_photo_comes_with_its_graph_outlines_and_picture(shop, http):
    address = f"/api/photos/{shop.ids['coat-over-dress']}"
    scene = ok(http.get(address))
    assert [garment["category"] for garment in scene["garments"]] == ["coat", "dress", "shoe", "shoe"]
    halves = ok(http.get(f"{address}/outlines"))["coat"]
    assert sorted(min(x for x, _ in ring) for ring in halves) == pytest.approx([174, 326], abs=2)
    whole, boot = (
        Image.open(io.BytesIO(http.get(f"{address}/picture", params=parameters).content))
        for parameters in ({"size": 300}, {"garment": "boot"})
    )
    assert (whole.size, boot.size) == ((200, 300), (155, 99))  # both boots
    assert max(boot.getpixel((40, 44))) < 90


def test_a_pair_of_shoes_is_one_card(http):
    assert (
        listed(http, kind="garment", category="shoe") == listed(http, kind="garment", text="boot") == ["boot"]
    )
    cards = ok(http.post("/api/cards", json={"ids": ["other-boot", "gone", "HAT/1", "lone-bag"]}))
    assert [card and card["id"] for card in cards] == ["boot", None, "HAT/1", "lone-bag"]
    assert cards[-1]["products"] == ["BAG-1"]


def test_browsing_takes_the_filters_of_search(http):
    wanted = {"kind": "product", "text": "leather", "max_price": 150, "in_stock": True, "where": "price>100"}
    assert listed(http, **wanted) == ["BAG-1", "SHOE-1"]
    facets = ok(http.get("/api/facets", params=wanted))
    assert (facets["total"], [one["name"] for one in facets["categories"]]) == (2, ["bag", "shoe"])


def test_a_product_says_where_each_tag_came_from(shop, http):
    dress = ok(http.get("/api/products/DRESS-1"))
    assert (dress["price"], dress["category_source"], dress["edits"]) == (89, "catalogue", None)
    assert [(one["name"], one["group"], one["source"]) for one in dress["attributes"]] == [
        ("floral", "pattern", "predicted")
    ]
    assert dress["photos"] == [{"id": shop.ids["floral-dress"], "garments": ["lone-dress"]}]
    assert dress["details"]["shop_category"] == "Dresses"
    assert ok(http.get("/api/products/HAT%2F1"))["photos"] == []
    refusal(http.get("/api/products/coat"), 404)


def test_a_cutout_keeps_the_garment_and_nothing_around_it(http):
    pixels = np.asarray(Image.open(io.BytesIO(http.get("/api/garments/coat/cutout").content)))
    opaque, clear = pixels[..., 3] == 255, pixels[..., 3] == 0
    assert 0.25 < opaque.mean() < 0.6
    assert 0 < (~opaque & ~clear).mean() < 0.03  # a thin, soft edge
    red, green = pixels[opaque][:, :2].astype(int).T
    assert (
        red - green > 60
    ).mean() < 0.01  # the mask reaches 8 pixels into the red dress, all along the front
    assert not pixels[clear].any()
    refusal(http.get("/api/garments/pocket/cutout"), 404)


def test_only_files_that_still_hold_a_stored_image_are_served(client, http, own, tmp_path):
    ids = fill(client, tmp_path, shop=False)
    (tmp_path / "photos" / "black-coat.jpg").write_bytes(BAG)
    (tmp_path / "photos" / "blue-jeans.jpg").unlink()
    assert http.get(f"/api/photos/{ids['brown-bag']}/picture", params=own).status_code == 200
    for image in (ids["black-coat"], ids["blue-jeans"], "0" * 64):
        refusal(http.get(f"/api/photos/{image}/picture", params=own), 404)
    refusal(http.get("/api/photos/brown-bag.jpg/picture", params=own), 422)


def test_collections_share_nothing(shop, client, http, own):
    image = shop.ids["brown-bag"]
    assert listed(http, **own) == []
    for method, address in [("GET", ""), ("GET", "/picture"), ("GET", "/outlines"), ("DELETE", "")]:
        refusal(http.request(method, f"/api/photos/{image}{address}", params=own), 404)
    assert "no product" in refusal(http.post("/api/compat", params=own, json={"items": ["TOP-1", "BAG-1"]}))
    assert client.collection not in client.collections()


def test_no_request_can_name_a_file(shop, http):
    photo = str(shop.folder / "photos" / "brown-bag.jpg")
    for address, body in [
        ("/api/compat", {"items": ["TOP-1", {"image": photo}]}),
        ("/api/compat", {"items": str(shop.folder / "shop" / "outfit.json")}),
        ("/api/complete", {"items": ["TOP-1"], "model": photo}),
        ("/api/search", {"image": photo}),
        ("/api/search", {"graph": photo}),
        ("/api/search", {"like": photo}),
    ]:
        refusal(http.post(address, json=body), 422)
    cypher = {
        "cypher": "RETURN $path AS path, $collection",
        "parameters": {"path": str(EXAMPLES / "photos/brown-bag.jpg")},
    }
    assert ok(http.post("/api/query", json=cypher | {"cards": True}))["cards"] == [None]


def test_an_upload_goes_through_the_models_and_can_be_deleted(client, http, own):
    photos = [("../../my bag.jpg", BAG), ("notes.jpg", b"text"), ("cut.jpg", BAG[:3000]), ("again.jpg", BAG)]
    bag, notes, cut, again = ok(
        http.post("/api/photos", params=own, files=[("photos", one) for one in photos])
    )
    image, folder = bag["scene"]["id"], upload_folder(client.collection)
    assert "not a JPEG" in notes["error"]
    assert "truncated" in cut["error"]
    assert (again["scene"], bag["added"], again["added"]) == (bag["scene"], True, False)
    assert client.scene(image, embeddings=True).embedding.shape == (768,)
    assert list(folder.glob("*/*")) == [Path(bag["scene"]["path"])] == [folder / image / "my bag.jpg"]
    found = ok(http.post("/api/search/photo", params=own, files={"photo": ("query.jpg", BAG)}, data={"k": 1}))
    assert [hit["image"] for hit in found["hits"]] == [image]

    assert http.delete(f"/api/photos/{image}", params=own).status_code == 204
    assert (listed(http, **own), list(folder.iterdir())) == ([], [])
    refusal(http.delete("/api/collection"), 422)  # it never falls back on the server's own
    ok(http.delete("/api/collection", params=own))
    assert (folder.exists(), client.collection in client.collections()) == (False, False)


def test_deleting_a_photo_spares_the_users_own_file(client, http, own, tmp_path):
    image = fill(client, tmp_path, shop=False)["brown-bag"]
    assert http.delete(f"/api/photos/{image}", params=own).status_code == 204
    assert image not in listed(http, **own)
    assert (tmp_path / "photos" / "brown-bag.jpg").exists()


def test_an_edit_reaches_the_facets(client, http, own, tmp_path):
    fill(client, tmp_path, shop=False)
    jackets = own | {"category": "jacket"}
    assert ok(http.get("/api/facets", params=jackets))["total"] == 0
    edited = ok(
        http.post("/api/edits", params=own, json={"id": "coat", "category": "jacket", "color": "gray"})
    )
    assert (edited["category"], edited["colors"][0]) == ("jacket", "grey")
    assert ok(http.get("/api/facets", params=jackets))["total"] == 1
    assert "--" not in refusal(http.post("/api/edits", params=own, json={"id": "coat", "category": "zzz"}))


def test_search_says_what_it_understood_and_matched(shop, http):
    found = ok(http.post("/api/search", json={"text": "black coat over a floral dress"}))
    assert found["understood"] == "black coat over floral dress"
    assert found["hits"][0]["image"] == shop.ids["coat-over-dress"]
    assert [match["id"] for match in found["hits"][0]["matches"]] == ["coat", "dress"]
    cheap = {"graph": {"objects": [{"category": "shoe"}]}, "max_price": 60}
    assert ok(http.post("/api/search", json=cheap))["hits"][0]["id"] == "SHOE-2"
    assert ok(http.post("/api/search", json={"like": shop.ids["brown-bag"]}))["hits"][0]["id"] == "BAG-1"


def test_outfits_get_the_python_apis_answers(shop, http):
    items = ["TOP-1", {"garment": "lone-jeans"}, {"text": "black leather jacket"}]
    (expected,) = shop.client.compat({"items": items}, model="hypergraph", explain=True)
    scored = ok(http.post("/api/compat", json={"items": items, "model": "hypergraph", "explain": True}))
    assert scored == expected.model_dump(mode="json")
    batch = {"outfits": [{"items": items}, {"items": ["PANTS-1", "PANTS-2"]}]}
    wearable, clashing = ok(http.post("/api/compat/batch", json=batch))
    assert (wearable["reason"], bool(clashing["reason"])) == (None, True)
    shoes = ok(http.post("/api/complete", json={"items": items, "category": ["shoe"]}))
    assert {one["id"] for one in shoes} == {"SHOE-1", "SHOE-2"}


def test_similar_products_a_photos_products_and_later_pages(shop, http):
    similar = ok(http.get("/api/similar", params={"id": "SHOE-1", "k": 4}))["hits"]
    assert [hit["id"] for hit in similar] == [hit.id for hit in shop.client.similar("SHOE-1", k=4)] != []
    assert ok(http.get("/api/similar", params={"id": "SHOE-1", "k": 4, "offset": 1}))["hits"][0] == similar[1]
    for answer in (
        http.post("/api/shop", json={"like": shop.ids["brown-bag"]}),
        http.post("/api/shop/photo", files={"photo": ("bag.jpg", BAG)}),
    ):
        assert [result["hits"][0]["id"] for result in ok(answer)] == ["BAG-1"]


def test_a_wardrobe_names_its_items_and_saves_looks(shop, client, http, own, tmp_path):
    fill(client, tmp_path, shop=False)
    ok(http.post("/api/edits", params=own, json={"id": "jeans", "name": "Friday jeans"}))
    assert listed(http, kind="garment", text="friday", **own) == ["jeans"]
    request = {"items": [{"garment": "jeans"}], "k": 2}
    from_shop = ok(
        http.post("/api/looks", params=own, json=request | {"from_collection": shop.client.collection})
    )
    assert {item["kind"] for look in from_shop for item in look["items"] if not item["given"]} == {"product"}
    items = [item["id"] for item in ok(http.post("/api/looks", params=own, json=request))[0]["items"]]

    assert ok(http.post("/api/outfits", params=own, json={"items": items, "id": "work/1"})) == {
        "id": "work/1"
    }
    (saved,) = ok(http.get("/api/outfits", params=own))
    assert [item["id"] for item in saved["items"]] == items
    assert "Friday jeans" in [item["title"] for item in saved["items"]]
    assert http.delete("/api/outfits/work%2F1", params=own).status_code == 204
    refusal(http.delete("/api/outfits/work%2F1", params=own), 404)
    assert ok(http.get("/api/outfits", params=own)) == []


def test_photos_are_scored_under_their_own_names_and_not_kept(shop, http):
    coat = (EXAMPLES / "photos" / "black-coat.jpg").read_bytes()
    files = [("photos", ("bag.jpg", BAG)), ("photos", ("coat.jpg", coat))]
    scored = ok(http.post("/api/compat/photos", files=files, data={"explain": True}))
    assert [item["id"] for item in scored["explanation"]["items"]] == ["bag.jpg", "coat.jpg"]
    assert not upload_folder(shop.client.collection).exists()
    cut = refusal(http.post("/api/complete/photos", files=[("photos", ("cut.jpg", BAG[:3000]))]))
    assert "item 1: cut.jpg: truncated" in cut


def test_cypher_only_reads_and_only_its_own_collection(shop, client, http, tmp_path):
    fill(client, tmp_path, shop=False)

    def query(cypher, **fields):
        return http.post("/api/query", json={"cypher": cypher, **fields})

    named = ok(query("garments", parameters={"category": "trousers"}, max_rows=1, cards=True))
    assert (named["truncated"], named["cards"][0]["id"]) == (True, "lone-jeans")
    assert refusal(query("MATCH (p:Product) RETURN p.id LIMIT 1")).endswith("or allow all collections")
    assert len(ok(query("MATCH (p:Product) RETURN p.id LIMIT 1", all_collections=True))["rows"]) == 1
    assert (
        refusal(query("CREATE (:Written {collection: $collection})"))
        == "this query would change the database"
    )
    assert "LOAD CSV" in refusal(query("LOAD CSV FROM 'file:///rows.csv' AS row RETURN row"))
    assert "Invalid input" in refusal(query("MATCH (n RETURN n"))


@pytest.mark.parametrize("body", ['{"cypher": "RETURN $x", "parameters": {"x": "\\ud800"}}', "{", "[NaN]"])
def test_broken_json_is_refused_in_one_line(http, body):
    assert refusal(http.post("/api/query", content=body, headers={"Content-Type": "application/json"}), 422)


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("search", {"k": 0}, "k should be at least 1"),
        ("search", {"max_price": "cheap"}, "max_price should be a number"),
        ("search", {"like": "bag.jpg"}, "like is not the id of a photo"),
        ("search", {"colour": ["red"]}, "colour is not a field of this request"),
        ("compat", {}, "items is missing"),
        ("compat", {"items": []}, "items should have at least 1 item, not 0"),
        ("edits", {"id": "coat", "add": ["x" * 101]}, "add should have at most 100 characters"),
    ],
)
def test_a_request_that_does_not_fit_is_told_why_in_plain_words(http, route, body, message):
    assert refusal(http.post(f"/api/{route}", json=body), 422) == message


def test_clients_at_once_get_the_same_answer(http):
    def score(_):
        return ok(http.post("/api/compat", json={"items": ["TOP-1", "PANTS-1", "SHOE-2"]}))["score"]

    with ThreadPoolExecutor(16) as pool:
        assert len(set(pool.map(score, range(48)))) == 1


@pytest.mark.slow
def test_generated_requests_find_no_crash_and_no_answer_outside_the_schema(http, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{http.base_url}/openapi.json",
        "--checks",
        checks,
    ]
    options = [
        "--seed",
        "1",
        "--max-examples",
        "10",
        "--phases",
        "examples,fuzzing",
        "--request-timeout",
        "300",
    ]
    done = subprocess.run(
        [*command, *options, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed" in done.stdout
