"""Search and Cypher."""

from typing import Annotated, Any

from fastapi import APIRouter, UploadFile
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from fgkg.browse.cards import Card
from fgkg.graph.named_queries import NamedQuery
from fgkg.readers.photos import decode_photo
from fgkg.search.hits import SearchResult
from fgkg.search.query_graph import QueryGraph
from fgkg.web import inputs
from fgkg.web.inputs import MAX_UPLOAD_BYTES, READS_PHOTOS, Body, InCollection, Words, found

router = APIRouter()


class SearchOptions(inputs.ItemFilters):
    k: int = Field(24, ge=1, le=500)
    color: Words = Field([])
    attribute: Words = Field([])
    in_stock: bool | None = None


class Search(Body, SearchOptions):
    """Takes one of `text`, `graph` and `like`, or filters alone."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "black coat over a floral dress"}]})

    text: str | None = None
    graph: QueryGraph | None = None
    like: str | None = Field(None, pattern=inputs.IMAGE_ID)
    """The id of a stored photo."""


class PhotoSearch(SearchOptions):
    photo: UploadFile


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
def search(client: InCollection, search: Search) -> SearchResult:
    """The best photos and products for a sentence, a query graph or a stored photo."""
    image = found(client.scene(search.like, embeddings=True)) if search.like else None
    options = search.model_dump(include=set(SearchOptions.model_fields))
    return client.search(search.text, graph=search.graph, image=image, **options)


@router.post("/search/photo", tags=["search"], dependencies=[READS_PHOTOS], max_body_size=MAX_UPLOAD_BYTES)
def search_by_photo(client: InCollection, search: Annotated[PhotoSearch, inputs.MULTIPART]) -> SearchResult:
    """Similar looks; with a category, the items most like that one in the photo. The photo is not kept."""
    photo = decode_photo(search.photo.file.read(), inputs.name_of(search.photo))
    return client.search(image=photo, **search.model_dump(exclude={"photo"}))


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
