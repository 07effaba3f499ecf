"""Neo4j's vector indexes, which users' Cypher builds. CONTRIBUTING.md says how to test on Neo4j 2026."""

import pytest
from search.scenes import direction, garment, scene, store

from fgkg.graph.migrations import migrations
from fgkg.graph.vector_indexes import NAMES, drop_indexes

INDEXES = "SHOW VECTOR INDEXES YIELD name, properties WHERE name STARTS WITH 'fgkg_'"
NEAREST = """CALL db.index.vector.queryNodes($index, 10000, $vector) YIELD node
WHERE node.collection = $collection RETURN node.id AS id LIMIT 1"""


@pytest.fixture
def indexes(client):
    """Gives whether each index that there is can filter. At first there is none."""
    store(
        client,
        *(
            scene(f"p{n}", garment("coat", "red", embedding=direction(n)), embedding=direction(n))
            for n in range(3)
        ),
    )
    drop_indexes(client.database)
    return lambda: {row["name"]: "collection" in row["properties"] for row in client.database.read(INDEXES)}


def test_a_query_builds_the_index_that_it_names_with_filters_where_the_server_can(client, indexes):
    (server,) = client.database.read(
        "CALL dbms.components() YIELD name, versions WHERE name = 'Neo4j Kernel' RETURN versions"
    )
    is_recent = int(server["versions"][0].split(".")[0]) >= 2026
    client.search("red coat")
    assert indexes() == {}
    assert client.query(NEAREST, index="fgkg_image_embedding", vector=list(direction(1))) == [{"id": "p1"}]
    assert indexes() == {"fgkg_image_embedding": is_recent}
    assert len(client.query("similar-garments", garment="p0-0", limit=2)) == 2
    client.query("CALL db.awaitIndex('fgkg_product_embedding')", all_collections=True)
    assert indexes() == dict.fromkeys(NAMES, is_recent)


def test_dropping_an_index_does_not_build_it(client, indexes):
    client.query("CALL db.awaitIndex('fgkg_image_embedding')", all_collections=True)
    for _ in range(2):
        client.query("DROP INDEX fgkg_image_embedding IF EXISTS", write=True, all_collections=True)
        assert indexes() == {}


def test_an_upgraded_server_gives_an_index_its_filters(client, indexes):
    if not client.database.filters_in_index:
        pytest.skip("the server is older than Neo4j 2026")
    with client.database.session() as session:
        session.run(migrations()[1].split(";\n")[-3]).consume()
    assert indexes() == {"fgkg_garment_embedding": False}
    assert len(client.query("similar-garments", garment="p0-0", limit=2)) == 2
    assert indexes() == {"fgkg_garment_embedding": True}
