from builders import garment

from fgkg.domain.catalogue import Product
from fgkg.domain.scene import Edits
from fgkg.ingest.product_facts import ProductPhoto, product_facts

MODEL = ProductPhoto(
    id="photo",
    worn=True,
    garments=[
        garment("coat", "coat", (0, 0, 200, 300), "black", "plain"),
        garment("top", "top", (40, 30, 160, 200), "white", "stripe"),
        garment("left", "shoe", (40, 380, 80, 400)),
        garment("right", "shoe", (120, 380, 160, 400)),
    ],
)


def facts(photo=MODEL, edits=None, **fields):
    return product_facts(Product(id="p", **fields), edits or Edits(), [photo])


def test_the_garment_on_sale_is_not_the_models_other_clothes():
    assert facts(category="top").garments == ["top"]
    assert facts(category="shirt").garments == ["top"]
    assert facts(category="shoe").garments == ["left", "right"]
    assert facts(category="hat").garments == []


def test_a_lone_garment_is_the_product_whatever_it_was_taken_for():
    alone = facts(ProductPhoto(id="photo", garments=MODEL.garments[:1]), category="dress")
    assert (alone.garments, alone.category, alone.worn_garment) == (["coat"], "dress", None)


def test_the_photo_decides_what_the_shop_leaves_open():
    assert (facts().category, facts().category_source) == ("coat", "predicted")
    assert facts(category="jacket", category_options=["jacket", "coat"]).category == "coat"


def test_edits_outrank_the_shop_and_the_shop_outranks_the_photo():
    def said(found):
        return [(fact.name, fact.source) for fact in (*found.colors, *found.attributes)]

    stated = {"category": "top", "color_names": ["blue"], "attributes": ["dot"]}
    edits = Edits(color="red", attributes={"check": True})
    assert said(facts(category="top")) == [("white", "predicted"), ("stripe", "predicted")]
    assert said(facts(**stated)) == [("blue", "catalogue"), ("dot", "catalogue")]
    assert said(facts(edits=edits, **stated)) == [("red", "edited"), ("check", "edited")]
    assert facts(edits=Edits(attributes={"stripe": False}), category="top").attributes == []
