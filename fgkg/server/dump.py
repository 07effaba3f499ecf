"""A whole graph as a stream of MessagePack records: nodes, then relationships, then the schema.

The records are read through Cypher, so they hold what the graph holds now. The store's own files would also
hold deleted data, in their freed pages, transaction logs and index segments.
"""

import time
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import IO, Any

import msgpack
import numpy as np

from fgkg.graph.database import Database, Row, Transaction, rows

_BATCH_BYTES = 2**20
_VECTOR_LENGTHS = range(64, 2049)

# Times, durations and points travel as text or maps that Neo4j writes and parses itself: Python's own types
# cannot hold all of their values.
_PROPERTIES = """
[key IN keys(values) | [key, CASE
  WHEN values[key] IS :: BOOLEAN | STRING | INTEGER | FLOAT
    | LIST<BOOLEAN> | LIST<STRING> | LIST<INTEGER> | LIST<FLOAT> THEN values[key]
  ELSE {
    type: valueType(([] + values[key])[0]),
    is_list: values[key] IS :: LIST<ANY>,
    items: [item IN [] + values[key] | CASE
      WHEN NOT item IS :: POINT THEN toString(item)
      WHEN item.crs ENDS WITH '3d' THEN {srid: item.srid, x: item.x, y: item.y, z: item.z}
      ELSE {srid: item.srid, x: item.x, y: item.y}
    END]
  }
END]] AS properties
"""
# The change log stays out, as it may name what was deleted.
_NODES = f"""
MATCH (n) WHERE NOT n:FgkgChange WITH n, properties(n) AS values RETURN id(n), labels(n), {_PROPERTIES}
"""
_RELATIONSHIPS = f"""
MATCH (a)-[r]->(b) WHERE NOT (a:FgkgChange OR b:FgkgChange)
WITH a, r, b, properties(r) AS values RETURN id(a), type(r), id(b), {_PROPERTIES}
"""
_CONSTRAINTS = "SHOW CONSTRAINTS YIELD createStatement"
_INDEXES = "SHOW INDEXES YIELD name, state, createStatement, owningConstraint WHERE owningConstraint IS NULL"

_SET_PROPERTIES = """
SET x = row.plain
WITH x, row
CALL (x, row) {
  UNWIND row.typed AS value
  WITH value, [item IN value.items | CASE value.type
    WHEN 'DATE NOT NULL' THEN date(item)
    WHEN 'LOCAL TIME NOT NULL' THEN localtime(item)
    WHEN 'ZONED TIME NOT NULL' THEN time(item)
    WHEN 'LOCAL DATETIME NOT NULL' THEN localdatetime(item)
    WHEN 'ZONED DATETIME NOT NULL' THEN datetime(item)
    WHEN 'DURATION NOT NULL' THEN duration(item)
    WHEN 'POINT NOT NULL' THEN point(item)
  END] AS items
  SET x[value.key] = CASE WHEN value.is_list THEN items ELSE items[0] END
}
"""
_CREATE_NODES = f"""
UNWIND $rows AS row
CREATE (x:$(row.labels))
{_SET_PROPERTIES}
CALL (x, row) {{
  UNWIND keys(row.vectors) AS key
  CALL db.create.setNodeVectorProperty(x, key, row.vectors[key])
}}
RETURN row.id AS dumped, id(x) AS created
"""
_CREATE_RELATIONSHIPS = f"""
UNWIND $rows AS row
MATCH (a) WHERE id(a) = row.start
MATCH (b) WHERE id(b) = row.end
CREATE (a)-[x:$(row.type)]->(b)
{_SET_PROPERTIES}
"""


def write_dump(database: Database, file: IO[bytes]) -> None:
    """Nothing may write to the database meanwhile, as Neo4j's reads are not snapshots."""
    pack = msgpack.Packer().pack
    with database.session(write=False) as session:
        for id, labels, properties in session.run(_NODES):
            file.write(pack(["node", {"id": id, "labels": labels, **_node_properties(properties)}]))
        for start, kind, end, properties in session.run(_RELATIONSHIPS):
            file.write(
                pack(["relationship", {"start": start, "type": kind, "end": end, **_split(properties)}])
            )
    for row in database.read(_CONSTRAINTS) + database.read(_INDEXES):
        file.write(pack(["schema", {"statement": row["createStatement"]}]))


def load_dump(database: Database, file: IO[bytes]) -> None:
    """Fills a new database, and returns when its indexes are built."""
    for index in database.read(_INDEXES):  # Neo4j's own two are in the dump, unless the user dropped them
        database.write(partial(_run, cypher=f"DROP INDEX `{index['name']}`"))
    new_ids: dict[int, int] = {}
    for kind, batch in _batches(file):
        if kind == "node":
            for row in batch:
                row["vectors"] = {
                    key: np.frombuffer(one, "<f4").tolist() for key, one in row["vectors"].items()
                }
            created = database.write(partial(_run, cypher=_CREATE_NODES, batch=batch))
            new_ids.update((row["dumped"], row["created"]) for row in created)
        elif kind == "relationship":
            for row in batch:
                row["start"], row["end"] = new_ids[row["start"]], new_ids[row["end"]]
            database.write(partial(_run, cypher=_CREATE_RELATIONSHIPS, batch=batch))
        else:
            for row in batch:
                database.write(partial(_run, cypher=row["statement"]))
    # db.awaitIndexes would refuse the whole graph for one index that has failed.
    while any(index["state"] == "POPULATING" for index in database.read(_INDEXES)):
        time.sleep(0.2)


def _run(tx: Transaction, cypher: str, batch: list[Row] | None = None) -> list[Row]:
    return rows(tx, cypher, rows=batch)


def _split(properties: list[list[Any]]) -> Row:
    """The properties that Cypher takes as they are, and those that it must parse."""
    return {
        "plain": {key: value for key, value in properties if not isinstance(value, dict)},
        "typed": [value | {"key": key} for key, value in properties if isinstance(value, dict)],
    }


def _node_properties(properties: list[list[Any]]) -> Row:
    """Also sets the vectors apart, as plain lists would double their size in the dump and in the store."""
    vectors = {key: packed for key, value in properties if (packed := _as_float32(value))}
    return _split([pair for pair in properties if pair[0] not in vectors]) | {"vectors": vectors}


def _as_float32(value: object) -> bytes | None:
    """The bytes of a vector that loses nothing in single precision, and None for any other value."""
    if not (isinstance(value, list) and len(value) in _VECTOR_LENGTHS and isinstance(value[0], float)):
        return None
    doubles = np.array(value)
    with np.errstate(over="ignore"):
        singles = doubles.astype("<f4")
    return singles.tobytes() if np.isfinite(singles).all() and (singles == doubles).all() else None


def _batches(file: IO[bytes]) -> Iterator[tuple[str, list[Row]]]:
    """Runs of records of one kind, each small enough for one transaction."""
    records = msgpack.Unpacker(file, max_buffer_size=0)
    for (kind, _), run in groupby(records, key=lambda record: (record[0], records.tell() // _BATCH_BYTES)):
        yield kind, [row for _, row in run]
