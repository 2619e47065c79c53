"""A frame as the pandas table document that Phoenix's client reads, shaped to be read exactly.

The client's JSON parser rounds most fractions and fails on integers past 64 bits, and pandas turns
a column of integers with gaps into floats. Rows are arrays, which cost it far less than objects.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from collector.analysis.frames import ColumnKind, ColumnProfile, SpanFrame

_NOT_A_TIME = -(2**63)
_LONGEST_EXACT_LIST = 256

Convert = Callable[[Any], Any]


def table_document(
    frame: SpanFrame, fields: Sequence[tuple[str, str]], index_fields: int
) -> Iterator[bytes]:
    """`fields` pairs each name to show with its label in the surveyed frame, the index first."""
    plans = [_plan(frame.columns.get(label, ColumnProfile()), frame.rows) for _, label in fields]
    names = [f"{place}_{name}" for place, (name, _) in enumerate(fields)]
    schema = {
        "fields": [{"name": name, **field} for name, (field, _) in zip(names, plans, strict=True)],
        "primaryKey": names[:index_fields],
        "pandas_version": "1.4.0",
    }
    yield b'{"schema":%b,"data":[' % msgspec.json.encode(schema)
    for number, batch in enumerate(frame.batches([label for _, label in fields])):
        pairs = zip(batch, plans, strict=True)
        columns = [map(convert, cells) if convert else cells for cells, (_, convert) in pairs]
        rows = msgspec.json.encode(list(zip(*columns, strict=True)))
        yield (b"," if number else b"") + memoryview(rows)[1:-1]
    yield b"]}"


def _plan(column: ColumnProfile, rows: int) -> tuple[dict[str, str], Convert | None]:
    has_gaps = column.filled < rows
    match column.kind:
        case ColumnKind.TIME:
            return {"type": "datetime", "tz": "UTC"}, _time if has_gaps else None
        case ColumnKind.INTEGER if has_gaps and not column.fits_floats:
            return {"type": "integer", "extDtype": "Int64"}, _digits
        case ColumnKind.INTEGER:
            return {"type": "number" if has_gaps else "integer"}, None
        case ColumnKind.NUMBER:
            return {"type": "number"}, _digits
        case ColumnKind.BOOLEAN if not has_gaps:
            return {"type": "boolean"}, None
        case ColumnKind.ANY:
            return {"type": "string"}, _digits if column.types <= {int, float} else _exact
    return {"type": "string"}, None


def _time(nanoseconds: int | None) -> int:
    return _NOT_A_TIME if nanoseconds is None else nanoseconds


def _digits(number: float | None) -> str | None:
    """pandas converts text to a column's type without loss."""
    return None if number is None else repr(number)


def _exact(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else _exact(item) for key, item in value.items()}
    if kind is list:
        # Respelling a vector would take many times longer than sending it.
        is_vector = len(value) > _LONGEST_EXACT_LIST and set(map(type, value)) == {float}
        return value if is_vector else list(map(_exact, value))
    if kind is float:
        return _respelled(value)
    return str(value) if kind is int and not -(2**63) <= value < 2**64 else value


def _respelled(number: float) -> float | msgspec.Raw:
    """The parser computes `digits * 10.0**exponent`, so find a pair that lands on the number."""
    if math.isinf(number):
        return msgspec.Raw(b"1e999" if number > 0 else b"-1e999")
    if not abs(number) > 1e-290 or (number.is_integer() and abs(number) < 2**53):
        return number
    magnitude = math.floor(math.log10(abs(number)))
    for exponent in range(magnitude - 17, magnitude - 1):
        scale = 10.0**exponent
        if (digits := number / scale) * scale == number:
            return msgspec.Raw(b"%.15fe%d" % (digits, exponent))
    return number
