"""A parcel-delivery assistant's traces, and short ways to read them back."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from phoenix.client.types.spans import SpanQuery

from tests.support.otlp import EPOCH, SECOND, request, span


def at(seconds):
    return datetime.fromtimestamp(EPOCH // SECOND, UTC) + timedelta(seconds=seconds)


def frame(phoenix, project, query=None, **options):
    query = SpanQuery().where(query) if isinstance(query, str) else query
    return phoenix.spans.get_spans_dataframe(
        query=query, project_identifier=project, timeout=60, **options
    )


def names(phoenix, project, condition):
    return sorted(frame(phoenix, project, condition)["name"])


@dataclass
class Traffic:
    project: str
    chat: str
    span_ids: dict
    trace_ids: dict


def send_traffic(server):
    """Three agent turns, two of them failed and two in one chat, and a span with a lost parent."""
    project, chat = f"parcels-{uuid.uuid4().hex[:10]}", f"chat-{uuid.uuid4().hex[:10]}"

    def turn(name, question, plan, tries, extra, **options):
        metadata = json.dumps({"plan": plan, "tries": tries})
        return span(
            name, "AGENT", {"input.value": question, "metadata": metadata, **extra}, **options
        )

    documents = {
        "input.value": "parcel 17",
        "retrieval.documents.0.document.content": "Left the depot",
        "retrieval.documents.0.document.score": 0.3,
        "retrieval.documents.1.document.content": "Reached Oslo",
        "retrieval.documents.1.document.score": 0.5,
    }
    completion = {
        "llm.model_name": "tiny-1",
        "llm.token_count.prompt": 30,
        "llm.token_count.completion": 12,
        "llm.input_messages.0.message.role": "system",
        "llm.input_messages.0.message.content": "Be brief",
        "llm.input_messages.1.message.role": "user",
        "llm.input_messages.1.message.content": "Where is it?",
    }
    in_chat, answered = {"session.id": chat}, {"output.value": "In Oslo"}
    late, unknown = TimeoutError("depot timeout"), ValueError("unknown language")
    locate = turn("locate", "Where is parcel 17?", "gold", 1, in_chat | answered, ms=4000)
    reroute = turn("reroute", "Reroute my PARCEL", "basic", 3, in_chat, at=10, ms=2000, error=late)
    spans = [
        locate,
        span("search", "RETRIEVER", documents, parent=locate, at=1, ms=200),
        span("answer", "LLM", completion, parent=locate, at=2, ms=900),
        reroute,
        span(
            "depot", "TOOL", {"tool.name": "depot_api"}, parent=reroute, at=11, ms=600, error=late
        ),
        turn("hours", "Öppettider i Malmö?", "gold", 5, {}, at=20, ms=300, error=unknown),
        span("stray", "CHAIN", parent=span("never sent"), at=30, ms=50),
    ]
    server.send(request(project, *spans))
    return Traffic(
        project,
        chat,
        {sent.name: sent.span_id.hex() for sent in spans},
        {sent.name: sent.trace_id.hex() for sent in spans},
    )
