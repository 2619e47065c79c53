"""OTLP's message types, copied with some fields retyped. They read the same wire bytes.

Strings become bytes, because protobuf refuses a whole request for one invalid UTF-8 string.
Nested messages become bytes where we decode them in a step of their own: that ends the recursion
of `AnyValue`, which Arrow cannot hold, and leaves the rare parts out of the common path.
"""

from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

_DECODED_LATER = {"resource", "scope", "spans", "events", "links", "array_value", "kvlist_value"}


def copy_of_otlp(change: Callable[[FieldDescriptorProto], None]) -> Callable[[Any], Any]:
    """Apply `change` to every field, and return the look-up from a stock class to its copy."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, trace_service_pb2):
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for outer in file.message_type:
            for message in (outer, *outer.nested_type):
                for field in message.field:
                    change(field)
        pool.Add(file)
    return lambda stock: message_factory.GetMessageClass(
        pool.FindMessageTypeByName(stock.DESCRIPTOR.full_name)
    )


def _retype_as_bytes(field: FieldDescriptorProto) -> None:
    if field.type == field.TYPE_STRING or field.name in _DECODED_LATER:
        field.type = field.TYPE_BYTES
        field.ClearField("type_name")


_raw = copy_of_otlp(_retype_as_bytes)

RawRequest = _raw(trace_service_pb2.ExportTraceServiceRequest)
RawResource = _raw(resource_pb2.Resource)
RawScope = _raw(common_pb2.InstrumentationScope)
RawSpan = _raw(trace_pb2.Span)
RawEvent = _raw(trace_pb2.Span.Event)
RawLink = _raw(trace_pb2.Span.Link)
RawArray = _raw(common_pb2.ArrayValue)
RawKeyValues = _raw(common_pb2.KeyValueList)


def text(raw: bytes) -> str:
    return raw.decode(errors="replace")
