"""What every format shares: the result of reading a record, and ids and times as OTLP has them."""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span, Status

from collector.model.json_text import as_text
from collector.model.otlp_values import key_values

Record = dict[str, Any]

TRACE_ID_BYTES, SPAN_ID_BYTES = 16, 8
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HEX = re.compile("[0-9a-fA-F]+")


@dataclass
class Converted:
    resources: list[ResourceSpans] = field(default_factory=list)
    annotations: list[Record] = field(default_factory=list)
    """In the shape of the REST API, each with its `span_id` or `trace_id`."""


def status_of(code: str, message: str | None) -> Status:
    """`code` is OK or ERROR, in either case. Anything else is unset."""
    codes = {"OK": Status.STATUS_CODE_OK, "ERROR": Status.STATUS_CODE_ERROR}
    return Status(code=codes.get(code.upper(), Status.STATUS_CODE_UNSET), message=message or "")


def resource_spans(spans: list[Span], resource: Record, scope: Record) -> ResourceSpans:
    made = ResourceSpans(resource=Resource(attributes=key_values(resource)))
    named = {part: str(scope.get(part) or "") for part in ("name", "version")}
    made.scope_spans.add(scope=named, spans=spans)
    return made


def id_bytes(written: Any, size: int) -> bytes:
    """Hex as it is, with the zeros that Jaeger drops put back. Any other id becomes its hash."""
    if written is None or written == "":
        return b""
    digits = as_text(written).removeprefix("0x")
    if len(plain := digits.replace("-", "")) == 2 * size:  # A UUID fits a trace id.
        digits = plain
    if len(digits) <= 2 * size and _HEX.fullmatch(digits):
        return bytes.fromhex(digits.zfill(2 * size))
    return hashlib.blake2b(as_text(written).encode(), digest_size=size).digest()


def unix_nano(moment: datetime | str | float) -> int:
    """Read a time. Exports give UTC where they name no zone, and a number's size tells its unit."""
    if isinstance(moment, int | float):
        scale = next((10**n for n in (9, 6, 3) if moment * 10**n < 2**63), 1)
        return round(moment * scale)
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1) * 1000
