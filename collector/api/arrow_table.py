"""A frame as an Arrow IPC stream."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa

from collector.analysis.frames import ColumnKind, SpanFrame

MEDIA_TYPE = "application/vnd.apache.arrow.stream"

_TYPES = {
    ColumnKind.TEXT: pa.string(),
    ColumnKind.INTEGER: pa.int64(),
    ColumnKind.NUMBER: pa.float64(),
    ColumnKind.BOOLEAN: pa.bool_(),
    ColumnKind.TIME: pa.timestamp("ns", "UTC"),
    ColumnKind.ANY: pa.json_(),
}


def arrow_stream(frame: SpanFrame, labels: Sequence[str], about: dict[str, Any]) -> Iterator[bytes]:
    """The frame must have been surveyed. `about` is JSON in the schema's metadata."""
    kinds = [frame.columns[label].kind for label in labels]
    fields = [(label, _TYPES[kind]) for label, kind in zip(labels, kinds, strict=True)]
    schema = pa.schema(fields, {"spanmill": msgspec.json.encode(about)})
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in frame.batches(labels):
            writer.write_batch(pa.record_batch(list(map(_array, batch, kinds)), schema))
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _array(cells: list[Any], kind: ColumnKind) -> pa.Array:
    if kind is ColumnKind.ANY:
        cells = [None if cell is None else msgspec.json.encode(cell) for cell in cells]
    return pa.array(cells, _TYPES[kind])
