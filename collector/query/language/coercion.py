"""How a value is read as another type, above all an attribute, which has none of its own."""

from dataclasses import replace

from collector.model.paths import dotted
from collector.model.schema import TOKEN_COLUMNS
from collector.query.language.syntax import MisuseError
from collector.query.language.tree import Attribute, Call, Column, Constant, Lookup, Node, Type

NUMBERS = (Type.INTEGER, Type.REAL)
IDS = (Type.SPAN_ID, Type.TRACE_ID)


def strict(type_: Type, function: str, first: Node, *rest: Node) -> Node:
    """A call that is missing when `first` is.

    It moves into a look-up where it can, so that a join carries its result and not a long text.
    """
    if isinstance(first, Lookup) and all(isinstance(other, Constant) for other in rest):
        return replace(first, type=type_, value=strict(type_, function, first.value, *rest))
    return Call(type_, function, (first, *rest))


def read(node: Node, type_: Type, reading: str) -> Node:
    """One of the readings that `Attribute` lists, of a dynamic value."""
    match node:
        case Lookup():
            return replace(node, type=type_, value=read(node.value, type_, reading))
        case Attribute():
            return replace(node, type=type_, reading=reading)  # type: ignore[arg-type]
    # What is left is a sum of attributes, which joins texts and adds anything else.
    terms = _terms(node)
    are_texts = Call(Type.BOOLEAN, "and", tuple(read(t, Type.BOOLEAN, "is_text") for t in terms))
    if reading == "is_text":
        return are_texts
    joined = Call(Type.TEXT, "join", tuple(map(as_text, terms)))
    total = strict(Type.TEXT, "number_text", as_number(node))
    text = Call(Type.TEXT, "if", (are_texts, joined, total))
    return strict(type_, "length", text) if reading == "length" else text


def _terms(node: Node) -> list[Node]:
    if isinstance(node, Call):
        return [term for argument in node.arguments for term in _terms(argument)]
    return [node]


def as_text(node: Node) -> Node:
    if node.type is Type.DYNAMIC:
        return read(node, Type.TEXT, "text")
    if node.type in IDS:
        return strict(Type.TEXT, f"{node.type.name.lower()}_text", node)
    return _expect(node, Type.TEXT)


def as_number(node: Node) -> Node:
    if node.type is not Type.DYNAMIC:
        return _expect(node, Type.REAL, Type.INTEGER)
    match node:
        case Lookup():
            value = as_number(node.value)
            return replace(node, type=value.type, value=value)
        case Call():
            return finite(Call(Type.REAL, "add", tuple(map(as_number, node.arguments))))
        case Attribute(holder="attributes", row=row, path=path) if dotted(path) in TOKEN_COLUMNS:
            return Column(Type.INTEGER, row, TOKEN_COLUMNS[dotted(path)])
    return strict(Type.REAL, "parse_number", as_text(node))


def finite(number: Node) -> Node:
    """Missing where arithmetic has no answer. The stores would rank NaN above every number."""
    return Call(Type.REAL, "finite", (number,))


def as_integer(node: Node) -> Node | None:
    """The exact value, where it is a whole number. None if it never is known to be."""
    number = as_number(node)
    if number.type is Type.INTEGER:
        return number
    if node.type is Type.DYNAMIC and not isinstance(node, Call):
        return strict(Type.INTEGER, "parse_integer", as_text(node))
    if isinstance(node, Constant) and isinstance(node.value, float) and abs(node.value) < 1e30:
        return Constant(Type.INTEGER, int(node.value)) if node.value.is_integer() else None
    return None


def as_boolean(node: Node) -> Node:
    if node.type is Type.DYNAMIC:
        return strict(Type.BOOLEAN, "parse_boolean", as_text(node))
    return _expect(node, Type.BOOLEAN)


def _expect(node: Node, *types: Type) -> Node:
    if node.type not in types:
        raise MisuseError(
            f"This needs {types[0].value}, but got {node.type.value}.",
            "Text goes in quotes and numbers do not. Test for a missing value with is None.",
        )
    return node
