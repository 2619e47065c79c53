"""Adds to the OpenAPI document what FastAPI cannot see: replies, errors and access."""

from typing import Any, get_type_hints

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic import TypeAdapter

_ABOUT = """\
Most replies are `{"data": ...}`. A list also has `next_cursor`: pass it as `cursor` for the next \
page. A name in a path is percent-encoded, and an id can stand in its place. Where the server \
needs keys, `x-scope` names the scope that an operation takes."""

_ERROR = {
    "type": "object",
    "required": ["detail"],
    "properties": {
        "detail": {"type": "string", "description": "The cause, and what to do."},
        "message": {"type": "string", "description": "For a bad filter: the cause alone."},
        "text": {"type": "string", "description": "For a bad filter: the filter."},
        "start": {"type": "integer", "description": "Where in `text` the fault starts."},
        "end": {"type": "integer", "description": "Where in `text` the fault ends."},
        "hint": {"type": "string", "description": "For a bad filter: what to write instead."},
    },
}
_REFUSALS = {
    "400": "The body cannot be parsed.",
    "401": "The server needs a key, and got no valid one.",
    "403": "The key lacks the scope, or the Host or Origin is foreign.",
    "404": "Something that the request names does not exist.",
    "408": "The body stalled.",
    "409": "The request conflicts with what is stored.",
    "413": "The request, or the work that it asks for, is past a limit.",
    "415": "The body is of a kind that is not read here.",
    "422": "The request is wrong, and would be wrong again.",
    "503": "The server is overloaded or cannot store just now. Retry after `Retry-After`.",
}
_ONLY_WITH_A_BODY = ("400", "408", "415")
_OPEN_PATHS = ("/healthz", "/readyz")


def complete_openapi(app: FastAPI) -> None:
    """The document is built on first use, when every route is there."""
    generated = app.openapi

    def document() -> dict[str, Any]:
        if not app.openapi_schema:
            _complete(generated())
            _add_replies(app, generated())
        return generated()

    app.openapi = document  # type: ignore[method-assign]


def _complete(document: dict[str, Any]) -> None:
    document["info"]["description"] = _ABOUT
    components = document["components"]
    del components["schemas"]["HTTPValidationError"], components["schemas"]["ValidationError"]
    components["schemas"]["Error"] = _ERROR
    error = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    components["responses"] = {
        status: {"description": why, "content": error} for status, why in _REFUSALS.items()
    }
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["operationId"] = operation["summary"].lower().replace(" ", "_")
            operation["summary"] = operation["summary"].capitalize()
            if path not in _OPEN_PATHS:
                _add_access_and_refusals(method, operation)


def _add_replies(app: FastAPI, document: dict[str, Any]) -> None:
    """Gives each success the schema of the `Json[...]` that its route returns."""
    adapters: dict[tuple[str, str, str], TypeAdapter[Any]] = {}
    for route in iter_route_contexts(app.routes):
        if route.endpoint and route.path_format and getattr(route, "include_in_schema", False):
            returned = get_type_hints(route.endpoint).get("return")
            if reply := getattr(returned, "reply_type", None):
                status = str(route.status_code or 200)
                for method in route.methods or ():
                    adapters[route.path_format, method.lower(), status] = TypeAdapter(reply)
    schemas, shared = TypeAdapter.json_schemas(
        [(key, "serialization", adapter) for key, adapter in adapters.items()],
        ref_template="#/components/schemas/{model}",
    )
    named = document["components"]["schemas"]
    named.update(shared.get("$defs", {}) | named)
    for ((path, method, status), _), schema in schemas.items():
        success = document["paths"][path][method]["responses"][status]
        success.setdefault("content", {})["application/json"] = {"schema": schema}


def _add_access_and_refusals(method: str, operation: dict[str, Any]) -> None:
    operation["security"] = [{"key": []}, {}]
    operation.setdefault("x-scope", "read" if method == "get" else "write")
    responses = operation["responses"]
    if "default" in responses:  # The operation has errors of its own shape.
        return
    responses.pop("422", None)
    for status in _REFUSALS:
        if "requestBody" in operation or status not in _ONLY_WITH_A_BODY:
            responses.setdefault(status, {"$ref": f"#/components/responses/{status}"})
