"""The filter language in plain Python, written from the manual and sharing no code with ours.

None stands for a missing value and for an unknown truth value.
"""

import ast
import itertools
import json
import math
import operator
import re
from dataclasses import dataclass, field

OPERATORS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: math.fmod,
}


@dataclass(eq=False)
class Row:
    """A span, or an event or annotation of one."""

    fields: dict
    attributes: dict = field(default_factory=dict)
    related: dict = field(default_factory=dict)
    parent: "Row | None" = None


@dataclass
class Untyped:
    value: object


def text(value):
    value = value.value if isinstance(value, Untyped) else value
    if value is None or isinstance(value, str):
        return value
    return "nan" if value != value else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def number(value):
    value = value.value if isinstance(value, Untyped) else value
    if isinstance(value, str):
        return int(value) if re.fullmatch("[0-9]+", value) else None
    return +value if isinstance(value, int | float) and value == value else None


def boolean(value):
    return {"true": True, "1": True, "false": False, "0": False}.get(text(value))


def apply(function, *values):
    return None if any(value is None for value in values) else function(*values)


def conjunction(values):
    return False if False in values else None if None in values else True


def negation(value):
    return apply(operator.not_, value)


def compare(function, left, right):
    typed = [side for side in (left, right) if not isinstance(side, Untyped)]
    if None in typed:
        return None
    if typed:
        read = {str: text, bool: boolean}.get(type(typed[0]), number)
        return apply(function, read(left), read(right))
    as_numbers = apply(function, number(left), number(right))
    as_texts = apply(function, text(left), text(right))
    both_texts = isinstance(left.value, str) and isinstance(right.value, str)
    equality = function in (operator.eq, operator.ne)
    if both_texts and equality:
        return as_texts
    return as_texts if as_numbers is None and (both_texts or equality) else as_numbers


def attribute(row, path):
    for cut in range(len(path), 0, -1):
        value = row.attributes.get(".".join(map(str, path[:cut])))
        if isinstance(value, str) and path[cut:]:
            value = json.loads(value) if value.startswith('{"') else None
        for key in path[cut:]:
            value = dict(enumerate(value)) if isinstance(value, list) else value
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def selects(source, span):
    """Whether the filter holds with some one of the span's annotations, all of which are 'q'."""
    tree = ast.parse(source, mode="eval").body
    choices = span.related["annotations"] or [None]
    return any(Evaluation(span, choice, {}).of(tree) is True for choice in choices)


@dataclass
class Evaluation:
    span: Row
    annotation: Row | None
    variables: dict

    def of(self, node):
        match node:
            case ast.Constant():
                return node.value
            case ast.BoolOp(op=ast.And()):
                return conjunction([self.of(value) for value in node.values])
            case ast.BoolOp():
                return negation(conjunction([negation(self.of(value)) for value in node.values]))
            case ast.UnaryOp(op=ast.Not()):
                return negation(self.of(node.operand))
            case ast.BinOp():
                left, right = number(self.of(node.left)), number(self.of(node.right))
                if right == 0 and isinstance(node.op, ast.Div | ast.Mod):
                    return None
                return apply(lambda a, b: OPERATORS[type(node.op)](float(a), float(b)), left, right)
            case ast.Compare():
                links = zip(
                    node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True
                )
                return conjunction([self.comparison(op, *pair) for op, pair in links])
            case ast.Call(args=[ast.GeneratorExp() as loop]):
                return self.loop(node.func.id, loop)
            case ast.Call():
                return self.call(node.func.id, *map(self.of, node.args))
        return self.reference(node)

    def comparison(self, op, left, right):
        if isinstance(op, ast.IsNot | ast.NotIn):
            positive = ast.Is() if isinstance(op, ast.IsNot) else ast.In()
            return negation(self.comparison(positive, left, right))
        item = self.of(left)
        if isinstance(op, ast.Is):
            return item is None or item == Untyped(None)
        if isinstance(right, ast.List):
            differs = [compare(operator.ne, item, self.of(option)) for option in right.elts]
            return negation(conjunction(differs))
        if isinstance(op, ast.In):
            return apply(lambda a, b: a.lower() in b.lower(), text(item), text(self.of(right)))
        return compare(OPERATORS[type(op)], item, self.of(right))

    def call(self, name, first, second=None):
        if name == "len":
            value = first.value if isinstance(first, Untyped) else first
            return len(value) if isinstance(value, str | list | dict) else None
        return apply(getattr(str, name), text(first), text(second))

    def loop(self, name, loop):
        [clause] = loop.generators
        values = []
        for row in self.reference(clause.iter):
            inner = Evaluation(
                self.span, self.annotation, {**self.variables, clause.target.id: row}
            )
            if all(inner.of(test) for test in clause.ifs):
                values.append(inner.of(loop.elt))
        if name in ("any", "all"):
            return {"any": any, "all": all}[name](values)
        numbers = [value for value in map(number, values) if value is not None]
        return (
            sum(numbers) if name == "sum" else {"min": min, "max": max}[name](numbers, default=None)
        )

    def reference(self, node):
        path = []
        while not isinstance(node, ast.Name):
            step = node.attr if isinstance(node, ast.Attribute) else node.slice.value
            path[:0] = step.split(".") if isinstance(step, str) else [step]
            node = node.value
        row = self.variables.get(node.id, self.span)
        path = path if node.id in self.variables else [node.id, *path]
        while path[:1] == ["parent_span"]:
            row, path = row and row.parent, path[1:]
        if path[:2] == ["annotations", "q"]:
            row, path = self.annotation, path[2:]
        if row is None or not path:
            return row
        name = ".".join(map(str, path))
        if name in row.fields or name in row.related:
            return (row.fields | row.related)[name]
        return Untyped(attribute(row, path[1:] if path[0] == "attributes" else path))
