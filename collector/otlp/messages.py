"""OTLP's message types, copied with some fields retyped. They read the same wire bytes.

Strings become bytes, because protobuf refuses a whole request for one invalid UTF-8 string.
Nested messages become bytes where we decode them in a step of their own: that ends the recursion
of `AnyValue`, which Arrow cannot hold, and leaves the rare parts out of the common path.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import ptars
import pyarrow as pa
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from collector.errors import InvalidInputError

_DECODED_LATER = {"resource", "scope", "spans", "events", "links", "array_value", "kvlist_value"}
_MODULES = (common_pb2, resource_pb2, trace_pb2, trace_service_pb2, logs_pb2, logs_service_pb2)


def copy_of_otlp(change: Callable[[FieldDescriptorProto], None]) -> Callable[[Any], Any]:
    """Apply `change` to every field, and return the look-up from a stock class to its copy."""
    pool = descriptor_pool.DescriptorPool()
    for module in _MODULES:
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        if module is trace_pb2:
            _add_to_traces(file)
        for outer in file.message_type:
            for message in (outer, *outer.nested_type):
                for field in message.field:
                    change(field)
        pool.Add(file)
    return lambda stock: message_factory.GetMessageClass(
        pool.FindMessageTypeByName(stock.DESCRIPTOR.full_name)
    )


def _add_to_traces(file: FileDescriptorProto) -> None:
    messages = {message.name: message for message in file.message_type}
    # OTLP 0.15 to 0.18 also had a resource's spans under this name and number.
    [scopes] = (field for field in messages["ResourceSpans"].field if field.name == "scope_spans")
    old = messages["ResourceSpans"].field.add()
    old.CopyFrom(scopes)
    old.name, old.json_name, old.number = "library_spans", "librarySpans", 1000
    del messages["ResourceSpans"].reserved_range[:]
    file.message_type.add(name="SpanIds", field=messages["Span"].field[:2])


def _retype_as_bytes(field: FieldDescriptorProto) -> None:
    if field.type == field.TYPE_STRING or field.name in _DECODED_LATER:
        field.type = field.TYPE_BYTES
        field.ClearField("type_name")


_raw = copy_of_otlp(_retype_as_bytes)

RawRequest = _raw(trace_service_pb2.ExportTraceServiceRequest)
"""It also reads requests of logs and of metrics, whose fields have the same numbers."""
RawResource = _raw(resource_pb2.Resource)
RawScope = _raw(common_pb2.InstrumentationScope)
RawSpan = _raw(trace_pb2.Span)
RawSpanIds: Any = message_factory.GetMessageClass(
    RawSpan.DESCRIPTOR.file.message_types_by_name["SpanIds"]
)
"""Reads a span's two ids, and skips the rest."""
RawLogRecord = _raw(logs_pb2.LogRecord)
RawEvent = _raw(trace_pb2.Span.Event)
RawLink = _raw(trace_pb2.Span.Link)
RawArray = _raw(common_pb2.ArrayValue)
RawKeyValues = _raw(common_pb2.KeyValueList)


def to_arrow(message: Any, serialized: list[bytes]) -> dict[str, pa.Array]:
    """A column for each field.

    Any column from ptars keeps all the others in memory. So the flat ones, which are stored as
    they are, are copied.
    """
    try:
        batch = _handler(message).list_to_record_batch(serialized)
    except ValueError as error:
        raise not_otlp(error) from error
    return {
        name: column if pa.types.is_list(column.type) else pa.concat_arrays([column])
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    }


@cache
def _handler(message: Any) -> Any:
    return ptars.HandlerPool([message.DESCRIPTOR.file]).get_for_message(message.DESCRIPTOR)


def not_otlp(error: Exception | str) -> InvalidInputError:
    return InvalidInputError(f"The body is not an OTLP export request: {error}")


def text(raw: bytes) -> str:
    return raw.decode(errors="replace")
