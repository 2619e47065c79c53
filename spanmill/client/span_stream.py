"""The Arrow reply to a span query, read as it arrives."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa

if TYPE_CHECKING:
    import pandas as pd


class SpanStream:
    """Iterate over it for record batches. Nested and mixed values are in JSON columns."""

    def __init__(self, body: Iterator[bytes]) -> None:
        self._reader = pa.ipc.open_stream(io.BufferedReader(_Body(body)))
        about = msgspec.json.decode(self._reader.schema.metadata[b"spanmill"])
        self.schema: pa.Schema = self._reader.schema.remove_metadata()
        self.matched: int = about["matched"]
        """How many spans match, whatever the limit."""
        self.truncated: bool = about["truncated"]
        self.warnings: list[str] = about["warnings"]

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        yield from self._reader

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        table = self._reader.read_all()
        # NumPy's types have no gaps, and floats in their place would round large integers.
        nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        columns = {
            name: pd.Series(list(map(_decoded, column.to_pylist())), dtype=object)
            if column.type == pa.json_()
            else column.to_pandas(types_mapper=nullable.get if column.null_count else None)
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        frame = pd.DataFrame(columns)
        frame.attrs.update(matched=self.matched, truncated=self.truncated, warnings=self.warnings)
        return frame


def _decoded(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


class _Body(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._unread = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size
