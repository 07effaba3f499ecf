"""What a search returns."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, overload

from pydantic import BaseModel

from fgkg.domain.scene import Box
from fgkg.search.query_graph import Predicate, QueryGraph

if TYPE_CHECKING:
    from PIL import Image


class Match(BaseModel):
    """Which box matched one object of the query, and how well."""

    object: str
    """Its id in the query."""
    wanted: str
    """The object in words: "black jacket"."""
    id: str | None = None
    """The garment's or part's; None if nothing matched, or if only the catalogue says so."""
    category: str | None = None
    """What is stored, which differs from the query's where a runner-up class matched."""
    box: Box | None = None
    score: float = 0.0


class RelationMatch(BaseModel):
    subject: str
    predicate: Predicate
    object: str
    score: float


class Hit(BaseModel):
    """A photo, or a product with its main photo."""

    score: float
    """From 0 to 1; comparable within one search."""
    path: str | None
    kind: Literal["photo", "product"]
    id: str
    image: str | None = None
    """The photo's id, with its width and height."""
    width: int | None = None
    height: int | None = None
    title: str | None = None
    category: str | None = None
    price: float | None = None
    in_stock: bool | None = None
    matched: str = ""
    """`matches` and `similarities` in one line."""
    matches: list[Match] = []
    relations: list[RelationMatch] = []
    similarities: dict[str, float] = {}
    """Cosines: of the embeddings where they were used, and of each matrix in a search by photo."""

    def draw(self) -> "Image.Image":
        """The photo with the boxes that matched."""
        from fgkg.search.contact_sheet import draw_sheet

        return draw_sheet([self], "")

    def _repr_png_(self) -> bytes:
        return _png(self.draw())


@dataclass
class SearchResult(Sequence[Hit]):
    """The hits, best first, and how the query was understood."""

    hits: list[Hit]
    understood: str
    """In one line."""
    graph: QueryGraph
    other_words: list[str]
    """Of a sentence: those outside the ontology."""

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | list[Hit]:
        return self.hits[index]

    def __len__(self) -> int:
        return len(self.hits)

    def draw(self) -> "Image.Image":
        """A contact sheet with the boxes that matched."""
        from fgkg.search.contact_sheet import draw_sheet

        return draw_sheet(self.hits, self.understood)

    def _repr_png_(self) -> bytes:
        return _png(self.draw())


def _png(picture: "Image.Image") -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
