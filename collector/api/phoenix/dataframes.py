"""Spans as the pandas table that `get_spans_dataframe` reads."""

import secrets
from collections.abc import Iterator

from fastapi import APIRouter
from starlette.responses import Response

from collector.analysis.frames import Roots, SpanFrame
from collector.api.addressing import selection
from collector.api.phoenix.pandas_table import table_document
from collector.api.phoenix.span_query import SpanQueries, SpanQuery
from collector.api.tables import frame_response
from collector.api.wire import NEEDS_READ, replies_with
from collector.store.finder import SpanFinder
from collector.store.interface import DEFAULT_PROJECT


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["spans"])

    @routes.post("/v1/spans", openapi_extra=NEEDS_READ, **replies_with("multipart/mixed"))
    def span_dataframe(body: SpanQueries, project_name: str | None = None) -> Response:
        """A read: what `get_spans_dataframe` of Phoenix's client calls."""
        [query] = body.queries
        project = project_name or body.project_name or DEFAULT_PROJECT
        where = query.filter.condition if query.filter else ""
        chosen = selection(finder, project, where, body.start_time, body.end_time)
        roots: Roots = "parent_span" if body.orphan_span_as_root_span else "parent_id"
        frame = SpanFrame(
            finder, query.frame_query(chosen, body.limit, roots if body.root_spans_only else None)
        )
        boundary = secrets.token_hex(16)
        pieces = _multipart(frame, query, boundary.encode())
        return frame_response(frame, pieces, f"multipart/mixed; boundary={boundary}")

    return routes


def _multipart(frame: SpanFrame, query: SpanQuery, boundary: bytes) -> Iterator[bytes]:
    yield b"--%b\r\nContent-Type: application/json\r\n\r\n" % boundary
    # Blanks keep the client's read timeout from running out while a large frame is surveyed.
    for _ in frame.survey():
        yield b" "
    index = query.index_fields()
    yield from table_document(frame, index + query.column_fields(frame), len(index))
    yield b"\r\n--%b--\r\n" % boundary
