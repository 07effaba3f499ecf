"""Every error as one line of JSON: `{"detail": "..."}`."""

import re
from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from fgkg.domain.errors import FgkgError, InputError

_COMMAND_LINE_ADVICE = re.compile(r";[^;]* --\w[^;]*$| \(--\w[^)]*\)$")
_LONGEST = 1000


class Problem(BaseModel):
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail[:_LONGEST].encode(errors="replace").decode()}, status, headers)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(FgkgError)
    async def refused(request: Request, error: FgkgError) -> JSONResponse:
        code = getattr(error.__cause__, "code", None)
        bad_cypher = str(code).startswith(("Neo.ClientError.", "Neo.DatabaseError.Statement."))
        the_callers = isinstance(error, InputError) or (bad_cypher and request.url.path == "/api/query")
        return problem(400 if the_callers else 503, _COMMAND_LINE_ADVICE.sub("", str(error)[:_LONGEST]))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return problem(
            422, f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
        )
