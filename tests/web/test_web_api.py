"""The HTTP API, through a real server."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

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
    assert [garment["category"] for garment in scene["garments"]] == ["coat", "dress", "shoe"]
    halves = ok(http.get(f"{address}/outlines"))["coat"]
    assert sorted(min(x for x, _ in ring) for ring in halves) == pytest.approx([174, 326], abs=2)
    whole, boot = (
        Image.open(io.BytesIO(http.get(f"{address}/picture", params=parameters).content))
        for parameters in ({"size": 300}, {"garment": "boot"})
    )
    assert (whole.size, boot.size) == ((200, 300), (59, 91))
    assert max(boot.getpixel((36, 40))) < 90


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
        "cypher": "RETURN $path AS path",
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
    assert again["scene"] == bag["scene"]
    assert client.scene(image, embeddings=True).embedding.shape == (768,)
    assert list(folder.glob("*/*")) == [Path(bag["scene"]["path"])] == [folder / image / "my bag.jpg"]
    found = ok(http.post("/api/search/photo", params=own, files={"photo": ("query.jpg", BAG)}, data={"k": 1}))
    assert [hit["image"] for hit in found["hits"]] == [image]

    assert http.delete(f"/api/photos/{image}", params=own).status_code == 204
    assert (listed(http, **own), list(folder.iterdir())) == ([], [])
    client.delete_collection()
    assert not folder.exists()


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


def test_photos_are_scored_under_their_own_names_and_not_kept(shop, http):
    coat = (EXAMPLES / "photos" / "black-coat.jpg").read_bytes()
    files = [("photos", ("bag.jpg", BAG)), ("photos", ("coat.jpg", coat))]
    scored = ok(http.post("/api/compat/photos", files=files, data={"explain": True}))
    assert [item["id"] for item in scored["explanation"]["items"]] == ["bag.jpg", "coat.jpg"]
    assert not upload_folder(shop.client.collection).exists()
    cut = refusal(http.post("/api/complete/photos", files=[("photos", ("cut.jpg", BAG[:3000]))]))
    assert "item 1: cut.jpg: truncated" in cut


def test_cypher_only_reads(shop, http):
    def query(cypher, **fields):
        return http.post("/api/query", json={"cypher": cypher, **fields})

    named = ok(query("garments", parameters={"category": "trousers"}, max_rows=1, cards=True))
    assert (named["truncated"], named["cards"][0]["id"]) == (True, "lone-jeans")
    assert refusal(query("CREATE (:Written)")) == "this query would change the database"
    assert "LOAD CSV" in refusal(query("LOAD CSV FROM 'file:///rows.csv' AS row RETURN row"))
    assert "Invalid input" in refusal(query("MATCH (n RETURN n"))


@pytest.mark.parametrize("body", ['{"cypher": "RETURN $x", "parameters": {"x": "\\ud800"}}', "{", "[NaN]"])
def test_broken_json_is_refused_in_one_line(http, body):
    assert refusal(http.post("/api/query", content=body, headers={"Content-Type": "application/json"}), 422)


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
