"""The vector indexes on Neo4j 2026. CONTRIBUTING.md says how to test on it."""

import pytest

from fgkg.graph.migrations import migrate, migrations

INDEXES = "SHOW VECTOR INDEXES YIELD name, properties, state WHERE name STARTS WITH 'fgkg_'"


def test_the_indexes_filter_where_the_server_can(client):
    (server,) = client.database.read(
        "CALL dbms.components() YIELD name, versions WHERE name = 'Neo4j Kernel' RETURN versions"
    )
    is_recent = int(server["versions"][0].split(".")[0]) >= 2026
    assert client.database.filters_in_index == is_recent
    assert ["collection" in one["properties"] for one in client.database.read(INDEXES)] == [is_recent] * 3


def test_an_upgraded_server_gets_filters_even_after_an_interrupted_try(client):
    database = client.database
    if not database.filters_in_index:
        pytest.skip("the server is older than Neo4j 2026")
    before = database.read(INDEXES)
    drops = [f"DROP INDEX fgkg_{kind}_embedding" for kind in ("product", "image")]
    with database.session() as session:
        for statement in (*drops, migrations()[1].split(";\n")[-2]):
            session.run(statement).consume()
    assert database.read(INDEXES) != before
    migrate(database)
    assert database.read(INDEXES) == before
