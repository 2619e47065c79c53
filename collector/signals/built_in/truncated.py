"""`truncated`: the model stopped at its limit of tokens."""

from collector.signals.base import BuiltIn, Finding
from collector.signals.spans import CheckedSpan

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
_ONE_LABEL = 2
"""A classifier sets a limit this low on purpose."""


def is_cut_off(span: CheckedSpan) -> bool:
    reason = span.call.finish_reason
    if reason is None:
        return span.completion_tokens is not None and span.completion_tokens == _limit(span)
    return reason == "length"


def _limit(span: CheckedSpan) -> int | None:
    limits = map(span.call.parameters.get, _LIMITS)
    return next((limit for limit in limits if isinstance(limit, int)), None)


def _find(span: CheckedSpan) -> Finding | None:
    if not is_cut_off(span) or 0 < (_limit(span) or 0) <= _ONE_LABEL:
        return None
    ending = " ".join((span.reply.text if span.reply else "")[-80:].split())
    return Finding("The reply hit the token limit" + (f" at: …{ending}" if ending else "."))


SIGNAL = BuiltIn("truncated", "The model stopped at its token limit.", in_span={"LLM": _find})
