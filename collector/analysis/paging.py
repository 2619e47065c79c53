"""Keyset paging: a cursor holds the sort keys of the last item, so writes shift no page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import msgspec

from collector.errors import InvalidInputError
from collector.query.language.parse import expr
from collector.query.language.tree import Node
from collector.query.select import Order

Item = TypeVar("Item")

# The types that a cursor's keys are checked against.
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
SpanId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]
TraceId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]


@dataclass(frozen=True)
class ResultPage(Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None
    warnings: tuple[str, ...] = ()


def cursor_at(*keys: int | str) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(keys)).decode()


def cursor_keys(cursor: str, shape: Any) -> Any:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=shape)
    except (ValueError, msgspec.DecodeError):
        raise InvalidInputError("The cursor is not one that this list gave out.") from None


def after(order_by: Sequence[Order], cursor: str | None, shape: Any) -> Node | None:
    """The condition for the items that follow the cursor in this order."""
    if not cursor:
        return None
    later = None
    for order, last in reversed(list(zip(order_by, cursor_keys(cursor, shape), strict=True))):
        low, high = (order.by, last) if order.descending else (last, order.by)
        if later is None:
            later = expr("low < high", low=low, high=high)
        else:
            later = expr("low <= high and (low < high or later)", low=low, high=high, later=later)
    return later
