"""The typed tree of a filter or value expression.

A node that reads data names its row by number: 0 is the span under test, and each enclosing loop
adds one. Any value can be missing, and conditions follow SQL's three-valued logic.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Literal

from collector.model.paths import Path

Scalar = str | int | float | bool | None
Holder = Literal["attributes", "resource", "scope", "metadata"]
"""A span's or an event's attributes, or the name of a column that holds a JSON object."""


class Type(Enum):
    """Each value is how an error message speaks of the type."""

    TEXT = "text"
    INTEGER = "a whole number"
    REAL = "a number"
    BOOLEAN = "a condition"
    TIME = "a time"
    SPAN_ID = "a span id"
    TRACE_ID = "a trace id"
    DYNAMIC = "an attribute"
    LIST = "a stored list"
    NONE = "None"


class Relation(Enum):
    """The rows that belong to a span."""

    PARENT = auto()
    CHILDREN = auto()
    SIBLINGS = auto()
    DESCENDANTS = auto()
    TRACE = auto()
    EVENTS = auto()
    ITEMS = auto()
    """Of an array attribute. Each is a row whose attributes lie under the key `ITEM`."""
    SIGNALS = auto()
    SPAN_ANNOTATIONS = auto()
    TRACE_ANNOTATIONS = auto()
    SESSION_ANNOTATIONS = auto()

    @property
    def holds_annotations(self) -> bool:
        return self.name.endswith("ANNOTATIONS")

    @property
    def holds_spans(self) -> bool:
        others = (Relation.EVENTS, Relation.ITEMS, Relation.SIGNALS)
        return not self.holds_annotations and self not in others


@dataclass(frozen=True)
class Node:
    type: Type

    @property
    def operands(self) -> "tuple[Node, ...]":
        return ()

    @cached_property
    def size(self) -> int:
        """Operands can be shared, so walking a tree of unknown size might never end."""
        return 1 + sum(operand.size for operand in self.operands)


@dataclass(frozen=True)
class Constant(Node):
    """A time is in nanoseconds, and an id is lowercase hex."""

    value: Scalar


@dataclass(frozen=True)
class RowNode(Node):
    row: int


@dataclass(frozen=True)
class Column(RowNode):
    name: str


@dataclass(frozen=True)
class Attribute(RowNode):
    """What a path leads to. It is `DYNAMIC` until an operator chooses how to read it."""

    holder: Holder
    path: Path
    reading: Literal["text", "is_text", "length", "searchable"] = "text"


@dataclass(frozen=True)
class Call(Node):
    """An operator, function or aggregate, which each dialect defines in its `FUNCTIONS`."""

    function: str
    arguments: tuple[Node, ...]

    @property
    def operands(self) -> tuple[Node, ...]:
        return self.arguments


@dataclass(frozen=True)
class Member(Node):
    """`values` have the type of `item`. Those that are malformed as ids match nothing."""

    item: Node
    values: tuple[Scalar, ...]

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.item,)


@dataclass(frozen=True)
class Lookup(RowNode):
    """A value of the latest related row, which is row 0 within `value`."""

    relation: Relation
    which: Path
    """The name of the annotations or events that count, or the path of the array."""
    value: Node

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.value,)


@dataclass(frozen=True)
class Fold(RowNode):
    """An aggregate over the related rows, which go by the number `variable`. Missing if none."""

    relation: Relation
    which: Path
    variable: int
    aggregate: str
    value: Node
    condition: Node

    @property
    def operands(self) -> tuple[Node, ...]:
        return self.value, self.condition


@dataclass(frozen=True)
class SomeAnnotation(RowNode):
    """Whether `condition` holds for some choice of one annotation per name that it looks up."""

    condition: Node

    @property
    def operands(self) -> tuple[Node, ...]:
        return (self.condition,)


@dataclass(frozen=True)
class RepeatsUsage(RowNode):
    """Whether the span's token counts only repeat those of calls beneath it."""


@dataclass(frozen=True)
class TurnBeneath(RowNode):
    """The question or the answer of the spans beneath a root that lacks it."""

    part: Literal["question", "answer"]


@dataclass(frozen=True)
class Rate(RowNode):
    """What one token of this type costs in the span's model call, in US dollars."""

    token_type: str


AGGREGATES = (
    *("count", "count_rows", "count_if", "count_distinct"),
    *("sum", "min", "max", "mean", "quantile", "arg_min", "arg_max"),
)
ITEM = "item"
TRUE = Constant(Type.BOOLEAN, True)
NONE = Constant(Type.NONE, None)


def walk(node: Node) -> Iterator[Node]:
    yield node
    for operand in node.operands:
        yield from walk(operand)


def row_reads(node: Node) -> Iterator[RowNode]:
    """The nodes that read a row from outside `node`."""
    if isinstance(node, RowNode):
        yield node
    if not isinstance(node, Lookup):
        for operand in node.operands:
            for read in row_reads(operand):
                if not (isinstance(node, Fold) and read.row == node.variable):
                    yield read


def reads_other_rows(node: Node) -> bool:
    return any(isinstance(part, Lookup | Fold | RepeatsUsage | TurnBeneath) for part in walk(node))


def is_correlated(fold: Fold) -> bool:
    """Whether the loop's body reads a row other than the loop's own."""
    return any(read.row != fold.variable for part in fold.operands for read in row_reads(part))


def allowed_values(condition: Node) -> tuple[str, tuple[Scalar, ...]] | None:
    """The column's name and its values, of a condition such as `x == 'a'` or `x in (1, 2)`."""
    match condition:
        case Call(function="==", arguments=(Column() as column, Constant() as value)):
            if value.type is column.type and column.type is not Type.INTEGER:
                return column.name, (value.value,)
        case Member(item=Column(name=name), values=values):
            return name, values
    return None


def is_missing(node: Node, may_exist: Callable[[Attribute], bool]) -> bool:
    """Whether it is surely a missing number, since it needs an attribute that no span has."""
    match node:
        case Attribute(holder="attributes", reading="text"):
            return not may_exist(node)
        case Call(function="parse_number" | "real" | "multiply"):
            return any(is_missing(part, may_exist) for part in node.arguments)
    return False


def conjuncts(condition: Node | None) -> list[Node]:
    if isinstance(condition, Call) and condition.function == "and":
        return [part for argument in condition.arguments for part in conjuncts(argument)]
    return [] if condition is None else [condition]
