"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, overload

from PIL import Image
from pydantic import BaseModel, Field, computed_field

from fgkg.domain.item import Item
from fgkg.domain.scene import Box
from fgkg.pictures.photos import encoded
from fgkg.pictures.sheet import Section, Tile, draw_sheet
from fgkg.search.query_graph import Predicate, QueryGraph

_TILE_SIZE = (300, 400)
_MAX_COLUMNS = 5


class Match(BaseModel):
    """Which box matched one object of the query, and how well."""

    object: str
    """The object's id in the query."""
    wanted: str
    """The object in words: "black jacket"."""
    id: str | None = None
    """The id of the garment or part; None if nothing matched, or if only the catalogue says so."""
    category: str | None = None
    """The stored category, which differs from the query's where a runner-up class matched."""
    box: Box | None = None
    score: float = 0.0


class RelationMatch(BaseModel):
    subject: str
    predicate: Predicate
    object: str
    score: float


class Hit(Item):
    """A photo, or a product with its main photo."""

    kind: Literal["photo", "product"]
    score: float
    """From 0 to 1; comparable within one search."""
    width: int | None = None
    height: int | None = None
    matched: str = ""
    """`matches` and `similarities` in one line."""
    matches: list[Match] = Field(default_factory=list)
    relations: list[RelationMatch] = Field(default_factory=list)
    similarities: dict[str, float] = Field(default_factory=dict)
    """Cosines: of the embeddings where they were used, and of each matrix in a search by photo."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def image(self) -> str | None:
        """The same as `image_id`."""
        return self.image_id

    def draw(self) -> Image.Image:
        """The photo with the boxes that matched."""
        return _contact_sheet([("", [_tile(self)])])

    def _repr_png_(self) -> bytes:
        return encoded(self.draw())


@dataclass
class SearchResult(Sequence[Hit]):
    """The hits, best first, and how the query was understood."""

    hits: list[Hit]
    understood: str
    graph: QueryGraph
    other_words: list[str]
    """The words of a sentence that are outside the ontology."""
    garment: Item | None = None
    """The garment of the query's photo that the hits are like, if the search was for one."""

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | list[Hit]:
        return self.hits[index]

    def __len__(self) -> int:
        return len(self.hits)

    def draw(self) -> Image.Image:
        """A contact sheet with the boxes that matched."""
        return draw_results([self])

    def _repr_png_(self) -> bytes:
        return encoded(self.draw())


def draw_results(results: Sequence[SearchResult]) -> Image.Image:
    """One contact sheet with a section for each result."""
    return _contact_sheet([(result.understood, [_tile(hit) for hit in result]) for result in results])


def _tile(hit: Hit) -> Tile:
    boxes = [(f"{match.wanted} {match.score:.2f}", match.box) for match in hit.matches if match.box]
    return Tile(hit, (f"{hit.score:.2f} | {hit.name}", hit.matched), boxes)


def _contact_sheet(sections: Sequence[Section]) -> Image.Image:
    columns = max([1, *(min(len(tiles), _MAX_COLUMNS) for _, tiles in sections)])
    return draw_sheet(sections, _TILE_SIZE, columns)
