"""The operators: which types each takes, and the tree that it stands for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from collector.query.language.coercion import (
    IDS,
    NUMBERS,
    as_boolean,
    as_integer,
    as_number,
    as_text,
    finite,
    read,
    strict,
)
from collector.query.language.literals import (
    ID_PATTERNS,
    constant,
    search_pattern,
    time_constant,
    valid_text,
)
from collector.query.language.syntax import MisuseError
from collector.query.language.tree import (
    TRUE,
    Call,
    Column,
    Constant,
    Lookup,
    Member,
    Node,
    SomeAnnotation,
    Type,
    conjuncts,
    row_reads,
)

_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_EXACT_IN_A_DOUBLE = 2**53


def combine(function: str, conditions: Sequence[Node]) -> Node:
    """`and` or `or`."""
    if len(conditions) < 2:
        return conditions[0] if conditions else constant(function == "and")
    return Call(Type.BOOLEAN, function, tuple(conditions))


def negate(condition: Node) -> Node:
    return Call(Type.BOOLEAN, "not", (condition,))


def coalesce(*values: Node) -> Node:
    types = {value.type for value in values}
    return Call(Type.REAL if Type.REAL in types else values[0].type, "coalesce", values)


def is_none(node: Node) -> Node:
    node = _without_default(node)
    if node.type is Type.DYNAMIC:
        node = strict(Type.BOOLEAN, "present", as_text(node))
    return Call(Type.BOOLEAN, "is_null", (node,))


def _without_default(node: Node) -> Node:
    if isinstance(node, Lookup):
        return replace(node, value=_without_default(node.value))
    has_default = isinstance(node, Call) and node.function == "exists"
    return node.operands[0] if has_default else node


def compare(operator: str, left: Node, right: Node) -> Node:
    if isinstance(left, Constant) and not isinstance(right, Constant):
        return compare(_MIRRORED[operator], right, left)
    types = {left.type, right.type}
    if Type.NONE in types:
        if operator not in ("==", "!="):
            raise MisuseError("Nothing is above or below None.", "Write is None or is not None.")
        missing = is_none(right if left.type is Type.NONE else left)
        return missing if operator == "==" else negate(missing)
    if isinstance(right, Constant):
        right = _constant_for(left, right)
        types = {left.type, right.type}
    if types == {Type.DYNAMIC}:
        return _compare_attributes(operator, left, right)
    if len(types) == 1 or types == {Type.TIME, Type.INTEGER}:
        return strict(Type.BOOLEAN, operator, left, right)
    if types <= {Type.DYNAMIC, *NUMBERS}:
        return _compare_numbers(operator, left, right)
    if types <= {Type.DYNAMIC, Type.TEXT, *IDS}:
        return strict(Type.BOOLEAN, operator, as_text(left), as_text(right))
    if types == {Type.DYNAMIC, Type.BOOLEAN}:
        return strict(Type.BOOLEAN, operator, as_boolean(left), as_boolean(right))
    raise mismatch(left.type, right.type)


def mismatch(left: Type, right: Type) -> MisuseError:
    hint = "Text goes in quotes and numbers do not."
    if Type.TIME in (left, right):
        hint = "Compare a time with '2026-01-31T09:00:00Z' or ago('24h')."
    return MisuseError(f"Cannot compare {left.value} with {right.value}.", hint)


def _constant_for(other: Node, given: Constant) -> Constant:
    """Quoted text, as the kind of value that it is compared with."""
    text = given.value
    if not isinstance(text, str):
        return given
    if other.type is Type.TIME:
        return time_constant(text)
    if other.type in IDS and re.fullmatch(ID_PATTERNS[other.type], text.lower()):
        return Constant(other.type, text.lower())
    return constant(text.upper()) if is_enumeration(other) else given


def is_enumeration(node: Node) -> bool:
    if isinstance(node, Lookup):
        return is_enumeration(node.value)
    return isinstance(node, Column) and node.name in ("span_kind", "status_code", "annotator_kind")


def _compare_numbers(operator: str, left: Node, right: Node) -> Node:
    rounded = strict(Type.BOOLEAN, operator, as_number(left), as_number(right))
    if isinstance(right, Constant) and not _is_huge(right.value):
        return rounded
    whole_left, whole_right = as_integer(left), as_integer(right)
    if whole_left is None or whole_right is None:
        return rounded
    return coalesce(strict(Type.BOOLEAN, operator, whole_left, whole_right), rounded)


def _is_huge(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) >= _EXACT_IN_A_DOUBLE


def _compare_attributes(operator: str, left: Node, right: Node) -> Node:
    numbers = _compare_numbers(operator, left, right)
    texts = strict(Type.BOOLEAN, operator, as_text(left), as_text(right))
    both_texts = combine("and", [read(side, Type.BOOLEAN, "is_text") for side in (left, right)])
    if operator in ("==", "!="):
        return Call(Type.BOOLEAN, "if", (both_texts, texts, coalesce(numbers, texts)))
    return Call(Type.BOOLEAN, "if", (both_texts, coalesce(numbers, texts), numbers))


def member(item: Node, values: Sequence[Any]) -> Node:
    """Exact membership in a list of plain values."""
    samples = {type(value): value for value in values}.values()
    types = {constant(sample).type for sample in samples}
    if Type.NONE in types:
        raise MisuseError("A list cannot hold None.", "Add: or ... is None.")
    if len(types) > 1 and types != set(NUMBERS):
        raise MisuseError("This list mixes types.", "Use one list per type, joined by or.")
    if types == {Type.TEXT} and item.type is not Type.TIME:
        valid_text("".join(values))
        if item.type in IDS:
            return Member(Type.BOOLEAN, item, tuple(map(str.lower, values)))
        if item.type not in (Type.TEXT, Type.DYNAMIC):
            raise mismatch(item.type, Type.TEXT)
        texts = map(str.upper, values) if is_enumeration(item) else values
        return Member(Type.BOOLEAN, as_text(item), tuple(texts))
    if not values:
        return constant(False)
    if types == {Type.INTEGER} and item.type is Type.INTEGER:
        return Member(Type.BOOLEAN, item, tuple(v for v in values if -(2**63) <= v < 2**63))
    if types <= set(NUMBERS) and item.type in (Type.DYNAMIC, *NUMBERS):
        small = tuple(float(value) for value in values if not _is_huge(value))
        huge = [compare("==", item, constant(value)) for value in values if _is_huge(value)]
        rounded = strict(Type.REAL, "real", as_number(item))
        return combine("or", [Member(Type.BOOLEAN, rounded, small), *huge])
    return combine("or", [compare("==", item, constant(value)) for value in set(values)])


def contains(haystack: Node, needle: Node) -> Node:
    """A search that ignores case."""
    dynamic = haystack.type is Type.DYNAMIC
    text = read(haystack, Type.TEXT, "searchable") if dynamic else as_text(haystack)
    if isinstance(needle, Constant) and needle.type in NUMBERS and dynamic:
        raise MisuseError("A search looks for text.", f"Put it in quotes: '{needle.value}'.")
    if isinstance(needle, Constant) and isinstance(needle.value, str):
        return strict(Type.BOOLEAN, "matches", text, constant(search_pattern(needle.value)))
    return strict(Type.BOOLEAN, "contains", text, as_text(needle))


def arithmetic(function: str, left: Node, right: Node) -> Node:
    types = {left.type, right.type}
    if function == "add" and types == {Type.DYNAMIC}:
        return Call(Type.DYNAMIC, "add", (left, right))
    if function == "add" and types & {Type.TEXT, *IDS}:
        return Call(Type.TEXT, "join", (as_text(left), as_text(right)))
    if Type.TIME not in types:
        left, right = as_number(left), as_number(right)
    if function in ("add", "subtract") and {left.type, right.type} <= {Type.INTEGER, Type.TIME}:
        type_ = Type.INTEGER if left.type is right.type else Type.TIME
        return Call(type_, f"{function}_exactly", (left, right))
    result = Call(Type.REAL, function, (left, right))
    return finite(result) if function in ("divide", "remainder") else result


def for_some_annotation(condition: Node, row: int) -> Node:
    """Let the condition try every annotation of a name, where a look-up takes only the latest."""
    plain: list[Node] = []
    annotated: list[Node] = []
    for part in conjuncts(condition):
        looks_up = any(
            isinstance(found, Lookup) and found.row == row and found.relation.holds_annotations
            for found in row_reads(part)
        )
        (annotated if looks_up else plain).append(part)
    if annotated:
        plain.append(SomeAnnotation(Type.BOOLEAN, row, combine("and", annotated)))
    return combine("and", [part for part in plain if part != TRUE])
