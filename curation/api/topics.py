"""Routes for topics."""

from itertools import chain

from fastapi import APIRouter
from starlette.responses import StreamingResponse

from collector.api.addressing import PROJECT_PATH, selection_of
from collector.api.wire import NEEDS_READ, Json, one, replies_with
from collector.contract.base import One
from collector.model.json_text import as_text
from collector.store.finder import SpanFinder
from curation.contract.topics import QuestionSample, TopicQuery, TopicReport
from curation.topics.service import Topics

_LINES = "application/x-ndjson"


def router(topics: Topics, finder: SpanFinder) -> APIRouter:
    routes = APIRouter(tags=["topics"])

    @routes.post(f"{PROJECT_PATH}/topics", openapi_extra=NEEDS_READ)
    def group_by_topic(project: str, body: TopicQuery) -> Json[One[TopicReport]]:
        """Group the spans by what their questions mean."""
        return one(topics.group(selection_of(finder, project, body), body.sample, body.dataset))

    @routes.post(f"{PROJECT_PATH}/embeddings", openapi_extra=NEEDS_READ, **replies_with(_LINES))
    def embed_questions(project: str, body: QuestionSample) -> StreamingResponse:
        """Do the slow part of topics ahead, with a line `{"done", "total"}` for each step."""
        steps = topics.prepare(selection_of(finder, project, body), body.sample)
        # The first step loads the model, and a failure there needs a status of its own.
        lines = (f"{as_text(step)}\n" for step in chain([next(steps)], steps))
        return StreamingResponse(lines, media_type=_LINES)

    return routes
