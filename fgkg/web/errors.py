"""Every error as one line of JSON: `{"detail": "..."}`."""

import re
from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from fgkg.domain.errors import FgkgError, InputError

_COMMAND_LINE_ADVICE = re.compile(r";[^;]* --\w[^;]*$| \(--\w[^)]*\)$")
_MAX_LENGTH = 1000


class Error(BaseModel):
    detail: str


def error_response(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail[:_MAX_LENGTH].encode(errors="replace").decode()}, status, headers)


def add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(FgkgError)
    async def refused(request: Request, error: FgkgError) -> JSONResponse:
        code = getattr(error.__cause__, "code", None)
        bad_cypher = str(code).startswith(("Neo.ClientError.", "Neo.DatabaseError.Statement."))
        bad_input = isinstance(error, InputError) or (bad_cypher and request.url.path == "/api/query")
        detail = _COMMAND_LINE_ADVICE.sub("", str(error)[:_MAX_LENGTH])
        return error_response(400 if bad_input else 503, detail)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        return error_response(422, f"{field}: {first['msg'].removeprefix('Value error, ')}")
