"""The second stage: Python's syntax tree to the typed tree, or an error that says where."""

import ast
import inspect
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from collector.errors import NotFoundError, nearest
from collector.query import operators
from collector.query.coercion import as_boolean, as_number
from collector.query.fields import FUNCTION_DESCRIPTIONS
from collector.query.functions import FUNCTIONS, INTERNAL_FUNCTIONS, quoted
from collector.query.literals import constant, duration_ns, valid_text
from collector.query.loops import REDUCERS, reduce_items, reduce_rows
from collector.query.names import Names, Rows, no_such_field
from collector.query.paths import dotted
from collector.query.spelling import Spelling
from collector.query.syntax import MAX_DEPTH, MisuseError, Source
from collector.query.tree import (
    TRUE,
    Attribute,
    Column,
    Constant,
    Member,
    Node,
    Path,
    Relation,
    Type,
)

DatasetSpans = Callable[[str], Collection[str]]
"""From a dataset's name to the hex ids of the spans that it links to, for `in_dataset`."""

_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Mod: "remainder",
}
_LISTS = (ast.List, ast.Tuple, ast.Set)
_LOOPS = (ast.GeneratorExp, ast.ListComp)
_REFERENCES = (ast.Name, ast.Attribute, ast.Subscript)

own_source = lru_cache(maxsize=1024)(Source)


@dataclass(frozen=True)
class Checker:
    """Without `spelling`, the text is our own and may use the internal names."""

    source: Source
    spelling: Spelling | None = None
    is_filter: bool = False
    dataset_spans: DatasetSpans | None = None
    bound: Mapping[str, object] = field(default_factory=dict)
    called: set[str] = field(default_factory=set)
    span: int = 0
    """The row that a bare name reads."""
    depth: int = 0
    variables: Mapping[str, Rows | Mapping[str, Node]] = field(default_factory=dict)

    def value(self, part: ast.expr) -> Node:
        with self.source.blaming(part):
            match part:
                case ast.Constant():
                    return constant(part.value)
                case ast.Name() | ast.Attribute() | ast.Subscript():
                    return self._field(part)
                case ast.BoolOp():
                    function = "and" if isinstance(part.op, ast.And) else "or"
                    return operators.combine(function, list(map(self.condition, part.values)))
                case ast.UnaryOp():
                    return self._unary(part)
                case ast.BinOp():
                    return self._binary(part)
                case ast.Compare():
                    links = zip([part.left, *part.comparators], part.ops, part.comparators)  # noqa: B905
                    return operators.combine("and", [self._comparison(*link) for link in links])
                case ast.Call():
                    return self._call(part)
                case ast.List() | ast.Tuple() | ast.Set():
                    raise MisuseError("A list can only follow in.", "Write name in ['a', 'b'].")
                case ast.GeneratorExp() | ast.ListComp():
                    raise MisuseError("A loop needs a function.", "Put it inside any() or all().")
            hint = "Use comparisons, and, or, not, in, arithmetic and the listed functions."
            raise MisuseError("This is Python, but not part of the filter language.", hint)

    def condition(self, part: ast.expr) -> Node:
        node = self.value(part)
        if node.type is not Type.BOOLEAN:
            hint = f"Compare it with something, or write {self.source.quote(part)} is not None."
            if isinstance(node, Constant) and node.type is Type.TEXT:
                hint = f"To search for it, write {node.value!r} in input.value."
            raise self.source.error(part, f"This is {node.type.value}, not a condition.", hint)
        return node

    def _unary(self, part: ast.UnaryOp) -> Node:
        if isinstance(part.op, ast.Not):
            return operators.negate(self.condition(part.operand))
        if isinstance(part.op, ast.Invert):
            raise MisuseError("~ is not part of the filter language.", "Write not.")
        number = as_number(self.value(part.operand))
        if isinstance(part.op, ast.UAdd):
            return number
        if isinstance(number, Constant) and isinstance(number.value, int | float):
            return constant(-number.value)
        return operators.arithmetic("subtract", constant(0), number)

    def _binary(self, part: ast.BinOp) -> Node:
        if type(part.op) not in _ARITHMETIC:
            hint = "Join conditions with and and or. Arithmetic has +, -, *, / and %."
            raise MisuseError("This operator is not part of the filter language.", hint)
        left, right = self.value(part.left), self.value(part.right)
        if self.spelling and Type.TIME in (left.type, right.type):
            raise MisuseError("Times have no arithmetic.", "Use latency_ms, or ago('24h').")
        return operators.arithmetic(_ARITHMETIC[type(part.op)], left, right)

    def _comparison(self, first: ast.expr, operator: ast.cmpop, second: ast.expr) -> Node:
        if isinstance(operator, ast.In | ast.NotIn):
            found = self._within(self.value(first), second)
            return found if isinstance(operator, ast.In) else operators.negate(found)
        left, right = self.value(first), self.value(second)
        if isinstance(operator, ast.Is | ast.IsNot):
            same = _identity(left, right)
            return same if isinstance(operator, ast.Is) else operators.negate(same)
        if self.spelling and {left.type, right.type} == {Type.TIME, Type.INTEGER}:
            right, left = replace(right, type=Type.REAL), replace(left, type=Type.TIME)
        if self.spelling and isinstance(right, Constant):
            self.spelling.check_values(left, [right.value])
        return operators.compare(_COMPARISONS[type(operator)], left, right)

    def _within(self, item: Node, part: ast.expr) -> Node:
        if (values := self._list(part)) is not None:
            if self.spelling:
                self.spelling.check_values(item, values)
            return operators.member(item, values)
        found = self._reference(part) if isinstance(part, _REFERENCES) else self.value(part)
        if isinstance(found, Node):
            return operators.contains(found, item)
        inner = self.depth + 1
        name = Column(Type.TEXT, inner, "name")
        if found.relation is Relation.EVENTS:
            texts = name, Attribute(Type.DYNAMIC, inner, "attributes", ())
            test = operators.combine("or", [operators.contains(text, item) for text in texts])
        elif found.relation and found.relation.holds_annotations:
            test = operators.compare("==", name, item)
        else:
            raise self._not_a_value(part)
        return reduce_rows("any", found.relation, found.row, inner, test, TRUE)

    def _list(self, part: ast.expr) -> list[object] | None:
        if isinstance(part, ast.Name):
            given = self.bound.get(part.id)
            is_list = isinstance(given, Collection) and not isinstance(given, str)
            return list(given) if is_list else None  # type: ignore[call-overload]
        if not isinstance(part, _LISTS):
            return None
        values: list[object] = []
        for item in part.elts:
            node = self.value(item)
            if not isinstance(node, Constant) or node.type is Type.TIME:
                hint = "Put text in quotes, or compare with == and join with or."
                raise self.source.error(item, "A list can only hold plain values.", hint)
            values.append(node.value)
        return values

    def _field(self, part: ast.expr) -> Node:
        found = self._reference(part)
        if isinstance(found, Rows):
            if found.relation is Relation.EVENTS and not self.spelling:
                return Column(Type.LIST, found.row, "events")
            raise self._not_a_value(part)
        return found

    def _not_a_value(self, part: ast.expr) -> MisuseError:
        name = self.source.quote(part)
        hint = f"Write len({name}) > 0, or any(x.name == '...' for x in {name})."
        return MisuseError(f"{name} is a collection, not a value.", hint)

    def _reference(self, part: ast.expr) -> Node | Rows:
        with self.source.blaming(part):
            path = self._path(part)
            first, rest = str(path[0]), path[1:]
            if first in self.variables:
                return self._of_variable(first, rest)
            if first in self.bound and not rest:
                given = self.bound[first]
                return given if isinstance(given, Node) else constant(given)
            found = self._names.of_span(self.span, path)
            if self.spelling and isinstance(found, Node):
                if isinstance(found, Attribute) and found.path == (first,) and not rest:
                    self.spelling.check_bare_name(first)
                self.spelling.check(found)
            return found

    def _of_variable(self, name: str, path: Path) -> Node | Rows:
        variable = self.variables[name]
        if not path:
            raise MisuseError(f"{name} is a whole item.", f"Name a field of it: {name}.name.")
        if not isinstance(variable, Rows):
            if dotted(path) not in variable:
                raise no_such_field("A cost detail", path, variable)
            return variable[dotted(path)]
        assert variable.relation
        found = self._names.of_row(variable.relation, variable.row, path)
        if self.spelling and isinstance(found, Node):
            on_span = variable.relation.holds_spans
            if on_span and isinstance(found, Attribute) and len(path) == 1 and found.path == path:
                self.spelling.check_bare_name(dotted(path))
            self.spelling.check(found, on_event=not on_span)
        return found

    def _path(self, part: ast.expr) -> Path:
        match part:
            case ast.Name():
                return (part.id,)
            case ast.Attribute():
                return (*self._path(part.value), part.attr)
            case ast.Subscript():
                keys = part.slice.elts if isinstance(part.slice, _LISTS) else [part.slice]
                path = (*self._path(part.value), *map(self._key, keys))
                if dotted(path).count(".") >= MAX_DEPTH:
                    raise MisuseError(f"A path has at most {MAX_DEPTH} steps.", "Shorten it.")
                return path
        raise MisuseError("Only a name can have fields.", "Start from a name: metadata['key'].")

    def _key(self, part: ast.expr) -> str | int:
        key = None if isinstance(part, ast.Slice) else self.value(part)
        if isinstance(key, Constant) and isinstance(key.value, str) and "\0" not in key.value:
            return valid_text(key.value)
        if isinstance(key, Constant) and type(key.value) is int and key.value >= 0:
            return key.value
        hint = "Write metadata['key'] or tag.tags[0]. To test how text starts, use startswith."
        raise MisuseError("A subscript is quoted text or a position counted from 0.", hint)

    @property
    def _names(self) -> Names:
        return Names(self._define, not self.spelling, self.is_filter)

    def _define(self, definition: str, row: int) -> Node:
        return _definition(definition, row, self.depth)

    def _call(self, part: ast.Call) -> Node:
        name, arguments = self._callee(part)
        self.called.add(name)
        if name in REDUCERS and len(arguments) == 1 and (node := self._reduce(name, arguments[0])):
            return node
        if name in ("startswith", "endswith") and len(arguments) == 2:
            options = arguments[1].elts if isinstance(arguments[1], _LISTS) else arguments[1:]
            text = self.value(arguments[0])
            return operators.combine("or", [FUNCTIONS[name](text, self.value(o)) for o in options])
        functions = FUNCTIONS | {"ago": _ago, "in_dataset": self._in_dataset}
        function = (functions if self.spelling else functions | INTERNAL_FUNCTIONS).get(name)
        if name not in FUNCTION_DESCRIPTIONS and not function:
            match = nearest(name, FUNCTION_DESCRIPTIONS)
            hint = f"Did you mean {match}?" if match else "Search text with 'needle' in name."
            raise MisuseError(f"There is no function {name}.", hint)
        if not function or (self.spelling and not _takes(function, len(arguments))):
            hint = f"{FUNCTION_DESCRIPTIONS[name]}."
            raise MisuseError(f"{name} does not take these arguments.", hint)
        return function(*map(self.value, arguments))

    def _callee(self, part: ast.Call) -> tuple[str, list[ast.expr]]:
        """A method is a function of what it is called on."""
        if part.keywords:
            raise MisuseError("Arguments have no names here.", "Give them in order.")
        if isinstance(part.func, ast.Attribute):
            return part.func.attr, [part.func.value, *part.args]
        if isinstance(part.func, ast.Name):
            return part.func.id, part.args
        raise MisuseError("Only a function can be called.", "Is an and or an or missing?")

    def _in_dataset(self, name: Node) -> Node:
        if not self.dataset_spans:
            raise MisuseError("in_dataset only works in a filter.", "Move it to the filter.")
        try:
            span_ids = tuple(self.dataset_spans(quoted(name)))
        except NotFoundError as error:
            raise MisuseError(str(error), "Run spanmill datasets list to see them.") from None
        return Member(Type.BOOLEAN, Column(Type.SPAN_ID, self.span, "span_id"), span_ids)

    def _reduce(self, reducer: str, part: ast.expr) -> Node | None:
        """None if the argument is neither a loop nor a collection."""
        if reducer == "len" and isinstance(part, _REFERENCES):
            rows = self._reference(part)
            return self._loop(reducer, rows, "", None, []) if isinstance(rows, Rows) else None
        if not isinstance(part, _LOOPS):
            return None
        loop = part.generators[0]
        if len(part.generators) > 1 or loop.is_async or not isinstance(loop.target, ast.Name):
            hint = "Nest them: any(any(e.name == 'x' for e in s.events) for s in children)."
            raise MisuseError("A loop has one for and one variable.", hint)
        source = self._reference(loop.iter) if isinstance(loop.iter, _REFERENCES) else None
        if not isinstance(source, Rows):
            hint = (
                "Loop over children, descendants, trace.spans, events, annotations or cost_details."
                " Search an attribute with 'needle' in tag.tags."
            )
            raise self.source.error(loop.iter, "This cannot be looped over.", hint)
        element = None if reducer == "len" else part.elt
        return self._loop(reducer, source, loop.target.id, element, loop.ifs)

    def _loop(
        self, reducer: str, rows: Rows, name: str, element: ast.expr | None, tests: list[ast.expr]
    ) -> Node:
        def body(variable: Rows | Mapping[str, Node]) -> tuple[Node, Node]:
            inner = replace(
                self, depth=self.depth + 1, variables={**self.variables, name: variable}
            )
            check = inner.condition if reducer in ("any", "all") else inner.value
            conditions = list(map(inner.condition, tests))
            if not isinstance(variable, Rows):
                conditions.append(operators.compare(">", variable["tokens"], constant(0)))
            return check(element) if element else TRUE, operators.combine("and", conditions)

        if self.spelling and self.depth >= MAX_LOOP_DEPTH:
            raise MisuseError(f"Loops nest at most {MAX_LOOP_DEPTH} deep.", "Try descendants.")
        if rows.relation is None:
            return reduce_items(reducer, list(map(body, self._names.cost_details(rows.row))))
        variable = self.depth + 1
        value, condition = body(Rows(rows.relation, variable))
        return reduce_rows(reducer, rows.relation, rows.row, variable, value, condition)


MAX_LOOP_DEPTH = 3


@lru_cache(maxsize=1024)
def _definition(text: str, row: int, depth: int) -> Node:
    source = own_source(text)
    return Checker(source, span=row, depth=depth).value(source.root)


def _identity(left: Node, right: Node) -> Node:
    if right.type is Type.NONE:
        return operators.is_none(left)
    if not (isinstance(right, Constant) and right.type is Type.BOOLEAN):
        raise MisuseError("Only None, True or False can follow is.", "Compare with == or !=.")
    return operators.coalesce(operators.compare("==", as_boolean(left), right), constant(False))


def _ago(duration: Node) -> Node:
    return Constant(Type.TIME, time.time_ns() - duration_ns(quoted(duration)))


def _takes(function: Callable[..., Node], count: int) -> bool:
    return len(inspect.signature(function).parameters) == count
