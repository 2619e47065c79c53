"""Reads the user, session, trace and span ids that an erasure's filter names.

A filter can only run over stored spans. These ids also find what came from spans that are gone.
"""

from dataclasses import dataclass, field

from collector.query.language.tree import Attribute, Call, Column, Constant, Member, Node

_KINDS = {
    "user.id": "user",
    "session.id": "session",
    "session_id": "session",
    "trace_id": "trace",
    "span_id": "span",
}


@dataclass
class NamedIds:
    by_kind: dict[str, set[str]] = field(
        default_factory=lambda: {kind: set() for kind in _KINDS.values()}
    )
    is_whole_filter: bool = True
    """False if the filter can also match spans in some other way."""


def named_ids(condition: Node) -> NamedIds:
    """Understands `==` and `in` on an id, joined by `or`."""
    named, waiting = NamedIds(), [condition]
    while waiting:
        match waiting.pop():
            case Call(function="or", arguments=parts):
                waiting += parts
            case (
                Call(function="==", arguments=(item, Constant(value=value)))
                | Call(function="==", arguments=(Constant(value=value), item))
            ) if kind := _kind(item):
                named.by_kind[kind].add(str(value))
            case Member(item=item, values=values) if kind := _kind(item):
                named.by_kind[kind].update(map(str, values))
            case _:
                named.is_whole_filter = False
    return named


def _kind(item: Node) -> str | None:
    match item:
        case Call(function="parse_number", arguments=(text,)):
            return _kind(text)
        case Column(name=name):
            return _KINDS.get(name)
        case Attribute(holder="attributes", path=path, reading="text"):
            name = ".".join(map(str, path))
            return _KINDS.get(name) if "." in name else None
    return None
