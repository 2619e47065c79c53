"""Catches names that no span has. Most are typing mistakes, which would silently select nothing."""

from collections.abc import Iterable

from collector.errors import nearest
from collector.model.paths import Path, dotted, places
from collector.model.schema import SPAN_KINDS, STATUS_CODES
from collector.query.language.catalog import Catalog
from collector.query.language.fields import FIELD_DESCRIPTIONS
from collector.query.language.syntax import MisuseError
from collector.query.language.tree import (
    Attribute,
    Call,
    Column,
    Constant,
    Lookup,
    Node,
    Relation,
)

_CLOSE = 0.75
# Finding the nearest name is slow, and a project can have any number of keys.
_MOST_NAMES = 10
_MOST_KEYS_COMPARED = 2000
_ENUMERATIONS = {"span_kind": SPAN_KINDS, "status_code": STATUS_CODES}
_MEANT = (
    {value.lower(): repr(value) for value in (*SPAN_KINDS, *STATUS_CODES)}
    | {"true": "True", "false": "False", "none": "None", "null": "None"}
    | {"status": "status_code", "kind": "span_kind", "id": "span_id", "parent": "parent_span"}
    | {"latency": "latency_ms", "duration": "latency_ms", "duration_ms": "latency_ms"}
    | {"cost": "total_cost", "model": "llm.model_name", "model_name": "llm.model_name"}
    | {"exception": "exception.type", "spans": "trace.spans", "tokens": "llm.token_count.total"}
)


class TypoCheck:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.warnings: dict[tuple[str, str], str] = {}
        self._passed: set[str] = set()

    def check_bare_name(self, name: str) -> None:
        """Refuse an unknown name that is close to a known one."""
        keys = self._catalog.attribute_keys
        if name in self._passed or len(self._passed) > _MOST_NAMES or _is_known((name,), keys):
            return
        # A project may simply not have had its first `llm` or `tool` attribute yet.
        meant = None if name in ("llm", "tool", "metadata") else _MEANT.get(name.lower())
        if meant := meant or _nearest(name, [*FIELD_DESCRIPTIONS, *keys]):
            message = f"{name} is not a field, and no span of this project has such an attribute."
            raise MisuseError(message, f"Did you mean {meant}?")
        self._passed.add(name)

    def check(self, node: Node, on_event: bool = False) -> None:
        """Warn of an attribute or annotation that was never seen."""
        match node:
            case Call(function="exists"):
                self.check(node.arguments[0])
            case Lookup(relation=Relation.PARENT):
                self.check(node.value)
            case Lookup(relation=Relation.ITEMS):
                self._check_path("span", node.which, self._catalog.attribute_keys)
            case Lookup(which=(str(name),)) if name not in self._catalog.annotation_names:
                if node.relation.holds_annotations:
                    self._warn("No annotation is named", name, self._catalog.annotation_names)
            case Attribute(holder="resource"):
                self._check_path("resource", node.path, self._catalog.resource_keys)
            case Attribute(holder="attributes") if on_event:
                self._check_path("event", node.path, self._catalog.event_keys)
            case Attribute(holder="attributes"):
                self._check_path("span", node.path, self._catalog.attribute_keys)

    def check_comparison(self, left: Node, right: Node) -> None:
        for one, other in ((left, right), (right, left)):
            if isinstance(other, Constant):
                self.check_values(one, [other.value])
            # In `span_kind == llm`, the right side may well be an attribute that spans have.
            elif isinstance(other, Attribute) and (word := dotted(other.path).upper()) in _known(
                one
            ):
                raise MisuseError(f"{dotted(other.path)} needs quotes.", f"Did you mean {word!r}?")

    def check_values(self, node: Node, values: Iterable[object]) -> None:
        """Warn of a span kind or status that does not exist."""
        if known := _known(node):
            for value in values:
                if isinstance(value, str) and value.upper() not in known:
                    self._warn("No span has the kind or status", value, known)

    def _check_path(self, noun: str, path: Path, keys: frozenset[str]) -> None:
        if path and not _is_known(path, keys):
            known = [*keys, *FIELD_DESCRIPTIONS] if noun == "span" else keys
            self._warn(f"No {noun} of this project has the attribute", dotted(path), known)

    def _warn(self, opening: str, name: str, known: Iterable[str]) -> None:
        if len(self.warnings) < _MOST_NAMES and (opening, name) not in self.warnings:
            match = _nearest(name, known)
            hint = f" Did you mean {match!r}?" if match and match != name else ""
            self.warnings[opening, name] = f"{opening} {name!r}.{hint}"


def _known(node: Node) -> tuple[str, ...]:
    if isinstance(node, Lookup):
        return _known(node.value)
    return _ENUMERATIONS.get(node.name, ()) if isinstance(node, Column) else ()


def _is_known(path: Path, keys: frozenset[str]) -> bool:
    prefix = f"{dotted(path)}."
    return any(key in keys for key, _ in places(path)) or any(k.startswith(prefix) for k in keys)


def _nearest(name: str, known: Iterable[str]) -> str | None:
    alike = sorted(known, key=lambda other: (abs(len(other) - len(name)), other))
    return nearest(name, alike[:_MOST_KEYS_COMPARED], _CLOSE)
