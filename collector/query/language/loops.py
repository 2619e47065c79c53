"""What `any`, `all`, `len`, `sum`, `min` and `max` make of a loop."""

from collections.abc import Sequence

from collector.query.language.coercion import as_number
from collector.query.language.functions import orderable
from collector.query.language.literals import constant
from collector.query.language.names import RelatedRows
from collector.query.language.operators import (
    coalesce,
    combine,
    compare,
    contains,
    for_some_annotation,
    is_none,
    negate,
)
from collector.query.language.syntax import MisuseError
from collector.query.language.tree import (
    NONE,
    TRUE,
    Attribute,
    Call,
    Column,
    Fold,
    Node,
    Relation,
    Type,
    is_correlated,
)

REDUCERS = ("any", "all", "len", "sum", "min", "max")

_ZERO, _ONE = constant(0), constant(1)


def reduce_rows(
    reducer: str, rows: RelatedRows, variable: int, value: Node, condition: Node
) -> Node:
    relation = rows.relation
    assert relation
    if reducer == "all" and relation.holds_spans:
        value = for_some_annotation(value, variable)
    aggregate, value, condition = _plan(reducer, value, condition)
    if relation.holds_spans:
        condition = for_some_annotation(condition, variable)
    fold = Fold(value.type, rows.row, relation, rows.which, variable, aggregate, value, condition)
    if relation is Relation.DESCENDANTS and is_correlated(fold):
        raise MisuseError(
            "A loop over descendants can only read its own variable.",
            "Compare outside the loop: max(d.latency_ms for d in descendants) > latency_ms / 2.",
        )
    return _finish(reducer, fold)


def search_rows(rows: RelatedRows, variable: int, needle: Node) -> Node | None:
    """`needle in events` searches their text. Among annotations and signals it finds a name."""
    name = Column(Type.TEXT, variable, "name")
    if rows.relation is Relation.EVENTS:
        texts = name, Attribute(Type.DYNAMIC, variable, "attributes", ())
        test = combine("or", [contains(text, needle) for text in texts])
    elif rows.relation is Relation.SIGNALS or (rows.relation and rows.relation.holds_annotations):
        test = compare("==", name, needle)
    else:
        return None
    return reduce_rows("any", rows, variable, test, TRUE)


def reduce_items(reducer: str, items: Sequence[tuple[Node, Node]]) -> Node:
    """The same over a fixed number of items, each a value and its condition."""
    plans = [_plan(reducer, value, condition) for value, condition in items]
    kept = tuple(Call(value.type, "if", (condition, value, NONE)) for _, value, condition in plans)
    return _finish(reducer, Call(kept[0].type, f"{plans[0][0]}_of", kept))


def _plan(reducer: str, value: Node, condition: Node) -> tuple[str, Node, Node]:
    """The aggregate, what it takes, and from which items."""
    if reducer == "all":
        value = negate(coalesce(value, constant(False)))
    if reducer in ("any", "all") or (reducer == "sum" and value.type is Type.BOOLEAN):
        return "sum", _ONE, combine("and", [part for part in (condition, value) if part != TRUE])
    if reducer == "len":
        return "sum", _ONE, condition
    if value.type is Type.NONE:
        raise MisuseError(f"There is no {reducer} of None.", "Name a field of the loop's variable.")
    return reducer, as_number(value) if reducer == "sum" else orderable(value), condition


def _finish(reducer: str, result: Node) -> Node:
    if reducer in ("any", "all"):
        return is_none(result) if reducer == "all" else negate(is_none(result))
    return coalesce(result, _ZERO) if reducer in ("len", "sum") else result
