"""Which parameters may go to a model, and what each API calls them.

Only listed names pass. Gateways and SDKs give a meaning to fields such as `base_url`, `api_key`
and `extra_headers`, so a list of forbidden names would never be complete.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from collector.errors import InvalidInputError, nearest
from curation.models.parameter_types import checked_types
from curation.models.providers import Provider

DEFAULT_ANTHROPIC_MAX_TOKENS = 4096

# As in the request types of the two SDKs.
_SHARED = {"tool_choice", "parallel_tool_calls", "response_format", "service_tier"}
_SAMPLING = {"temperature", "top_p"}
_RESPONSES = _SHARED | _SAMPLING | {"max_output_tokens", "reasoning_effort", "verbosity"}
_OPENAI = _SHARED | _SAMPLING | {
    *("max_tokens", "max_completion_tokens", "stop", "seed", "frequency_penalty"),
    *("presence_penalty", "logit_bias", "reasoning_effort", "verbosity", "prediction"),
    "web_search_options",
}  # fmt: skip
_COMPATIBLE = _OPENAI | {"top_k", "min_p", "repetition_penalty"}
_ANTHROPIC = _SHARED | {
    "max_tokens",
    "stop_sequences",
    "thinking",
    "output_config",
    "cache_control",
}
_KNOWN = _COMPATIBLE | _ANTHROPIC | _RESPONSES | {"thinking_config"}
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_CHOICES = {"any": "required", "auto": "auto", "none": "none"}


def recorded(
    parameters: Mapping[str, Any], extra: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """A span's parameters that can be sent again, and the names of the others."""
    kept: dict[str, Any] = {}
    left_out = []
    snake_case = {re.sub("(?<=[a-z])(?=[A-Z])", "_", n).lower(): v for n, v in parameters.items()}
    for name, value in _flat(snake_case).items():
        try:
            kept |= _allowed({name: value}, extra)
        except InvalidInputError:
            left_out.append(name)
    return kept, left_out


def for_provider(
    parameters: Mapping[str, Any], provider: Provider, saving: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """The parameters under this provider's names, and those that it lacks.

    A saved prompt is also for the Phoenix client, which makes a Chat Completions request of it, and
    for apps on an older Anthropic SDK, which still takes the sampling parameters.
    """
    extra = provider.settings.extra_parameters
    named, stop = _allowed(_flat(parameters), extra), "stop"
    if provider.api == "anthropic":
        offered = _ANTHROPIC | _SAMPLING | {"top_k"} if saving else _ANTHROPIC
        limit, stop = "max_tokens", "stop_sequences"
    elif provider.uses_responses and not saving:
        offered, limit = _RESPONSES, "max_output_tokens"
    elif provider.is_official:
        # OpenAI's reasoning models refuse `max_tokens`, which is all that some local servers know.
        offered, limit = _OPENAI, "max_completion_tokens"
    else:
        offered = _COMPATIBLE
        limit = next((name for name in reversed(named) if name in _LIMITS[:2]), "max_tokens")
    renames = dict.fromkeys(_LIMITS, limit) | {"stop": stop, "stop_sequences": stop}
    # Of two spellings the later wins, and edits come after what they edit.
    named = {renames.get(name, name): value for name, value in named.items()}
    lacking = [name for name in named if name not in offered and name not in extra]
    if provider.api == "anthropic":
        named.setdefault(limit, DEFAULT_ANTHROPIC_MAX_TOKENS)
        if named.get("response_format", {}).get("type") == "json_object":
            lacking.append("response_format")
    if tier := named.pop("service_tier", None):
        if own := _service_tier(tier, provider):
            named["service_tier"] = own
        else:
            lacking.append(f"service_tier of {tier!r}")
    return {name: value for name, value in named.items() if name not in lacking}, lacking


def for_saving(parameters: Mapping[str, Any], provider: Provider) -> dict[str, Any]:
    """A local server's own parameters go in `extra_body`, which the Phoenix client passes on."""
    named, lacking = for_provider(parameters, provider, saving=True)
    if lacking:
        raise InvalidInputError(f"{provider.name} takes no {lacking[0]}. Remove that parameter.")
    unusual = [name for name in named if provider.api == "openai" and name not in _OPENAI]
    extra_body = {name: named.pop(name) for name in unusual}
    return named | ({"extra_body": extra_body} if extra_body else {})


def edited(parameters: Mapping[str, Any], edits: Mapping[str, Any]) -> dict[str, Any]:
    """None removes a parameter."""
    kept = {name: value for name, value in _flat(parameters).items() if name not in edits}
    return _flat(kept | dict(edits))


def _service_tier(tier: Any, provider: Provider) -> Any:
    """OpenAI's `default` is Anthropic's `standard_only`, and Anthropic lacks OpenAI's others."""
    if tier in ("default", "standard", "standard_only"):
        return "standard_only" if provider.api == "anthropic" else "default"
    return tier if tier == "auto" or provider.api == "openai" else None


def _flat(parameters: Mapping[str, Any]) -> dict[str, Any]:
    flat = dict(parameters)
    if isinstance(flat.get("extra_body"), dict):
        flat |= flat.pop("extra_body")
    return {name: value for name, value in flat.items() if value is not None}


def _allowed(parameters: Mapping[str, Any], extra: Collection[str]) -> dict[str, Any]:
    allowed: dict[str, Any] = {}
    for name, value in parameters.items():
        allowed |= _respelled(name, value)
    for name in allowed:
        if name not in _KNOWN and name not in extra:
            match = nearest(name, _KNOWN, cutoff=0.8)
            advice = "A provider's extra_parameters, in the server's configuration, can allow more."
            hint = f"Did you mean {match!r}?" if match else advice
            raise InvalidInputError(f"{name!r} is not a model parameter. {hint}")
    return checked_types(allowed)


def _respelled(name: str, value: Any) -> dict[str, Any]:
    """Anthropic's tool choice and the Responses API's fields, as OpenAI's chat API has them."""
    match name, value:
        case "stop" | "stop_sequences", str():
            return {name: [value]}
        case "reasoning", {"effort": str(effort)}:
            return {"reasoning_effort": effort}
        case "text", {"format": {"type": "json_schema", **schema}}:
            return {"response_format": {"type": "json_schema", "json_schema": schema}}
        case "tool_choice", {"type": str(kind), **rest} if "function" not in rest:
            named = {"type": "function", "function": {"name": rest.get("name")}}
            serial = {"parallel_tool_calls": False} if rest.get("disable_parallel_tool_use") else {}
            return {name: _CHOICES.get(kind, named), **serial}
    return {name: value}
