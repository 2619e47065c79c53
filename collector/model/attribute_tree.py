"""A span's flat attributes as a tree, and paths into that tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from openinference.semconv.trace import SpanAttributes as Key

from collector.model.json_text import MAX_DEPTH, parsed
from collector.model.paths import dotted, value_at
from collector.model.values import Value

Path = Sequence[str | int]
Split = Callable[[str], Sequence[str]]

_JSON_KEY_ENDINGS = (Key.METADATA, Key.TOOL_PARAMETERS, Key.LLM_PROMPT_TEMPLATE_VARIABLES)


def holds_json(key: str) -> bool:
    """Whether the convention defines this attribute's text as JSON to be read as a structure."""
    return key.endswith(_JSON_KEY_ENDINGS)


def split_on_dots(key: str) -> list[str]:
    return key.split(".", MAX_DEPTH)


def nest(attributes: Mapping[str, Value], split: Split = split_on_dots) -> dict[str, Any]:
    """The tree of flat attributes. The order of the keys changes no value.

    - Numeric segments with more after them make a list, in index order with gaps closed.
    - The JSON text of `metadata`, tool parameters and template variables is parsed.
    - Given `a` and `a.b`: if `a` is an object, `a.b` is set inside it and wins over the same leaf.
      Otherwise `a` keeps its value and `a.b` stays beside it under that dotted name.
    """
    root = _Branch()
    for key, value in attributes.items():
        if value is not None:
            branch = root
            for segment in split(key):
                branch = branch.children.get(segment) or branch.add(segment)
            branch.value = parsed(value) if holds_json(key) else value
    return _members(root, {})


@dataclass(slots=True)
class _Branch:
    value: Any = None
    children: dict[str, "_Branch"] = field(default_factory=dict)

    def add(self, segment: str) -> "_Branch":
        child = self.children[segment] = _Branch()
        return child


def _members(branch: _Branch, base: dict[str, Any]) -> dict[str, Any]:
    """`base`, which came from JSON, with the flat keys under `branch` laid over it."""
    members = dict(base)
    for name, child in branch.children.items():
        _place(members, name, child)
    return members


def _place(members: dict[str, Any], name: str, branch: _Branch) -> None:
    own = members.get(name) if branch.value is None else branch.value
    if not branch.children:
        members[name] = own
    elif isinstance(own, dict):
        members[name] = _members(branch, own)
    elif own is not None:
        members[name] = own
        for below, child in branch.children.items():
            _place(members, f"{name}.{below}", child)
    elif all(_is_index(key) and item.value is None for key, item in branch.children.items()):
        indexes = sorted(branch.children, key=lambda index: (int(index), index))
        members[name] = [_members(branch.children[index], {}) for index in indexes]
    else:
        members[name] = _members(branch, {})


def _is_index(segment: str) -> bool:
    return segment.isascii() and segment.isdigit() and len(segment) < 19


def flatten(
    key: str, value: Any, stays_whole: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[str, Any]]:
    """Objects and lists of objects as dotted keys. Other lists and empty objects stay whole."""
    if stays_whole(key):
        yield key, value
        return
    if isinstance(value, list) and value and all(isinstance(item, dict) and item for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        for name, member in value.items():
            yield from flatten(f"{key}.{name}", member, stays_whole)
    else:
        yield key, value


def read_path(attributes: Mapping[str, Value], path: Path) -> Any:
    """The value at a path such as `("llm", "input_messages", 0)`, with its type and structure.

    It is what a filter finds there, inside JSON text too, with the keys below the path nested.
    """
    reader = PathReader(path)
    return reader.read({key: value for key, value in attributes.items() if reader.needs(key)})


class PathReader:
    """`read_path` for many spans, whose caller decodes only the attributes that it `needs`."""

    def __init__(self, path: Path) -> None:
        self._path, self._key = tuple(path), dotted(tuple(path))
        self._prefix = f"{self._key}." if path else ""

    def needs(self, key: str) -> bool:
        """Whether a flat key lies above, at or below the path."""
        return key.startswith(self._prefix) or self._prefix.startswith(f"{key}.")

    def read(self, needed: Mapping[str, Value]) -> Any:
        if len(needed) == 1 and self._key in needed:
            return self._structured(needed[self._key])
        prefix = self._prefix
        below = {f"_.{k[len(prefix) :]}": v for k, v in needed.items() if k.startswith(prefix)}
        above = {k: v for k, v in needed.items() if not k.startswith(prefix)}
        own = self._structured(value_at(above, self._path)) if above else None
        return nest({"_": own, **below}).get("_") if below else own

    def _structured(self, value: Value) -> Any:
        return parsed(value) if holds_json(self._key) else value
