"""Filters and named queries mean what they say: groups, styles, shades, and users' own words."""

import pytest
from builders import garment, scene

from fgkg import InputError
from fgkg.domain.ontology import ATTRIBUTES
from fgkg.domain.scene import Relation
from fgkg.ingest.writes.scenes import write_scenes

FEED = """id,title,category,color
coat,Wool coat,Coats,Navy
blazer,Ada,Blazers,Mid blue
boots,Chelsea boots,Shoes,Black
ankle,Bo,Ankle boots,Dark red
trainers,Cy,Trainers,Red
dress,Di,Dresses,Sky blue
kimono,Eve,Kimono,Olive green
"""
BOX = (0, 0, 100, 100)


@pytest.fixture(scope="module")
def client(new_client, tmp_path_factory):
    client, feed = new_client(), tmp_path_factory.mktemp("shop") / "feed.csv"
    feed.write_text(FEED)
    client.ingest(feed)
    garments = [
        garment("g-coat", "coat", BOX, "blue", parts=["pocket"], score=0.6),
        garment("g-blazer", "jacket", BOX, "blue", "blazer", ["pocket"], score=0.9),
        garment("g-dress", "dress", BOX, "red"),
        garment("g-boot", "shoe", BOX, "black", "boot"),
        garment("g-pump", "shoe", BOX, "black", "pump"),
    ]
    garments[0].colors[0].shade = "navy"
    over = [Relation(subject=name, predicate="over", object="g-dress") for name in ("g-coat", "g-blazer")]
    write_scenes(client.database, client.collection, [scene("a", garments, relations=over)])
    return client


def products(client, **filters):
    found = sorted(card.id for card in client.browse("product", **filters).cards)
    assert found == sorted(hit.id for hit in client.search(k=50, **filters) if hit.kind == "product")
    return " ".join(found)


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({"category": "outerwear"}, "blazer coat"),
        ({"category": "clothing"}, "blazer coat dress"),
        ({"category": "Footwear"}, "ankle boots trainers"),
        ({"category": "boots"}, "ankle boots"),
        ({"category": "ankle boots"}, "ankle"),
        ({"category": ["sneakers", "dresses"]}, "dress trainers"),
        ({"category": ["boots", "shoes"]}, "ankle boots trainers"),
        ({"color": "blue"}, "blazer coat dress"),
        ({"color": "navy"}, "coat"),
        ({"color": ["maroon", "light blue"]}, "ankle dress"),
        ({"color": "khaki"}, "kimono"),
    ],
)
def test_a_filter_neither_widens_nor_narrows(client, filters, ids):
    assert products(client, **filters) == ids


@pytest.mark.parametrize(
    ("name", "parameters", "ids"),
    [
        ("garments", {"category": "outerwear"}, ["g-blazer", "g-coat"]),
        ("garments", {"category": "outerwear", "limit": 1}, ["g-blazer"]),
        ("garments", {"category": "outerwear", "color": "navy"}, ["g-coat"]),
        ("garments", {"category": "boots"}, ["g-boot"]),
        ("uncertain", {"category": "outerwear"}, ["g-coat", "g-blazer"]),
        ("with-part", {"category": "blazers"}, ["g-blazer"]),
        ("layered", {"outer": "blazer"}, ["g-blazer"]),
    ],
)
def test_named_queries_read_words_as_filters_do(client, name, parameters, ids):
    assert [row.get("garment") or row["outer"] for row in client.query(name, parameters)] == ids


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"category": "onesie"}, "from any other jumpsuit"),
        ({"category": "jaket"}, "the nearest are jacket"),
        ({"color": "emerald"}, "the nearest are green, olive"),
    ],
)
def test_a_word_that_cannot_be_honoured_is_an_error(client, parameters, message):
    for ask in (lambda: client.search(**parameters), lambda: client.query("garments", parameters)):
        with pytest.raises(InputError, match=message):
            ask()


def test_a_query_of_whole_categories_refuses_a_style(client):
    with pytest.raises(InputError, match="try shoe"):
        client.query("worn-with", category="boots")


def test_cypher_can_reason_over_the_ontology(client):
    kinds = {row["category"]: row for row in client.query("kinds")}
    assert kinds["coat"]["groups"] == ["clothing", "outerwear"]
    assert "trousers" in kinds["pants"]["synonyms"]
    assert "kitten heel" in kinds["shoe"]["attributes"] and "kitten heel" not in kinds["coat"]["attributes"]
    labels = "MATCH (a:Fgkg:Attribute {name: 'wrist-length'}) RETURN a.label AS label"
    assert client.query(labels, all_collections=True) == [{"label": "Long sleeves"}]


def test_a_users_own_terms_join_it(client):
    own = "MATCH (k:Category {name: 'kimono'}), (o:Category {name: 'outerwear'})"
    client.query(
        f"{own} CREATE (k)-[:KIND_OF]->(o) SET k.synonyms = ['Haori']", write=True, all_collections=True
    )
    try:
        assert products(client, category="outerwear") == "blazer coat kimono"
        assert products(client, category="haori") == "kimono"
    finally:
        client.query(f"{own} MATCH (k)-[e:KIND_OF]->(o) DELETE e", write=True, all_collections=True)


def test_a_corrected_shade_holds(client):
    for id, kind in (("blazer", "product"), ("g-blazer", "garment")):
        client.edit(id, color="dark blue")
        client.reindex()
        assert id in [card.id for card in client.browse(kind, color="navy").cards]
        client.edit(id, undo=True)
        assert id not in [card.id for card in client.browse(kind, color="navy").cards]


def test_no_label_is_jargon():
    assert [
        term.label for term in ATTRIBUTES.values() if not term.label[0].isupper() or "(" in term.label
    ] == []
