"""Embeddings cached in a SQLite file."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def cached_vectors(
    cache: str | Path, inputs: Iterable[bytes], compute: Callable[[list[int]], Vectors]
) -> Vectors:
    """One vector per input. `compute` gets the indices of those that the cache lacks."""
    keys = [hashlib.sha256(content).digest() for content in inputs]
    with closing(sqlite3.connect(cache, timeout=60)) as table, table:
        table.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        rows = [table.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone() for key in keys]
        if missing := [index for index, row in enumerate(rows) if row is None]:
            for index, vector in zip(missing, compute(missing), strict=True):
                rows[index] = (vector.tobytes(),)
                table.execute("REPLACE INTO vectors VALUES (?, ?)", [keys[index], *rows[index]])
    return np.stack([np.frombuffer(row[0], np.float32) for row in rows])
