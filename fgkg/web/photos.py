"""Uploading, showing, correcting and deleting photos."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from fgkg.domain.scene import SceneGraph
from fgkg.ingest.corrections.request import Edited
from fgkg.ingest.uploads import Uploaded
from fgkg.pictures.thumbnails import Ring
from fgkg.web import inputs
from fgkg.web.inputs import READS_PHOTOS, WRITES, Body, Id, ImageId, InCollection, Word, Words, found

router = APIRouter(tags=["photos"])
Side = Annotated[int, Query(ge=16, le=2048, description="The longest side.")]


class ItemId(Body):
    id: Id
    """Of a product, garment or part."""


class Edit(ItemId):
    category: Word | None = None
    color: Word | None = None
    add: Words = Field([])
    remove: Words = Field([])
    """Attributes."""
    name: Word | None = None
    """What its owner calls a garment."""
    reject: bool = False
    """The garment or part is not there."""
    new: bool = False
    """Accept a category or attribute that is not in the vocabulary."""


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
    size: Side = 480,
    garment: Annotated[Id | None, Query(description="Crop the photo to this garment.")] = None,
) -> Response:
    """The photo as an upright JPEG without metadata."""
    jpeg = found(client.picture(id, size, garment), "no such photo, or its file has moved or changed")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


@router.get(
    "/garments/{id:path}/cutout", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
def cutout(client: InCollection, id: inputs.IdInPath, size: Side = 800) -> Response:
    """A garment, or a pair of shoes, as a PNG with a transparent background."""
    png = found(client.cutout(id, size), "no such garment, or its photo's file has moved or changed")
    return Response(png, media_type="image/png")


@router.post("/edits", dependencies=[WRITES])
def edit(client: InCollection, edit: Edit) -> Edited:
    """Corrects a product, garment or part. The correction outlasts every later ingest and model."""
    return client.edit(**edit.model_dump())


@router.post("/edits/undo", dependencies=[WRITES])
def undo(client: InCollection, item: ItemId) -> Edited:
    """Brings back a rejected garment or part, with its corrections; else forgets an item's corrections."""
    return client.edit(item.id, undo=True)
