"""Fashion photos and shop catalogues as a Neo4j graph."""

from typing import TYPE_CHECKING, Any

from fgkg.domain.errors import DatabaseError, FgkgError, InputError, ModelError

if TYPE_CHECKING:
    from fgkg.api.client import Client

__all__ = ["DatabaseError", "FgkgError", "InputError", "ModelError", "connect"]


def connect(collection: str = "default", device: str = "auto", **vision: Any) -> "Client":
    """Every verb of the command line, on one collection. The database and the models start on first use.

    `vision` takes the other fields of `VisionOptions`, such as `detector` or `embed_only`.
    """
    from fgkg.api.client import Client
    from fgkg.vision.options import VisionOptions

    return Client(collection, VisionOptions(device=device, **vision))
