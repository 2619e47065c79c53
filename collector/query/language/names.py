"""What a chain of names and subscripts, such as `parent_span.metadata['tier']`, refers to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from collector.errors import nearest
from collector.model.paths import Path, dotted
from collector.query.language import fields
from collector.query.language.syntax import MisuseError
from collector.query.language.tree import (
    ITEM,
    TRUE,
    Attribute,
    Call,
    Column,
    Fold,
    Lookup,
    Node,
    Rate,
    Relation,
    RepeatsUsage,
    TurnBeneath,
    Type,
)


@dataclass(frozen=True)
class RelatedRows:
    """What a loop can go over. No relation stands for `cost_details`."""

    relation: Relation | None
    row: int
    which: Path = ()


@dataclass(frozen=True)
class FieldResolver:
    define: Callable[[str, int], Node]
    """Builds a field's definition for a row."""
    internal: bool

    def of_row(self, relation: Relation, row: int, path: Path) -> Node:
        """A field of a row that is not a span."""
        if relation.holds_annotations:
            return _of_annotation(row, path)
        if relation is Relation.SIGNALS:
            if dotted(path) not in fields.SIGNAL_COLUMNS:
                raise no_such_field("A signal", path, fields.SIGNAL_COLUMNS)
            return Column(fields.SIGNAL_COLUMNS[dotted(path)], row, dotted(path))
        if relation is Relation.ITEMS:
            return Attribute(Type.DYNAMIC, row, "attributes", (ITEM, *path))
        return _of_event(row, path)

    def of_span(self, row: int, path: Path) -> Node | RelatedRows:
        name = fields.ALIASES.get(dotted(path), dotted(path))
        if self.internal and (found := self._internal(row, name, path)):
            return found
        if name == "latency_ms":
            times = tuple(Column(Type.TIME, row, time) for time in ("start_time", "end_time"))
            return Call(Type.REAL, "milliseconds", times)
        if name in fields.FIELDS:
            return self.define(fields.FIELDS[name].definition, row)
        if name in fields.COLLECTIONS or name == "cost_details":
            return RelatedRows(fields.COLLECTIONS.get(name), row)
        return self._of_holder(row, path)

    def _of_holder(self, row: int, path: Path) -> Node:
        first, rest = path[0], path[1:]
        relation = fields.COLLECTIONS.get(str(first))
        if first == "parent_span":
            inner = self.of_span(0, rest) if rest else _exists(Column(Type.SPAN_ID, 0, "span_id"))
            if isinstance(inner, RelatedRows):
                hint = "Loop over parent_span.children, children or trace.spans."
                raise MisuseError(f"{dotted(path)} cannot be looped over.", hint)
            return _look_up(row, Relation.PARENT, (), inner)
        if relation and relation.holds_annotations and isinstance(rest[0], str):
            field = _of_annotation(0, rest[1:] or ("name",))
            return _look_up(row, relation, rest[:1], field if rest[1:] else _exists(field))
        if relation and isinstance(rest[0], int):
            hint = f"Loop over them: any(x.name == '...' for x in {first})."
            raise MisuseError(f"The {first} of a span are not numbered.", hint)
        if relation is Relation.SIGNALS:
            hint = "Write 'refusal' in signals, or any(s.name == 'refusal' for s in signals)."
            raise MisuseError("Signals are a collection, with no fields of their own.", hint)
        if first == "resource":
            return Attribute(Type.DYNAMIC, row, "resource", rest)
        if first == "scope" and rest and rest[0] in ("name", "version", "attributes"):
            return Attribute(Type.DYNAMIC, row, "scope", rest)
        path = rest if first == "attributes" else path
        if -1 in path:
            array, within = path[: path.index(-1)], path[path.index(-1) + 1 :]
            last = Attribute(Type.DYNAMIC, 0, "attributes", (ITEM, *within))
            return _look_up(row, Relation.ITEMS, array, last)
        return Attribute(Type.DYNAMIC, row, "attributes", path)

    def _internal(self, row: int, name: str, path: Path) -> Node | None:
        if name in fields.SPAN_COLUMNS and name not in fields.COLLECTIONS:
            return Column(fields.SPAN_COLUMNS[name], row, name)
        if name in fields.INTERNAL_FIELDS:
            return self.define(fields.INTERNAL_FIELDS[name], row)
        if name == "signal_names":
            return signal_names(row)
        if name.startswith("signal_") and name.removeprefix("signal_") in fields.SIGNAL_COLUMNS:
            return Column(fields.SIGNAL_COLUMNS[name.removeprefix("signal_")], row, name)
        if name in ("question_beneath", "answer_beneath"):
            return TurnBeneath(Type.TEXT, row, "answer" if name == "answer_beneath" else "question")
        if name == "repeats_usage":
            return RepeatsUsage(Type.BOOLEAN, row)
        if name.endswith("_rate") and name.removesuffix("_rate") in fields.PRICED_TOKENS:
            return Rate(Type.REAL, row, name.removesuffix("_rate"))
        if path[0] == "last_exception":
            return _look_up(row, Relation.EVENTS, ("exception",), _of_event(0, path[1:]))
        return None

    def cost_details(self, row: int) -> list[Mapping[str, Node]]:
        return [
            {
                name: self.define(definition, row)
                for name, definition in {
                    "token_type": repr(kind),
                    "is_prompt": repr(kind != "output"),
                    "tokens": f"{kind}_tokens",
                    "cost": f"{kind}_cost",
                    "cost_per_token": f"{kind}_rate",
                }.items()
            }
            for kind in fields.TOKEN_TYPES
        ]


def signal_names(row: int) -> Node:
    """The names of a span's signals, sorted and joined by commas. Missing if it has none."""
    name = Column(Type.TEXT, row + 1, "name")
    return Fold(Type.TEXT, row, Relation.SIGNALS, (), row + 1, "listed", name, TRUE)


def no_such_field(noun: str, path: Path, known: Iterable[str]) -> MisuseError:
    names = list(known)
    match = nearest(dotted(path), names)
    hint = f"Did you mean {match}?" if match else f"It has {', '.join(names)}."
    return MisuseError(f"{noun} has no field {dotted(path)!r}.", hint)


def _of_annotation(row: int, path: Path) -> Node:
    if path[0] == "metadata":
        return Attribute(Type.DYNAMIC, row, "metadata", path[1:])
    if dotted(path) not in fields.ANNOTATION_COLUMNS:
        raise no_such_field("An annotation", path, [*fields.ANNOTATION_COLUMNS, "metadata"])
    return Column(fields.ANNOTATION_COLUMNS[dotted(path)], row, dotted(path))


def _of_event(row: int, path: Path) -> Node:
    if path == ("name",):
        return Column(Type.TEXT, row, "name")
    if path in (("time",), ("timestamp",)):
        return Column(Type.TIME, row, "time")
    return Attribute(Type.DYNAMIC, row, "attributes", path[1:] if path[0] == "attributes" else path)


def _exists(node: Node) -> Node:
    return Call(Type.BOOLEAN, "exists", (node,))


def _look_up(row: int, relation: Relation, which: Path, value: Node) -> Node:
    if isinstance(value, Call) and value.function == "exists":
        return replace(value, arguments=(_look_up(row, relation, which, value.arguments[0]),))
    return Lookup(value.type, row, relation, which, value)
