"""Finds the error that a tool's result reports, whether as text or in the fields of its JSON."""

import ast
import re
from contextlib import suppress
from typing import Any

from collector.model.json_text import as_text, parsed, read_json
from collector.signals.error_text import is_error_message, names_a_fault, names_a_system

Fields = dict[str, Any]
"""An object's fields, with their names in lower case and without `_` or `-`."""

FAILED = ("error", "errored", "err", "failed", "failure", "fail", "ko", "nok")
"""The statuses that say so outright."""
_NOT_SERVED = re.compile(
    r"(?:(?:lookup|request|call|fetch|query|connection)_fail(?:ed|ure))"
    r"|(?:\w+_)?(?:error|time_?out|timed_out|unauthori[sz]ed|unauthenticated|forbidden|rate_limited"
    r"|throttled|not_found)|(?:request|permission|access)_denied|invalid_(?:request|argument|input)"
    r"|service_unavailable|(?:deadline|quota|limit)_exceeded|resource_exhausted|internal"
    r"|over_(?:query|daily)_limit"
)
_STATUS_FIELDS = ("status", "state", "outcome", "result", "type", "level", "code")
_CODE_FIELDS = ("statuscode", "httpstatus", "httpcode", "httpstatuscode", "responsecode", "status")
_SUCCESS_FIELDS = ("success", "ok", "successful", "succeeded", "issuccess", "isok")
_FAILURE_FIELDS = ("iserror", "haserror", "haserrors", "failed", "timedout")
_ERROR_FIELD = re.compile(
    r"(?:err|errors?|exception|failure|fault|traceback|stacktrace)"
    r"(?:messages?|msg|code|type|description|details?|reason|text|info|name)?"
)
_MESSAGE_FIELDS = (
    *("message", "msg", "detail", "details", "reason", "description", "problem"),
    *("statustext", "stderr"),
)
_PROSE = ("content", "text", "body")
_WRAPPERS = (*_PROSE, "output", "result", "response", "value", "data", "meta")
_ABOUT_THE_CALL = re.compile(
    r"(?:request|trace|correlation|tool(?:call|use)?)(?:id|name)?|retry\w*|attempts?|time(?:stamp)?"
    r"|url|path|method|headers|hint|(?:elapsed|duration|latency|took)\w*|cached|stdout|instance"
    r"|name|role|annotations"
)
_NO_ERROR = re.compile(r"\W*(?:null|nil|no|false|0+|ok|n/a|success|(?:none|no errors?)\b.*)?\W*")
_CODE_WORD = re.compile(r"[A-Za-z]{1,20}(?:_[A-Za-z]{1,20}){1,5}")
_GOOD_NEWS = re.compile(r"ok|success\w*|succeeded|completed?|done")
_ERROR_FIELD_FIRST = re.compile(r"""\s*\{\s*["']error["']:\s*["'{](?!["'}])""")
_CONTENT_OF_REPR = re.compile(r"""(?:\w+\()?content=(['"])((?:[^\\]|\\.)*?)\1""")

_MAX_NESTING = 6
_MOST_FIELDS = 50
_MOST_DENIAL_CHARACTERS = 200
_LONGEST_LITERAL = 2000
_JSON_RPC_ERRORS = range(-32768, -31999)


def error_in(result: Any, nesting: int = 0) -> str | None:
    """The message of the error that a tool's result reports."""
    if nesting > _MAX_NESTING:
        return None
    value = _decoded(result)
    if isinstance(value, str):
        # JSON that a limit on length cut short is only text.
        return value if is_error_message(value) or _ERROR_FIELD_FIRST.match(value) else None
    if isinstance(value, list):
        return error_in(value[0], nesting + 1) if _wraps_one_result(value) else None
    if not isinstance(value, dict):
        return None
    fields = _fields(_langchain_message(value) or value)
    if _says_error(fields):
        return message_of(_langchain_message(value) or value)
    is_message = bool(fields.keys() & {"toolcallid", "iserror", "tooluseid"})
    data = [] if is_message else _data_fields(fields)
    if len(data) > 1:
        return None
    # Beside an id or a title, `text` and `content` are a document's.
    names = (name for name in _WRAPPERS if name in fields and not (data and name in _PROSE))
    inner = (error_in(fields[name], nesting + 1) for name in names)
    return next(filter(None, inner), None)


def message_of(result: Any, nesting: int = 0) -> str:
    """The words of an error, with its code, without the data around them."""
    value = _decoded(result)
    if isinstance(value, list) and value and nesting < _MAX_NESTING:
        return message_of(value[0], nesting + 1)
    if not isinstance(value, dict) or nesting >= _MAX_NESTING:
        return as_text(value) if value else ""
    fields = _fields(value)
    errors = sorted(filter(_ERROR_FIELD.fullmatch, fields), key=lambda name: "code" in name)
    names = (*errors, *_MESSAGE_FIELDS, "title", *_WRAPPERS, "status")
    parts = (fields[name] for name in names if isinstance(fields.get(name), str | dict | list))
    text = next(filter(None, (message_of(part, nesting + 1) for part in parts)), as_text(value))
    codes = (str(fields.get(name)) for name in (*_CODE_FIELDS, "code", "errorcode"))
    naming = (code for code in codes if _is_http_error(code) or _CODE_WORD.fullmatch(code))
    code = next((code for code in naming if code not in text), None)
    return f"{'HTTP ' * code.isdigit()}{code}: {text}" if code else text


def _decoded(result: Any) -> Any:
    """JSON, encoded once or twice, or what Python's `str` makes of a dict or a tool's message."""
    if not isinstance(result, str) or len(result) > _LONGEST_LITERAL:
        return parsed(result)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if result.startswith(("{'", "[{'")):
            return parsed(as_text(ast.literal_eval(result)))
        if result.startswith('"'):
            return parsed(read_json(result))
        if content := _CONTENT_OF_REPR.match(result):
            status = "error" if "status='error'" in result[content.end() :] else None
            return {"content": content[2], "status": status}
    return parsed(result)


def _fields(value: dict[str, Any]) -> Fields:
    named = list(value.items())[:_MOST_FIELDS]
    return {name.lower().replace("_", "").replace("-", ""): item for name, item in named}


def _data_fields(fields: Fields) -> list[str]:
    """Those that tell of what was looked up, and not of how the call went."""
    known = {*_STATUS_FIELDS, *_CODE_FIELDS, *_SUCCESS_FIELDS, *_MESSAGE_FIELDS, *_WRAPPERS}
    others = (name for name, item in fields.items() if item is not None and name not in known)
    return [n for n in others if not _ABOUT_THE_CALL.fullmatch(n) and not _ERROR_FIELD.fullmatch(n)]


def _wraps_one_result(items: list[Any]) -> bool:
    """A list of records is data, even if one of them tells of an error."""
    match items:
        case [str()] | [str(), None] | [{"type": "text"}, *_]:
            return True
        case [dict() as only]:
            fields = _fields(only)
            is_error = any(map(_ERROR_FIELD.fullmatch, fields))
            return len(fields) <= 4 and (is_error or bool(fields.keys() & {"text", "response"}))
    return False


def _langchain_message(value: dict[str, Any]) -> dict[str, Any] | None:
    inner = value.get("kwargs") if "lc" in value else value.get("data")
    return inner if isinstance(inner, dict) and "tool_call_id" in inner else None


def _says_error(fields: Fields) -> bool:
    successes = [str(fields[name]).lower() for name in _SUCCESS_FIELDS if name in fields]
    if "false" in successes or (successes == ["0"] and not _data_fields(fields)):
        return True
    if any(fields.get(name) is True for name in _FAILURE_FIELDS):
        return True
    if "true" in successes or "valid" in fields:  # A validator's errors are its answer.
        return False
    texts = (fields.get(name) for name in (*_MESSAGE_FIELDS, "failurereason"))
    message = next((text for text in texts if isinstance(text, str) and text), "")
    return (
        _has_error_field(fields)
        or _has_failed_status(fields, message)
        or _has_failed_code(fields, message)
        or _is_exception(fields, message)
        or (len(_data_fields(fields)) < 2 and not _status(fields) and is_error_message(message))
    )


def _is_exception(fields: Fields, message: str) -> bool:
    """As JavaScript and AWS write one: its class and its message."""
    kind = fields.get("name") or fields.get("type")
    is_class = isinstance(kind, str) and kind.endswith(("Error", "Exception"))
    return bool(is_class and message) and set(_data_fields(fields)) <= {"stack"}


def _has_error_field(fields: Fields) -> bool:
    status = _status(fields)
    # In a record, these are news: a parcel's delay, or why a payment failed.
    news: tuple[str, ...] = ()
    if status and _data_fields(fields):
        news = ("failure",) if status in FAILED else ("failure", "exception")
    names = (name for name in fields if _ERROR_FIELD.fullmatch(name) and not name.startswith(news))
    return any(_is_set(fields[name], is_code=name.endswith("code")) for name in names)


def _is_set(error: Any, is_code: bool = False) -> bool:
    if isinstance(error, str):
        return not _NO_ERROR.fullmatch(error[:_MOST_DENIAL_CHARACTERS].lower())
    if isinstance(error, dict):
        return any(item and _is_set(str(item)) for item in error.values())
    if isinstance(error, list):
        return any(error)
    return error is True or _is_http_error(error) or (is_code and error not in (None, 0, 200))


def _status(fields: Fields) -> str:
    statuses = (fields.get(name) for name in _STATUS_FIELDS)
    status = next((text for text in statuses if isinstance(text, str) and len(text) < 40), "")
    return status.lower().replace(" ", "_").removesuffix("-text").removesuffix("-json")


def _has_failed_status(fields: Fields, message: str) -> bool:
    """A payment or a job that is reported as failed was looked up well. It comes with its data."""
    status, data = _status(fields), len(_data_fields(fields))
    if not status or _GOOD_NEWS.fullmatch(status):
        return False
    is_not_served = bool(_NOT_SERVED.fullmatch(status))
    if status == "error" and (message or fields.get("status") == "error" or "toolcallid" in fields):
        return True
    if status in FAILED or is_not_served or status in ("unavailable", "invalid", "exception"):
        is_of_call = names_a_system(message) or names_a_fault(message) or is_error_message(message)
        return data <= is_not_served or is_of_call or "retryafter" in fields
    return is_error_message(status.replace("_", " "))


def _has_failed_code(fields: Fields, message: str) -> bool:
    code = fields.get("code") if message or _status(fields) in FAILED else None
    if any(map(_is_http_error, [code, *map(fields.get, _CODE_FIELDS)])):
        return True
    if isinstance(code, int) and code in _JSON_RPC_ERRORS:
        return True
    # A search that finds nothing exits with 1 too, and prints nothing.
    exit_code = fields.get("exitcode", fields.get("returncode"))
    return (
        isinstance(exit_code, int)
        and exit_code != 0
        and bool(fields.get("stderr") or fields.get("output") or exit_code != 1)
    )


def _is_http_error(code: Any) -> bool:
    return isinstance(code, int | str) and bool(re.fullmatch(r"[45]\d\d", str(code)))
