"""Imports the Neo4j driver more quickly, for a process that is fgkg's alone."""

import importlib
import sys

_OPTIONAL = ("pandas", "pyarrow")


def import_driver_without_dataframes() -> None:
    """The driver imports pandas wherever that is installed, which takes longer than most commands do."""
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        importlib.import_module("neo4j")
    finally:
        for name in hidden:
            del sys.modules[name]
