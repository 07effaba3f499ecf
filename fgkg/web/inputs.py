"""What the routes take from a request. Nothing here lets a caller name a file on the server."""

import json
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, File, HTTPException, Path, Query, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field, model_validator

from fgkg.client import Client
from fgkg.graph.identity import MAX_COLLECTION_LENGTH

MAX_JSON_BYTES = 4_000_000
MAX_UPLOAD_BYTES = 100_000_000
MAX_PHOTOS = 32
IMAGE_ID = "^[0-9a-f]{64}$"

Word = Annotated[str, Field(min_length=1, max_length=100)]
Words = Annotated[list[Word], Field(max_length=64)]
Id = Annotated[str, Field(min_length=1, max_length=1000)]
Price = Annotated[float, Field(allow_inf_nan=False)]
ImageId = Annotated[str, Path(pattern=IMAGE_ID, description="The SHA-256 of the photo's file.")]
Photos = Annotated[list[UploadFile], File(min_length=1, max_length=MAX_PHOTOS)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _is_real_json(cls, fields: Any) -> Any:
        """Python's parser lets NaN and half a surrogate pair through, and no answer could repeat them."""
        json.dumps(fields, ensure_ascii=False, allow_nan=False, default=repr).encode()
        return fields


async def _client(
    request: Request,
    collection: Annotated[
        str | None,
        Query(max_length=MAX_COLLECTION_LENGTH, description="Whose items. By default the server's."),
    ] = None,
) -> Client:
    client: Client = request.app.state.client
    return client if collection is None else client.in_collection(collection)


async def _turn_at_the_models(request: Request) -> AsyncIterator[None]:
    """Reading a photo takes every core. Those who wait here hold no thread, so other requests go on."""
    async with request.app.state.vision_turn:
        yield


async def _may_write(request: Request) -> None:
    if request.app.state.read_only:
        raise HTTPException(403, "this server is read-only")


InCollection = Annotated[Client, Depends(_client)]
READS_PHOTOS = Depends(_turn_at_the_models)
WRITES = Depends(_may_write)


def name_of(upload: UploadFile) -> str:
    return upload.filename or "photo"
