"""Search and Cypher."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, UploadFile
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from fgkg.browse.cards import Card
from fgkg.graph.named_queries import NamedQuery
from fgkg.readers.photos import decode_photo
from fgkg.search.hits import SearchResult
from fgkg.search.query_graph import QueryGraph
from fgkg.web import inputs
from fgkg.web.inputs import MAX_UPLOAD_BYTES, READS_PHOTOS, Body, InCollection, found

router = APIRouter()


class Best(inputs.ItemFilters):
    k: int = Field(24, ge=1, le=500)


class SearchOptions(Best):
    offset: int = Field(0, ge=0, le=5000)
    """How many hits to skip, for later pages."""


class Search(Body, SearchOptions):
    """Takes one of `text`, `graph` and `like`, or filters alone."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "black coat over a floral dress"}]})

    text: str | None = None
    graph: QueryGraph | None = None
    like: str | None = Field(None, pattern=inputs.IMAGE_ID)
    """The id of a stored photo."""


class PhotoSearch(SearchOptions):
    photo: UploadFile


class Similar(SearchOptions):
    id: inputs.Id
    """A product's id or SKU."""
    colorways: bool = False
    """Let in the product's other colours."""


class Shop(Body, Best):
    like: str = Field(pattern=inputs.IMAGE_ID)
    """The id of a stored photo."""


class PhotoShop(Best):
    photo: UploadFile


class Cypher(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"cypher": "categories"}]})

    cypher: str = Field(min_length=1, max_length=100_000)
    """Or the name of a named query. `$collection` is given."""
    parameters: dict[str, JsonValue] = Field({})
    max_rows: int = Field(200, ge=1, le=10_000)
    timeout: float = Field(15, gt=0, le=60)
    all_collections: bool = False
    """Allow Cypher that does not use `$collection`, and so reads every collection."""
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


@router.get("/similar", tags=["search"])
def similar(client: InCollection, request: Annotated[Similar, Query()]) -> SearchResult:
    """The products most like one product."""
    return client.similar(**request.model_dump())


@router.post("/shop", tags=["search"])
def shop(client: InCollection, request: Shop) -> list[SearchResult]:
    """For each garment in a stored photo, the products most like it."""
    scene = found(client.scene(request.like, embeddings=True))
    return client.shop(scene, **request.model_dump(exclude={"like"}))


@router.post("/shop/photo", tags=["search"], dependencies=[READS_PHOTOS], max_body_size=MAX_UPLOAD_BYTES)
def shop_photo(client: InCollection, request: Annotated[PhotoShop, inputs.MULTIPART]) -> list[SearchResult]:
    """For each garment in the form's photo, the products most like it. The photo is not kept."""
    photo = decode_photo(request.photo.file.read(), inputs.name_of(request.photo))
    return client.shop(photo, **request.model_dump(exclude={"photo"}))


@router.get("/queries", tags=["cypher"])
def named_queries(client: InCollection) -> list[NamedQuery]:
    """The queries that can be run by name."""
    return client.named_queries()


@router.post("/query", tags=["cypher"])
def query(client: InCollection, query: Cypher) -> Rows:
    """Runs read-only Cypher, or a named query."""
    options = query.model_dump(include={"timeout", "all_collections"})
    result = client.query(query.cypher, query.parameters, max_rows=query.max_rows + 1, **options)
    rows = result[: query.max_rows]
    cards = client.cards_for(rows) if query.cards else []
    return Rows(columns=result.columns, rows=rows, truncated=len(result) > len(rows), cards=cards)
