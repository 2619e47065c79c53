"""Opens an export request as far as its resources and scopes. The spans stay serialized."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from openinference.semconv.resource import ResourceAttributes
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector.errors import TooLargeError
from collector.model.values import encode_exact, encode_value
from collector.otlp.limits import (
    MAX_ITEMS,
    MAX_PROJECTS,
    MAX_REPEATED_BYTES,
    MAX_SOURCE_BYTES,
    SURELY_FEW_BYTES,
    is_crowded,
)
from collector.otlp.messages import RawRequest, RawResource, RawScope, not_otlp, text
from collector.otlp.nested import attributes_of
from collector.store.interface import DEFAULT_PROJECT, MAX_PROJECT_NAME

LARGE_BYTES = 8 * 2**20
"""Up to this size, a request takes little memory to open, whatever it holds."""
_ROW_BYTES = 256


@dataclass(frozen=True, slots=True)
class Source:
    """The project, resource and scope of some consecutive spans, and how many spans those are."""

    project: str
    resource: str
    scope: str
    spans: int

    @property
    def row_bytes(self) -> int:
        """About what each of its spans takes when decoded, apart from the span's own content."""
        return _ROW_BYTES + len(self.project) + len(self.resource) + len(self.scope)


@dataclass(frozen=True, slots=True)
class Envelope:
    spans: list[bytes]
    sources: list[Source]
    rejections: Counter[str] = field(default_factory=Counter)
    """Spans that are past a limit, and so not among `spans`, by key of `tally.REJECTIONS`."""

    @property
    def repeated_bytes(self) -> int:
        return sum(source.row_bytes * source.spans for source in self.sources)

    def part(self, start: int, end: int) -> "Envelope":
        sources, first = [], 0
        for source in self.sources:
            if (count := min(end, first + source.spans) - max(start, first)) > 0:
                sources.append(replace(source, spans=count))
            first += source.spans
        return Envelope(self.spans[start:end], sources)

    def pieces(self, piece_bytes: int) -> Iterator["Envelope"]:
        """Split the spans into parts that each take about this much memory when decoded."""
        shared = np.repeat([s.row_bytes for s in self.sources], [s.spans for s in self.sources])
        sizes = shared + np.fromiter(map(len, self.spans), np.int64)
        starts = np.flatnonzero(np.diff(np.cumsum(sizes) // piece_bytes, prepend=-1))
        return (self.part(*bounds) for bounds in pairwise([*starts.tolist(), len(self.spans)]))


def parse_envelope(body: bytes, project: str | None, item: Any = Span) -> Envelope:
    """Open a request. `project`, if given, overrides the one that each resource names.

    With the `item` `LogRecord` it opens a request of logs, and `spans` holds its records.
    """
    envelope = Envelope([], [])
    repeated = 0
    try:
        for by_resource in _resources_in(body):
            for source, spans in _runs(by_resource, project, item, envelope.rejections):
                if (repeated := repeated + source.row_bytes * source.spans) > MAX_REPEATED_BYTES:
                    size = f"{MAX_REPEATED_BYTES // 2**20} MiB"
                    raise _past_limit(f"{size} of resources and scopes, counted once for each span")
                envelope.sources.append(source)
                envelope.spans.extend(spans)
    except DecodeError as error:
        raise not_otlp(error) from error
    if len({source.project for source in envelope.sources}) > MAX_PROJECTS:
        raise _past_limit(f"{MAX_PROJECTS:,} projects")
    return envelope


def _past_limit(limit: str) -> TooLargeError:
    return TooLargeError(f"The request is over the limit of {limit}. Send smaller batches.")


def _resources_in(body: bytes) -> Any:
    if len(body) <= LARGE_BYTES or not is_crowded(RawRequest, body):
        resources = (request := RawRequest.FromString(body)).resource_spans
        _check_understood(request, resources)
        if len(body) <= SURELY_FEW_BYTES or not _has_too_many(resources):
            return resources
    raise _past_limit(f"{MAX_ITEMS:,} spans, resources and scopes")


def _check_understood(message: Any, content: Any) -> None:
    """Refuse a message that has no content but unknown fields, which may be the sender's spans."""
    if not content and len(unknown := UnknownFieldSet(message)):
        raise not_otlp(f"it has the unknown field {unknown[0].field_number} in place of its data")


def _scopes_of(by_resource: Any) -> list[Any]:
    _check_understood(by_resource, scopes := [*by_resource.scope_spans, *by_resource.library_spans])
    for by_scope in scopes:
        _check_understood(by_scope, by_scope.spans)
    return scopes


def _has_too_many(resources: Any) -> bool:
    items = len(resources)
    for by_resource in resources:
        items += len(by_resource.scope_spans) + len(by_resource.library_spans)
        if items > MAX_ITEMS:
            return True
        items += sum(len(by_scope.spans) for by_scope in _scopes_of(by_resource))
    return items > MAX_ITEMS


def _runs(
    by_resource: Any, project: str | None, item: Any, rejections: Counter[str]
) -> Iterator[tuple[Source, list[bytes]]]:
    """Each scope's spans. Those that are past a limit are counted in `rejections` instead."""
    scopes = [by_scope for by_scope in _scopes_of(by_resource) if by_scope.spans]
    if not scopes:
        return
    if len(by_resource.resource) > MAX_SOURCE_BYTES:
        rejections["source_size"] += sum(len(by_scope.spans) for by_scope in scopes)
        return
    resource = RawResource.FromString(by_resource.resource)
    attributes = attributes_of(resource.attributes)
    _, named = encode_value(attributes.get(ResourceAttributes.PROJECT_NAME))
    name = project or named or DEFAULT_PROJECT
    resource_text, about_resource = encode_exact(attributes), _about(resource, by_resource)
    for by_scope in scopes:
        if len(name) > MAX_PROJECT_NAME:
            rejections["project_name"] += len(by_scope.spans)
        elif len(by_scope.scope) > MAX_SOURCE_BYTES:
            rejections["source_size"] += len(by_scope.spans)
        elif spans := _uncrowded(list(by_scope.spans), item, rejections):
            scope_text = _scope_text(by_scope, about_resource)
            yield Source(name, resource_text, scope_text, len(spans)), spans


def _uncrowded(spans: list[bytes], item: Any, rejections: Counter[str]) -> list[bytes]:
    if max(map(len, spans)) <= SURELY_FEW_BYTES:
        return spans
    kept = [span for span in spans if not is_crowded(item, span)]
    rejections["span_items"] += len(spans) - len(kept)
    return kept


def _about(resource: Any, by_resource: Any) -> msgspec.Raw:
    """A resource's fields other than its attributes, encoded once for all of its scopes."""
    about = {
        "schema_url": text(by_resource.schema_url),
        "dropped_attributes": resource.dropped_attributes_count,
        "entity_refs": [
            {
                "type": text(entity.type),
                "schema_url": text(entity.schema_url),
                "id_keys": list(map(text, entity.id_keys)),
                "description_keys": list(map(text, entity.description_keys)),
            }
            for entity in resource.entity_refs
        ],
    }
    return msgspec.Raw(msgspec.json.encode(about))


def _scope_text(by_scope: Any, about_resource: msgspec.Raw) -> str:
    scope = RawScope.FromString(by_scope.scope)
    return encode_exact(
        {
            "name": text(scope.name),
            "version": text(scope.version),
            "attributes": attributes_of(scope.attributes),
            "dropped_attributes": scope.dropped_attributes_count,
            "schema_url": text(by_scope.schema_url),
            "resource": about_resource,
        }
    )
