import pytest

from fgkg.domain import synonyms
from fgkg.domain.errors import InputError
from fgkg.domain.ontology import ATTRIBUTES, CATEGORIES, COLORS


def test_every_name_stands_for_itself():
    assert [synonyms.category_named(name) for name in CATEGORIES] == list(CATEGORIES)
    assert [synonyms.color_named(name) for name in COLORS] == list(COLORS)
    assert [synonyms.attribute_named(name) for name in ATTRIBUTES] == list(ATTRIBUTES)


@pytest.mark.parametrize(
    ("label", "category"),
    [
        ("Trousers", "pants"),
        ("T-SHIRTS", "top"),
        ("tshirt", "top"),
        ("dresses", "dress"),
        ("scarves", "scarf"),
        ("Appliqué", "applique"),
        ("shirt, blouse", "shirt"),
        ("jeans", "pants"),
        ("short", None),
        ("kimono", None),
    ],
)
def test_labels_name_categories(label, category):
    assert synonyms.category_named(label) == category


@pytest.mark.parametrize(
    ("title", "category"),
    [
        ("Shirt dress with belt", "dress"),
        ("Men's dress shirt", "shirt"),
        ("Cap sleeve top", "top"),
        ("High-top sneakers - white", "shoe"),
        ("Boot cut jeans", "pants"),
        ("Wrap dresses", "dress"),
        ("Gift card", None),
        ("Blouse tie neck", "shirt"),
        ("Sneakers high top white", "shoe"),
        ("Jeans boot cut", "pants"),
        ("Hoodie tie dye", "top"),
        ("Bag top handle", "bag"),
        ("Dress print floral", "dress"),
        ("Shirt stand collar", "shirt"),
        ("Black tie", "tie"),
        ("Gown black tie", "dress"),
        ("Cape Cod | Linen shirt", "shirt"),
        ("Coat Ada - detachable belt", "coat"),
        ("Made in Italy wool coat", "coat"),
        ("For Him chinos", "pants"),
        ("Watch cap", "hat"),
        ("Watch with leather strap", "watch"),
        ("Suede brush for boots", None),
        ("Watch strap 20 mm", None),
        ("Cedar shoe trees", None),
        ("Velvet coat hangers, set of 5", None),
    ],
)
def test_a_title_names_the_garment_on_sale(title, category):
    assert synonyms.category_in(title) == category


def test_a_shops_colour_name_gives_its_main_colour():
    names = ["Dark navy/white", "Rose red", "Light Gray", "Multi"]
    assert [synonyms.color_in(name) for name in names] == ["blue", "red", "grey", None]


@pytest.mark.parametrize(
    ("title", "colors"),
    [
        ("Navy dress", ["blue"]),
        ("Black and white scarf", ["black", "white"]),
        ("Ada dress in Sage", ["green"]),
        ("Rose dress", []),
        ("Stone Island navy coat", ["blue"]),
        ("Blazer with red buttons", []),
    ],
)
def test_a_title_states_a_colour_only_where_it_is_no_name(title, colors):
    assert synonyms.colors_in_title(title) == colors


def test_the_category_settles_an_attribute_with_several_meanings():
    assert synonyms.resolve_attribute("wrap", "dress") == "wrap (dress)"
    with pytest.raises(InputError, match=r"wrap \(skirt\), wrap \(coat\), wrap \(dress\)"):
        synonyms.resolve_attribute("wrap")


def test_an_unknown_word_gets_the_nearest_names():
    with pytest.raises(InputError, match="unknown category 'trowsers'; the nearest are pants"):
        synonyms.resolve_category("trowsers")
    assert synonyms.resolve_category("Kimonos", own=["kimono"]) == "kimono"
