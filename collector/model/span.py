"""Stored spans as Python objects."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from collector.model.columns import structs_from
from collector.model.schema import SAME_AS_OUTPUT, TEXT_COLUMNS, SpanRow
from collector.model.values import Value, decode_attributes, decode_exact


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    time: int
    attributes: dict[str, Value]
    dropped_attributes: int


class Span(SpanRow):
    """A stored span whose nested parts are decoded when first asked for."""

    @property
    def latency_ms(self) -> float:
        return (self.end_time - self.start_time) / 1e6

    @property
    def question(self) -> str | None:
        """The span's own. The filter field of this name also looks beneath a root without one."""
        return self.question_text

    @property
    def answer(self) -> str | None:
        return self.output_value if self.answer_text == SAME_AS_OUTPUT else self.answer_text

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


def event_from(stored: Mapping[str, Any]) -> Event:
    attributes = decode_attributes(
        stored["attribute_keys"], stored["attribute_values"], stored["attribute_types"]
    )
    return Event(stored["name"], stored["time"], attributes, stored["dropped_attributes"])


def spans_from(rows: pa.Table) -> list[Span]:
    """Convert whole stored rows. Further columns are ignored."""
    return structs_from(Span, rows)
