"""Checks what a model wrote against the JSON Schema that it was given."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import re2

from collector.model.json_text import as_text, read_json

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_QUIET = re2.Options()
_QUIET.log_errors = False


class Misfit(NamedTuple):
    message: str
    rule: str
    """Which rule of the schema was broken, without the value that broke it."""


def misfit(value: Any, schema: Any) -> Misfit | None:
    """None if the value fits, or if the schema is itself unusable."""
    if not isinstance(schema, dict) or not (validator := _validator(as_text(schema))):
        return None
    try:
        error = next((each for each in validator.iter_errors(value) if not _is_allowed(each)), None)
    except Exception:  # A sender's schema can refer to what is not there, or to itself.
        return None
    if error is None:
        return None
    place = ".".join("*" if isinstance(part, int) else part for part in error.absolute_path)
    if error.validator == "required":
        return Misfit(error.message, error.message)
    message = f"{place}: {error.message}" if place else error.message
    return Misfit(message, f"{place or 'the object'} breaks `{error.validator}`")


def _is_allowed(error: Any) -> bool:
    """Gemini's schemas follow OpenAPI 3.0, where `nullable` admits null."""
    return error.instance is None and isinstance(error.schema, dict) and "nullable" in error.schema


@lru_cache(maxsize=256)
def _validator(text: str) -> "Validator | None":
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    # `patternProperties` would run a sender's expression on Python's engine, which can hang.
    if '"patternProperties"' in text:
        return None
    schema = {key: item for key, item in read_json(text).items() if key != "$schema"}
    try:
        Draft202012Validator.check_schema(schema)
    except (SchemaError, RecursionError):
        return None
    kind = validators.extend(Draft202012Validator, {"pattern": _pattern})
    return kind(schema, registry=Registry())  # An empty registry fetches no $ref.


def _pattern(_: "Validator", pattern: str, value: Any, __: Any) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not re2.search(pattern, value, _QUIET):
        yield ValidationError(f"{value!r} does not match {pattern!r}")
