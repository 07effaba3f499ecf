"""Search in a shop whose products have text but no photos."""

import pytest
from search.scenes import ids

from fgkg.domain.errors import InputError

CATALOGUE = """\
id,title,category,color,price,in_stock,brand,material,gender,description,sku
1,Floral dress with pockets,dress,Red,80,true,Acme,Cotton,female,,FD-001
1b,Floral dress with pockets,dress,Black,80,true,Acme,Cotton,female,,FD-002
2,Belted boho maxi dress,dress,Red,40,false,Lumen,Silk,female,Made for weddings.,
3,Striped shirt dress,,Navy,30,true,,,,,
4,"Air ""Max"" 90 (OR*)",sneakers,White,120,true,Acme,Leather,male,,
5,Leather-free trainers,sneakers,White,60,true,,,unisex,,
6,Heeled boots,boots,Black,90,true,,,female,,
7,No show socks,socks,White,8,true,,,,,
8,Hiking socks,socks,Grey,14,true,,,,Wear them with boots.,
9,Ribbed cardigan,sweater,Grey,50,true,,,,,
The One,Gift card,,,25,true,,,,,
"""


@pytest.fixture(scope="module")
def shop(new_client, tmp_path_factory):
    client, catalogue = new_client(), tmp_path_factory.mktemp("shop") / "products.csv"
    catalogue.write_text(CATALOGUE)
    client.ingest(catalogue)
    colourways = (
        "MATCH (p:Product {collection: $collection}) WHERE p.id IN ['1', '1b'] SET p.group = 'floral'"
    )
    client.query(colourways, write=True)
    return client


@pytest.mark.parametrize(
    ("sentence", "best"),
    [
        ("red floral dress with pockets", "1"),
        ("boho dress", "2"),
        ("blue striped dress", "3"),
        ('air "max" (OR*) \\', "4"),
        ("a dress for a wedding", "2"),
        ("lumen dress", "2"),
        ("silk dresses", "2"),
        ("no-show socks in white", "7"),
        ("shoes, not leather", "5"),
        ("leather shoes", "4"),
        ("shoes with heels", "6"),
        ("cardigan", "9"),
    ],
)
def test_a_product_is_found_by_its_text(shop, sentence, best):
    first, *others = shop.search(sentence)
    assert first.id == best
    assert all(first.score > other.score for other in others)


@pytest.mark.parametrize(
    ("sentence", "found"),
    [
        ("kimono", []),
        ("silk kimono", []),
        ("a red coat", []),
        ("acme", ["1", "1b", "4"]),
        ("a dress that isn't black", ["1", "2", "3"]),
        ("dress without a belt", ["1", "1b", "3"]),
        ("belt", []),
        ("shoes without heels", ["4", "5"]),
        ("dress under $35", ["3"]),
        ("over $100", ["4"]),
        ("men's shoes", ["4", "5"]),
    ],
)
def test_only_what_matches_is_listed(shop, sentence, found):
    assert sorted(ids(shop.search(sentence))) == found


def test_an_id_sku_or_title_finds_its_product_first(shop):
    assert ids(shop.search("1b")) == ids(shop.search(" fd-002 ")) == ["1b"]
    assert ids(shop.search("the one")) == ["The One"]
    assert ids(shop.search("HIKING SOCKS")) == ["8", "7"]
    assert ids(shop.search("hiking socks", offset=1)) == ["7"]
    assert ids(shop.search("hiking socks", max_price=10)) == ["7"]
    with pytest.raises(InputError, match="names nothing to search for"):
        shop.search("the")


def test_of_many_products_with_one_title_the_first_that_pass_are_found(client, tmp_path):
    rows = [f"{number:03},Wrap dress,{300 - number}" for number in reversed(range(300))]
    (tmp_path / "shop.csv").write_text("\n".join(["id,title,price", *rows, "other,Dress,1"]))
    client.ingest(tmp_path / "shop.csv")
    assert ids(client.search("wrap dress", k=2, offset=1)) == ["001", "002"]
    assert ids(client.search("wrap dress", k=3, max_price=100)) == ["200", "201", "202"]
    assert ids(client.search("wrap dress", k=3, max_price=2)) == ["298", "299", "other"]


def test_price_and_stock_filter_products(shop):
    assert ids(shop.search("red dress", max_price=50)) == ["2", "3"]
    assert ids(shop.search("red dress", max_price=50, in_stock=True)) == ["3"]
    assert ids(shop.search("dress under $100", max_price=35)) == ["3"]
    assert ids(shop.search(min_price=100)) == ["4"]
    assert shop.search("shoes").draw().width > 900


def test_the_commands_say_when_nothing_matches_and_list_similar_products(client, run, tmp_path):
    (tmp_path / "products.csv").write_text(CATALOGUE)
    client.ingest(tmp_path / "products.csv")
    assert "Nothing matches" in run("search", "kimono").stderr
    assert [row["id"] for row in run.rows("similar", "4", "--offset", 1)] == ["6"]


def test_similar_products_leave_out_the_product_and_its_colourways(shop):
    assert ids(shop.similar("1")) == ids(shop.similar("FD-001")) == ["2", "3"]
    assert sorted(ids(shop.similar("1", colorways=True))) == ["1b", "2", "3"]
    assert ids(shop.similar("4")) == ["5", "6"]
    assert ids(shop.similar("1", in_stock=True)) == ["3"]
    with pytest.raises(InputError, match="no such product"):
        shop.similar("nothing")
    with pytest.raises(InputError, match="nothing to compare"):
        shop.similar("The One")
