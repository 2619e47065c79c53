"""`tool_error`: a tool did not raise, yet its result or its library's own status says it failed."""

from itertools import takewhile

from collector.model.fingerprint import error_pattern
from collector.signals.base import BuiltIn, Finding, Verdicts, shortened
from collector.signals.spans import CheckedSpan
from collector.signals.tool_results import FAILED, error_in, message_of
from collector.signals.traces import TraceOutline

_STATUS_KEYS = ("gen_ai.tool.status", "tool.status", "mcp.tool.status", "tool.result.status")
_SUCCESS_KEYS = ("success", "tool.success", "gen_ai.tool.success")


def _in_tool(span: CheckedSpan) -> Finding | None:
    get = span.attributes.get
    message = error_in(span.output)
    is_marked = (
        any(str(get(key)).lower() in (*FAILED, "timeout") for key in _STATUS_KEYS)
        or any(str(get(key)).lower() == "false" for key in _SUCCESS_KEYS)
        or get("error.type") == "tool_error"  # OpenTelemetry's conventions for MCP
    )
    if is_marked and not message:
        message = (
            message_of(get("error") or span.output) or "The tool's status says that it failed."
        )
    return _finding(message) if message else None


def _in_step(span: CheckedSpan) -> Finding | None:
    """Claude Code reports how a tool ran on a span beneath the tool's own."""
    return _in_tool(span) if span.attributes.get("success") in (False, "false") else None


def _in_call(span: CheckedSpan) -> Finding | None:
    """An app that traces only its model calls shows a tool's result in the call after it."""
    if span.trace_has_tools:
        return None
    for result in takewhile(lambda said: said.role == "tool", reversed(span.call.current_turn)):
        if message := error_in(result.text):
            return _finding(message)
    return None


def _only_once(trace: TraceOutline) -> Verdicts:
    """Where tools have spans of their own, a model call only repeats their results."""
    return [(step, None) for step in trace.model_calls] if trace.tools else []


def _finding(message: str) -> Finding:
    return Finding(shortened(message), error_pattern(message))


SIGNAL = BuiltIn(
    "tool_error",
    "A tool's result, as JSON or English text, or its library's own status reports an error.",
    in_span={"TOOL": _in_tool, "claude_code.tool.execution": _in_step, "LLM": _in_call},
    in_trace=_only_once,
)
