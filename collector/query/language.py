"""The doors into the filter language."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from collector.query.catalog import Catalog
from collector.query.tree import Node

DatasetSpans = Callable[[str], Collection[str]]
"""From a dataset's name to the hex ids of the spans that it links to, for `in_dataset`."""


@dataclass(frozen=True)
class Filter:
    condition: Node | None
    """None for a blank filter, which selects every span."""
    warnings: tuple[str, ...] = ()
    """Such as an attribute that no span of the project has."""
    reads_other_spans: bool = False
    """A span can start to match when another span of its trace arrives."""
    reads_annotations: bool = False


def parse_filter(text: str, catalog: Catalog, dataset_spans: DatasetSpans) -> Filter:
    """Check a user's condition, or raise `FilterError`."""
    raise NotImplementedError


def parse_value(text: str, catalog: Catalog) -> Node:
    """Check a user's value expression, such as a selected column, or raise `FilterError`."""
    raise NotImplementedError


def expr(text: str, /, **bound: object) -> Node:
    """Build a node in our own code. `text` is a constant: users' values go in `bound`.

    It is the filter language, where each keyword names a node, a scalar or a collection:

        expr("trace_id in ids and start_time >= since", ids=trace_ids, since=nanoseconds)

    It also offers every scalar column of `STORED_SPANS` by name, `bucket(time, width_ns)`, and the
    aggregates `count()`, `count(condition)`, `count_distinct(x)`, `sum(x)`, `min(x)`, `max(x)`,
    `mean(x)`, `quantile(x, q)`, `arg_min(x, by)` and `arg_max(x, by)`.
    """
    raise NotImplementedError


def all_of(*conditions: Node | None) -> Node | None:
    """The conjunction of the conditions that are given."""
    raise NotImplementedError
