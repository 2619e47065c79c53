"""Opens an export request as far as its resources and scopes. The spans stay serialized."""

from dataclasses import dataclass

from google.protobuf.message import DecodeError
from openinference.semconv.resource import ResourceAttributes

from collector.errors import InvalidInputError
from collector.otlp.messages import RawRequest, RawResource, RawScope, text
from collector.otlp.nested import attributes_of
from collector.store.interface import DEFAULT_PROJECT
from collector.store.values import encode_exact, encode_value


@dataclass(frozen=True, slots=True)
class Source:
    """What a run of spans has in common."""

    project: str
    resource: str
    scope: str
    spans: int


@dataclass(frozen=True, slots=True)
class Envelope:
    spans: list[bytes]
    sources: list[Source]


def not_otlp(error: Exception) -> InvalidInputError:
    return InvalidInputError(f"The body is not an OTLP ExportTraceServiceRequest: {error}")


def parse_envelope(body: bytes, project: str | None) -> Envelope:
    """`project`, if given, overrides the one that each resource names."""
    envelope = Envelope([], [])
    try:
        for by_resource in RawRequest.FromString(body).resource_spans:
            resource = RawResource.FromString(by_resource.resource)
            attributes = attributes_of(resource.attributes)
            _, named = encode_value(attributes.get(ResourceAttributes.PROJECT_NAME))
            resource_text = encode_exact(attributes)
            about_resource = {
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
            for by_scope in by_resource.scope_spans:
                if not by_scope.spans:
                    continue
                scope = RawScope.FromString(by_scope.scope)
                about_scope = {
                    "name": text(scope.name),
                    "version": text(scope.version),
                    "attributes": attributes_of(scope.attributes),
                    "dropped_attributes": scope.dropped_attributes_count,
                    "schema_url": text(by_scope.schema_url),
                    "resource": about_resource,
                }
                name = project or named or DEFAULT_PROJECT
                count = len(by_scope.spans)
                envelope.sources.append(
                    Source(name, resource_text, encode_exact(about_scope), count)
                )
                envelope.spans.extend(by_scope.spans)
    except DecodeError as error:
        raise not_otlp(error) from error
    return envelope
