"""The types of the model parameters that Spanmill and the Phoenix client look inside."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from collector.errors import InvalidInputError


class _Typed(msgspec.Struct):
    type: str


class _Named(msgspec.Struct):
    name: str


class _NamedChoice(msgspec.Struct):
    type: Literal["function"]
    function: _Named


class _JsonSchemaFormat(msgspec.Struct, tag="json_schema"):
    json_schema: _Named


class _JsonFormat(msgspec.Struct, tag="json_object"):
    pass


class _TextFormat(msgspec.Struct, tag="text"):
    pass


_TYPES: dict[str, Any] = {
    **dict.fromkeys(("temperature", "top_p", "frequency_penalty", "presence_penalty"), float),
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), int),
    **dict.fromkeys(("seed", "top_k"), int),
    **dict.fromkeys(("stop", "stop_sequences"), list[str]),
    **dict.fromkeys(("extra_body", "output_config", "thinking_config"), dict[str, Any]),
    "reasoning_effort": str,
    "thinking": _Typed,
    "tool_choice": Literal["none", "auto", "required"] | _NamedChoice,
    "parallel_tool_calls": bool,
    "response_format": _JsonSchemaFormat | _JsonFormat | _TextFormat,
}


def checked_types(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters, with whole numbers as integers: the Phoenix client sends a top_k of 20.0."""
    checked = {}
    for name, value in parameters.items():
        wanted = _TYPES.get(name, Any)
        is_whole = wanted is int and isinstance(value, float) and value.is_integer()
        checked[name] = int(value) if is_whole else value
        try:
            # As it will be stored, where NaN is null.
            msgspec.json.decode(msgspec.json.encode(checked[name]), type=wanted)
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"The parameter {name!r} is not valid: {error}.") from None
    return checked
