"""Parses filters and value expressions: users' with `parse_filter`, our own with `expr`."""

from dataclasses import dataclass
from functools import lru_cache

from collector.model.paths import Path
from collector.query.language.catalog import Catalog
from collector.query.language.checker import Checker, DatasetSpans, define, own_source
from collector.query.language.fields import FIELD_DESCRIPTIONS, FUNCTION_DESCRIPTIONS
from collector.query.language.operators import combine, for_some_annotation
from collector.query.language.scope import Scope
from collector.query.language.syntax import FilterText
from collector.query.language.tree import (
    Attribute,
    Call,
    Column,
    Constant,
    Fold,
    Lookup,
    Member,
    Node,
    Relation,
    Type,
    walk,
)
from collector.query.language.typos import TypoCheck

__all__ = [
    "FIELD_DESCRIPTIONS",
    "FUNCTION_DESCRIPTIONS",
    "DatasetSpans",
    "Filter",
    "all_of",
    "attribute_path",
    "expr",
    "parse_filter",
    "parse_value",
    "reads_annotations",
    "reads_signals",
    "signals_named_in",
]

MAX_JOINS = 32


@dataclass(frozen=True)
class Filter:
    condition: Node | None
    """None for a blank filter, which selects every span."""
    warnings: tuple[str, ...] = ()
    """Such as an attribute that no span of the project has."""
    reads_other_spans: bool = False
    """A span can start to match when another span of its trace arrives."""
    reads_annotations: bool = False
    reads_clock: bool = False
    """`ago` was fixed when the filter was parsed."""
    reads_datasets: bool = False
    """So were the spans of `in_dataset`."""
    reads_signals: bool = False


def parse_filter(text: str, catalog: Catalog, dataset_spans: DatasetSpans) -> Filter:
    """Check a user's condition, or raise `FilterError`."""
    if not text.strip():
        return Filter(None)
    source, typos = FilterText(text), TypoCheck(catalog)
    checker = Checker(source, Scope(define, is_user_input=True, typos=typos), dataset_spans)
    condition = _within_join_limit(for_some_annotation(checker.condition(source.root), 0), source)
    return Filter(
        condition,
        tuple(typos.warnings.values()),
        reads_other_spans=any(relation.holds_spans for relation in _relations(condition)),
        reads_annotations=reads_annotations(condition),
        reads_clock="ago" in checker.called,
        reads_datasets="in_dataset" in checker.called,
        reads_signals=reads_signals(condition),
    )


def parse_value(text: str, catalog: Catalog, warnings: list[str] | None = None) -> Node:
    """Check a user's value expression, such as a selected column, or raise `FilterError`.

    The node's `type` says what the column holds. An attribute (`Type.DYNAMIC`) comes as text.
    Names that look mistyped are added to `warnings`.
    """
    if text.strip() == "signals":
        return expr("signal_names")
    source, typos = FilterText(text), TypoCheck(catalog)
    node = Checker(source, Scope(define, is_user_input=True, typos=typos)).value(source.root)
    if warnings is not None:
        warnings += (warning for warning in typos.warnings.values() if warning not in warnings)
    return _within_join_limit(node, source)


def _within_join_limit(node: Node, source: FilterText) -> Node:
    """Each distinct read of other rows is a join, so their number is limited."""
    if len({part for part in walk(node) if isinstance(part, Fold | Lookup)}) > MAX_JOINS:
        message = f"The filter looks at other spans, events or annotations over {MAX_JOINS} times."
        raise source.error(source.root, message, "Put alternatives in a list: label in [...].")
    return node


def attribute_path(node: Node) -> Path | None:
    """The path, if the node is just an attribute of the span. `value_at` reads it with its type."""
    if isinstance(node, Attribute) and node.holder == "attributes" and node.type is Type.DYNAMIC:
        return node.path
    return None


def reads_annotations(node: Node) -> bool:
    return any(relation.holds_annotations for relation in _relations(node))


def reads_signals(node: Node) -> bool:
    return Relation.SIGNALS in _relations(node)


def signals_named_in(node: Node) -> set[str]:
    """The names that a condition compares signals' names with."""
    names = set()
    for loop in walk(node):
        if isinstance(loop, Fold) and loop.relation is Relation.SIGNALS:
            name = Column(Type.TEXT, loop.variable, "name")
            for part in walk(loop):
                match part:
                    case Call(function="==" | "!=", arguments=(left, Constant(value=str(text)))):
                        names |= {text} if left == name else set()
                    case Member(item=item, values=values) if item == name:
                        names |= set(map(str, values))
    return names


def _relations(node: Node) -> set[Relation]:
    return {part.relation for part in walk(node) if isinstance(part, Fold | Lookup)}


def expr(text: str, /, **bound: object) -> Node:
    """Build a node in our own code. `text` is a constant: users' values go in `bound`.

    It is the filter language, where each keyword names a node, a scalar or a collection:

        expr("trace_id in ids and start_time >= since", ids=trace_ids, since=nanoseconds)

    It also offers every scalar column of `STORED_SPANS` by name, `bucket(time, width_ns)`,
    `coalesce(...)`, `left(text, length)`, `when(condition, x)`, and the aggregates `count()`,
    `count(condition)`, `count_distinct(x)`, `sum(x)`, `min(x)`, `max(x)`, `mean(x)`,
    `quantile(x, q)`, `arg_min(x, by)` and `arg_max(x, by)`.

    For totals that count each model call once, sum `counted_prompt_tokens`,
    `counted_completion_tokens`, `counted_total_tokens` or `counted_cost`. A sum of nothing is null.
    """
    return _build(text, **bound) if bound or "ago(" in text else _build_once(text)


def _build(text: str, /, **bound: object) -> Node:
    source = own_source(text)
    return Checker(source, Scope(define, bound=bound)).value(source.root)


_build_once = lru_cache(maxsize=1024)(_build)


def all_of(*conditions: Node | None) -> Node | None:
    """The conjunction of the conditions that are given."""
    given = [condition for condition in conditions if condition is not None]
    return combine("and", given) if given else None
