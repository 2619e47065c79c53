"""The typed query that a span store runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from collector.query.language.tree import Node


@dataclass(frozen=True)
class Order:
    by: Node
    descending: bool = False


@dataclass(frozen=True)
class Query:
    """A typed query of spans, which any store can run.

    In results, ids are hex text and times are int64 nanoseconds.
    """

    project: str | None
    """None reads every project."""
    where: Node | None = None
    columns: Mapping[str, Node] = field(default_factory=dict)
    whole_rows: bool = False
    """Put every column of `STORED_SPANS` before `columns`."""
    group_by: Sequence[str] = ()
    """Names among `columns`. The other columns are then aggregates."""
    having: Node | None = None
    order_by: Sequence[Order] = ()
    limit: int | None = None
    each_signal: bool = False
    """A row for each signal of each span, read as `signal_name`, `signal_pattern` and so on."""
    python_arithmetic: bool = False
    """It has no groups and few rows, whose arithmetic is quicker to do than to plan."""

    @property
    def nodes(self) -> list[Node]:
        """Each of its expressions."""
        given = self.where, self.having, *self.columns.values(), *(o.by for o in self.order_by)
        return [node for node in given if node]
