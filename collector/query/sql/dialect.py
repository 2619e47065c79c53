"""What differs between databases: their functions, and how values reach them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from collector.query.language.literals import valid_text
from collector.query.language.tree import Call, Scalar, Type

_INFIX = {"and": " AND ", "or": " OR ", "join": " || "}


@dataclass(frozen=True)
class Walk:
    """Rows that are reached by following spans. Each comes once, so a cycle of parents ends it."""

    start: str
    """A SELECT."""
    spans: str
    """A table that has `arrival`."""
    link: str
    """When a reached row `r` leads on to a span `s`."""
    columns: Mapping[str, str]
    """Of the row that this step reaches, in the order of `start`."""


class Dialect(ABC):
    """Supplies one database's SQL functions.

    An instance collects the parameters and tables of one statement.
    """

    spans = "spans"
    annotations = "annotations"
    signals = "signals"

    FUNCTIONS: ClassVar[Mapping[str, str]] = {
        **{operator: f"({{0}} {operator} {{1}})" for operator in ("!=", "<", "<=", ">", ">=")},
        **{name: f"{name}({{all}})" for name in ("coalesce", "count", "sum", "min", "max")},
        "==": "({0} = {1})",
        "not": "(NOT {0})",
        "if": "(CASE WHEN {0} THEN {1} ELSE {2} END)",
        "is_null": "({0} IS NULL)",
        "holds": "(instr({0}, {1}) > 0)",
        "exists": "({0} IS NOT NULL)",
        "present": "(CASE WHEN {0} IS NOT NULL THEN TRUE END)",
        "milliseconds": "(({1} - {0}) / 1e6)",
        "bucket": "({0} - {0} % {1})",
        "greatest": "greatest({all})",
        "max_of": "greatest({all})",
        "min_of": "least({all})",
        "count_rows": "count(*)",
        "count_distinct": "count(DISTINCT {0})",
        "mean": "avg({0})",
    }
    """Templates of the arguments by position, or of `all` of them."""

    @abstractmethod
    def parameter(self, value: Scalar, type_: Type) -> str:
        """Bind a value. Equal values must give equal text, or GROUP BY would not know them."""

    @abstractmethod
    def table(self, rows: pa.Table) -> str:
        """Hand rows to the database, and return their name."""

    @abstractmethod
    def in_json(self, reading: str, document: str, keys: tuple[str, ...]) -> str:
        """Read the value at a path, in which a number is a position or a key alike."""

    @abstractmethod
    def walk(self, name: str, walk: Walk) -> str:
        """The entries of WITH RECURSIVE that define `name`."""

    @abstractmethod
    def identifier(self, name: str) -> str: ...

    def call(self, node: Call, arguments: Sequence[str]) -> str:
        return self.render(node.function, *arguments)

    def aggregate(self, function: str, type_: Type, value: str) -> str:
        return self.render(function, value)

    def render(self, function: str, *arguments: str) -> str:
        if function in _INFIX:
            return f"({_INFIX[function].join(arguments)})"
        return self.FUNCTIONS[function].format(*arguments, all=", ".join(arguments))

    def text(self, value: str) -> str:
        return self.parameter(valid_text(value), Type.TEXT)
