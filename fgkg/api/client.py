"""The object that `fgkg.connect()` returns."""

from fgkg.api.base import Base
from fgkg.api.coparsing import CoparsingVerbs
from fgkg.api.graph import GraphVerbs
from fgkg.api.ingest import IngestVerbs
from fgkg.api.landmarks import LandmarkVerbs
from fgkg.api.search import SearchVerbs


class Client(
    SearchVerbs,
    CoparsingVerbs,
    LandmarkVerbs,
    IngestVerbs,
    GraphVerbs,
    Base,
):
    """Every verb of the command line, as a method that returns typed records."""
