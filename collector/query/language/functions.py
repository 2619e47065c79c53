"""The functions that take plain values. Each one's parameters are its arity."""

import time
from collections.abc import Callable

from collector.query.language.coercion import IDS, NUMBERS, as_number, as_text, read, strict
from collector.query.language.literals import duration_ns, valid_pattern
from collector.query.language.operators import coalesce
from collector.query.language.syntax import MisuseError
from collector.query.language.tree import NONE, Call, Constant, Node, Type


def quoted(node: Node) -> str:
    if not (isinstance(node, Constant) and isinstance(node.value, str)):
        raise MisuseError("This function needs quoted text.", "Put the argument in quotes.")
    return node.value


def orderable(node: Node) -> Node:
    return as_number(node) if node.type is Type.DYNAMIC else node


def _length(value: Node) -> Node:
    if value.type is Type.DYNAMIC:
        return read(value, Type.INTEGER, "length")
    return strict(Type.INTEGER, "length", as_text(value))


def _matches(text: Node, pattern: Node) -> Node:
    valid_pattern(quoted(pattern))
    return strict(Type.BOOLEAN, "matches", as_text(text), pattern)


def _float(value: Node) -> Node:
    if isinstance(value, Constant) and value.type is Type.TEXT:
        return strict(Type.REAL, "parse_number", value)
    return as_number(value)


def _abs(value: Node) -> Node:
    return strict(Type.REAL, "abs", as_number(value))


FUNCTIONS: dict[str, Callable[..., Node]] = {
    "len": _length,
    "matches": _matches,
    "startswith": lambda text, start: _on_texts(Type.BOOLEAN, "startswith", text, start),
    "endswith": lambda text, end: _on_texts(Type.BOOLEAN, "endswith", text, end),
    "lower": lambda text: _on_texts(Type.TEXT, "lower", text),
    "upper": lambda text: _on_texts(Type.TEXT, "upper", text),
    "str": as_text,
    "float": _float,
    "int": _float,
    "abs": _abs,
    "ago": lambda span: Constant(Type.TIME, time.time_ns() - duration_ns(quoted(span))),
}


def _on_texts(type_: Type, function: str, *texts: Node) -> Node:
    return strict(type_, function, *map(as_text, texts))


def _plain(node: Node) -> Node:
    return as_text(node) if node.type is Type.DYNAMIC else node


def _of_own_type(function: str, first: Node, *rest: Node) -> Node:
    return Call(first.type, function, (first, *rest))


def _count(condition: Node | None = None) -> Node:
    if condition is None:
        return Call(Type.INTEGER, "count_rows", ())
    function = "count_if" if condition.type is Type.BOOLEAN else "count"
    return Call(Type.INTEGER, function, (_plain(condition),))


def _sum(value: Node) -> Node:
    return _count(value) if value.type is Type.BOOLEAN else _of_own_type("sum", as_number(value))


def _when(condition: Node, value: Node) -> Node:
    return Call(_plain(value).type, "if", (condition, _plain(value), NONE))


def _coalesce(*values: Node) -> Node:
    types = {value.type for value in values}
    if types & set(NUMBERS):
        return coalesce(*map(orderable, values))
    return coalesce(*map(as_text if len(types) > 1 and types & set(IDS) else _plain, values))


INTERNAL_FUNCTIONS: dict[str, Callable[..., Node]] = {
    "coalesce": _coalesce,
    "when": _when,
    "greatest": lambda left, right: _of_own_type("greatest", left, right),
    "left": lambda text, length: strict(Type.TEXT, "left", as_text(text), length),
    "bucket": lambda moment, width: _of_own_type("bucket", moment, width),
    "count": _count,
    "count_distinct": lambda value: Call(Type.INTEGER, "count_distinct", (_plain(value),)),
    "sum": _sum,
    "min": lambda value: _of_own_type("min", _plain(value)),
    "max": lambda value: _of_own_type("max", _plain(value)),
    "mean": lambda value: Call(Type.REAL, "mean", (as_number(value),)),
    "quantile": lambda value, q: Call(Type.REAL, "quantile", (as_number(value), q)),
    "arg_min": lambda value, by: _of_own_type("arg_min", _plain(value), by),
    "arg_max": lambda value, by: _of_own_type("arg_max", _plain(value), by),
}
