"""Spans as tables: Phoenix's dataframe route, and our own in Arrow."""

import secrets
from collections.abc import Iterator
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.responses import Response, StreamingResponse

from collector.analysis.frames import Frame, FrameQuery
from collector.api import arrow_table
from collector.api.addressing import PROJECT_PATH, selection
from collector.api.pandas_table import table_document
from collector.api.span_query import SpanQueries, SpanQuery
from collector.api.wire import NEEDS_READ, replies_with
from collector.store.finder import SpanFinder
from collector.store.interface import DEFAULT_PROJECT

_STANDARD_COLUMNS = (
    "span_id",
    "trace_id",
    "parent_id",
    "name",
    "span_kind",
    "start_time",
    "end_time",
    "latency_ms",
    "status_code",
    "status_message",
    "events",
)
# Below this, streaming's hops between threads cost more than they save.
_STREAM_FROM_BYTES = 4 * 2**20


class TableQuery(BaseModel, extra="forbid"):
    where: str = ""
    select: list[str] | dict[str, str] = []
    """Values in the filter language, or labels for them. If empty, every field and attribute."""
    start_time: datetime | None = None
    end_time: datetime | None = None
    limit: int | None = Field(None, ge=0, lt=2**62)
    oldest_first: bool = False


def router(finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["spans"])

    @routes.post("/v1/spans", openapi_extra=NEEDS_READ, **replies_with("multipart/mixed"))
    def span_dataframe(body: SpanQueries, project_name: str | None = None) -> Response:
        """A read: what `get_spans_dataframe` of Phoenix's client calls."""
        [query] = body.queries
        project = project_name or body.project_name or DEFAULT_PROJECT
        where = query.filter.condition if query.filter else ""
        chosen = selection(finder, project, where, body.start_time, body.end_time)
        frame = Frame(finder, query.frame_query(chosen, body.limit, bool(body.root_spans_only)))
        boundary = secrets.token_hex(16)
        pieces = _multipart(frame, query, boundary.encode())
        return _reply(frame, pieces, f"multipart/mixed; boundary={boundary}")

    @routes.post(
        f"{PROJECT_PATH}/query", openapi_extra=NEEDS_READ, **replies_with(arrow_table.MEDIA_TYPE)
    )
    def query_spans(project: str, body: TableQuery) -> Response:
        """An Arrow stream. Its metadata `spanmill` has `matched`, `truncated` and `warnings`."""
        chosen = selection(finder, project, body.where, body.start_time, body.end_time)
        wanted = body.select or _STANDARD_COLUMNS
        select = wanted if isinstance(wanted, dict) else {text: text for text in wanted}
        query = FrameQuery(chosen, select, not body.select, body.limit, ascending=body.oldest_first)
        frame = Frame(finder, query)
        for _ in frame.survey():
            pass
        matched = frame.count_matches()
        about = {
            "matched": matched,
            "truncated": body.limit is not None and matched > body.limit,
            "warnings": frame.warnings,
        }
        pieces = arrow_table.arrow_stream(frame, frame.labels, about)
        return _reply(frame, pieces, arrow_table.MEDIA_TYPE)

    return routes


def _multipart(frame: Frame, query: SpanQuery, boundary: bytes) -> Iterator[bytes]:
    yield b"--%b\r\nContent-Type: application/json\r\n\r\n" % boundary
    # Blanks keep the client's read timeout from running out while a large frame is surveyed.
    for _ in frame.survey():
        yield b" "
    index = query.index_fields()
    yield from table_document(frame, index + query.column_fields(frame), len(index))
    yield b"\r\n--%b--\r\n" % boundary


def _reply(frame: Frame, pieces: Iterator[bytes], media_type: str) -> Response:
    if frame.stored_bytes < _STREAM_FROM_BYTES:
        return Response(b"".join(pieces), media_type=media_type)
    return StreamingResponse(pieces, media_type=media_type)
