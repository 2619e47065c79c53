"""Error fingerprinting: reduces a message to the pattern that its repeats have in common.

What varies within one cause is masked: ids, amounts, addresses and quoted free text. What names
the cause stays: status codes, error numbers and quoted identifiers.
"""

import re
from http import HTTPStatus

# One mark for everything, because a hex id is now and then all digits.
MASK = "<*>"
MAX_PATTERN_LENGTH = 300
_MAX_MESSAGE_LENGTH = 4000
# How far around a quoted value the words that describe it are looked for.
_CONTEXT_LENGTH = 40

# An apostrophe inside a word neither opens nor closes a quotation. An attempt ends at the next mark
# that could open one, so the scan is linear.
_QUOTED = r"""
    (?<![\w\\])(?:b?'(?:[^'\\]|\\.|(?<=\w)'(?=\w))*+' | b?"(?:[^"\\]|\\.)*+")
    | `[^`]*+` | “[^“”]*+” | ‘[^‘’]*+’ | «[^«»]*+» | 「[^「」]*+」
"""
_FAILING = [status for status in HTTPStatus if status >= 300]
_NUMBER = "|".join(str(status.value) for status in _FAILING) + "|499|52[0-9]"
_WITH_PHRASE = "|".join(re.escape(f"{status.value} {status.phrase}") for status in _FAILING)
_CODE = rf"""
    (?i: \b(?:errno|winerror|sqlstate|(?:error|exit|status|return)[ _]?(?:code|status))
        ["']?[ :=(\[]{{1,3}}-?\d[\dA-Z]{{0,4}}
    | (?:\b(?:https?(?:/[\d.]+)?|status|code|upstream|gateway|backend|api)
        | \b(?!key)[a-z]{{0,30}}(?:error|exception))
        ["']?[ :=(\[]{{1,3}}(?:{_NUMBER})
    | \b(?:returned|responded|answered|response|got|failed|received)(?:\ with)?(?:\ an?)?:?\ \(?
        (?:{_NUMBER})(?!\ (?!from|for|on|after|when|while|error|status|response)[a-z])
    | \b(?:{_NUMBER})(?=\ (?:(?:client|server)\ error|status\b|-\ [{{\[])) )
    | \b(?:{_WITH_PHRASE}) | ^(?:{_NUMBER})(?=$|:|\ [A-Z{{(-])
    | \b(?:ORA|PLS)-\d{{5}}
"""
_PART = re.compile(
    rf"""
    (?P<code>(?:[{{,]\ ?["'])?(?:{_CODE}))(?![\w]|[-.,/]\d)
    | (?P<key>(?<=[{{,])\ ?(?P<mark>["'])(?P<name>[A-Za-z_]++)(?P=mark):\ ?)(?P<value>{_QUOTED})?
    | (?P<quoted>{_QUOTED})
    | (?P<host>\bhttps?://[\w.-]++)[^\s'"<>)]*+
    | (?P<word>(?:(?<!\w)-)?[A-Za-z0-9_]++(?:(?:[-.@+]|(?<=\d)[:,/](?=\d))[A-Za-z0-9_]++)*+)
    """,
    re.VERBOSE,
)
_VARYING_WORD = re.compile(r"[\d@]|^[a-fA-F]{8,}$|[_-](?=[a-z]{0,12}[A-Z])[A-Za-z]{16}")
_RUN_OF_MASKS = re.compile(rf"{re.escape(MASK)}(?:,? {re.escape(MASK)})+")

# Model APIs put the cause in a JSON body, and `repr` puts it in brackets after the class's name.
_MESSAGE_FIELDS = frozenset(
    {"message", "msg", "detail", "error", "type", "code", "reason", "status"}
)
_BEFORE_MESSAGE = re.compile(r"(?<!Key)(?:Error|Exception)\($|\b(?:message|msg|detail|reason)=$")
_STARTS_WITH_CAUSE = re.compile(rf"(?:{_NUMBER}) [A-Z]|https?://")

IDENTIFIER = r"[A-Za-z_][A-Za-z_.-]{0,39}"
"""A quoted value of this form may name the cause, as the key of a `KeyError` does."""
_IDENTIFIER = re.compile(IDENTIFIER)
_LIKE_CODE = re.compile(r"_|[a-z][A-Z]")
_BEFORE_NAME = re.compile(
    r"(?i)(?:^|(?:\b(?:key|field|attribute|arg|argument|param|parameter|column|table|relation|index"
    r"|constraint|module|named|import name|tool|function|method|property|variable|header|type|class"
    r"|option|node|missing|required|reading)s?|KeyError)['\"]?[ :=(\[]{1,3})$"
)
_AFTER_NAME = re.compile(r" (?:object|is (?:a )?required|is not defined|is missing|field|key)\b")
_BEFORE_PRIVATE = re.compile(
    r"(?i)(?:pass(?:word|phrase)?|secret|token|(?:api|access)[ _-]?key|user(?:name)?|customer"
    r"|account|login|query)(?: named)?['\"]?[ :=(]{1,3}$"
)

_TRACEBACK = "Traceback (most recent call last)"
_LAST_FRAME = re.compile(r'(?s:.*)\n[ |]+File ["\'].*(?:\n(?: .*)?(?=\n|$))*')
_OTHER_STACK = re.compile(r"\n[ \t]+at \S|\ngoroutine \d+ \[")


def error_pattern(message: str) -> str:
    """The pattern of an error message. Ingest stores it."""
    text = " ".join(without_traceback(message).split())
    return _RUN_OF_MASKS.sub(MASK, _PART.sub(_masked, text))[:MAX_PATTERN_LENGTH]


def without_traceback(message: str) -> str:
    """What stands before a stack trace, and the exception that a Python one ends in."""
    head, found, rest = message[:_MAX_MESSAGE_LENGTH].partition(_TRACEBACK)
    if not found:
        return _OTHER_STACK.split(head, 1)[0]
    tail = message[max(len(head), len(message) - _MAX_MESSAGE_LENGTH) :]
    if "\n" not in rest:  # It is inside JSON or a `repr`.
        tail = tail.replace("\\n", "\n").replace('\\"', '"')
    frames = _LAST_FRAME.match(tail)
    raised = (tail[frames.end() :] if frames else tail.rstrip().rpartition("\n")[2]).strip()
    raised = raised or _TRACEBACK
    cause = raised.partition("\n")[0].partition(": ")[2]
    return head.strip() if cause and cause in head else f"{head.strip()} {raised}".strip()


def _masked(part: re.Match[str]) -> str:
    if word := part["word"]:
        return MASK if _VARYING_WORD.search(word) else word
    if host := part["host"]:
        return f"{host}/{MASK}"
    if part["quoted"]:
        return _masked_quote(part, "quoted", is_message=False)
    if part["value"]:
        return part["key"] + _masked_quote(part, "value", part["name"] in _MESSAGE_FIELDS)
    return part[0]


def _masked_quote(part: re.Match[str], group: str, is_message: bool) -> str:
    quoted, (start, end) = part[group], part.span(group)
    inside, before = quoted[1:-1], part.string[max(0, start - _CONTEXT_LENGTH) : start]
    if quoted[0] == "b":
        return MASK
    if is_message or _BEFORE_MESSAGE.search(before) or _STARTS_WITH_CAUSE.match(inside):
        return f"{quoted[0]}{_PART.sub(_masked, inside)}{quoted[-1]}"
    could_be_name = _IDENTIFIER.fullmatch(inside) and not _VARYING_WORD.search(inside)
    if not could_be_name or _BEFORE_PRIVATE.search(before):
        return MASK
    is_name = _LIKE_CODE.search(inside) or _BEFORE_NAME.search(before)
    return quoted if is_name or _AFTER_NAME.match(part.string, end) else MASK
