"""What the routes take from a request. Nothing here lets a caller name a file on the server."""

import json
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import Depends, File, Form, HTTPException, Path, Query, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field, model_validator

from fgkg.client import Client

MAX_JSON_BYTES = 4_000_000
MAX_UPLOAD_BYTES = 100_000_000
MAX_PHOTOS = 32
IMAGE_ID = "^[0-9a-f]{64}$"

Word = Annotated[str, Field(min_length=1, max_length=100)]
Words = Annotated[list[Word], Field(max_length=64)]
Id = Annotated[str, Field(min_length=1, max_length=1000)]
Price = Annotated[float, Field(allow_inf_nan=False)]
CollectionName = Annotated[str | None, Query(description="Whose items. By default the server's.")]
IdInPath = Annotated[Id, Path()]
ImageId = Annotated[str, Path(pattern=IMAGE_ID, description="The SHA-256 of the photo's file.")]
Photos = Annotated[list[UploadFile], File(min_length=1, max_length=MAX_PHOTOS)]
MULTIPART = Form(media_type="multipart/form-data")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _is_real_json(cls, fields: Any) -> Any:
        """Refuses NaN and lone surrogates, which Python's parser accepts but no response can hold."""
        json.dumps(fields, ensure_ascii=False, allow_nan=False, default=repr).encode()
        return fields


class ItemFilters(BaseModel):
    """The one set of filters, for browsing, search and suggestions."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    category: Words = []
    """Any of these."""
    color: Words = []
    """Any of these."""
    attribute: Words = []
    """All of these."""
    min_price: Price | None = None
    max_price: Price | None = None
    in_stock: bool | None = None
    audience: Literal["women", "men", "children", "unisex"] | None = None
    where: Annotated[list[Id], Field(max_length=64)] = []
    """Conditions on any property, such as `brand=Acme` or `price<50`."""


async def _client(request: Request, collection: CollectionName = None) -> Client:
    client: Client = request.app.state.client
    return client if collection is None else client.in_collection(collection)


async def _lock_vision(request: Request) -> AsyncIterator[None]:
    """Lets one request read photos at a time, since that takes every core. Waiting holds no thread."""
    async with request.app.state.vision_lock:
        yield


async def _may_write(request: Request) -> None:
    if request.app.state.read_only:
        raise HTTPException(403, "this server is read-only")


InCollection = Annotated[Client, Depends(_client)]
READS_PHOTOS = Depends(_lock_vision)
WRITES = Depends(_may_write)


def name_of(upload: UploadFile) -> str:
    return upload.filename or "photo"


def found[T](value: T | None, otherwise: str = "no such photo in this collection") -> T:
    if value is None:
        raise HTTPException(404, otherwise)
    return value
