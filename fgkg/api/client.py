"""The object that `fgkg.connect()` returns."""

from fgkg.api.admin import AdminVerbs
from fgkg.api.base import Base
from fgkg.api.browsing import BrowsingVerbs
from fgkg.api.coparsing import CoparsingVerbs
from fgkg.api.edit import EditVerbs
from fgkg.api.export import ExportVerbs
from fgkg.api.graph import GraphVerbs
from fgkg.api.ingest import IngestVerbs
from fgkg.api.landmarks import LandmarkVerbs
from fgkg.api.outfits import OutfitVerbs
from fgkg.api.search import SearchVerbs
from fgkg.api.uploads import UploadVerbs
from fgkg.api.vision_models import VisionModelVerbs


class Client(
    OutfitVerbs,
    SearchVerbs,
    VisionModelVerbs,
    CoparsingVerbs,
    LandmarkVerbs,
    IngestVerbs,
    UploadVerbs,
    BrowsingVerbs,
    EditVerbs,
    ExportVerbs,
    GraphVerbs,
    AdminVerbs,
    Base,
):
    """Every verb of the command line, as a method that returns typed records."""
