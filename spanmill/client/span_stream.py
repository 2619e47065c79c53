"""The Arrow reply to a span query, read as it arrives."""

import io
from collections.abc import Callable, Iterator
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

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets DuckDB, Polars and others read the stream, once."""
        return self._reader.__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self._reader.schema.__arrow_c_schema__()

    def rows(
        self, read_json: Callable[[str], Any] = msgspec.json.decode
    ) -> Iterator[tuple[Any, ...]]:
        """As Python values, with times as ISO 8601 text."""
        for batch in self:
            yield from zip(*(_cells(column, read_json) for column in batch.columns), strict=True)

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


def _cells(column: pa.Array, read_json: Callable[[str], Any]) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        import pyarrow.compute as pc

        column = pc.strftime(column.cast(pa.timestamp("ns")), "%Y-%m-%dT%H:%M:%SZ")
    cells: list[Any] = column.to_pylist()
    if column.type == pa.json_():
        return [None if cell is None else read_json(cell) for cell in cells]
    return cells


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
