"""Reads the corpus without a server, and puts attributes in a form that is easy to compare."""

import base64
import json
from functools import cache

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collector.conventions import derive, is_foreign
from collector.model.span import Event


def _value(tagged):
    for kind, value in tagged.items():
        if kind == "arrayValue":
            return [_value(item) for item in value.get("values", [])]
        if kind == "kvlistValue":
            return _attributes(value.get("values", []))
        return int(value) if kind == "intValue" else value
    return None


def _attributes(pairs):
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


@cache
def recorded_spans(*paths):
    """By span id: the name, the attributes and the events."""
    spans = {}
    for path in paths:
        is_json = path.suffix == ".json"
        body = path.read_bytes()
        request = (
            json.loads(body)
            if is_json
            else MessageToDict(ExportTraceServiceRequest.FromString(body))
        )
        for resource in request["resourceSpans"]:
            for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
                span_id = span["spanId"] if is_json else base64.b64decode(span["spanId"]).hex()
                events = [
                    event(item["name"], _attributes(item.get("attributes", [])))
                    for item in span.get("events", [])
                ]
                spans[span_id] = (span["name"], _attributes(span.get("attributes", [])), events)
    return spans


def event(name, attributes):
    return Event(name, 0, attributes, 0)


def stored(name, attributes, events=()):
    """The attributes as ingest stores them."""
    keys = [*attributes, *(key for item in events for key in item.attributes)]
    added = derive(name, attributes, events) if any(map(is_foreign, keys)) else {}
    assert not added.keys() & attributes.keys()
    return attributes | added


def numbered(attributes, prefix):
    """The items of a flattened list, each as a flat dict."""
    items = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key.removeprefix(f"{prefix}.").partition(".")
            items.setdefault(int(number), {})[rest.partition(".")[2]] = value
    return [items[number] for number in sorted(items)]


def text_of(message):
    parts = numbered(message, "contents")
    return (
        message.get("content")
        or "".join(part["text"] for part in parts if part["type"] == "text")
        or None
    )


def outline(attributes, side):
    """Each message as its role, its text, and its calls or the id of the call that it answers."""
    rows = []
    for message in numbered(attributes, f"llm.{side}_messages"):
        calls = [
            (call.get("id"), call["function.name"], json.loads(call["function.arguments"]))
            for call in numbered(message, "tool_calls")
        ]
        answered = [message["tool_call_id"]] if "tool_call_id" in message else []
        rows.append((message["role"], text_of(message), *calls, *answered))
    return rows


def tokens(attributes):
    counts = {key: value for key, value in attributes.items() if key.startswith("llm.token_count")}
    return {key.rpartition(".")[2]: value for key, value in counts.items()}
