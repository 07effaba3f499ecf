"""The one filter, on a shop's own columns."""

import networkx
import pytest
from serving import fill

from fgkg import InputError

FEED = """id,title,price,brand,gender,age_group,size,Heel Height
1,Coat,120,Acme,female,adult,S,
2,Shirt,30,ACME,male,adult,M,
3,Cap,9.5,Bolt,unisex,adult,,
4,Boots,50,,female,kids,,10
007,Scarf,,Bolt,,,,9
"""


@pytest.fixture(scope="module")
def client(new_client, tmp_path_factory):
    client, feed = new_client(), tmp_path_factory.mktemp("shop") / "feed.csv"
    feed.write_text(FEED)
    client.ingest(feed)
    return client


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        (["brand=acme"], "1 2"),
        (["brand=Acme", "brand = Bolt"], "007 1 2 3"),
        (["brand!=Acme"], "007 3 4"),
        (["price<50"], "2 3"),
        (["price>=30", "price<=50"], "2 4"),
        (["price=30"], "2"),
        (["Heel Height>9"], "4"),
        (["sizes=m"], "2"),
        (["id=7"], ""),
        (["title=x' OR true //"], ""),
    ],
)
def test_where_tests_any_property(client, run, where, ids):
    assert sorted(card.id for card in client.browse("product", where=where).cards) == ids.split()
    assert sorted(row.id for row in client.tags(where=where)) == ids.split()
    hits = run.rows("search", *(word for condition in where for word in ("--where", condition)))
    assert sorted(hit["id"] for hit in hits) == ids.split()


@pytest.mark.parametrize(
    ("audience", "ids"), [("men", "007 2 3"), ("women", "007 1 3"), ("children", "007 4")]
)
def test_an_audience_leaves_out_what_is_for_others(client, audience, ids):
    assert sorted(hit.id for hit in client.search(audience=audience)) == ids.split()


@pytest.mark.parametrize(
    ("where", "message"), [("brnd=Acme", "the nearest are brand"), ("price", "looks like")]
)
def test_a_condition_that_is_not_understood_is_named(client, where, message):
    with pytest.raises(InputError, match=message):
        client.search(where=where)


def test_where_picks_the_photos_and_nodes_of_any_export(new_client, tmp_path):
    fill(shop := new_client(), tmp_path)
    assert shop.export("scenes", tmp_path / "scenes.jsonl", where="material=denim") == 1
    shop.export("graphml", tmp_path / "graph.graphml", where="material=denim")
    nodes = set(networkx.read_graphml(tmp_path / "graph.graphml"))
    assert {node for node in nodes if node.startswith(("Product", "Garment"))} == {
        "Product/PANTS-1",
        "Garment/lone-jeans",
    }
