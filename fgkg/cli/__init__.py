"""The command line. Each module adds one feature's commands to the groups in `groups.py`.

They import nothing heavier than click and the client at the top, so that `fgkg --help` stays quick.
"""

from fgkg.cli import audit, coparsing, export, ingest, outfits, query, search, servers, show, vision  # noqa: F401
from fgkg.cli.groups import main

__all__ = ["main"]
