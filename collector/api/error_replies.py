"""The one table from errors to the statuses of the REST API."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from collector import errors
from collector.api.wire import Json

_STATUSES: dict[type[Exception], int] = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.UnsupportedMediaError: 415,
    errors.InvalidInputError: 422,
    errors.UnavailableError: 503,
}
_LISTED_PROBLEMS = 5


def answer_errors(app: FastAPI) -> None:
    for kind in (errors.SpanmillError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _handle)


def status_of(error: Exception) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)


def error_reply(error: Exception) -> Response:
    body: dict[str, str | int] = {"detail": _message(error)}
    if isinstance(error, errors.FilterError):
        body |= {
            "detail": f"{error} (at character {error.start + 1}) {error.hint}".strip(),
            "message": str(error),
            "text": error.text,
            "start": error.start,
            "end": error.end,
            "hint": error.hint,
        }
    encodable = {
        key: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for key, value in body.items()
    }
    status = status_of(error)
    return Json(encodable, status, {"retry-after": "1"} if status == 503 else None)


async def _handle(_: Request, error: Exception) -> Response:
    return error_reply(error)


def _message(error: Exception) -> str:
    if not isinstance(error, RequestValidationError):
        return str(error)
    return "; ".join(map(_described, error.errors()[:_LISTED_PROBLEMS]))


def _described(problem: Mapping[str, Any]) -> str:
    field, message = problem["loc"][1:], problem["msg"].removeprefix("Value error, ")
    if not field and problem["type"] == "value_error":  # Our own sentence on the whole request.
        return str(message)
    return f"{'.'.join(map(str, field or problem['loc']))}: {message}"
