"""Tells whether a text, in English, is an error message and not text about errors."""

import re

from collector.signals.base import any_of
from collector.signals.phrases import Phrases

_SHORT = 250
_READ_CHARACTERS = 400

_QUALIFIER = any_of(
    "tool|api|https?|internal|server|unexpected|unhandled|uncaught|unknown|fatal|critical|mcp|sql",
    "validation|execution|request|database|network|connection|runtime|syntax|system|service|npm",
)
_AFTER_ERROR = any_of(
    r"\s*[:!\]>(]|\s+[-–—]|\.?\s*$|\. |,? (?:code\b|-?\d{3,5}\b(?!\W+(?:what|how|why)\b))",
    r" (?:while|when|during|occurred|raised|thrown|from|at \S*\d|in (?:tool|call|exec|func)\w*)\b",
    r" in \S+:",
    r" (?!handling|reporting|logging|tracking|monitoring|correcting|coding)\w+ing\b",
)
_HTTP_REASON = any_of(
    "bad (?:request|gateway)|unauthori[sz]ed|forbidden|not found|too many requests|conflict",
    "internal|service unavailable|gateway time-?out|unprocessable|(?:client|server) error",
    "request time-?out|method not allowed|payment required|gone\\b",
)
_CLASS = r"(?-i:[\w.]*[a-zA-Z](?:Error|Exception|Timeout)|[\w.]+\.(?:errors|exceptions?)\.\w+)"
# However long a text is, it is an error if it opens with one of these.
_MARK = re.compile(
    r"[\W_]{0,4}(?:(?:sorry|oops|uh[ -]oh)\W+)?"
    + any_of(
        rf"(?:{_QUALIFIER}[ _]){{0,2}}(?:error|err|exception|fatal|failed|failure){_AFTER_ERROR}"
        r"(?!\s*(?:none|null|0|false)\W*$)",
        rf"{_CLASS}(?:[:()]|\s*$| at \w)",
        r"(?!(?:no|of|standard|relative|absolute|mean|last) )\w+ error(?::| -) (?!\d*\.\d"
        r"|none|null|0\b)",
        r"exception in thread|panic:|timeout(?::(?!\s*\d)| while| after| error| exceeded|\W*$)",
        r"traceback \(most recent|tool_(?:use_)?error>|\d+ validation errors? for",
        r"an? (?:\w+ )?(?:error|exception) (?:has )?(?:occurred|was|happened)",
        r"there was an? (?:\w+ )?(?:error|problem|issue)|something went wrong",
        r"(?:i |we )?(?:encountered|ran into|hit) an? (?:\w+ )?(?:error|problem)",
        rf"(?:http(?:/[\d.]+)?|status code):? [45]\d\d\b|[45]\d\d[: -]+{_HTTP_REASON}",
        rf"status[:=] ?(?:(?:error|failed|failure)\b|[45]\d\d(?! (?!{_HTTP_REASON})\w))",
        rf"(?:!doctype|html)[^\0]{{0,200}}<title>\s*[45]\d\d {_HTTP_REASON}",
        r"(?-i:ERROR|FATAL) ",
        r"exit (?:code|status):? -?[1-9]|response \[[45]\d\d\]>|sqlstate\[|(?-i:ORA)-\d{5}:",
        r"(?:\w+\()?(?:success|ok)[=:] ?false\b",
        r"(?:xml [^>]*>\s*<|\w+:envelope\b[^\0]*?<)(?:\w+:)?(?:error|fault)>",
    ),
    re.IGNORECASE,
)

_SYSTEM = any_of(
    "service|server|system|upstream|api|database|db|backend|endpoint|gateway|host|provider|tool",
    "call|request|command|process|query|lookup|search|fetch|operation|execution|connection",
    "authentication|authorization|validation|ssl|tls|dns|socket|network|proxy",
    "fetching|loading|calling|retrieving|reading|writing|connecting|parsing",
)
_INPUT = "(?:parameter|argument|param|field|property|header)"
# These name a fault of the machinery. "The delivery failed" is news that a tool reported well.
_FAULT = Phrases(
    r"timed[ -]out|(?:gateway|read|connect|api|upstream) time-?out|deadline[ _]exceeded",
    r"(?:did not|didn't|failed to|not|isn't) respond|no response from|unreachable|bad gateway",
    r"(?:permission|access)[ _]denied|insufficient (?:permission|privilege|scope)"
    r"|rate[ _-]limited",
    r"connection (?:refused|lost|closed|aborted|reset(?! (?!by)\w))|too many requests",
    r"(?:retries|quota|(?:rate|usage|request|memory|time) limit) (?:exceeded|reached"
    r"|exhausted)",
    r"segmentation fault|out of memory|(?:connect|connection|network|upstream) error",
    r"(?:could not|couldn't) be (?:retrieved|fetched|loaded|reached|processed|completed"
    r"|parsed)",
    rf"{_SYSTEM}:? (?:429|5\d\d)(?! \w)|raised {_CLASS}",
    r"internal (?:server )?error|not authori[sz]ed",
    r"(?:invalid|expired|missing) (?:api[ _]key|(?:access )?token|credentials)|try again later",
    r"is not a valid tool|no such (?:file|table|column|host)|command not found",
    r"exited with (?:(?:exit )?(?:code|status) )?-?[1-9]|non-zero exit",
    r"(?:returned|responded with|raised|threw|reported|failed with) (?:an? )?"
    r"(?:error|exception|(?:http|status(?: code)?) [45]\d\d"
    r"|(?:429|50[0234])(?! (?!from|for)\w))",
    rf"{_SYSTEM} (?:[^\s:]+ ){{0,3}}"
    r"(?:failed|crashed|aborted|unsuccessful|invalid|(?:error|failure)\b(?![ -](?:free|rate)))"
    r"(?!: 0\b)",
    rf"(?:error|failure|exception|429|5\d\d) (?:from|in|with) (?:\w+ ){{0,2}}{_SYSTEM}\b",
    "(?:temporary|transient|unexpected) (?:failure|error)|operation not permitted",
    rf"{_SYSTEM} (?:\S+ )?(?:(?:is|was|temporarily|currently) )*"
    r"(?:unavailable|not available|down|offline|overloaded|locked|timeout)\b(?! to| in)",
    r"(?-i:E(?:CONN[A-Z]+|TIMEDOUT|NOENT|ACCES|PIPE|NOTFOUND|HOSTUNREACH)|ERR_[A-Z_]+)\b",
    # The call itself was wrong.
    rf"{_INPUT}s? (?:\S+ )?(?:(?:is|are|was) (?:required|missing|invalid|not (?:valid|allowed))"
    r"|must (?:be|not)|cannot be)",
    # The caller is not let in.
    r"not authenticated|(?:authentication|authorization|login) (?:is )?(?:required|failed)",
    r"(?:not|don't) have (?:the )?permission|(?:session|token|key) (?:has |is )?"
    r"(?:expired|revoked)",
    r"exceeded (?:your|the) (?:\w+ ){0,2}(?:quota|rate limit)|(?:was|been|being) throttled",
    r"technical (?:difficult|issue|problem)|(?:under|down for) maintenance",
    # What operating systems, runtimes and databases say.
    r"errno -?\d|no space left|broken pipe|socket hang up|not known$|could not resolve host",
    r"certificate (?:verify failed|has expired)|syntax error (?:at|near|in|on)"
    r"|unexpected (?:token|eof|end of)",
    r"division by zero$|object (?:has no attribute|is not \w+able)|index out of (?:range|bounds)",
    r"cannot read propert|violates (?:[\w-]+ ){1,2}constraint|deadlock detected",
    ignore_case=True,
)
_A_SYSTEM = re.compile(r"\b(?:service|server|upstream|api|database|backend)\b", re.IGNORECASE)
_HARMLESS = re.compile(
    r"\b(?:no(?! such| response| space| attribute)|without|never|if|when|0|says|said"
    r"|success\w*|resolved|fixed)\b",
    re.IGNORECASE,
)
# These could also open an article that a tool fetched, so they count only in a short text.
_SHORT_OPENING = re.compile(
    r"\W{0,4}(?:(?:sorry|oops|unfortunately)\W+)?(?:(?:i|we)(?: was| were| am| are|'m|'re)? )?"
    + any_of(
        r"(?:failed to|unable to|could not|couldn't|cannot|can't) "
        r"(?!find any|be |wait|(?-i:[A-Z][a-z]))(?![^.]*\?)",
        r"(?:invalid|malformed|missing required|no such) (?!\w+ (?:are|is|will)\b)\w",
        r"(?:unknown|unsupported|unrecogni[sz]ed) (?:tool|function|command|argument|parameter|field"
        r"|(?:\w+ )?\w+(?::| ['\"]))",
        r"\w+ failed(?::(?! ?\d)|\W*$)|(?:killed|aborted|not implemented)\W*$",
        r"no (?:such )?[a-z]+(?<!s) (?:was )?(?:found|exists) (?:with|for) (?:the )?(?:id|key)\b",
        r"(?-i:(?!note|subject|title|summary)[a-z][\w.-]*: "
        r"(?:cannot|can't|could not|unable to|failed to)) (?!be )",
        r"""(?:[\w'"#./-]+:? ){0,4}(?:not[ _]found|could not be found"""
        r"|does(?: not|n't) exist)(?:\W*$|[:.]"
        r"| (?:in|on) (?:the|our|this) (?:system|database|server))",
        r"(?:unauthori[sz]ed|forbidden|bad request)(?:\W*$|:)|(?-i:[A-Z_]+): failed to",
    ),
    re.IGNORECASE,
)
_FIRST_SENTENCE = re.compile(r"[^\n]*?(?:[.;] |$)", re.MULTILINE)
_LOG_TIME = re.compile(r"\[?\d{4}-\d\d-\d\d[T ][\d:.,+Z-]+\]? +")
_RAISED = re.compile(rf"(?:error|fatal|{_CLASS}): \S", re.IGNORECASE)


def is_error_message(text: str) -> bool:
    opening = text[:_READ_CHARACTERS].strip().strip('"')
    if _MARK.match(opening) or _ends_in_error(text):
        return True
    if len(text) > _SHORT:
        return False
    if logged := _LOG_TIME.match(opening):
        return bool(_MARK.match(opening, logged.end()))
    sentence = _FIRST_SENTENCE.match(opening)
    return bool(_SHORT_OPENING.match(opening) or (sentence and names_a_fault(sentence[0])))


def names_a_fault(text: str) -> bool:
    """Whether it tells of a time-out, an outage, a denial or the like."""
    found = _FAULT.search(text[:_READ_CHARACTERS])
    return found is not None and not _HARMLESS.search(text, 0, found.end())


def names_a_system(text: str) -> bool:
    return _A_SYSTEM.search(text, 0, _READ_CHARACTERS) is not None


def _ends_in_error(text: str) -> bool:
    """A program prints its progress first, and then what stopped it."""
    before, _, last_line = text.rstrip().rpartition("\n")
    is_output = len(text) <= _SHORT or "Traceback (most recent call last)" in before
    return bool(before and is_output and _RAISED.match(last_line[:_READ_CHARACTERS]))
