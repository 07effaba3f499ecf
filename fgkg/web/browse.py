"""Pages of items, their counts, one product, and the audit."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from fgkg.audit.findings import Finding, Problem
from fgkg.browse.cards import Card, CardKind, Facets, Page, Vocabulary
from fgkg.browse.products import ProductDetails
from fgkg.browse.reads import MAX_CARDS
from fgkg.web.inputs import Body, Id, IdInPath, InCollection, ItemFilters, found

router = APIRouter(tags=["browse"])


class Selection(ItemFilters):
    kind: CardKind = "photo"
    text: str = Field("", max_length=200)
    """Words of the id, a SKU, the title, the category or the path."""


class PageRequest(Selection):
    after: str = Field("", max_length=1000)
    """The last page's `next`."""
    limit: int = Field(60, ge=1, le=MAX_CARDS)


class AuditRequest(ItemFilters):
    problem: list[Problem] = Field([], max_length=3)
    limit: int = Field(500, ge=1, le=10_000)


class Ids(Body):
    ids: list[Id] = Field(max_length=1000)


@router.get("/items")
def browse(client: InCollection, page: Annotated[PageRequest, Query()]) -> Page:
    """A page of photos, garments or products. A pair of shoes is one garment."""
    return client.browse(**page.model_dump())


@router.get("/facets")
def facets(client: InCollection, selection: Annotated[Selection, Query()]) -> Facets:
    """How many items have each category, colour and attribute."""
    return client.facets(**selection.model_dump())


@router.post("/cards")
def cards(client: InCollection, wanted: Ids) -> list[Card | None]:
    """The product, garment or photo of each id, in order; null where there is none."""
    return client.cards_for([{"id": id} for id in wanted.ids])


@router.get("/products/{id:path}")
def product(client: InCollection, id: IdInPath) -> ProductDetails:
    """A product with its photos, its tags and their sources, its corrections and its other columns."""
    return found(client.product(id), "no such product in this collection")


@router.get("/audit")
def audit(client: InCollection, request: Annotated[AuditRequest, Query()]) -> list[Finding]:
    """Duplicate products, and those whose photo contradicts their category or colour; surest first."""
    return client.audit(**request.model_dump())


@router.get("/vocabulary")
def vocabulary(client: InCollection) -> Vocabulary:
    """The words that filters and edits take."""
    return client.vocabulary()
