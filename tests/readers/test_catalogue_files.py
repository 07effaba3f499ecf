import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest

from fgkg import InputError
from fgkg.readers.catalogues.categories import CategoryReader
from fgkg.readers.catalogues.cells import photo_reference, split_photos
from fgkg.readers.catalogues.files import read_catalogue
from fgkg.readers.catalogues.profiles import load_profile

SHOP = Path(__file__).resolve().parents[2] / "examples" / "shop"
PLAIN = [
    ["id", "title", "category", "color", "price", "in_stock", "Care label"],
    ["007", 'The "Ada" coat, wool', "Coats", "Dark navy", "1234.50", "true", "dry\nclean"],
    ["8", "Café kimono", "Kimono", "", "19.90", "false", ""],
]
FEED = [
    {"id": "1", "item_group_id": "G", "title": "Wool jumper", "color": "Red",
     "size": "S", "price": "30.00 EUR",
     "availability": "out of stock", "google_product_category": "212",
     "image_link": "https://shop.example/r.jpg",
     "additional_image_link": "https://shop.example/w_9,h_9/a.jpg,https://shop.example/b.jpg"},
    {"id": "2", "item_group_id": "G", "title": "Wool jumper", "color": "red",
     "size": "M", "price": "25.00 EUR",
     "availability": "in_stock", "image_link": "https://shop.example/r.jpg"},
    {"id": "3", "item_group_id": "G", "title": "Wool jumper", "color": "Blue", "pattern": "Striped"},
    {"id": "4", "title": "Luna", "google_product_category": "Apparel & Accessories > Clothing > Dresses"},
]  # fmt: skip


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def read(folder, text, name="a.csv", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_catalogue(folder / name, **options)


def dumped(catalogue):
    assert catalogue.problems == []
    return [product.model_dump(exclude_defaults=True) for product in catalogue.products]


def test_the_plain_format(tmp_path):
    assert dumped(read(tmp_path, as_csv(PLAIN))) == [
        {"id": "007", "title": 'The "Ada" coat, wool', "category": "coat", "shop_category": "Coats",
         "color": "Dark navy", "color_names": ["blue"], "shade": "navy", "price": 1234.5, "in_stock": True,
         "extras": {"care_label": "dry\nclean"}},
        {"id": "8", "title": "Café kimono", "category": "kimono", "shop_category": "Kimono", "price": 19.9,
         "in_stock": False},
    ]  # fmt: skip


def test_every_way_of_saving_it_gives_the_same_products(tmp_path):
    header, first, second = PLAIN
    resaved = [
        ["Spring range"], [], [name.upper() for name in header], [*first[:4], "1.234,50", "WAHR", first[6]],
        [""] * 7, [*second[:4], "19,9", "FALSCH"], [""] * 7, ["Total", "", "", "", "1.254,40"],
    ]  # fmt: skip
    book = openpyxl.Workbook()
    sheet = book.create_sheet("products")
    for row in (header, [7, *first[1:4], 1234.5, True, first[6]], [8.0, *second[1:4], 19.9, False]):
        sheet.append(row)
    sheet["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    lines = "\n".join(json.dumps(dict(zip(header, row, strict=True))) for row in (first, second))

    expected = dumped(read(tmp_path, as_csv(PLAIN)))
    assert dumped(read(tmp_path, "\ufeff" + as_csv(resaved, delimiter=";"))) == expected
    assert dumped(read(tmp_path, as_csv(PLAIN, delimiter="\t"), "a.tsv")) == expected
    assert dumped(read(tmp_path, as_csv(PLAIN).encode("cp1252"), encoding="cp1252")) == expected
    assert dumped(read(tmp_path, lines, "a.jsonl")) == expected
    assert dumped(read_catalogue(tmp_path / "a.xlsx")) == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",Hat,5\n", "the row has no id"),
        ("x,Hat,cheap\n", "'cheap' is not a price"),
        ("x,Hat,#DIV/0!\n", "'#DIV/0!' is not a price"),
        ("x,Hat,1.2k\n", "'1.2k' is not a price"),
        ("x,Hat,-5\n", "'-5' is not a price"),
        ("x,Hat,1.234\n", "can mean 1234 or 1.234"),
        ("x,Hat, wool,5\n", "4 cells under 3 columns"),
        ('x,"Hat,5\n', "a quote is never closed"),
        ("a,Cap,5\n", "the id 'a' is also at"),
        ("4.00638E+12,Hat,5\n", "a spreadsheet has rounded the id"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_the_rest_load(tmp_path, row, cause):
    catalogue = read(tmp_path, f'id,title,price\na,"Two\nlines",5\n{row}b,"Belt",6\n')
    assert [product.id for product in catalogue.products] == ["a", "b"]
    (problem,) = map(str, catalogue.problems)
    assert problem.startswith(f"{tmp_path / 'a.csv'}:4: ")
    assert cause in problem


def test_other_prices_settle_an_ambiguous_one(tmp_path):
    catalogue = read(tmp_path, "id;price\na;1.234\nb;19,90 €\nc;1 299,00\n")
    assert [product.price for product in catalogue.products] == [1234, 19.9, 1299]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "the file is empty"),
        ("a.csv", b"code,title\n1,Hat\n", "no column 'id' among code, title"),
        ("a.csv", "id,title\n1,Caf\xe9\n".encode("cp1252"), ":2: not UTF-8"),
        ("a.xlsx", b"id,title", "not a readable xlsx"),
        ("a.xml", b"<rss><channel><item><id>1</id></item>", "not a readable XML feed"),
        ("a.xml", b'<!DOCTYPE r [<!ENTITY e "x">]><rss><item><id>&e;</id></item></rss>', "Forbidden"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, name)


def test_shopify_joins_sizes_and_parts_colourways():
    white, navy, bag = read_catalogue(SHOP / "shopify.csv").products
    assert (white.id, white.skus, white.sizes) == ("crew-tee:white", ["0101", "0102"], ["S", "M"])
    assert (white.price, white.in_stock, navy.price, navy.in_stock) == (19, True, 24.5, False)
    assert (navy.id, navy.title, navy.category) == ("crew-tee:navy-stripe", white.title, "top")
    assert [Path(path).stem for path in white.images] == ["white-t-shirt"]
    assert [Path(path).stem for path in navy.images] == ["striped-t-shirt", "t-shirt-and-jeans"]
    assert (bag.id, bag.color, bag.skus, bag.in_stock) == ("handle-bag", None, [], True)
    assert bag.extras == navy.extras == {"vendor": "Example"}


def test_both_shopify_dialects_agree_with_the_colour_in_any_option(tmp_path):
    old = (SHOP / "shopify.csv").read_text()
    newer = (
        "URL handle,Title,Vendor,Type,Option1 name,Option1 value,Option3 name,Option3 value,SKU,"
        "Inventory tracker,Inventory quantity,Price,Product image URL,Image position,Variant image URL\n"
    )
    assert dumped(read(tmp_path, newer + old.split("\n", 1)[1])) == dumped(read(tmp_path, old))


def test_google_feeds_agree_as_tsv_and_as_rss(tmp_path):
    names = list(dict.fromkeys(name for item in FEED for name in item))
    tsv = as_csv([names, *([item.get(name) for name in names] for item in FEED)], delimiter="\t")
    items = (
        "".join(
            f"<g:{name}><![CDATA[{part}]]></g:{name}>"
            for name, value in item.items()
            for part in value.replace(",https", " https").split(" " if "link" in name else "\n")
        )
        for item in FEED
    )
    rss = f'<rss xmlns:g="urn:g"><channel><item>{"</item><item>".join(items)}</item></channel></rss>'
    catalogue = read(tmp_path, tsv, "a.txt")
    red, blue, dress = catalogue.products
    assert dumped(read(tmp_path, rss, "a.xml")) == dumped(catalogue)
    assert (red.id, red.category, red.price, red.currency, red.in_stock) == (
        "G:red",
        "sweater",
        25,
        "EUR",
        True,
    )
    assert [url.removeprefix("https://shop.example/") for url in red.images] == [
        "r.jpg",
        "w_9,h_9/a.jpg",
        "b.jpg",
    ]
    assert (blue.id, blue.attributes, blue.category_from_title) == ("G:blue", ["stripe"], True)
    assert (dress.id, dress.category) == ("4", "dress")


def test_two_prints_in_one_colour_stay_apart(tmp_path):
    text = "id,item_group_id,color,pattern\n1,G,Red,Dots\n2,G,Red,Dots\n3,G,Red,Floral\n"
    assert [product.id for product in read(tmp_path, text).products] == ["G:red:dots", "G:red:floral"]


def test_colourways_are_found_under_other_names(tmp_path):
    google = "id,item_group_id,Colour\n1,G,Red\n2,G,Blue\n"
    shopify = "Handle,Title,Option1 Name,Option1 Value\nG,Ring,Style,Red\nG,,,Blue\n"
    for text in (google, shopify):
        assert [product.id for product in read(tmp_path, text).products] == ["G:red", "G:blue"]


def test_hm_gets_its_zeros_back_and_finds_its_photo(tmp_path):
    photo = tmp_path / "images" / "010" / "0108775015.jpg"
    photo.parent.mkdir(parents=True)
    photo.touch()
    header = "article_id,product_type_name,colour_group_name,perceived_colour_master_name"
    header += ",graphical_appearance_name"
    (product,) = read(tmp_path, f"{header}\n108775015,Blouse,Yellowish Brown,Brown,Solid\n").products
    assert (product.id, product.category, product.color_name) == ("0108775015", "shirt", "brown")
    assert (product.attributes, product.images) == (["plain", "blouse"], [str(photo)])


def test_the_hm_profile_agrees_with_the_label_maps_of_the_figures(shared):
    labels, profile = json.loads((shared / "labels.json").read_text()), load_profile("hm")
    options = CategoryReader(profile).options
    assert {label: options(label)[0] for label in labels["hm_types"]} == labels["hm_types"]
    assert {label: profile.color_names(label)[0] for label in labels["hm_colors"]} == labels["hm_colors"]
    assert {label: profile.attribute(label, None) for label in labels["hm_patterns"]} == labels["hm_patterns"]


def test_mango_gets_an_english_title_and_its_year(tmp_path):
    header = "cod_modelo_color,des_color_specification_esp,des_fabric,des_product_type,des_filename"
    (product,) = read(tmp_path, f"{header}\n1-99,NEGRO,L-PIEL,Leather Jacket,images/2022_1_99.jpg\n").products
    assert (product.title, product.category, product.color_name) == (
        "black leather jacket",
        "jacket",
        "black",
    )
    assert product.extras["year"] == "2022"


def test_a_profile_of_ones_own(tmp_path):
    profile = tmp_path / "mine.toml"
    profile.write_text(
        '[columns]\nid = "Art.-Nr."\ngroup = "Modell"\ncategory = "Gruppe"\ncolor = "Farbe"\n'
        '[categories]\nHosen = "trousers"\n[colors]\nSchwarz = "black"\n'
    )
    text = "Art.-Nr.;Modell;Gruppe;Farbe\n1;M;Hosen;Schwarz\n2;M;Hosen;Schwarz\n"
    (product,) = read(tmp_path, text, profile=profile).products
    assert (product.id, product.category, product.color_name) == ("M:schwarz", "pants", "black")
    profile.write_text('[columns]\ncost = "Preis"\n')
    with pytest.raises(InputError, match=r"mine\.toml: columns\.cost"):
        load_profile(profile)


def test_a_cell_of_photos_is_split_only_between_them():
    names = split_photos("coat, red.jpg|b\\c.png, d.jpg")
    assert [photo_reference(name, "/s") for name in names] == ["/s/coat, red.jpg", "/s/b/c.png", "/s/d.jpg"]
