"""Seeded properties of the catalogue parsers. FGKG_EXAMPLES=20000 turns them into a fuzzer."""

import csv
import html
import io
import json
import os
from contextlib import suppress
from datetime import date
from decimal import Decimal

import pytest
from babel.numbers import format_currency
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from fgkg import InputError
from fgkg.domain import synonyms
from fgkg.domain.ontology import COLORS, GARMENTS
from fgkg.readers.catalogues.cells import decode_entities, parse_stock, plain_text, split_list, split_photos
from fgkg.readers.catalogues.dates import has_passed, readings_of
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.catalogues.galleries import share_gallery
from fgkg.readers.catalogues.prices import parse_price
from fgkg.readers.catalogues.profiles import built_in_profiles
from fgkg.readers.tables import read_table

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FGKG_EXAMPLES", 40)),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
COUNTRIES = (
    "USD en_US,EUR de_DE,EUR fr_FR,EUR nl_NL,GBP en_GB,CHF de_CH,PLN pl_PL,SEK sv_SE,INR en_IN,JPY ja_JP,"
    "BRL pt_BR,KRW ko_KR,TRY tr_TR,ILS he_IL,UAH uk_UA,CLP es_CL,VND vi_VN,DKK da_DK"
)
AWKWARD_CELLS = [
    "", "1", "0", "-1", "id:1", "a", "b", "Color", "Size", "Red", "Red, Blue", "#f00:Red;Blue", "a.jpg;b.jpg",
    "1,299", "9.50 kr", "1e9", "sku=a,color=Red|sku=1", "color=,size", "Colour:Red:1", "1/2/24", "9999-12-31",
    "0001-01-01T00:00+2300/", "draft", "PERCENT", "Hats > ", "Shoe care & ", "&amp;#0;", "&#xD800;",
    "<p", '="', "[]", '[{"option1": "Red", "price": 5}]', '[{"src": 1}]', "\u00b2", "\x00",
]  # fmt: skip
cells = st.one_of(st.sampled_from(AWKWARD_CELLS), st.text(st.characters(codec="utf-8"), max_size=8))


def as_csv(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


@seeded
@given(
    st.lists(st.lists(st.text('ab é,;|"\n\t', max_size=6), min_size=2, max_size=2), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_is_read_as_it_was_written(tmp_path, rows, separator, encoding, quoting):
    # Only a tab tells a quoted cell from a feed's stray quotes.
    assume(separator != "\t" or not any("\t" in cell for row in rows for cell in row))
    written = [["id", "a", "b"], *([str(number), *row] for number, row in enumerate(rows))]
    (tmp_path / "a.csv").write_bytes(as_csv(written, separator, quoting=quoting).encode(encoding))
    table = read_table(tmp_path / "a.csv", ["id"])
    assert [[row.cells.get(key, "") for key in "ab"] for row in table.rows] == [
        [cell.strip() for cell in row] for row in rows
    ]


@seeded
@given(st.lists(st.text('ab" ', min_size=1, max_size=5).map(lambda text: text + "x"), min_size=1, max_size=6))
def test_no_quote_in_an_unquoted_tsv_loses_a_row(tmp_path, titles):
    lines = [f'{number}\t{title}\t5"\n' for number, title in enumerate(titles)]
    (tmp_path / "a.tsv").write_text("id\ttitle\theel\n" + "".join(lines))
    rows = read_table(tmp_path / "a.tsv", ["id"]).rows
    assert [(row.cells["id"], row.cells["heel"]) for row in rows] == [
        (str(at), '5"') for at in range(len(titles))
    ]


@seeded
@given(
    st.integers(0, 10**9),
    st.sampled_from(COUNTRIES.split(",")),
)
def test_a_price_is_read_as_its_country_formats_it(cents, where):
    code, locale = where.split()
    amount = Decimal(cents) if code in ("JPY", "KRW", "CLP", "VND") else Decimal(cents) / 100
    price, currency = parse_price(format_currency(amount, code, locale=locale), None)
    assert price == float(amount)
    assert currency in (code, None)


@seeded
@given(
    st.dates(date(1990, 1, 1), date(2030, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y-%m-%dT08:00+0100", "%d.%m.%Y", "%m/%d/%y, 1:05 PM", "%d %b %Y"]),
)
def test_a_date_is_read_as_it_was_written(day, spelling):
    assert day in {moment.date() for moment in readings_of(day.strftime(spelling), None)}


@seeded
@given(st.one_of(cells, st.text("0123456789.,:/-+ TZ$e", max_size=24)))
def test_a_cell_gives_a_value_or_a_value_error(cell):
    with suppress(ValueError):
        assert 0 <= parse_price(cell, None)[0] < float("inf")
    with suppress(ValueError):
        assert parse_stock(cell) in (True, False)
    with suppress(ValueError):
        assert has_passed(cell, None, whole_day=True) in (True, False)


@seeded
@given(st.lists(st.text("abé<>'\"&", min_size=1, max_size=6), min_size=1, max_size=4))
def test_escaped_text_lists_and_photos_come_back(words):
    text = " ".join(words)
    assert decode_entities(html.escape(text)) == decode_entities(html.escape(html.escape(text))) == text
    assert (
        decode_entities(plain_text("".join(f"<li><b>{html.escape(one)}</b></li>" for one in words))) == text
    )
    assert split_list(", ".join(f"{one}\\,x" for one in words), ",") == [f"{one},x" for one in words]
    urls = [f"https://shop.example/w_1,h_2/{one}" for one in words]
    assert split_photos(", ".join(urls)) == urls


@seeded
@given(
    st.sampled_from(GARMENTS),
    st.sampled_from(COLORS),
    st.sampled_from(["tie waist", "boot cut", "belt loops", "cap sleeve", "scarf print"]),
    st.sampled_from(["{2} {1} {0}", "{0} Ada {2} {1}", "Ada - {1} {0}, {2}", "{1} {0} with belt"]),
)
def test_the_head_noun_wins_wherever_it_stands(garment, color, detail, order):
    title = order.format(garment, color, detail)
    assert (synonyms.category_in(title), synonyms.colors_in_title(title)) == (garment, [color])


@seeded
@given(
    st.permutations("123456"), st.lists(st.sampled_from(["red", "blue", "grey", ""]), min_size=6, max_size=6)
)
def test_no_photo_goes_to_two_colourways_once_any_is_tied(gallery, owners):
    assume(any(owners))
    own = {
        color: [str(at) for at, owner in enumerate(owners, 1) if owner == color]
        for color in ("red", "blue", "grey")
    }
    shares = share_gallery(dict.fromkeys(gallery, ""), own, "Tee")
    assert all(shares[color][: len(photos)] == photos for color, photos in own.items())
    given_out = [photo for photos in shares.values() for photo in photos]
    assert len(given_out) == len(set(given_out))


@seeded
@given(
    st.dictionaries(
        st.tuples(st.sampled_from(["Red", "Navy", "Sand"]), st.sampled_from("SML")),
        st.tuples(st.integers(1, 99), st.integers(0, 1)),
        min_size=1,
    )
)
def test_every_shop_gives_the_same_colourways(tmp_path, stock):
    variants = [(color, size, color + size, price, count) for (color, size), (price, count) in stock.items()]
    listed = "|".join(f"sku={sku},color={color},size={size}" for color, size, sku, *_ in variants)
    options = {
        "Shopify": "Option{0} Name,Option{0} Value",
        "Wix": "productOptionName{0},productOptionChoices{0}",
        "Woo": "Attribute {0} name,Attribute {0} value(s)",
    }
    both = {shop: f"{names.format(1)},{names.format(2)}" for shop, names in options.items()}
    exports = [
        (f"Handle,Title,{both['Shopify']},Variant SKU,Variant Price,Variant Inventory Qty", "",
         "d,Tee,Color,{},Size,{},{},{},{}"),
        (f"handle,fieldType,name,{both['Wix']},sku,price,inventory", "d,PRODUCT,Tee,Color,,Size,,,,",
         "d,VARIANT,,,{},,{},{},{},{}"),
        (f"Type,Name,Parent,{both['Woo']},SKU,Regular price,In stock?", "variable,Tee,,,,,,d,,",
         "variation,,d,Color,{},Size,{},{},{},{}"),
        ("sku,name,configurable_variations,price,qty", f'd,Tee,"{listed}",,', "{2},x,,{3},{4}"),
        ("item_group_id,title,color,size,id,price,availability", "", "d,Tee,{},{},{},{},{}"),
    ]  # fmt: skip
    expected = {}
    for color in dict.fromkeys(color for color, *_ in variants):
        _, sizes, skus, prices, counts = zip(*(one for one in variants if one[0] == color), strict=True)
        expected[f"d:{color.lower()}"] = ("Tee", color, list(sizes), list(skus), min(prices), any(counts))
    for header, parent, variant in exports:
        (tmp_path / "a.csv").write_text(
            "\n".join([header, parent, *(variant.format(*one) for one in variants), ""])
        )
        products = read_catalogue(tmp_path / "a.csv").products
        found = {
            one.id: (one.title, one.color, one.sizes, one.skus, one.price, one.in_stock) for one in products
        }
        assert found == expected


@pytest.mark.parametrize("name", built_in_profiles())
@seeded
@given(data=st.data())
def test_any_cells_under_a_known_header_give_products_or_problems(tmp_path, name, data):
    profile = built_in_profiles()[name]
    keys = {key for keys in profile.columns.values() for key in keys} | set(profile.stock.never)
    if variants := profile.variants:
        keys |= {key for value in dict(variants).values() if isinstance(value, list) for key in value}
        keys |= {variants.option_name, "variants", "images"}
    keys = sorted(key.replace("#", "1") for key in keys)
    header = [profile.id_keys[0], *data.draw(st.lists(st.sampled_from(keys), max_size=8))]
    rows = data.draw(st.lists(st.lists(cells, min_size=len(header), max_size=len(header)), max_size=4))
    (tmp_path / "a.csv").write_text(as_csv([header, *rows]), encoding="utf-8")
    for product in read_catalogue(tmp_path / "a.csv", name).products:
        assert product.id
        assert json.loads(product.model_dump_json())["id"] == product.id


@seeded
@given(
    st.sampled_from([".csv", ".tsv", ".json", ".jsonl", ".xml", ".xlsx", ".csv.gz", ".bz2", ".zip"]),
    st.lists(
        st.one_of(
            st.binary(max_size=4),
            st.sampled_from(
                [b"id,title\n", b"id\t", b'"', b"\n", b"\xff\xfe", b'{"id":', b"[", b"]", b"}", b"1",
                 b"<item>", b"<id>1</id>", b"</item>", b"\x1f\x8b\x08", b"PK\x05\x06", b"BZh9"]
            ),
        ),
        max_size=10,
    ),
)  # fmt: skip
def test_any_bytes_give_a_catalogue_or_an_input_error(tmp_path, suffix, parts):
    (tmp_path / f"a{suffix}").write_bytes(b"".join(parts))
    try:
        assert all(product.id for product in read_catalogue(tmp_path / f"a{suffix}").products)
    except InputError as error:
        assert str(error).startswith(str(tmp_path))
