"""How tags and ratings steer scores and suggestions, and the reasons that are given."""

import pytest
from builders import garment, scene

from fgkg import InputError
from fgkg.ingest.writes.scenes import write_scenes

pytestmark = pytest.mark.models
BOX = (0, 0, 100, 100)
SHOES = [
    "black leather boots",
    "black suede boots",
    "white trainers",
    "red sandals",
    "beige sandals",
    "gold pumps",
]


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    client, feed = new_client(), tmp_path_factory.mktemp("shop") / "feed.csv"
    feed.write_text("\n".join(["id,title", "dress,black dress", *(f"{title},{title}" for title in SHOES)]))
    client.ingest(feed)
    return client


@pytest.fixture
def outfit(client):
    items = [garment("top", "top", BOX, "red", "floral"), garment("skirt", "skirt", BOX, "red", "plain")]
    write_scenes(client.database, client.collection, [scene("a", items)])
    return [{"garment": "top"}, {"garment": "skirt"}]


@pytest.mark.parametrize("model", ["pairnet", "ngnn", "hypergraph"])
def test_a_corrected_pattern_changes_the_score_in_the_cache_and_the_subgraph_alike(client, outfit, model):
    [before] = client.compat(outfit, model=model)
    client.edit("skirt", add="stripe")
    [after] = client.compat(outfit, model=model)
    [pulled] = client.compat(client.outfit_subgraph(["top", "skirt"]), model=model)
    assert abs(after.score - before.score) > 1e-3
    assert pulled.score == pytest.approx(after.score, abs=1e-5)


def test_a_reason_is_a_fact_that_the_model_uses(client, outfit):
    client.edit("skirt", add="stripe")
    [scored] = client.compat(outfit, explain=True)
    reasons = {reason.text: reason for reason in scored.explanation.reasons}
    prints = reasons["two different prints: floral print on the top, striped on the skirt"]
    for id, pattern in (("top", "floral"), ("skirt", "stripe")):
        client.edit(id, remove=pattern)
    assert not prints.works
    assert scored.score - client.compat(outfit)[0].score == pytest.approx(prints.effect, abs=0.02)


def test_ratings_steer_only_their_own_collection(shop, new_client):
    ada, bo = new_client(), new_client()

    def shoes(client):
        found = client.complete([{"text": "black dress"}], category="shoes", from_collection=shop.collection)
        return [one.id for one in found]

    before = shoes(ada)
    ada.rate(before[0], "dislike", from_collection=shop.collection)
    assert before[0] not in shoes(ada) and shoes(bo) == before
    looks = ada.looks([{"text": "black dress"}], from_collection=shop.collection)
    assert looks and before[0] not in [item.id for look in looks for item in look.items]
    ada.rate(before[0], "none", from_collection=shop.collection)
    assert shoes(ada) == before
    ada.rate(before[2], "like", from_collection=shop.collection)
    assert shoes(ada).index(before[2]) < 2
    assert [(one.item, one.liked) for one in ada.ratings()] == [(before[2], True)]
    ada.delete_collection()
    assert not ada.ratings() and ada.collection not in ada.collections()


def test_only_stored_items_are_rated(shop, run):
    with pytest.raises(InputError, match="no product or garment 'hat'"):
        shop.rate("hat", "like")
    run("rate", "dress", exit_code=2)
    [row] = run.rows("rate", "dress", "--dislike", "--from", shop.collection)
    assert (row["item"], row["liked"]) == ("dress", False)
