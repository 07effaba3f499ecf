"""Every error as one line of JSON: `{"detail": "..."}`."""

import re
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from fgkg.domain.errors import FgkgError, InputError

_COMMAND_LINE_ADVICE = re.compile(r";[^;]* --\w[^;]*$| \(--\w[^)]*\)$")
_MAX_LENGTH = 1000
_WHOLE_MESSAGES = {
    "missing": "is missing",
    "extra_forbidden": "is not a field of this request",
    "json_invalid": "is not valid JSON",
    "string_pattern_mismatch": "is not the id of a photo",
    "model_attributes_type": "should be a JSON object",
    "model_type": "should be a JSON object",
}
_PLAIN_WORDS = {
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    " after validation": "",
    "a valid integer": "a whole number",
    "a valid string": "text",
    "a valid ": "a ",
}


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
        detail = str(error)[:_MAX_LENGTH].replace("add --all-collections", "allow all collections")
        detail = _COMMAND_LINE_ADVICE.sub("", detail)
        return error_response(400 if bad_input else 503, detail)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        return error_response(422, _in_plain_words(error.errors()[0]))


def _in_plain_words(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors as a sentence about the field: "k should be at least 1"."""
    # The rest of a location is list positions, and the names of a union's members.
    names = [
        name for name in error["loc"][1:] if isinstance(name, str) and name.islower() and name.isidentifier()
    ]
    field = ".".join(name for name in names if name != "str") or "the request"
    if error["type"] in _WHOLE_MESSAGES:
        return f"{field} {_WHOLE_MESSAGES[error['type']]}"
    message = str(error["msg"]).removeprefix("Value error, ")
    for words, plain in _PLAIN_WORDS.items():
        message = message.replace(words, plain)
    _, should, rest = message.partition(" should ")
    return f"{field} should {rest.partition(', unable')[0]}" if should else f"{field}: {message}"
