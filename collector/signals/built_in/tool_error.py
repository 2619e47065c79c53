"""`tool_error`: a tool did not raise, yet its result or its library's own status says it failed."""

import ast
import re
from contextlib import suppress
from itertools import takewhile
from typing import Any

from collector.model.fingerprint import error_pattern
from collector.model.json_text import as_text, parsed
from collector.signals.base import BuiltIn, Finding, Verdicts, any_of, shortened
from collector.signals.spans import CheckedSpan
from collector.signals.traces import TraceOutline

_STATUS_KEYS = ("gen_ai.tool.status", "tool.status", "mcp.tool.status", "tool.result.status")
_SUCCESS_KEYS = ("success", "tool.success", "gen_ai.tool.success")
_FAILED = ("error", "errored", "failed", "failure", "fail", "exception", "timeout", "timed_out")
_REFUSED = ("unavailable", "unauthorized", "forbidden", "not_found", "rate_limited", "invalid")
_NO_ERROR = ("", "none", "null", "nil", "no", "false", "0", "ok", "n/a", "no error", "success")
_ERROR_FIELDS = (
    *("error", "errors", "err", "errormessage", "errormsg", "errorcode", "errortype"),
    *("exception", "fault"),
)
_MESSAGE_FIELDS = ("message", "msg", "detail", "details", "reason", "description", "stderr")
_WRAPPERS = ("content", "text", "output", "result", "response", "value", "body", "data")
_MAX_NESTING = 6
_SHORT = 200
_LONGEST_LITERAL = 2000

_KINDS = any_of(
    "tool|api|http|internal|server|unexpected|fatal|validation|execution|mcp|request|sql",
    "database|network|connection|runtime|syntax",
)
_AFTER_ERROR = any_of(
    r"\s*[:!\]>(]|\s+-|\.?\s*$| (?:code|-?\d{3,5})\b",
    r" (?:while|when|during|occurred|from|in (?:tool|call|exec|func)\w*)\b",
    r" (?!handling|reporting|logging|tracking|monitoring|correcting)\w+ing\b",
)
_HTTP_REASONS = any_of(
    "bad |unauthori|forbidden|not found|too many|internal|service un|gateway|conflict",
    "unprocessable|client error|server error|request time",
)
_OPENING = re.compile(
    r"[\W_]{0,4}"
    + any_of(
        rf"(?:{_KINDS}[ _]){{0,2}}(?:error|err|exception|fatal|failed|failure){_AFTER_ERROR}"
        r"(?!\s*(?:none|null|0|false)\W*$)",
        r"(?-i:[\w.]*[a-zA-Z](?:Error|Exception))(?:[:(]|\s*$)",
        r"\w+ error: (?!\d*\.\d)|exception in thread|timeout (?:while|after|error|exceeded)",
        r"traceback \(most recent|tool_use_error>|\d+ validation errors? for",
        r"(?:sorry, )?an? (?:\w+ )?(?:error|exception) (?:has )?(?:occurred|was)",
        r"(?:sorry, )?(?:there was an? (?:error|problem)|something went wrong)",
        r"(?:sorry, )?(?:i )?encountered an error",
        rf"(?:http(?:/[\d.]+)?|status(?: code)?):? [45]\d\d\b|[45]\d\d[: -]+{_HTTP_REASONS}",
    ),
    re.IGNORECASE,
)
_TROUBLES = any_of(
    r"timed out|not found\W*$|is not a valid tool|no such file|command not found",
    r"(?:permission|access) denied|connection (?:refused|reset)|(?:unauthorized|forbidden)\W*$",
    "(?:rate limit|quota) (?:exceeded|reached)|too many requests|internal server error",
)
_TROUBLE = re.compile(rf"{_TROUBLES}|timeout|upstream|exception|\b5\d\d\b", re.IGNORECASE)
# These could also open an article that a tool fetched, so they count only in a short result.
_SHORT_FAILURE = re.compile(
    r"\W{0,4}"
    + any_of(
        r"(?:failed|unable) to |(?:could not|couldn't|cannot|can't) (?!find any)",
        r"(?:invalid|unknown|missing required) (?:tool|argument|parameter|input|request|api|field)",
        rf"""(?:[\w'"./-]+:? ){{0,4}}{_TROUBLES}""",
        r"(?:the )?(?:\w+ )?(?:service|server|upstream|api|database|backend) (?:is )?"
        r"(?:temporarily |currently )?(?:unavailable|unreachable|down)\b",
        r"(?:the )?(?:\w+ )?(?:tool|call|request|command|query|lookup|search|operation|execution) "
        r"(?:\S+ )?failed\b",
    ),
    re.IGNORECASE,
)


def _in_tool(span: CheckedSpan) -> Finding | None:
    get = span.attributes.get
    message = error_in(span.output)
    is_marked = (
        any(str(get(key)).lower() in _FAILED for key in _STATUS_KEYS)
        or any(str(get(key)).lower() == "false" for key in _SUCCESS_KEYS)
        or get("error.type") == "tool_error"  # OpenTelemetry's conventions for MCP
    )
    if is_marked and not message:
        message = _text_of(get("error") or span.output) or "The tool's status says that it failed."
    return _finding(message) if message else None


def _in_step(span: CheckedSpan) -> Finding | None:
    """Claude Code reports how a tool ran on a span beneath the tool's own."""
    return _in_tool(span) if span.attributes.get("success") in (False, "false") else None


def _in_call(span: CheckedSpan) -> Finding | None:
    """An app that traces only its model calls shows a tool's result in the call after it."""
    for result in takewhile(lambda said: said.role == "tool", reversed(span.call.current_turn)):
        if message := error_in(result.text):
            return _finding(message)
    return None


def _only_once(trace: TraceOutline) -> Verdicts:
    """Where tools have spans of their own, a model call only repeats their results."""
    return [(step, None) for step in trace.model_calls] if trace.tools else []


def _finding(message: str) -> Finding:
    return Finding(shortened(message), error_pattern(message))


def error_in(result: Any, nesting: int = 0) -> str | None:
    """The message of the error that a tool's result reports."""
    value = _decoded(result)
    if nesting > _MAX_NESTING:
        return None
    if isinstance(value, str):
        opening = value[: 2 * _SHORT].strip().strip('"')
        is_error = _OPENING.match(opening) or (
            len(value) <= _SHORT and _SHORT_FAILURE.match(opening)
        )
        return value if is_error else None
    if isinstance(value, list):
        # A list of records is data, even if one of them tells of an error.
        is_wrapper = len(value) == 1 and isinstance(value[0], dict)
        if is_wrapper and value[0].keys() & {"text", "error", "response"} and len(value[0]) <= 4:
            return error_in(value[0], nesting + 1)
        return None
    if not isinstance(value, dict):
        return None
    if (message := _langchain_message(value)) is not None:
        value = message
    fields = {re.sub("[_-]", "", name).lower(): item for name, item in list(value.items())[:50]}
    if _says_error(fields):
        return _text_of(value)
    inner = (fields[name] for name in _WRAPPERS if name in fields)
    is_wrapper = len(fields) <= 3 or bool(fields.keys() & {"toolcallid", "iserror", "tooluseid"})
    found = (error_in(item, nesting + 1) for item in inner if is_wrapper)
    return next(filter(None, found), None)


def _decoded(result: Any) -> Any:
    """JSON, or a dict as Python's `str` writes it, which many frameworks do to a result."""
    if isinstance(result, str) and result.startswith("{'") and len(result) < _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parsed(as_text(ast.literal_eval(result)))
    return parsed(result)


def _langchain_message(value: dict[str, Any]) -> dict[str, Any] | None:
    inner = value.get("kwargs") if "lc" in value else value.get("data")
    return inner if isinstance(inner, dict) and "tool_call_id" in inner else None


def _says_error(fields: dict[str, Any]) -> bool:
    successes = (fields.get(name) for name in ("success", "ok", "successful", "succeeded"))
    if any(success is False or success == "false" for success in successes):
        return True
    if any(fields.get(name) is True for name in ("iserror", "haserror", "failed")):
        return True
    if fields.get("success") is True or fields.get("ok") is True:
        return False
    if any(_is_set(fields.get(name)) for name in _ERROR_FIELDS):
        return True
    explains = any(isinstance(fields.get(name), str) and fields[name] for name in _MESSAGE_FIELDS)
    statuses = map(fields.get, ("status", "state", "outcome", "type", "code", "result"))
    status = str(next(filter(None, statuses), "")).lower()
    # A payment or a job that is reported as failed was looked up well. It comes with its id.
    is_record = any(name.endswith("id") and name not in ("requestid", "traceid") for name in fields)
    if status in ("error", "error-text", "error-json") or (status in _FAILED and not is_record):
        return True
    if status in _REFUSED and not is_record and (explains or "retryafter" in fields):
        return True
    if status in _FAILED and explains and _TROUBLE.search(_text_of(fields)):
        return True
    codes = [fields.get(name) for name in ("statuscode", "httpstatus", "status")]
    if any(map(_is_http_error, [*codes, fields.get("code") if explains else None])):
        return True
    exit_code = fields.get("exitcode", fields.get("returncode"))
    if isinstance(exit_code, int) and exit_code and fields.get("stderr"):
        return True
    return len(fields) == 1 and explains and error_in(next(iter(fields.values()))) is not None


def _is_set(error: Any) -> bool:
    if isinstance(error, str):
        return error.strip().lower().rstrip(".s") not in _NO_ERROR and error.lower() != "success"
    if isinstance(error, dict):
        return any(item and str(item).lower() not in _NO_ERROR for item in error.values())
    return error is True or _is_http_error(error) or (isinstance(error, list) and bool(error))


def _is_http_error(code: Any) -> bool:
    return isinstance(code, int | str) and bool(re.fullmatch(r"[45]\d\d", str(code)))


def _text_of(result: Any, nesting: int = 0) -> str:
    """The words of an error, with its status code, without the data around them."""
    value = _decoded(result)
    if isinstance(value, list) and value and nesting < _MAX_NESTING:
        return _text_of(value[0], nesting + 1)
    if not isinstance(value, dict) or nesting >= _MAX_NESTING:
        return as_text(value) if value else ""
    names = ("error", "errors", "error_message", "errorMessage", *_MESSAGE_FIELDS, *_WRAPPERS)
    parts = (value[name] for name in names if isinstance(value.get(name), str | dict | list))
    text = next(filter(None, (_text_of(part, nesting + 1) for part in parts)), as_text(value))
    codes = (str(value.get(name)) for name in ("status_code", "statusCode", "status", "code"))
    code = next((code for code in codes if _is_http_error(code) and code not in text), None)
    return f"HTTP {code}: {text}" if code else text


SIGNAL = BuiltIn(
    "tool_error",
    "A tool's result, as JSON or English text, or its library's own status reports an error.",
    in_span={"TOOL": _in_tool, "claude_code.tool.execution": _in_step, "LLM": _in_call},
    in_trace=_only_once,
)
