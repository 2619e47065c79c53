"""Langfuse's download of a trace, and its exports of traces or observations.

Each observation becomes a span with the `langfuse.*` attributes that its SDK would have sent.
"""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span
from pydantic.alias_generators import to_camel

from collector.model.json_text import as_text, parsed_object, read_json
from collector.model.otlp_values import key_values
from spanmill.transfer.formats.base import (
    SPAN_ID_BYTES,
    TRACE_ID_BYTES,
    Converted,
    Record,
    id_bytes,
    resource_spans,
    status_of,
    unix_nano,
)

NAME = "Langfuse"
_ANNOTATOR_KINDS = {"ANNOTATION": "HUMAN", "EVAL": "LLM"}


def recognises(record: Record) -> bool:
    keys = _camel_case(record).keys()
    is_trace = "observations" in keys or keys >= {"id", "timestamp", "sessionId", "userId"}
    return is_trace or keys >= {"id", "traceId", "type", "startTime"}


def read(record: Record) -> Converted:
    record = _camel_case(record)
    if "traceId" in record and "observations" not in record:  # One observation, with no trace.
        trace = {name: record.get(name) for name in ("userId", "sessionId", "tags")}
        return Converted([_resource(record, trace | {"id": record["traceId"]})])
    trace = _camel_case(record.get("trace") or record)
    listed = record.get("observations") or trace.get("observations") or []
    observations = [_camel_case(item) for item in listed if isinstance(item, dict)]
    tops = [item for item in observations if not item.get("parentObservationId")]
    # Before Langfuse moved to OpenTelemetry, a trace was no span but held the turn's content.
    if len(tops) != 1 or len(tops[0]["id"]) != 2 * SPAN_ID_BYTES:
        root = _root(trace, observations)
        for item in tops:
            item["parentObservationId"] = root["id"]
        observations.append(root)
    scores = [*(record.get("scores") or trace.get("scores") or ())]
    return Converted(
        [_resource(item, trace) for item in observations],
        [_annotation(_camel_case(score), trace) for score in scores if isinstance(score, dict)],
    )


def _camel_case(record: Record) -> Record:
    return {to_camel(key) if "_" in key else key: value for key, value in record.items()}


def _root(trace: Record, observations: list[Record]) -> Record:
    times = [trace["timestamp"], *(o.get("endTime") or o["startTime"] for o in observations)]
    return {
        "id": f"trace {trace['id']}",
        "type": "SPAN",
        "name": trace.get("name"),
        "startTime": trace["timestamp"],
        "endTime": max(times, key=unix_nano),
    }


def _resource(observation: Record, trace: Record) -> ResourceSpans:
    metadata = dict(parsed_object(observation.get("metadata")))
    # Langfuse keeps there what an OpenTelemetry sender gave it.
    sent, about, scope = (
        parsed_object(metadata.pop(name, None))
        for name in ("attributes", "resourceAttributes", "scope")
    )
    attributes = {key: _as_attribute(value) for key, value in sent.items()}
    attributes |= _attributes(observation, trace, metadata)
    has_failed = observation.get("level") == "ERROR"
    span = Span(
        trace_id=id_bytes(trace["id"], TRACE_ID_BYTES),
        span_id=id_bytes(observation["id"], SPAN_ID_BYTES),
        parent_span_id=id_bytes(observation.get("parentObservationId"), SPAN_ID_BYTES),
        name=observation.get("name") or "",
        start_time_unix_nano=unix_nano(observation["startTime"]),
        end_time_unix_nano=unix_nano(observation.get("endTime") or observation["startTime"]),
        status=status_of("ERROR", observation.get("statusMessage")) if has_failed else None,
        attributes=key_values(attributes),
    )
    return resource_spans([span], about, scope)


def _attributes(observation: Record, trace: Record, metadata: Record) -> Record:
    get = observation.get
    fields = {
        "observation.id": observation["id"],
        "observation.type": str(get("type") or "span").lower(),
        "observation.input": _content(get("input")),
        "observation.output": _content(get("output")),
        "observation.metadata": metadata,
        "observation.level": get("level"),
        "observation.status_message": get("statusMessage"),
        "observation.model.name": get("model") or get("providedModelName"),
        "observation.model.parameters": get("modelParameters"),
        "observation.usage_details": get("usageDetails") or _counts(get("usage")),
        "observation.cost_details": get("costDetails"),
        "observation.prompt.name": get("promptName"),
        "observation.prompt.version": get("promptVersion"),
        "environment": get("environment") or trace.get("environment"),
        "version": get("version") or trace.get("version"),
        "release": trace.get("release"),
        "user.id": trace.get("userId"),
        "session.id": trace.get("sessionId"),
        "trace.tags": trace.get("tags"),
    }
    if not get("parentObservationId"):
        own = parsed_object(trace.get("metadata")).items()
        fields |= {
            "trace.input": _content(trace.get("input")),
            "trace.output": _content(trace.get("output")),
            "trace.metadata": {
                k: v for k, v in own if k not in ("attributes", "resourceAttributes", "scope")
            },
        }
    return {
        f"langfuse.{name}": _as_attribute(value)
        for name, value in fields.items()
        if value not in (None, "", [], {})
    }


def _content(value: Any) -> str | None:
    """An input or output as text. A download may have encoded that text as JSON once more."""
    if isinstance(value, str) and value.startswith('"'):
        try:
            return as_text(read_json(value))
        except ValueError:
            return value
    return None if value is None else as_text(value)


def _counts(usage: Any) -> Record:
    return {
        k: v for k, v in parsed_object(usage).items() if k in ("input", "output", "total") and v
    }


def _as_attribute(value: Any) -> Any:
    """Langfuse has parsed the JSON texts among the attributes, so structures turn back to text."""
    is_plain = isinstance(value, list) and not any(isinstance(v, dict | list) for v in value)
    return as_text(value) if isinstance(value, dict | list) and not is_plain else value


def _annotation(score: Record, trace: Record) -> Record:
    if observation := score.get("observationId"):
        target = {"span_id": id_bytes(observation, SPAN_ID_BYTES).hex()}
    else:
        target = {"trace_id": id_bytes(trace["id"], TRACE_ID_BYTES).hex()}
    # A category's number is only its place in a list, or 0 where there is no list.
    value = None if score.get("dataType") == "CATEGORICAL" else score.get("value")
    return target | {
        "name": score["name"],
        "annotator_kind": _ANNOTATOR_KINDS.get(score.get("source", ""), "CODE"),
        "identifier": score.get("id") or "",
        "result": {
            "label": score.get("stringValue"),
            "score": value,
            "explanation": score.get("comment"),
        },
    }
