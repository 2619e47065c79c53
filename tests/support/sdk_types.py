"""Checks a request body against the request types of the providers' own SDKs."""

import collections.abc
import functools
import types
import typing

import typing_extensions as te


def fault_in(value, kind, place="body"):
    """What the type does not allow, in words. None if the value fits."""
    origin, members = te.get_origin(kind), te.get_args(kind)
    if origin in (te.Required, te.NotRequired, te.Annotated):
        return fault_in(value, members[0], place)
    if origin in (typing.Union, types.UnionType):
        faults = [fault_in(value, member, place) for member in members]
        # The member that the value fits furthest into explains it best.
        return max(faults, key=lambda fault: fault.index(":")) if all(faults) else None
    if origin in (typing.Literal, te.Literal):
        return None if value in members else f"{place}: must be one of {members}"
    if te.is_typeddict(kind):
        return _fault_in_object(value, kind, place)
    if origin in (dict, collections.abc.Mapping):
        return None if isinstance(value, dict) else f"{place}: must be an object"
    if origin:
        if not isinstance(value, list):
            return f"{place}: must be a list"
        faults = (fault_in(item, members[0], f"{place}.{n}") for n, item in enumerate(value))
        return next(filter(None, faults), None)
    fits = kind in (object, typing.Any) or isinstance(
        value, (int, float) if kind is float else kind
    )
    return None if fits else f"{place}: must be a {kind.__name__}"


@functools.cache
def _fields(kind):
    return te.get_type_hints(kind, include_extras=True)


def _fault_in_object(value, kind, place):
    if not isinstance(value, dict):
        return f"{place}: must be an object"
    fields = _fields(kind)
    for name, field in fields.items():
        if te.get_origin(field) is te.Required and name not in value:
            return f"{place}: {name} is required"
    for name, member in value.items():
        if name not in fields:
            return f"{place}.{name}: Extra inputs are not permitted"
        if fault := fault_in(member, fields[name], f"{place}.{name}"):
            return fault
    return None
