"""The FastAPI application: the routes, the static pages and the guard in front of them."""

import asyncio
import mimetypes
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel

from fgkg.browse.cards import Totals
from fgkg.client import Client
from fgkg.ingest.delete import Deleted
from fgkg.web import browse, outfits, photos, search
from fgkg.web.errors import Error, add_error_handlers
from fgkg.web.guard import COOKIE, Guard, session_for
from fgkg.web.inputs import MAX_JSON_BYTES, WRITES, InCollection

_STATIC = Path(__file__).with_name("static")
_ERRORS = {
    400: "The input cannot be used",
    401: "The token is missing or wrong",
    403: "Another site asked, or the server is read-only",
    404: "No such photo, garment, product or outfit",
    413: "The request is too large",
    422: "The request does not fit the schema",
    503: "The database or a model is not available",
}
_server = APIRouter(tags=["server"])

# Windows' registry may call it plain text, which browsers refuse to run.
mimetypes.add_type("text/javascript", ".js")


class Overview(BaseModel):
    collection: str
    collections: list[str]
    totals: Totals
    read_only: bool


@_server.get("/health")
def health(request: Request) -> dict[str, bool]:
    """Whether the database answers. Needs no token."""
    request.app.state.client.collections()
    return {"ok": True}


@_server.get("/overview")
def overview(request: Request, client: InCollection) -> Overview:
    """What the collection holds, and which others there are."""
    return Overview(
        collection=client.collection,
        collections=client.collections(),
        totals=client.totals(),
        read_only=request.app.state.read_only,
    )


@_server.delete("/collection", dependencies=[WRITES])
def delete_collection(
    request: Request, collection: Annotated[str, Query(description="It must be named: there is no default.")]
) -> Deleted:
    """Removes all of a collection, with its uploaded and downloaded photos. Doing so twice is no error."""
    client: Client = request.app.state.client
    return client.in_collection(collection).delete_collection()


def create_app(client: Client, token: str | None = None, read_only: bool = False) -> FastAPI:
    app = FastAPIOffline(
        title="fgkg",
        version=version("fgkg"),
        summary="Fashion photos and shop catalogues as a graph: browse it, search it, score outfits on it.",
        redoc_url=None,
        static_url="/swagger",
        favicon_url="/static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=MAX_JSON_BYTES,
    )
    app.state.client, app.state.read_only, app.state.vision_lock = client, read_only, asyncio.Lock()
    add_error_handlers(app)
    app.add_middleware(Guard, token=token)
    for router in (browse.router, photos.router, search.router, outfits.router, _server):
        app.include_router(
            router,
            prefix="/api",
            responses={code: {"model": Error, "description": text} for code, text in _ERRORS.items()},
            # The guard checks the token. This only tells the docs about it.
            dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
        )
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.post("/api/session", include_in_schema=False, status_code=204)
    async def sign_in(request: Request, response: Response) -> None:
        if token:
            secure = request.headers.get("origin", "").startswith("https:")
            response.set_cookie(COOKIE, session_for(token), secure=secure, httponly=True, samesite="strict")

    return app
