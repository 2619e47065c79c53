"""Phoenix's spans: as its REST API lists them, and as rows of its span dataframe."""

import re
from collections import defaultdict
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span

from collector.model.attribute_tree import nest
from collector.model.json_text import parsed
from collector.model.otlp_values import flat_attributes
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
from spanmill.transfer.formats.tempo import from_otlp_json

NAME = "Phoenix"

# OpenInference defines these as one JSON text. Phoenix's API spreads each over flat keys.
_SPREAD_JSON = re.compile(
    r"(metadata|tool\.parameters|llm\.prompt_template\.variables|.+?\.document\.metadata)\.(.+)",
    re.DOTALL,
)


def recognises(record: Record) -> bool:
    if "traceId" in record and isinstance(spans := record.get("spans"), list):
        return bool(spans) and isinstance(spans[0], dict) and recognises(spans[0])
    is_listed = record.keys() >= {"context", "start_time"}
    return is_listed or "context.trace_id" in record or "start_time_unix_nano" in record


def read(record: Record) -> Converted:
    if "start_time_unix_nano" in record:  # From the route `spans/otlpv1`.
        return from_otlp_json({"resource_spans": [{"scope_spans": [{"spans": [record]}]}]})
    if "spans" in record:  # A trace, as Phoenix's command line saves it.
        return Converted([resource_of(record["spans"])])
    columns = isinstance(record.get("context.trace_id"), dict)  # The default of pandas' to_json.
    rows = _transposed(record) if columns else [record]
    return Converted([resource_of([row if "context" in row else _listed(row) for row in rows])])


def resource_of(spans: list[Record]) -> ResourceSpans:
    """Convert spans in the shape of the REST API. Phoenix keeps no resource and no scope."""
    return resource_spans(list(map(_span, spans)), {}, {})


def _span(listed: Record) -> Span:
    attributes = _with_json_whole(listed.get("attributes") or {})
    if (kind := listed.get("span_kind")) and kind != "UNKNOWN":
        attributes["openinference.span.kind"] = kind
    span = Span(
        trace_id=id_bytes(listed["context"]["trace_id"], TRACE_ID_BYTES),
        span_id=id_bytes(listed["context"]["span_id"], SPAN_ID_BYTES),
        parent_span_id=id_bytes(listed.get("parent_id"), SPAN_ID_BYTES),
        name=listed.get("name") or "",
        start_time_unix_nano=unix_nano(listed["start_time"]),
        end_time_unix_nano=unix_nano(listed.get("end_time") or listed["start_time"]),
        status=status_of(listed.get("status_code") or "", listed.get("status_message")),
        attributes=flat_attributes(attributes),
    )
    for event in listed.get("events") or ():
        span.events.add(
            name=event.get("name"),
            time_unix_nano=unix_nano(event["timestamp"]),
            attributes=flat_attributes(event.get("attributes") or {}),
        )
    return span


def _with_json_whole(attributes: Record) -> Record:
    whole: Record = {}
    parts: dict[str, Record] = defaultdict(dict)
    for key, value in attributes.items():
        if (match := _SPREAD_JSON.fullmatch(key)) and match[1] not in attributes:
            parts[match[1]][match[2]] = value
        else:
            whole[key] = value
    return whole | {key: nest(members) for key, members in parts.items()}


def _transposed(columns: Record) -> list[Record]:
    labels = columns["context.trace_id"]
    return [{name: cells.get(label) for name, cells in columns.items()} for label in labels]


def _listed(cells: Record) -> Record:
    """A dataframe's row in the shape of the REST API."""
    row: Record = _without_gaps(cells)
    attributes = {
        # A column of whole numbers that has gaps holds floats.
        name.removeprefix("attributes."): int(cell) if _is_count(name, cell) else cell
        for name, cell in row.items()
        if name.startswith("attributes.")
    }
    context = {"trace_id": row["context.trace_id"], "span_id": row["context.span_id"]}
    return row | {"context": context, "attributes": attributes, "events": parsed(row.get("events"))}


def _is_count(name: str, cell: Any) -> bool:
    return "token_count" in name and isinstance(cell, float) and cell.is_integer()


def _without_gaps(value: Any) -> Any:
    """A table gives each row every column, and Parquet gives each object every key."""
    if isinstance(value, list):
        return list(map(_without_gaps, value))
    if isinstance(value, dict):
        return {k: _without_gaps(v) for k, v in value.items() if v is not None and v == v}
    return value
