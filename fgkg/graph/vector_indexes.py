"""Neo4j's vector indexes, for users' own Cypher. Each is built when a query first names it.

Search does not read them. Keeping them up halves the speed of writing, and takes a third of the disk.
"""

import logging
import re
from collections.abc import Mapping

from fgkg.domain.files import CYPHER_FOLDER
from fgkg.graph.database import Database
from fgkg.graph.scripts import run_script

NAMES = tuple(f"fgkg_{kind}_embedding" for kind in ("image", "garment", "product"))
_SCHEMA_COMMAND = re.compile(r"\b(CREATE|DROP|SHOW)\s+(VECTOR\s+)?INDEX", re.IGNORECASE)
_INDEXES = """
SHOW VECTOR INDEXES YIELD name, properties, state WHERE name IN $names
RETURN name, size(properties) > 1 AS filters, state = 'ONLINE' AS online
"""


def build_named_indexes(database: Database, cypher: str, parameters: Mapping[str, object]) -> None:
    """Returns when those that the query names are ready. One from before Neo4j 2026 is given its filters."""
    if _SCHEMA_COMMAND.search(cypher):
        return
    texts = [cypher, *(value for value in parameters.values() if isinstance(value, str) and value in NAMES)]
    if not (named := [name for name in NAMES if any(name in text for text in texts)]):
        return
    found = {row["name"]: row for row in database.read(_INDEXES, names=named)}
    for name in named:
        is_outdated = name in found and database.filters_in_index and not found[name]["filters"]
        if is_outdated or name not in found or not found[name]["online"]:
            logging.getLogger(__name__).info("Building the vector index %s, once.", name)
            file = CYPHER_FOLDER / "vector_indexes" / f"{name}{'.2026' * database.filters_in_index}.cypher"
            run_script(database, f"DROP INDEX {name} IF EXISTS;\n" * is_outdated + file.read_text("utf-8"))


def drop_indexes(database: Database) -> None:
    run_script(database, "".join(f"DROP INDEX {name} IF EXISTS;\n" for name in NAMES))
