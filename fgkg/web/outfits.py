"""Scoring, completing and saving outfits."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, UploadFile
from pydantic import BaseModel, Field

from fgkg.domain.errors import InputError
from fgkg.domain.item import SavedOutfit
from fgkg.ingest.uploads import keep_photo
from fgkg.outfits.ratings import Opinion, Rating
from fgkg.outfits.results import Look, OutfitScore, Suggestion
from fgkg.readers.outfits import MAX_ITEMS
from fgkg.web import inputs
from fgkg.web.inputs import MAX_UPLOAD_BYTES, MULTIPART, READS_PHOTOS, Body, Id, InCollection, name_of

router = APIRouter(tags=["outfits"])
Model = Literal["pairnet", "ngnn", "hypergraph"]
Person = Annotated[int | None, Field(ge=1, le=100, description="Which of several people, from the left.")]
_EXAMPLE = ["TOP-1", {"text": "blue jeans"}]


class OutfitItem(Body):
    """One of `product`, `garment` and `text`. An outfit file's `image` is left out: it names a path."""

    product: Id | None = None
    garment: Id | None = None
    text: Id | None = None
    category: inputs.Word | None = None


class Outfit(Body):
    items: list[Id | OutfitItem] = Field(min_length=1, max_length=MAX_ITEMS, examples=[_EXAMPLE])
    """A bare string is a product's id."""

    def decoded(self) -> dict[str, Any]:
        return self.model_dump(include={"items"}, exclude_none=True)


class CompatOptions(BaseModel):
    model: Model = "pairnet"
    explain: bool = False


class CompleteOptions(inputs.ItemFilters):
    model: Model = "pairnet"
    k: int = Field(10, ge=1, le=200)
    exclude: list[Id] = Field([], max_length=1000)
    in_stock: bool | None = True
    among: Literal["products", "garments"] | None = None
    from_collection: Id | None = None
    """Offer another collection's items, such as a shop's."""


class Looks(Body, CompleteOptions):
    items: list[Id | OutfitItem] = Field([], max_length=MAX_ITEMS, examples=[["TOP-1"]])
    """What each look is built around, if anything."""
    occasion: str | None = Field(None, min_length=1, max_length=200)


class OutfitToSave(Outfit):
    id: Id | None = None
    """Its name. An earlier outfit of that name is replaced. By default it is made from the items."""


class NewRating(Body):
    id: Id
    """The suggested product's or garment's."""
    rating: Opinion
    from_collection: Id | None = None
    """Where the item is, if that is another collection."""


class Saved(BaseModel):
    id: str


class Compat(Outfit, CompatOptions):
    pass


class Complete(Outfit, CompleteOptions):
    pass


class Batch(Body):
    model: Model = "pairnet"
    outfits: list[Outfit] = Field(min_length=1, max_length=10_000)


class PhotoCompat(CompatOptions):
    photos: inputs.Photos
    person: Person = None


class PhotoComplete(CompleteOptions):
    photos: inputs.Photos
    person: Person = None


@router.post("/compat")
def compat(client: InCollection, outfit: Compat) -> OutfitScore:
    """A score from 0 to 1. `explain` adds reasons, the weakest item, a swap, and the model's graph."""
    return client.compat(outfit.decoded(), model=outfit.model, explain=outfit.explain)[0]


@router.post("/compat/batch")
def compat_batch(client: InCollection, batch: Batch) -> list[OutfitScore]:
    """A score for each outfit, in order."""
    return client.compat([outfit.decoded() for outfit in batch.outfits], model=batch.model)


@router.post("/complete")
def complete(client: InCollection, outfit: Complete) -> list[Suggestion]:
    """The best stored items to add, from each missing slot in turn."""
    return client.complete(outfit.decoded(), **outfit.model_dump(exclude={"items"}))


@router.post("/looks")
def looks(client: InCollection, request: Looks) -> list[Look]:
    """Complete and different outfits, around the given items or from nothing."""
    around = request.model_dump(include={"items"}, exclude_none=True) if request.items else None
    return client.looks(around, **request.model_dump(exclude={"items"}))


@router.get("/outfits")
def outfits(
    client: InCollection,
    after: Annotated[str, Query(max_length=1000, description="The last id of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[SavedOutfit]:
    """The outfits that were saved or loaded from files, in the order of their ids."""
    return client.outfits(after, limit)


@router.post("/outfits", dependencies=[inputs.WRITES])
def save_outfit(client: InCollection, outfit: OutfitToSave) -> Saved:
    """Stores an outfit of products and garments."""
    return Saved(id=client.save_outfit(outfit.decoded()["items"], outfit.id))


@router.delete("/outfits/{id:path}", status_code=204, dependencies=[inputs.WRITES])
def delete_outfit(client: InCollection, id: inputs.IdInPath) -> None:
    """Removes an outfit. Its items stay."""
    try:
        client.delete(outfits=[id])
    except InputError as error:
        raise HTTPException(404, str(error)) from error


@router.post("/ratings", status_code=204, dependencies=[inputs.WRITES])
def rate(client: InCollection, given: NewRating) -> None:
    """Likes or dislikes a suggestion, which steers this collection's next ones. `none` takes it back."""
    client.rate(**given.model_dump())


@router.get("/ratings")
def ratings(client: InCollection) -> list[Rating]:
    """What this collection likes and dislikes, latest first."""
    return client.ratings()


@router.post("/compat/photos", dependencies=[READS_PHOTOS], max_body_size=MAX_UPLOAD_BYTES)
def compat_of_photos(client: InCollection, outfit: Annotated[PhotoCompat, MULTIPART]) -> OutfitScore:
    """Scores one photo of a dressed person, or one photo of each item. The photos are not kept."""
    with _temporary_items(outfit.photos) as (items, names):
        (score,) = client.compat({"items": items}, **outfit.model_dump(exclude={"photos"}))
    return OutfitScore.model_validate(_renamed(score.model_dump(), names))


@router.post("/complete/photos", dependencies=[READS_PHOTOS], max_body_size=MAX_UPLOAD_BYTES)
def complete_photos(client: InCollection, outfit: Annotated[PhotoComplete, MULTIPART]) -> list[Suggestion]:
    """The best stored items to add to what the photos show. The photos are not kept."""
    with _temporary_items(outfit.photos) as (items, names):
        suggestions = client.complete({"items": items}, **outfit.model_dump(exclude={"photos"}))
    return [Suggestion.model_validate(_renamed(one.model_dump(), names)) for one in suggestions]


@contextmanager
def _temporary_items(photos: Sequence[UploadFile]) -> Iterator[tuple[list[dict[str, str]], dict[str, str]]]:
    """The photos as an outfit's items, in temporary files; and the sender's name for each file."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [os.fspath(keep_photo(Path(folder), name_of(photo), photo.file.read())) for photo in photos]
        names = dict(zip(paths, map(name_of, photos), strict=True))
        try:
            yield [{"image": path} for path in paths], names
        except InputError as error:
            raise InputError(_renamed(str(error), names)) from error


def _renamed(value: Any, names: dict[str, str]) -> Any:
    """The value with each temporary path in it replaced by the sender's name for that photo."""
    if isinstance(value, dict):
        return {key: _renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    if isinstance(value, str):
        for path, name in names.items():
            value = value.replace(path, name)
    return value
