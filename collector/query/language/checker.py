"""Type-checks Python's syntax tree and builds ours, or raises an error that says where."""

import ast
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

from collector.errors import NotFoundError, nearest
from collector.query.language import operators
from collector.query.language.coercion import as_boolean, as_number, finite
from collector.query.language.fields import FUNCTION_DESCRIPTIONS
from collector.query.language.functions import FUNCTIONS, INTERNAL_FUNCTIONS, quoted
from collector.query.language.literals import constant
from collector.query.language.loops import REDUCERS, reduce_items, reduce_rows, search_rows
from collector.query.language.names import RelatedRows
from collector.query.language.scope import Scope, Variable
from collector.query.language.syntax import LISTS, FilterText, MisuseError, path_of
from collector.query.language.tree import TRUE, Column, Constant, Member, Node, Relation, Type

DatasetSpans = Callable[[str], Mapping[str, Collection[int | None]]]
"""A dataset's spans: by id, their start times. None is a start time that is not known."""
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
_LOOPS = (ast.GeneratorExp, ast.ListComp)
_REFERENCES = (ast.Name, ast.Attribute, ast.Subscript)

_MAX_NODES = 5_000

own_source = lru_cache(maxsize=1024)(FilterText)


@dataclass(frozen=True)
class Checker:
    source: FilterText
    scope: Scope
    dataset_spans: DatasetSpans | None = None
    called: set[str] = field(default_factory=set)

    def value(self, part: ast.expr) -> Node:
        with self.source.blaming(part):
            node = self._build(part)
            if self.scope.is_user_input and node.size > _MAX_NODES:
                raise MisuseError("This takes too many steps to work out.", "Make it simpler.")
            return node

    def _build(self, part: ast.expr) -> Node:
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
                links = zip(pairwise([part.left, *part.comparators]), part.ops, strict=True)
                return operators.combine("and", [self._compare(op, *pair) for pair, op in links])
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
            elif part is self.source.root and isinstance(part, ast.Name):
                hint += f" To search for the word, write {part.id!r} in input.value."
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
        if self.scope.is_user_input and Type.TIME in (left.type, right.type):
            raise MisuseError("Times have no arithmetic.", "Use latency_ms, or ago('24h').")
        result = operators.arithmetic(_ARITHMETIC[type(part.op)], left, right)
        return finite(result) if self.scope.is_user_input and result.type is Type.REAL else result

    def _compare(self, operator: ast.cmpop, first: ast.expr, second: ast.expr) -> Node:
        if isinstance(operator, ast.In | ast.NotIn):
            found = self._within(first, second)
            return found if isinstance(operator, ast.In) else operators.negate(found)
        left, right = self.value(first), self.value(second)
        if isinstance(operator, ast.Is | ast.IsNot):
            same = _identity(left, right)
            return same if isinstance(operator, ast.Is) else operators.negate(same)
        if self.scope.is_user_input and {left.type, right.type} == {Type.TIME, Type.INTEGER}:
            raise operators.mismatch(left.type, right.type)
        if self.scope.typos:
            self.scope.typos.check_comparison(left, right)
        return operators.compare(_COMPARISONS[type(operator)], left, right)

    def _within(self, first: ast.expr, part: ast.expr) -> Node:
        item = self.value(first)
        if (values := self._plain_values(part)) is not None:
            if self.scope.typos:
                self.scope.typos.check_values(item, values)
            return operators.member(item, values)
        if isinstance(part, LISTS):
            return operators.combine("or", [self._compare(ast.Eq(), first, e) for e in part.elts])
        found = self._reference(part) if isinstance(part, _REFERENCES) else self.value(part)
        if isinstance(found, Node):
            return operators.contains(found, item)
        if searched := search_rows(found, self.scope.depth + 1, item):
            return searched
        raise self._not_a_value(part)

    def _plain_values(self, part: ast.expr) -> list[object] | None:
        if isinstance(part, ast.Name):
            given = self.scope.bound.get(part.id)
            is_list = isinstance(given, Collection) and not isinstance(given, str)
            return list(given) if is_list else None  # type: ignore[call-overload]
        if not isinstance(part, LISTS):
            return None
        nodes = list(map(self.value, part.elts))
        plain = [
            node for node in nodes if isinstance(node, Constant) and node.type is not Type.TIME
        ]
        return [node.value for node in plain] if len(plain) == len(nodes) else None

    def _field(self, part: ast.expr) -> Node:
        found = self._reference(part)
        if isinstance(found, RelatedRows):
            if found.relation is Relation.EVENTS and not self.scope.is_user_input:
                return Column(Type.LIST, found.row, "events")
            raise self._not_a_value(part)
        return found

    def _not_a_value(self, part: ast.expr) -> MisuseError:
        name = self.source.quote(part)
        hint = f"Write len({name}) > 0, or any(x.name == '...' for x in {name})."
        return MisuseError(f"{name} is a collection, not a value.", hint)

    def _reference(self, part: ast.expr) -> Node | RelatedRows:
        with self.source.blaming(part):
            return self.scope.resolve(path_of(part))

    def _call(self, part: ast.Call) -> Node:
        name, arguments = self._callee(part)
        self.called.add(name)
        if name in REDUCERS and len(arguments) == 1 and (node := self._reduce(name, arguments[0])):
            return node
        if name in ("startswith", "endswith") and len(arguments) == 2:
            options = arguments[1].elts if isinstance(arguments[1], LISTS) else arguments[1:]
            text = self.value(arguments[0])
            return operators.combine("or", [FUNCTIONS[name](text, self.value(o)) for o in options])
        functions = FUNCTIONS | {"in_dataset": self._in_dataset}
        function = (functions if self.scope.is_user_input else functions | INTERNAL_FUNCTIONS).get(
            name
        )
        if name not in FUNCTION_DESCRIPTIONS and not function:
            match = nearest(name, FUNCTION_DESCRIPTIONS)
            hint = f"Did you mean {match}?" if match else "Search text with 'needle' in name."
            raise MisuseError(f"There is no function {name}.", hint)
        if not function or (self.scope.is_user_input and not _takes(function, len(arguments))):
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
            starts = self.dataset_spans(quoted(name))
        except NotFoundError as error:
            raise MisuseError(str(error), "Run spanmill datasets list to see them.") from None
        # An app with a seeded generator sends the same id for different spans.
        span_id, start = Column(Type.SPAN_ID, 0, "span_id"), Column(Type.INTEGER, 0, "start_time")
        times = tuple(time for own in starts.values() for time in own if time is not None)
        undated = tuple(key for key, own in starts.items() if None in own)
        fits = [Member(Type.BOOLEAN, start, times), Member(Type.BOOLEAN, span_id, undated)]
        return operators.combine(
            "and", [Member(Type.BOOLEAN, span_id, tuple(starts)), operators.combine("or", fits)]
        )

    def _reduce(self, reducer: str, part: ast.expr) -> Node | None:
        """None if the argument is neither a loop nor a collection."""
        if reducer == "len" and isinstance(part, _REFERENCES):
            rows = self._reference(part)
            return (
                self._loop(reducer, rows, "", None, []) if isinstance(rows, RelatedRows) else None
            )
        if not isinstance(part, _LOOPS):
            return None
        loop = part.generators[0]
        if len(part.generators) > 1 or loop.is_async or not isinstance(loop.target, ast.Name):
            hint = "Nest them: any(any(e.name == 'x' for e in s.events) for s in children)."
            raise MisuseError("A loop has one for and one variable.", hint)
        with self.source.blaming(loop.iter):
            source = self.scope.rows(
                path_of(loop.iter) if isinstance(loop.iter, _REFERENCES) else ()
            )
        element = None if reducer == "len" else part.elt
        return self._loop(reducer, source, loop.target.id, element, loop.ifs)

    def _loop(
        self,
        reducer: str,
        rows: RelatedRows,
        name: str,
        element: ast.expr | None,
        tests: list[ast.expr],
    ) -> Node:
        def body(variable: Variable) -> tuple[Node, Node]:
            inner = replace(self, scope=self.scope.with_variable(name, variable))
            check = inner.condition if reducer in ("any", "all") else inner.value
            conditions = list(map(inner.condition, tests))
            if not isinstance(variable, RelatedRows):
                conditions.append(operators.compare(">", variable["tokens"], constant(0)))
            return check(element) if element else TRUE, operators.combine("and", conditions)

        if rows.relation is None:
            return reduce_items(reducer, list(map(body, self.scope.names.cost_details(rows.row))))
        variable = self.scope.depth + 1
        return reduce_rows(reducer, rows, variable, *body(RelatedRows(rows.relation, variable)))


@lru_cache(maxsize=1024)
def define(text: str, row: int, depth: int) -> Node:
    """A field's definition, for the span in `row`, inside `depth` loops."""
    source = own_source(text)
    return Checker(source, Scope(define, span=row, depth=depth)).value(source.root)


def _identity(left: Node, right: Node) -> Node:
    if isinstance(left, Constant) and left.type in (Type.NONE, Type.BOOLEAN):
        left, right = right, left
    if right.type is Type.NONE:
        return operators.is_none(left)
    if not (isinstance(right, Constant) and right.type is Type.BOOLEAN):
        raise MisuseError("Only None, True or False can follow is.", "Compare with == or !=.")
    return operators.coalesce(operators.compare("==", as_boolean(left), right), constant(False))


def _takes(function: Callable[..., Node], count: int) -> bool:
    return len(inspect.signature(function).parameters) == count
