"""Works out the arithmetic of a few rows in Arrow, and leaves the store to read what it needs.

A database takes ten times longer to plan a call's cost than to read the spans of a conversation.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from collector.query.language.catalog import has_attribute
from collector.query.language.parse import expr
from collector.query.language.tree import Call, Constant, Node, Rate, Type, is_missing
from collector.query.prices import Prices

_TYPES = {Type.INTEGER: pa.int64(), Type.REAL: pa.float64(), Type.BOOLEAN: pa.bool_()}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": pc.add,
    "subtract": pc.subtract,
    "multiply": pc.multiply,
    "add_exactly": pc.add_checked,
    "subtract_exactly": pc.subtract_checked,
    "coalesce": pc.coalesce,
    "greatest": pc.max_element_wise,
    "if": lambda test, then, otherwise: pc.if_else(test.fill_null(False), then, otherwise),
    "is_null": pc.is_null,
    "not": pc.invert,
}
_PRICED_BY = ("price_key", "start_time", "prompt_tokens")


@dataclass(frozen=True)
class _Sheet:
    """The rows that the store gave, and what has been worked out from them."""

    rows: pa.Table
    prices: Prices
    values: dict[object, Any]

    def rate(self, token_type: str) -> pa.Array:
        if _PRICED_BY not in self.values:
            calls = zip(*(self.rows[name].to_pylist() for name in _PRICED_BY), strict=True)
            self.values[_PRICED_BY] = [self.prices.rates_of(*call) for call in calls]
        return pa.array([own and own[token_type] for own in self.values[_PRICED_BY]], pa.float64())


_Formula = Callable[[_Sheet], Any]


class Arithmetic:
    """Columns of a query without groups, split into what the store `reads` and what is left."""

    def __init__(self, columns: Mapping[str, Node], attribute_keys: frozenset[str]) -> None:
        self.reads: dict[str, Node] = {}
        self._has_attribute = partial(has_attribute, attribute_keys)
        self._by_node: dict[Node, _Formula] = {}
        self._formulas = {name: self._formula(node) for name, node in columns.items()}

    def apply(self, rows: pa.Table, prices: Prices) -> pa.Table:
        sheet = _Sheet(rows, prices, {})
        return pa.table({name: formula(sheet) for name, formula in self._formulas.items()})

    def _formula(self, node: Node) -> _Formula:
        """Equal nodes share one, which is worked out once."""
        if node not in self._by_node:
            work = self._work(node)

            def once(sheet: _Sheet) -> Any:
                if work not in sheet.values:
                    sheet.values[work] = work(sheet)
                return sheet.values[work]

            self._by_node[node] = once
        return self._by_node[node]

    def _work(self, node: Node) -> _Formula:
        type_ = _TYPES.get(node.type)
        if type_ and (isinstance(node, Constant) or is_missing(node, self._has_attribute)):
            value = pa.scalar(node.value if isinstance(node, Constant) else None, type_)
            return lambda sheet: pa.repeat(value, len(sheet.rows))
        if isinstance(node, Rate):
            self.reads |= {name: expr(name) for name in _PRICED_BY}
            return lambda sheet: sheet.rate(node.token_type)
        if type_ and isinstance(node, Call) and node.function in _FUNCTIONS:
            typed = (
                Constant(node.type, None) if a.type is Type.NONE else a for a in node.arguments
            )
            function, arguments = _FUNCTIONS[node.function], list(map(self._formula, typed))
            return lambda sheet: _as(type_, function(*(each(sheet) for each in arguments)))
        self.reads[name := f"read_{len(self.reads)}"] = node
        return lambda sheet: sheet.rows[name]


def _as(type_: pa.DataType, values: Any) -> Any:
    return values if values.type == type_ else values.cast(type_)


@lru_cache(maxsize=64)
def arithmetic_of(columns: tuple[tuple[str, Node], ...], keys: frozenset[str]) -> Arithmetic:
    return Arithmetic(dict(columns), keys)
