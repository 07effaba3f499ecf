"""Each shop's own export: parents and variants, today's price, stock and photos."""

import json
from pathlib import Path

import pytest

from fgkg.readers.catalogues.files import read_catalogue

WOOCOMMERCE = """\
ID,Type,SKU,Name,Published,Visibility in catalog,Description,Date sale price starts,Date sale price ends,\
In stock?,Sale price,Regular price,Categories,Images,Parent,Brands,\
Attribute 1 name,Attribute 1 value(s),Attribute 2 name,Attribute 2 value(s),\
Attribute 3 name,Attribute 3 value(s)
12,variation,,Moor fleece - Rust,1,visible,,,,backorder,,"60,5",,b.jpg,id:10,,Colour,Rust,Size,,,
10,variable,moor,Moor fleece,1,visible,<p>Warm &amp; light.</p>\\n<p>Zips.</p>,,,1,,,"Outlet, Men > Jackets",\
"a.jpg, a2.jpg, b.jpg",,Fjell,Size,"S, M",Colour,"Pine, Rust",Material,"Wool, Nylon"
11,variation,moor-p,Moor fleece - Pine,1,visible,Pine only,2001-01-01 0:00:00,2001-02-01 23:59:59,1,40,65,,\
a.jpg,moor,,Colour,Pine,Size,S,,
20,variable,pin,Pin beret,'-1,visible,,,,1,,,"Hats\\, caps",,,,Colour,"Red, Blue",,,,
21,variation,pin-any,Pin beret,1,visible,,2001-01-01 0:00:00,,1,9,15,,,pin,,Colour,,,,,
30,"simple, virtual",,Kite scarf,1,hidden,,,,1,,30,Scarves,,,,Colour,"Red, White",,,,
"""
MAGENTO = """\
sku,store_view_code,attribute_set_code,product_type,categories,name,product_online,visibility,price,special_price,\
special_price_from_date,special_price_to_date,created_at,base_image,additional_images,additional_attributes,\
is_in_stock,configurable_variations
R,fr,Top,configurable,,Robe Rive,,,,,,,,,,,,
R,,Top,configurable,"Default Category/Sale/Tops,Default Category/Women/Dresses",Rive dress,1,\
"Catalog, Search",,,,,"3/25/21, 9:05 AM",\
/r/1.jpg,/r/2.jpg,"material=Silk|Linen,care=wash, then iron",1,\
"sku=R-1,size=S,color=Red|sku=R-2,size=M,color=Red|sku=R-3,size=S,color=Blue"
R-1,,Top,simple,,Rive-S-Red,1,Not Visible Individually,80.000000,50.000000,1/2/20,3/4/20,,/r/1.jpg,,\
"color=""Red"",size=""S\""",1,
R-2,,Top,simple,,Rive-M-Red,1,Not Visible Individually,90.000000,70.000000,1/2/20,,,/r/1.jpg,,,0,
R-3,,Top,simple,,Rive-S-Blue,2,Not Visible Individually,80.000000,,,,,no_selection,,,1,
X,,Top,simple,,Stray belt,1,Not Visible Individually,5.000000,,,,,,,,1,
"""
SHOPIFY = """\
Handle,Title,Body (HTML),Vendor,Type,Published,Option1 Name,Option1 Value,Option2 Name,Option2 Value,\
Variant SKU,Variant Inventory Tracker,Variant Inventory Policy,Variant Price,Status
fen,Fen parka,<b>D</b>ry.,Heron,Coats,TRUE,Size,S,Colour,Olive,F1,shopify,deny,200,active
fen,,,,,,,M,,Olive,F2,shopify,deny,210,
fen,,,,,,,S,,Black,F3,shopify,deny,200,
mist,Mist cap,,Heron,Hats,TRUE,Title,Default Title,,,M1,shopify,deny,20,draft
reed,Reed belt,,Heron,Belts,TRUE,Title,Default Title,,,R1,shopify,continue,30,active
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="export.csv", profile=None):
        (tmp_path / name).write_text(text, encoding="utf-8")
        if profile:
            (tmp_path / "own.toml").write_text(profile)
        return read_catalogue(tmp_path / name, profile and tmp_path / "own.toml")

    return read


def table(catalogue, *fields):
    """Each product's fields by its id, with only the names of its photos."""
    assert catalogue.problems == []
    for product in catalogue.products:
        product.images = [Path(photo).name for photo in product.images]
    return {product.id: tuple(getattr(product, name) for name in fields) for product in catalogue.products}


def test_woocommerce_variations_join_their_parent_in_any_order(read):
    catalogue = read(WOOCOMMERCE)
    assert table(catalogue, "category", "color", "price", "in_stock", "skus", "sizes", "images") == {
        "10:rust": ("jacket", "Rust", 60.5, False, ["12"], ["S", "M"], ["b.jpg"]),
        "10:pine": ("jacket", "Pine", 65, True, ["moor-p"], ["S"], ["a.jpg", "a2.jpg"]),
        "20:red": ("hat", "Red", 9, False, ["pin-any"], [], []),
        "20:blue": ("hat", "Blue", 9, False, ["pin-any"], [], []),
        "30": ("scarf", "Red, White", 30, False, [], [], []),
    }
    facts = table(
        catalogue, "title", "description", "brand", "material", "audience", "group", "id_is_derived"
    )
    assert facts["10:pine"] == (
        "Moor fleece",
        "Warm & light. Zips.",
        "Fjell",
        "Wool, Nylon",
        "men",
        "10",
        True,
    )
    assert facts["30"][-2:] == (None, False)


def test_a_variation_without_its_parent_is_reported(read):
    catalogue = read("ID,Type,Regular price,Parent\n1,simple,5,\n2,variation,5,id:9\n")
    assert "export.csv:3: its parent 'id:9' is not in the file" in str(catalogue.problems[0])
    assert ([product.id for product in catalogue.products], catalogue.nameless_problems) == (["1"], True)


def test_magento_reads_the_default_view_of_each_colour(read):
    catalogue = read(MAGENTO, profile='extends = "magento"\nphoto_base = "https://shop.example/media/"')
    assert catalogue.products[0].images[0] == "https://shop.example/media/r/1.jpg"
    assert table(catalogue, "title", "category", "price", "in_stock", "skus", "images", "listed") == {
        "R:red": ("Rive dress", "dress", 70, True, ["R-1", "R-2"], ["1.jpg", "2.jpg"], "2021-03-25"),
        "R:blue": ("Rive dress", "dress", 80, False, ["R-3"], [], "2021-03-25"),
        "X": ("Stray belt", "belt", 5, False, ["X"], [], None),
    }
    red = catalogue.products[0]
    assert (red.material, red.audience, red.extras["option_care"]) == (
        "Silk, Linen",
        "women",
        "wash, then iron",
    )


def test_a_magento_export_without_its_photos_says_so_and_keeps_the_stored_ones(read):
    catalogue = read(MAGENTO)
    assert "photo_base" in catalogue.notes[0]
    red = catalogue.products[0]
    assert catalogue.over(red.model_copy(update={"images": ["/old.jpg"]}), red).images == ["/old.jpg"]


def test_prestashop_applies_its_discounts_and_features(read):
    catalogue = read(
        "Product ID;Active (0/1);Name *;Categories (x,y,z...);Price tax excluded;Price tax included;"
        "Discount amount;Discount percent;Discount to (yyyy-mm-dd);Reference #;Quantity;"
        "Available for order (0 = No, 1 = Yes);Feature(Name:Value:Position)\n"
        "1;1;Ebb;Home,Skirts;50;60;;25;0000-00-00;E;3;1;Colour:Navy:1,Composition:Linen:2\n"
        "2;1;Tor;Boots,Home;50;60;5;;;T;3;0;\n"
        "3;0;Ley;Home,Bags;50;60;5;;2001-01-01;L;3;1;\n"
    )
    assert table(catalogue, "category", "price", "in_stock", "color", "material", "skus") == {
        "1": ("skirt", 45, True, "Navy", "Linen", ["E"]),
        "2": ("shoe", 55, False, None, None, ["T"]),
        "3": ("bag", 60, False, None, None, ["L"]),
    }
    combinations = read(
        "Product ID*;Attribute (Name:Type:Position)*;Value (Value:Position)*;Reference;Quantity\n"
        "1;Size:select:0;S:0;E-S;0\n1;Size:select:0;M:1;E-M;0\n"
    )
    ebb = combinations.over(catalogue.products[0], *combinations.products)
    assert (ebb.id, ebb.title, ebb.price, ebb.in_stock, ebb.skus) == (
        "1",
        "Ebb",
        45,
        False,
        ["E", "E-S", "E-M"],
    )


def test_wix_adds_surcharges_and_lists_choices_that_have_no_rows(read):
    catalogue = read(
        "handleId,fieldType,name,productImageUrl,collection,sku,price,surcharge,visible,discountMode,discountValue,"
        "inventory,productOptionName1,productOptionType1,productOptionDescription1\n"
        'p1,Product,Lull,ab_1~mv2.avif;ab_2,New;Skirts,,50.0,,true,PERCENT,10.0,0,Color,COLOR,"#f00:Red;rgb(0,0,9):Blue"\n'
        "p1,Variant,,,,L1,,-10.0,true,,,2,,,#f00:Red\n"
        'p1,Variant,,,,L2,,10.0,false,,,2,,,"rgb(0,0,9):Blue"\n'
        "p2,Product,Wisp,,Scarves,W,20.0,,true,AMOUNT,5,InStock,Color,DROP_DOWN,Pink;Grey\n"
        "p3,Product,Gone,,Hats,,9.0,,false,PERCENT,0.0,InStock,Size,DROP_DOWN,S;M\n"
        "p3,Variant,,,,G,,,true,,,4,,,S\n"
    )
    assert catalogue.products[0].images[1] == "https://static.wixstatic.com/media/ab_2"
    assert table(catalogue, "category", "color", "price", "in_stock", "skus") == {
        "p1:red": ("skirt", "Red", 36, True, ["L1"]),
        "p1:blue": ("skirt", "Blue", 54, False, ["L2"]),
        "p2:pink": ("scarf", "Pink", 15, True, ["W"]),
        "p2:grey": ("scarf", "Grey", 15, True, ["W"]),
        "p3": ("hat", None, 9, False, ["G"]),
    }


def test_the_newer_wix_export_has_rows_for_its_photos(read):
    catalogue = read(
        "handle,fieldType,name,visible,categorySlugs,media,mediaAltText,price,inventory,sku,"
        "productOptionName1,productOptionChoices1\n"
        "a,PRODUCT,Arc,TRUE,all;tote-bags,,,,,,Color,#000:black;#fff:white\n"
        "a,VARIANT,,TRUE,,,,20,IN_STOCK,A1,Color,black\n"
        "a,VARIANT,,TRUE,,,,25,OUT_OF_STOCK,A2,Color,white\n"
        "a,MEDIA,,,,1.jpg,Arc in white,,,,,\n"
        "b,PRODUCT,Bud earrings,TRUE,,,,9,3,B,,\n"
        "b,MEDIA,,,,2.jpg,,,,,,\n"
    )
    assert table(catalogue, "category", "price", "in_stock", "skus", "images") == {
        "a:black": ("bag", 20, True, ["A1"], []),
        "a:white": ("bag", 25, False, ["A2"], ["1.jpg"]),
        "b": ("jewellery", 9, True, ["B"], ["2.jpg"]),
    }


@pytest.mark.parametrize(
    "inventory",
    [
        "Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,SKU,Location,Available,On hand\n"
        "fen,Fen,Size,S,Colour,Olive,F1,Shop,not stocked,not stocked\n"
        "fen,Fen,Size,S,Colour,Olive,F1,Depot,1,1\n"
        "fen,Fen,Size,S,Colour,Black,F3,Shop,-2,0\nfen,Fen,Size,S,Colour,Black,F3,Depot,2,5\n"
        "mist,Mist,Title,Default Title,,,M1,Depot,9,9\nreed,Reed,Title,Default Title,,,R1,Depot,0,0\n",
        "Handle,Title,Option1 Name,Option1 Value,Option2 Name,Option2 Value,SKU,HS Code,COO,Shop,Depot\n"
        "fen,Fen,Size,S,Colour,Olive,F1,6201,PT,not stocked,1\nfen,,,S,,Black,F3,6201,PT,-2,2\n"
        "mist,Mist,Title,Default Title,,,M1,,,0,9\nreed,Reed,Title,Default Title,,,R1,,,0,0\n",
    ],
)
def test_a_shopify_inventory_sets_the_stock_of_what_is_on_offer_and_nothing_else(read, inventory):
    stored, update = read(SHOPIFY).products, read(inventory)
    assert (update.only_updates, update.notes) == (True, [])
    merged = [update.over(old, new) for old, new in zip(stored, update.products, strict=True)]
    assert [product.in_stock for product in merged] == [True, False, False, True]
    for old, new in zip(stored, merged, strict=True):
        assert new.model_dump(exclude={"in_stock"}) == old.model_dump(exclude={"in_stock"})


@pytest.mark.parametrize(
    "stock",
    [
        [{"available": False}, {"available": True, "featured_image": {"src": "//cdn.example/2.jpg"}}],
        [{"inventory_quantity": 0}, {"inventory_quantity": 0, "inventory_management": None, "image_id": 8}],
    ],
)
def test_shopify_json_from_the_storefront_and_from_the_admin_api(read, stock):
    fen = {
        "id": 1, "handle": "fen", "title": "Fen", "product_type": "Parkas", "vendor": "Heron",
        "body_html": "<p>Dry.</p>", "published_at": "2023-04-05T23:30:00-04:00",
        "options": [{"name": "Colour"}],
        "variants": [
            {"id": 5, "option1": "Olive", "price": "200.00", "sku": "F1"} | stock[0],
            {"id": 6, "option1": "Black", "price": "1200.00", "sku": None} | stock[1],
        ],
        "images": [
            {"id": 7, "src": "https://cdn.example/1.jpg", "variant_ids": [5]},
            {"id": 8, "src": "//cdn.example/2.jpg"},
        ],
    }  # fmt: skip
    hidden = {"handle": "mist", "title": "Mist cap", "published_at": None, "variants": [{"available": True}]}
    catalogue = read(json.dumps({"products": [fen, hidden]}), "products.json")
    assert table(catalogue, "category", "price", "in_stock", "images", "brand", "description", "listed") == {
        "fen:olive": ("coat", 200, False, ["1.jpg"], "Heron", "Dry.", "2023-04-05"),
        "fen:black": ("coat", 1200, True, ["2.jpg"], "Heron", "Dry.", "2023-04-05"),
        "mist": ("hat", None, False, [], None, None, None),
    }
    assert len(read(json.dumps({"product": fen}), "one.json").products) == 2


@pytest.mark.parametrize(
    ("gallery", "green_photo", "green", "red"),
    [
        ("1 2 3", "", "1 2 3", "1 2 3"),
        ("1 2 3", "1", "1 2 3", ""),
        ("1 2 3", "2", "2 3", ""),
        ("1 red-side 2 green_back", "1", "1 green_back", "red-side 2"),
    ],
)
def test_a_colourway_never_takes_the_photo_of_another(read, gallery, green_photo, green, red):
    text = "Handle,Title,Option1 Name,Option1 Value,Image Src,Variant Image\n"
    text += f"t,Tee,Color,Green,,{green_photo}\nt,,,Red,,\n" + "".join(
        f"t,,,,{one},\n" for one in gallery.split()
    )
    catalogue = read(text)
    assert bool(catalogue.notes) == (red in ("", green))
    assert table(catalogue, "images") == {"t:green": (green.split(),), "t:red": (red.split(),)}


def test_a_profile_may_borrow_the_layout_of_a_shop(read):
    profile = (
        'layout = "shopify"\n[columns]\ngroup = "Handle"\ncolor = "variant_color"\nprice = "Variant Price"\n'
        'in_stock = "variant_in_stock"\n[derived]\ncurrency = { template = "eur" }\n'
    )
    assert table(read(SHOPIFY, profile=profile), "category", "price", "currency", "in_stock") == {
        "fen:olive": ("coat", 200, "EUR", None),
        "fen:black": ("coat", 200, "EUR", None),
        "mist": ("hat", 20, "EUR", False),
        "reed": ("belt", 30, "EUR", True),
    }
