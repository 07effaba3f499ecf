"""After a change in Cypher and a reindex, search goes by the graph and not by what is packed beside it."""

import pytest
from search.scenes import BOXES, garment, ids, scene, store

from fgkg.domain.scene import Proposal

COAT = "MATCH (g:Fgkg:Garment {collection: $collection, category: 'coat'})"
PRODUCT = "MATCH (g:Fgkg:Product {collection: $collection, id: 'a'})"


def relink(kind, name, properties=""):
    label = {"HAS_COLOR": "Color", "HAS_ATTRIBUTE": "Attribute"}[kind]
    return f"""MATCH (g)-[old:{kind}]->(), (term:Fgkg {{uid: '{label}//{name}'}})
    CREATE (g)-[new:{kind}]->(term) {properties} DELETE old"""


def change(client, cypher):
    client.database.write(lambda tx: tx.run(cypher, collection=client.collection).consume())
    client.reindex()


def best_score(client, sentence):
    return max((hit.score for hit in client.search(sentence)), default=0.0)


@pytest.mark.parametrize(
    ("cypher", "true", "false"),
    [
        (relink("HAS_COLOR", "green"), "green coat", "black coat"),
        (relink("HAS_COLOR", "blue", "SET new = properties(old)"), "blue coat", "black coat"),
        ("MATCH (g)-[old:HAS_COLOR]->() DELETE old", "coat, not black", "black coat"),
        ("SET g.category = 'jacket'", "jacket", "coat"),
        (relink("HAS_ATTRIBUTE", "stripe"), "striped coat", "floral coat"),
        ("MATCH (g)-[old:HAS_ATTRIBUTE]->() DELETE old", "coat, not floral", "floral coat"),
        ("MATCH (g)-[:HAS_PART]->(p) DETACH DELETE p", "coat without pockets", "coat with pockets"),
        ("MATCH (g)-[:HAS_PART]->(p) SET p.category = 'zipper'", "coat with a zip", "coat with pockets"),
        (
            "MATCH (g)-[old:OVER]->(d) DELETE old CREATE (d)-[:OVER]->(g)",
            "dress over coat",
            "coat over dress",
        ),
    ],
)
def test_a_garment_is_what_the_graph_says(client, cypher, true, false):
    coat = garment("coat", "black", "floral", score=0.6, pocket=True, jacket=0.3)
    coat.color_probabilities = {"black": 0.6, "blue": 0.4}
    coat.attribute_probabilities = {"floral": 0.9, "stripe": 0.1}
    photo = scene("photo", coat, garment("dress", "red"))
    photo.doubts = [Proposal(category="coat", score=0.3, box=BOXES["coat"])]
    store(client, photo)
    assert best_score(client, true) < best_score(client, false)
    change(client, f"{COAT} {cypher}")
    assert best_score(client, true) > 1.1 * best_score(client, false)


@pytest.mark.parametrize(
    ("cypher", "true", "false"),
    [
        (relink("HAS_COLOR", "green"), "a green dress", "a red dress"),
        (relink("HAS_COLOR", "green"), "green floral dress", "red floral dress"),
        (relink("HAS_COLOR", "green", "SET new.source = 'predicted'"), "a green dress", "a red dress"),
        (relink("HAS_ATTRIBUTE", "stripe"), "a striped dress", "a floral dress"),
        ("SET g.category = 'skirt'", "a skirt", "a dress"),
    ],
)
def test_a_title_does_not_outvote_a_products_edges(client, tmp_path, cypher, true, false):
    (tmp_path / "shop.csv").write_text(
        "id,title,category,color,attributes\na,Red floral dress,dress,red,floral\n"
    )
    client.ingest(tmp_path / "shop.csv")
    assert best_score(client, true) < best_score(client, false)
    change(client, f"{PRODUCT} {cypher}")
    assert best_score(client, true) > 1.1 * best_score(client, false)


def test_a_title_does_not_bring_back_what_a_correction_removed(client, tmp_path):
    (tmp_path / "shop.csv").write_text("id,title,category\na,Floral dress,dress\n")
    client.ingest(tmp_path / "shop.csv")
    assert best_score(client, "a floral dress") > 0.9
    client.edit("a", remove="floral")
    assert best_score(client, "a floral dress") < 0.2


def test_a_filter_finds_an_edge_whatever_its_score(client):
    store(client, *(scene(name, garment("coat", "black", "stripe")) for name in "ab"))
    change(
        client,
        f"{COAT} WHERE g.id = 'a-0' MATCH (g)-[e:HAS_ATTRIBUTE]->() SET e.score = 0.01, g.score = 0.95",
    )
    assert ids(client.search("coat", attribute="stripe", k=1)) == ["a"]
