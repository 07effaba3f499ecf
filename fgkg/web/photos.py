"""Browsing, uploading and correcting."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from fgkg.browse.cards import CardKind, Facets, Page, Vocabulary
from fgkg.browse.reads import MAX_CARDS
from fgkg.domain.scene import SceneGraph
from fgkg.ingest.corrections.request import Edited
from fgkg.ingest.uploads import Uploaded
from fgkg.pictures.thumbnails import Ring
from fgkg.readers.photos import WORKING_SIDE
from fgkg.web import inputs
from fgkg.web.inputs import READS_PHOTOS, WRITES, Body, Id, ImageId, InCollection, Word, Words, found

router = APIRouter(tags=["photos"])


class ItemId(Body):
    id: Id
    """Of a product, garment or part."""


class Edit(ItemId):
    category: Word | None = None
    color: Word | None = None
    add: Words = Field([])
    remove: Words = Field([])
    """Attributes."""
    reject: bool = False
    """The garment or part is not there."""
    new: bool = False
    """Accept a category or attribute that is not in the vocabulary."""


async def _filters(
    category: Annotated[Words, Query(description="Any of these.", default_factory=list)],
    color: Annotated[Words, Query(description="Any of these.", default_factory=list)],
    attribute: Annotated[Words, Query(description="All of these.", default_factory=list)],
) -> dict[str, list[str]]:
    return {"category": category, "color": color, "attribute": attribute}


Filters = Annotated[dict[str, list[str]], Depends(_filters)]


@router.get("/items")
def browse(
    client: InCollection,
    filters: Filters,
    kind: CardKind = "photo",
    text: Annotated[str, Query(max_length=200, description="Words of the id or title.")] = "",
    after: Annotated[str, Query(max_length=1000, description="The last page's `next`.")] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_CARDS)] = 60,
) -> Page:
    """A page of photos, garments or products."""
    return client.browse(kind, text=text, after=after, limit=limit, **filters)


@router.get("/facets")
def facets(client: InCollection, filters: Filters, kind: CardKind = "photo") -> Facets:
    """How many items have each category, colour and attribute."""
    return client.facets(kind, **filters)


@router.get("/vocabulary")
def vocabulary(client: InCollection) -> Vocabulary:
    """The words that filters and edits take."""
    return client.vocabulary()


@router.post("/photos", dependencies=[WRITES, READS_PHOTOS], max_body_size=inputs.MAX_UPLOAD_BYTES)
def upload(client: InCollection, photos: inputs.Photos) -> list[Uploaded]:
    """Stores photos and gives their scene graphs, in order. Sending one again changes nothing."""
    return client.upload((inputs.name_of(photo), photo.file.read()) for photo in photos)


@router.get("/photos/{id}")
def scene(client: InCollection, id: ImageId) -> SceneGraph:
    """A photo's scene graph. Masks are COCO compressed RLE."""
    return found(client.scene(id))


@router.delete("/photos/{id}", status_code=204, dependencies=[WRITES])
def delete(client: InCollection, id: ImageId) -> None:
    """Removes a photo and its garments from the graph. Its file goes too if it was uploaded."""
    found(client.delete_photo(id) or None)


@router.get("/photos/{id}/outlines")
def outlines(client: InCollection, id: ImageId) -> dict[str, list[Ring]]:
    """Each mask as polygons, by the garment's or part's id. Fill them by the even-odd rule."""
    return found(client.outlines(id))


@router.get("/photos/{id}/picture", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def picture(
    client: InCollection,
    id: ImageId,
    size: Annotated[int, Query(ge=16, le=WORKING_SIDE, description="The longest side.")] = 480,
    garment: Annotated[Id | None, Query(description="Cut this garment out.")] = None,
) -> Response:
    """The photo as an upright JPEG without metadata."""
    jpeg = found(client.picture(id, size, garment), "no such photo, or its file has moved or changed")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


@router.post("/edits", dependencies=[WRITES])
def edit(client: InCollection, edit: Edit) -> Edited:
    """Corrects a product, garment or part. The correction outlasts every later ingest and model."""
    return client.edit(**edit.model_dump())


@router.post("/edits/undo", dependencies=[WRITES, READS_PHOTOS])
def undo(client: InCollection, item: ItemId) -> Edited:
    """Forgets an item's corrections, or its rejection, and reads its photo again."""
    return client.edit(item.id, undo=True)
