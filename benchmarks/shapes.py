"""The workload in other shapes: conventions, sizes, keys, projects and order."""

import json
import random
from collections import deque
from collections.abc import Callable, Iterator

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.senders import Logs
from benchmarks.workload import Attributes, Workload, fill

_LEAD_REQUESTS = 4

Change = Callable[[Span, Workload, random.Random], None]


def reshaped(load: Workload, spans: int, per_request: int, change: Change) -> Iterator[bytes]:
    rng = random.Random(0)
    for body in load.requests(spans, per_request):
        request = ExportTraceServiceRequest.FromString(body)
        for span in request.resource_spans[0].scope_spans[0].spans:
            change(span, load, rng)
        yield request.SerializeToString()


def one_span_each(load: Workload, spans: int) -> Iterator[bytes]:
    for body in load.requests(spans, 5):
        for place in range(5):
            request = ExportTraceServiceRequest.FromString(body)
            own = request.resource_spans[0].scope_spans[0].spans
            del own[place + 1 :], own[:place]
            yield request.SerializeToString()


def in_many_projects(load: Workload, spans: int) -> Iterator[bytes]:
    """As a Collector batches them: each request mixes traces of 100 of the 200 projects."""
    rng, parts = random.Random(0), []
    for body in load.requests(spans, 5):
        request = ExportTraceServiceRequest.FromString(body)
        name = request.resource_spans[0].resource.attributes[0].value
        name.string_value += f"-{rng.randrange(200)}"
        parts.append(request.SerializeToString())
    return (b"".join(parts[start : start + 100]) for start in range(0, len(parts), 100))


def padded_to(size: int) -> Change:
    def pad(span: Span, load: Workload, _: random.Random) -> None:
        fill(span, {"input.value": load.text(size)})

    return pad


def with_embedding(span: Span, _: Workload, rng: random.Random) -> None:
    vector = span.attributes.add(key="embedding.embeddings.0.embedding.vector").value.array_value
    for _ in range(384):
        vector.values.add(double_value=rng.random())


def with_rare_keys(span: Span, _: Workload, rng: random.Random) -> None:
    fill(span, {f"app.flag_{rng.randrange(10_000)}": n for n in range(3)})


def out_of_order(span: Span, _: Workload, rng: random.Random) -> None:
    shift = rng.randrange(30 * 86_400 * 10**9)
    span.start_time_unix_nano -= shift
    span.end_time_unix_nano -= shift


def _in_convention(
    chat: Callable[[list[dict[str, str]], Attributes], Attributes],
    other: Callable[[Attributes], Attributes],
) -> Change:
    def translate(span: Span, *_: object) -> None:
        sent = {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}
        del span.attributes[:]
        if sent["openinference.span.kind"] == "LLM":
            fill(span, chat(json.loads(sent["input.value"])["messages"], sent))
        else:
            fill(
                span,
                other({"output.value": sent.get("retrieval.documents.0.document.content")} | sent),
            )

    return translate


def _parts(role: str, content: object) -> dict[str, object]:
    return {"role": role, "parts": [{"type": "text", "content": content}]}


as_genai = _in_convention(
    lambda messages, sent: {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": sent["llm.model_name"],
        "gen_ai.request.temperature": 0.2,
        "gen_ai.conversation.id": sent["session.id"],
        "gen_ai.input.messages": json.dumps([_parts(**message) for message in messages]),
        "gen_ai.output.messages": json.dumps([_parts("assistant", sent["output.value"])]),
        "gen_ai.usage.input_tokens": sent["llm.token_count.prompt"],
        "gen_ai.usage.output_tokens": sent["llm.token_count.completion"],
    },
    lambda sent: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.conversation.id": sent["session.id"],
        "gen_ai.tool.name": "lookup",
        "gen_ai.tool.call.arguments": sent["input.value"],
        "gen_ai.tool.call.result": sent["output.value"],
    },
)

as_langfuse = _in_convention(
    lambda messages, sent: {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": sent["llm.model_name"],
        "langfuse.observation.input": json.dumps(messages),
        "langfuse.observation.output": json.dumps(
            {"role": "assistant", "content": sent["output.value"]}
        ),
        "langfuse.observation.usage_details": json.dumps({"input": sent["llm.token_count.prompt"]}),
        "session.id": sent["session.id"],
    },
    lambda sent: {
        "langfuse.observation.type": "span",
        "langfuse.observation.input": sent["input.value"],
        "langfuse.observation.output": sent["output.value"],
        "session.id": sent["session.id"],
    },
)


def with_content_as_logs(load: Workload, spans: int, logs_first: bool) -> Iterator[bytes]:
    """GenAI spans whose messages come as log events, as OpenTelemetry's instrumentation sends.

    One kind leads by a few requests, since senders that took turns would race.
    """
    following: deque[bytes] = deque()
    for body in reshaped(load, spans, 500, as_genai):
        request, logs = ExportTraceServiceRequest.FromString(body), ExportLogsServiceRequest()
        records = logs.resource_logs.add().scope_logs.add().log_records
        for span in request.resource_spans[0].scope_spans[0].spans:
            if content := [pair for pair in span.attributes if pair.key.endswith(".messages")]:
                records.add(
                    trace_id=span.trace_id,
                    span_id=span.span_id,
                    time_unix_nano=span.end_time_unix_nano,
                    event_name="gen_ai.client.inference.operation.details",
                    attributes=content,
                )
                for pair in content:
                    span.attributes.remove(pair)
        both = Logs(logs.SerializeToString()), request.SerializeToString()
        first, second = both if logs_first else both[::-1]
        following.append(second)
        yield from [first, following.popleft()] if len(following) > _LEAD_REQUESTS else [first]
    yield from following
