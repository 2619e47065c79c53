"""Stored spans as Python objects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import pyarrow as pa

from collector.model.schema import TEXT_COLUMNS
from collector.model.values import Value, decode_attributes, decode_exact


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    time: int
    attributes: dict[str, Value]
    dropped_attributes: int


class Span(msgspec.Struct, dict=True):
    """One row of `STORED_SPANS`. Its nested parts are decoded when first asked for."""

    project: str
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    span_kind: str
    start_time: int
    end_time: int
    status_code: str
    status_message: str
    exception_type: str | None
    exception_message: str | None
    error_pattern: str | None
    input_value: str | None
    output_value: str | None
    metadata: str | None
    session_id: str | None
    model_name: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    total_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    attribute_keys: list[str]
    attribute_values: list[str | None]
    attribute_types: str
    dropped_attributes: int
    stored_events: list[dict[str, Any]]
    dropped_events: int
    stored_links: str | None
    dropped_links: int
    stored_resource: str
    stored_scope: str
    otel_kind: int
    trace_state: str
    flags: int
    size: int
    arrival: int

    @property
    def latency_ms(self) -> float:
        return (self.end_time - self.start_time) / 1e6

    @cached_property
    def attributes(self) -> dict[str, Value]:
        """Flat keys with typed values: those that were sent, then those that conventions added."""
        keys, texts = self.attribute_keys, self.attribute_values.copy()
        for key, column in TEXT_COLUMNS.items():
            if (text := getattr(self, column)) is not None:
                texts[keys.index(key)] = text
        return decode_attributes(keys, texts, self.attribute_types)

    @property
    def derived_keys(self) -> set[str]:
        pairs = zip(self.attribute_keys, self.attribute_types, strict=True)
        return {key for key, letter in pairs if letter.isupper()}

    @cached_property
    def events(self) -> list[Event]:
        return [event_from(stored) for stored in self.stored_events]

    @property
    def links(self) -> list[dict[str, Any]]:
        """Each has trace_id, span_id, trace_state, flags, attributes and dropped_attributes."""
        return decode_exact(self.stored_links or "[]")  # type: ignore[no-any-return]

    @property
    def resource(self) -> dict[str, Value]:
        return decode_exact(self.stored_resource)  # type: ignore[no-any-return]

    @property
    def scope(self) -> dict[str, Any]:
        """Has name, version, attributes, dropped_attributes and schema_url.

        Under `resource` are the resource's schema_url, dropped_attributes and entity_refs.
        """
        return decode_exact(self.stored_scope)  # type: ignore[no-any-return]


def event_from(stored: dict[str, Any]) -> Event:
    attributes = decode_attributes(
        stored["attribute_keys"], stored["attribute_values"], stored["attribute_types"]
    )
    return Event(stored["name"], stored["time"], attributes, stored["dropped_attributes"])


def spans_from(rows: pa.Table) -> list[Span]:
    """Convert whole stored rows. Further columns after them are ignored."""
    columns = rows.columns[: len(Span.__struct_fields__)]
    return list(map(Span, *(column.to_pylist() for column in columns)))
