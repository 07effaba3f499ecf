"""Brings a graph up to the schema in cypher/migrations/. Every statement there is safe to run twice."""

from functools import partial

from fgkg.domain.errors import DatabaseError
from fgkg.domain.files import CYPHER_FOLDER
from fgkg.graph.database import Database, Transaction, rows
from fgkg.graph.identity import term_uid
from fgkg.graph.scripts import run_script
from fgkg.graph.vector_indexes import drop_indexes
from fgkg.graph.vocabulary import write_ontology

SCHEMA_UID = term_uid("Schema", "version")
_SET_VERSION = "MERGE (s:Fgkg {uid: $uid}) SET s:Schema, s.version = $version"


def migrations() -> dict[int, str]:
    scripts = CYPHER_FOLDER.joinpath("migrations").iterdir()
    return dict(sorted((int(script.name.split("_")[0]), script.read_text("utf-8")) for script in scripts))


def checked_version(database: Database) -> int:
    """The graph's schema version, 0 before the first migration. One from a newer fgkg is refused."""
    found = database.read("MATCH (s:Fgkg {uid: $uid}) RETURN s.version AS version", uid=SCHEMA_UID)
    version, known = int(found[0]["version"]) if found else 0, max(migrations())
    if version > known:
        raise DatabaseError(
            f"this graph has schema version {version}, but this fgkg knows only {known}; upgrade fgkg"
        )
    return version


def migrate(database: Database) -> None:
    scripts, current = migrations(), checked_version(database)
    for version in [version for version in scripts if version > current]:
        run_script(database, scripts[version])
        database.write(write_ontology)
        if version == 1:
            # A new graph gets a vector index when it needs one. An older graph's may be in use, and stay.
            drop_indexes(database)
        if version == 2 and current:
            from fgkg.graph.migration_002 import convert

            convert(database)
        database.write(partial(_set_version, version=version))


def _set_version(tx: Transaction, version: int) -> None:
    rows(tx, _SET_VERSION, uid=SCHEMA_UID, version=version)
