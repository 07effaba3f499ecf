"""Fashion photos and shop catalogues as a Neo4j graph."""

from fgkg.client import Client, connect
from fgkg.domain.errors import DatabaseError, FgkgError, InputError, ModelError

__all__ = ["Client", "DatabaseError", "FgkgError", "InputError", "ModelError", "connect"]
