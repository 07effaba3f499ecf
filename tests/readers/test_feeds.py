"""What the cells of any catalogue mean, how its file may be packed, and what the summary says of it."""

import bz2
import gzip
import zipfile
from datetime import date

import pytest

from fgkg import InputError
from fgkg.readers import text as text_files
from fgkg.readers.catalogues.categories import CategoryReader
from fgkg.readers.catalogues.cells import parse_stock
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.catalogues.prices import parse_price
from fgkg.readers.catalogues.profiles import load_profile

ATOM = """
<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0"><entry>
<id>urn:1</id><g:id>K1</g:id><g:title>Kelp &amp;amp; Co. cr&amp;ecirc;pe</g:title><title>Shop</title>
<link rel="edit" href="https://shop.example/api"/><link href="https://shop.example/k?a=1&amp;copy=2"/>
<summary>&lt;p&gt;Cut &lt;b&gt;long&lt;/b&gt;.&lt;/p&gt;</summary><published>2022-06-01T10:00:00Z</published>
<g:google_product_category>2331</g:google_product_category><g:color>Ivory &amp;amp; Navy</g:color>
<g:brand>Kelp</g:brand><g:material>Silk</g:material><g:gender>Female</g:gender><g:age_group>toddler</g:age_group>
<g:price>30.00 CHF</g:price><g:shipping><g:price>5.00 CHF</g:price></g:shipping></entry></feed>"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="feed.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_catalogue(tmp_path / name)

    return read


def test_an_atom_entry_gives_plain_properties(read):
    (product,) = read(ATOM, "feed.atom").products
    assert product.model_dump(exclude_defaults=True, exclude={"extras"}) == {
        "id": "K1", "title": "Kelp & Co. crêpe", "description": "Cut long.", "brand": "Kelp",
        "material": "Silk", "link": "https://shop.example/k?a=1&copy=2", "gender": "female",
        "age_group": "toddler", "audience": "children", "listed": "2022-06-01", "category": "skirt",
        "shop_category": "2331", "color": "Ivory & Navy", "color_names": ["white", "blue"], "price": 30,
        "currency": "CHF", "skus": ["K1"], "shade": "cream",
    }  # fmt: skip
    assert product.extras["brand"] == "Kelp"


def test_an_entity_in_a_colour_does_not_change_the_id(read):
    (product,) = read("id,item_group_id,color\n1,G,Red &amp; Blue\n").products
    assert (product.id, product.color) == ("G:red-amp-blue", "Red & Blue")


def test_a_feed_loads_as_it_was_downloaded(read, tmp_path):
    tsv, expected = "id\ttitle\n1\tBéret\n", read("id,title\n1,Béret\n").products[0].model_dump()
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/feed.tsv", tsv)
    for name, content in {
        "a.TSV.GZ": gzip.compress(tsv.encode()),
        "a.xml.bz2": bz2.compress("<rss><item><id>1</id><title>Béret</title></item></rss>".encode()),
        "a.jsonl.gz": gzip.compress('{"id": 1, "title": "Béret"}'.encode()),
        "a.zip": (tmp_path / "a.zip").read_bytes(),
        "a.txt": tsv.replace("\n", "\r\n").encode("utf-16"),
    }.items():
        assert [product.model_dump() for product in read(content, name).products] == [expected]


@pytest.mark.parametrize("content", [gzip.compress(b"id\n" + b"1\n" * 99, mtime=0)[:-9], b"<html>502</html>"])
def test_a_damaged_download_is_refused_whole(read, content):
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(content, "a.csv.gz")


def test_the_size_limit_holds_for_what_a_file_unpacks_to(read, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read(gzip.compress(b"id\n" + b"1\n" * 1000), "a.csv.gz")


def test_a_file_that_does_not_fit_in_memory_is_refused_in_one_line(read, monkeypatch):
    monkeypatch.setattr(text_files, "MIN_FREE_MEMORY", 10**18)
    with pytest.raises(InputError, match=r"feed\.csv: it does not fit in memory"):
        read("id\n" + "1\n" * 10_000)


def test_quotes_in_a_tsv_are_text_unless_they_enclose_a_cell(read):
    titles = ['"Isla wrap', "Plain", 'Heel 3"', '"Ada" coat', '"Two\n\tlines, ""quoted"""']
    catalogue = read(
        "id\ttitle\tprice\n" + "".join(f"{at}\t{one}\t5\n" for at, one in enumerate(titles)), "a.tsv"
    )
    assert [product.title for product in catalogue.products] == [*titles[:4], 'Two\n\tlines, "quoted"']


@pytest.mark.parametrize(
    ("cell", "price", "currency"),
    [
        ("2 450 Kč", 2450, "CZK"),
        ("2.450 Ft", 2450, "HUF"),
        ("Rp 2.450.000", 2450000, "IDR"),
        ("Rs.2,450/-", 2450, None),
        ("₹1,02,450", 102450, "INR"),
        ("2,450円", 2450, "JPY"),
        ("¥2,450", 2450, None),
        ("2 450,50 ₽", 2450.5, "RUB"),
        ("₺2.450,50", 2450.5, "TRY"),
        ("US $2,450", 2450, "USD"),
        ("A$24.50", 24.5, "AUD"),
        ("C$24.50", 24.5, None),
        ("£24.50 gbp", 24.5, "GBP"),
        ("S/ 24.50", 24.5, "PEN"),
        ("2 450:-", 2450, None),
        ("0.450 KWD", 0.45, "KWD"),
    ],
)
def test_prices_as_each_country_writes_them(cell, price, currency):
    assert parse_price(cell, None) == (price, currency)


def test_the_currency_settles_a_price_unless_it_has_thousandths(read):
    assert read('id,price,currency\n1,"2,450",jpy\n2,2.50,EUR\n').products[0].price == 2450
    with pytest.raises(ValueError, match="can mean"):
        parse_price("2.450 KWD", None)


@pytest.mark.parametrize(
    ("sale", "period", "price"),
    [
        ("30", "", 30),
        ("0", "", 50),
        ("60", "", 50),
        ("30", "2001-01-01T00:00-0800/2999-01-01T00:00Z", 30),
        ("30", "2001-01-01T00:00-0800 / 2001-02-01T00:00-0800", 50),
        ("30", "2998-01-01/2999-01-01", 50),
        ("30", f"2001-01-01/{date.today()}", 30),
    ],
)
def test_the_price_is_what_a_customer_pays_today(read, sale, period, price):
    (product,) = read(f"id,price,sale_price,sale_price_effective_date\n1,50,{sale},{period}\n").products
    assert product.price == price


def test_other_dates_settle_an_ambiguous_one_and_else_it_is_named(read):
    assert read("id,listed\n1,3/4/2021\n2,25/4/2021\n").products[0].listed == "2021-04-03"
    catalogue = read("id,listed\n1,3/4/2021\n")
    assert catalogue.products[0].listed is None
    assert "dates were not understood ('3/4/2021')" in catalogue.notes[0]


def test_only_what_can_be_had_now_is_in_stock():
    assert all(map(parse_stock, ["In Stock", "http://schema.org/InStoreOnly", "limited_availability", "10+"]))
    assert not any(map(parse_stock, ["PreSale", "schema:MadeToOrder", "Back-order", "not stocked", "-1"]))


@pytest.mark.parametrize(
    ("label", "options"),
    [
        ("543646", ["headband"]),
        ("7132.0", ["jumpsuit"]),
        ("Apparel & Accessories > Clothing > Activewear > Bicycle Activewear > Bicycle Tights", ["pants"]),
        ("apparel & accessories > jewelry > watch accessories > watch bands", ["watch strap"]),
        ("Apparel & Accessories > Clothing > Clothing Tops > T-Shirts", ["top"]),
        ("Animals & Pet Supplies > Pet Supplies > Dog Coats", ["dog coats"]),
        ("Sunglasses Cases", ["sunglasses cases"]),
        ("Watches > Straps", ["watch straps"]),
        ("Coat & Hat Racks", ["coat & hat racks"]),
        ("Belts & Belt Buckles", ["belt"]),
        ("Bags & Accessories", ["bag"]),
        ("Women > Dresses > Maxi", ["dress"]),
    ],
)
def test_category_labels(label, options):
    assert CategoryReader(load_profile("google")).options(label) == options


def test_a_title_that_names_a_thing_is_not_taken_for_a_garment(read):
    (product,) = read("id,title,category\n1,Leather watch strap,Accessories\n").products
    assert (product.category, product.category_options) == ("watch strap", [])


def test_a_title_gives_the_colour_only_where_the_shop_gives_none(read):
    catalogue = read("id,title,brand,color\n1,Navy dress,,\n2,Navy dress,,Red\n3,Red Fox boots,Red Fox,\n")
    colors = [(product.color_names, product.color_from_title) for product in catalogue.products]
    assert colors == [(["blue"], True), (["red"], False), ([], False)]
    retitled = read("id,title\n2,Green dress\n")
    assert retitled.over(catalogue.products[1], *retitled.products).color_names == ["red"]


def test_the_audience_comes_from_gender_and_age_or_else_from_the_category(read):
    rows = "1,Girls,Tops\n2,M,Women > Tops\n3,,Ladies' tops\n4,Men|Women,Tops\n5,,Boy shorts\n"
    products = read("id,gender,category\n" + rows).products
    assert [product.audience for product in products] == ["children", "men", "women", "unisex", None]
    prices = read("id,price\n3,5\n")
    assert prices.over(products[2], *prices.products).audience == "women"


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("id,Bezeichnung,price\n1,Hut,5\n", "found no titles or categories"),
        (
            "id,title,Gruppe\n1,Ada,Hosen\n",
            "found no categories. If a column holds them (these play no role: gruppe)",
        ),
        (
            "id,title,image_link,product_type\n1,Ada,,Hosen\n",
            "their labels ('Hosen'); map them under [categories]",
        ),
        ("id,title,color\n1,Hat,Nebel\n", "colours were not understood ('Nebel'); map them under [colors]"),
    ],
)
def test_what_stays_blank_is_named_with_its_remedy(read, content, note):
    (said,) = read(content).notes
    assert note in said
    assert "--profile" in said


def test_a_price_list_needs_no_note(read):
    assert read("sku,price,sale_price,stock\n1,5,4,0\n").notes == []


def test_a_photo_is_found_as_windows_would_find_it(read, tmp_path):
    (tmp_path / "Shots").mkdir()
    (tmp_path / "Shots" / "A.JPG").touch()
    (photo,) = read("id,image\n1,shots\\a.jpg\n").products[0].images
    assert (tmp_path / "Shots" / "A.JPG").samefile(photo)
