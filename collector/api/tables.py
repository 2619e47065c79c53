"""Spans as a table in Arrow."""

from collections.abc import Callable, Iterator

import pyarrow as pa
from fastapi import APIRouter
from starlette.responses import Response, StreamingResponse

from collector.analysis.frames import FrameQuery, SpanFrame
from collector.analysis.selection import Selection
from collector.api import arrow_table
from collector.api.addressing import PROJECT_PATH, selection_of
from collector.api.wire import NEEDS_READ, replies_with
from collector.contract.spans import TableQuery
from collector.errors import InvalidInputError
from collector.store.finder import SpanFinder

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
    "total_cost",
)
# Below this, streaming's hops between threads cost more than they save.
_STREAM_FROM_BYTES = 4 * 2**20


Rank = Callable[[Selection, str], tuple[pa.Table, list[str]]]
"""Locates the spans nearest to a text, best first, with `similarity`. It also gives warnings."""


def router(finder: SpanFinder, rank: Rank | None = None) -> APIRouter:
    routes = APIRouter(tags=["spans"])

    @routes.post(
        f"{PROJECT_PATH}/query", openapi_extra=NEEDS_READ, **replies_with(arrow_table.MEDIA_TYPE)
    )
    def query_spans(project: str, body: TableQuery) -> Response:
        """An Arrow stream. Its metadata `spanmill` has `matched`, `truncated` and `warnings`."""
        chosen = selection_of(finder, project, body)
        wanted = body.select or _STANDARD_COLUMNS
        select = wanted if isinstance(wanted, dict) else {text: text for text in wanted}
        ranked, warnings = None, list[str]()
        if body.like is not None:
            if body.oldest_first:
                raise InvalidInputError(
                    "`like` puts the nearest first, so it cannot go with `oldest_first`."
                )
            if not rank:
                raise InvalidInputError("This server cannot rank spans by meaning.")
            ranked, warnings = rank(chosen, body.like)
        everything = not body.select
        query = FrameQuery(
            chosen,
            select,
            everything,
            body.limit,
            ascending=body.oldest_first,
            ranked=ranked,
            is_export=everything,
        )
        frame = SpanFrame(finder, query)
        for _ in frame.survey():
            pass
        matched = frame.count_matches()
        about = {
            "matched": matched,
            "truncated": body.limit is not None and matched > body.limit,
            "warnings": list(dict.fromkeys([*frame.warnings, *warnings])),
        }
        pieces = arrow_table.arrow_stream(frame, frame.labels, about)
        return frame_response(frame, pieces, arrow_table.MEDIA_TYPE)

    return routes


def frame_response(frame: SpanFrame, pieces: Iterator[bytes], media_type: str) -> Response:
    if frame.stored_bytes < _STREAM_FROM_BYTES:
        return Response(b"".join(pieces), media_type=media_type)
    return StreamingResponse(pieces, media_type=media_type)
