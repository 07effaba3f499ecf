"""Search and Cypher."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, UploadFile
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from fgkg.browse.cards import Card
from fgkg.graph.named_queries import NamedQuery
from fgkg.readers.photos import decode_photo
from fgkg.search.hits import Hit, SearchResult
from fgkg.search.query_graph import QueryGraph
from fgkg.web.inputs import (
    IMAGE_ID,
    MAX_UPLOAD_BYTES,
    READS_PHOTOS,
    Body,
    InCollection,
    Price,
    Words,
    name_of,
)
from fgkg.web.photos import found

router = APIRouter()


class Limits(BaseModel):
    k: int = Field(24, ge=1, le=500)
    category: Words = []
    color: Words = []
    attribute: Words = []
    min_price: Price | None = None
    max_price: Price | None = None
    in_stock: bool | None = None


class Search(Body, Limits):
    """Takes one of `text`, `graph` and `like`, or filters alone."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "black coat over a floral dress"}]})

    text: str | None = None
    graph: QueryGraph | None = None
    like: str | None = Field(None, pattern=IMAGE_ID)
    """The id of a stored photo."""


class PhotoSearch(Limits):
    photo: UploadFile


class Results(BaseModel):
    understood: str
    graph: QueryGraph
    other_words: list[str]
    hits: list[Hit]


class Query(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"cypher": "categories"}]})

    cypher: str = Field(min_length=1, max_length=100_000)
    """Or the name of a named query. `$collection` is given."""
    parameters: dict[str, JsonValue] = Field({})
    max_rows: int = Field(200, ge=1, le=10_000)
    timeout: float = Field(15, gt=0, le=60)
    cards: bool = False
    """Also find the photo, garment or product that each row names."""


class Rows(BaseModel):
    columns: list[str]
    rows: list[dict[str, Any]]
    truncated: bool
    cards: list[Card | None]


@router.post("/search", tags=["search"])
def search(client: InCollection, search: Search) -> Results:
    """The best photos and products for a sentence, a query graph or a stored photo."""
    image = found(client.scene(search.like, embeddings=True)) if search.like else None
    limits = search.model_dump(include=set(Limits.model_fields))
    return _found(client.search(search.text, graph=search.graph, image=image, **limits))


@router.post("/search/photo", tags=["search"], dependencies=[READS_PHOTOS], max_body_size=MAX_UPLOAD_BYTES)
def search_by_photo(
    client: InCollection, search: Annotated[PhotoSearch, Form(media_type="multipart/form-data")]
) -> Results:
    """Similar looks; with a category, the items most like that one in the photo. The photo is not kept."""
    photo = decode_photo(search.photo.file.read(), name_of(search.photo))
    return _found(client.search(image=photo, **search.model_dump(exclude={"photo"})))


@router.get("/queries", tags=["cypher"])
def named_queries(client: InCollection) -> list[NamedQuery]:
    """The queries that can be run by name."""
    return client.named_queries()


@router.post("/query", tags=["cypher"])
def query(client: InCollection, query: Query) -> Rows:
    """Runs read-only Cypher. It can read every collection."""
    result = client.query(query.cypher, query.parameters, timeout=query.timeout, max_rows=query.max_rows + 1)
    rows = result[: query.max_rows]
    cards = client.cards_for(rows) if query.cards else []
    return Rows(columns=result.columns, rows=rows, truncated=len(result) > len(rows), cards=cards)


def _found(result: SearchResult) -> Results:
    return Results.model_validate(result, from_attributes=True)
