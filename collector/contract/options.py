"""Describes a request's fields as options, from which flags and form controls are made."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel


@dataclass(frozen=True, eq=False)
class Shown:
    """How people see a field, where its name is not enough. It goes in the field's `Annotated`."""

    label: str = ""
    """In a form."""
    flags: str = ""
    """On the command line, such as `-w --where`."""
    form: str = ""
    """Of a value, such as `KEY=PATH`."""
    example: str = ""
    """What an empty control shows."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """The label of each value that a form offers."""


@dataclass(frozen=True)
class Option:
    name: str
    help: str
    required: bool
    default: Any
    container: type | None
    """`list` or `dict`, if it holds several values."""
    type: type
    """Of each value. `bool` with `choices` is a switch that takes those words too."""
    choices: tuple[str, ...]
    shown: Shown

    @property
    def label(self) -> str:
        return self.shown.label or self.name.replace("_", " ").capitalize()

    @property
    def flags(self) -> list[str]:
        return self.shown.flags.split() or [f"--{self.name.replace('_', '-')}"]


def options_in(request: type[BaseModel], omit: Collection[str] = ()) -> Iterator[Option]:
    """Required fields first, and then the others in their order."""
    for name, info in sorted(request.model_fields.items(), key=lambda f: not f[1].is_required()):
        if name in omit:
            continue
        kinds = _alternatives(info.annotation)
        container = get_origin(kinds[0]) if get_origin(kinds[0]) in (list, dict) else None
        if container:
            kinds = _alternatives(get_args(kinds[0])[-1])
        words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
        yield Option(
            name,
            info.description or "",
            info.is_required(),
            None if info.is_required() else info.get_default(call_default_factory=True),
            container,
            kinds[0] if kinds[0] in (bool, int, float) else str,
            tuple(words),
            next((mark for mark in info.metadata if isinstance(mark, Shown)), Shown()),
        )


def _alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, but for None."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in _alternatives(part)]
    return [] if annotation is NoneType else [annotation]
