"""Reads a table's columns from the class that describes its rows.

The Arrow schema, and each store's CREATE TABLE, are generated from these.
"""

import enum
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
import pyarrow as pa

Row = TypeVar("Row", bound=msgspec.Struct)


class Hint(enum.Enum):
    """Written in `Annotated`, it tells a store what a text column holds."""

    TRACE_ID = "32 lowercase hex digits, which a store may keep as a number"
    SPAN_ID = "16 lowercase hex digits, which a store may keep as a number"
    LONG = "long text, worth compressing"
    FEW_VALUES = "the same few values over and over"


TraceId = Annotated[str, Hint.TRACE_ID]
SpanId = Annotated[str, Hint.SPAN_ID]
LongText = Annotated[str, Hint.LONG]
Category = Annotated[str, Hint.FEW_VALUES]
Int32 = Annotated[int, pa.int32()]
UInt32 = Annotated[int, pa.uint32()]
UInt64 = Annotated[int, pa.uint64()]

_SCALARS = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    bytes: pa.binary(),
}


@dataclass(frozen=True)
class ColumnType:
    arrow: pa.DataType
    nullable: bool = False
    hint: Hint | None = None
    item: "ColumnType | None" = None
    """Of a list."""
    members: "dict[str, ColumnType] | None" = None
    """Of a struct."""


@cache
def columns_of(row: type) -> dict[str, ColumnType]:
    """`row` is a TypedDict or a msgspec Struct, where `field(name=...)` renames a column."""
    hints = get_type_hints(row, include_extras=True)
    hints = {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}
    names = getattr(row, "__struct_encode_fields__", hints)
    return dict(zip(names, map(_column_type, hints.values()), strict=True))


def schema_of(row: type) -> pa.Schema:
    return pa.schema([(name, column.arrow) for name, column in columns_of(row).items()])


def structs_from(row: type[Row], table: pa.Table) -> list[Row]:
    """Convert Arrow rows. Each field reads the first column of its name."""
    names = table.column_names
    return list(
        map(row, *(table[names.index(n)].to_pylist() for n in row.__struct_encode_fields__))
    )


def _column_type(annotation: Any, nullable: bool = False) -> ColumnType:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        [present] = set(arguments) - {NoneType}
        return _column_type(present, nullable=True)
    if origin is Literal:
        return ColumnType(pa.string(), nullable, Hint.FEW_VALUES)
    if origin is Annotated:
        plain, note = arguments
        if isinstance(note, Hint):
            return ColumnType(_SCALARS[plain], nullable, note)
        return ColumnType(note, nullable)
    if origin is list:
        item = _column_type(arguments[0])
        return ColumnType(pa.list_(item.arrow), item=item)
    if annotation in _SCALARS:
        return ColumnType(_SCALARS[annotation], nullable)
    return ColumnType(pa.struct(schema_of(annotation)), members=columns_of(annotation))
