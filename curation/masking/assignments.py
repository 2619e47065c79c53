"""Finds secrets in text by the name in front of them, in the syntaxes that people paste.

It reads `name=value` and `name: value` as shells, YAML, URLs, headers and programs write them, and
also flags, XML elements, SQL and sentences such as "my password is hunter2".
"""

import re
from collections.abc import Iterator

from curation.masking.mentions import LINKING_WORDS
from curation.masking.names import STEMS, Holds, held_by, words_of
from curation.masking.values import Range, is_secret, is_stand_in, secrets_in

# These use Python's engine, for look-around. Every repeat is bounded or possessive, so none can
# backtrack far.
_NAME_END = re.compile(rf"(?i:{STEMS})(?a:[\w-]|\.(?=\w)){{0,40}}+")
_NAME_START_REVERSED = re.compile(r"[\w.-]{0,60}+(?: [^\W\d]{1,20}+)?")
_QUOTE = r"""\\{0,7}+["'`]"""
_SEPARATOR = re.compile(
    rf"""(?x)
      (?P<pair> (?:{_QUOTE})? (?:\s|\\n|[,{{]){{1,40}}+ (?:{_QUOTE})?
                (?i:value|content|default) (?:{_QUOTE})? [ ]{{0,20}}+[:=][ ]? )
    | (?:{_QUOTE}|\*\*)? (?:\[\d{{0,4}}\]|[\])]|[ ]\([\w ]{{1,20}}\))? [ \t]{{0,40}}+
      (?: (?P<typed> (?::[ ]?[A-Za-z_&][\w.\[\]| ]{{1,40}}?|string)[ ]=[ ] )
        | (?P<fallback> (?:\|\||\?\?|or)(?=[ ]{_QUOTE}) | :-(?=\w) )
        | (?P<colon> [:：](?!=) ) \*{{0,2}}
        | (?P<equals> :=|=>|<-|\|\|=|%3D|={{1,3}} )
      ) [ \t]{{0,40}}+ (?P<below> (?:[|>][-+]?)? \r?\n [ \t]{{0,40}}+ (?:-[ ])? )?
    | (?P<element> (?: </key>\s{{0,40}}+<string | "? (?:[ ][^<>\n]{{1,80}}+)? ) > (?:<!\[CDATA\[)? )
    | (?P<argument> {_QUOTE},[ ]? | \( ) (?={_QUOTE})
    | (?P<cell> [ ]{{1,40}}+\|[ ]{{1,40}}+ )
    | (?P<words> (?:[ ](?:for|of|on|to)(?:[ ][\w@.-]{{1,40}}){{1,3}}?)?
                 (?:[ ](?:{LINKING_WORDS})){{1,4}}:?[ ]
               | ['’]s[ ] | [ ]?[是为は는][ ]? )
    | (?P<space> [ \t]{{1,40}}+ )
    """
)
# Where no syntax says that a value follows, only a generated one counts.
_NEARBY = re.compile(
    r"(?:[ ](?!(?:for|of|on|in|from|by|at|id)\b)[^\W\d]{1,20}+(?![\d!@#$%^&*])){0,2}"
    r"""(?:[\s:>(–—`"'*-]|</?\w{1,10}>|&quot;){1,40}+"""
)
_QUOTED = re.compile(
    rf"""(?x) (?:\w{{0,20}}Secret\w{{0,10}}\(|[bru])? (?P<quote>\"{{3}}|'{{3}}|{_QUOTE}|[“‘])
    (?![\s,;)+]) (?P<value> (?:(?!(?P=quote))(?:\\.|[^\n”’])){{0,8192}}+ )
    (?: (?P=quote) | [”’] | \Z )"""
)
_NEXT_ITEM = re.compile(r"\s{0,40}+,\s{0,40}+|[ \t]*+\r?\n[ \t]{0,40}+-[ ]")
_LIST_START = re.compile(r"\[\s{0,40}+(?=\\{0,7}[\"'])")
_BARE = re.compile(
    r"""(?:(?![&;,][\w.-]{1,40}[=:]|\\[nr"']|</|&quot;)[^\s"'`\u2000-\U0010ffff])++"""
)
_TO_LINE_END = re.compile(r"""(?:(?!\\[nr"'])[^\r\n"'])++""")
_ENDS_VALUE = re.compile(r"""[ \t]*+(?:$|\r|\\n|\#)|[,;&}"'`<]|[ ]}|[ ][\w-]{1,40}=""", re.M)
_EXPRESSION = re.compile(
    r"[*&!]{0,2}[A-Za-z_$][\w.:$>-]*[(\[<]|[(\[{]|[A-Za-z_$][\w$]*(?:\??\.[A-Za-z_]\w*)+!?$"
)
_VARIABLE = re.compile(r"_*[a-z]+\d{0,3}(?:_[a-z]+\d{0,3})+|_*[a-z]+(?:[A-Z][a-z]+)+\d?|_[a-z]+")
_TYPE = re.compile(
    r"(?:[A-Z][a-z]+)*(?:T|Str|String|Bytes|Type|Field|Input|Key|Token|Credentials?)"
)
_IN_PROSE = re.compile(r"[a-z]{4}(?:[=:]\d|\d?\.[a-z]{4})")
_LONGEST_SEARCHED_AGAIN = 200


def assigned_secrets(text: str) -> Iterator[Range]:
    offset = 0
    while name_end := _NAME_END.search(text, offset):
        offset = name_end.end()
        before = text[max(0, name_end.start() - 81) : name_end.start()]
        name = _matched(_NAME_START_REVERSED, before[::-1], 0)[::-1] + name_end[0]
        last_word = name.rpartition(" ")[2]
        if not (holds := held_by(name) or _mentioned(last_word)):
            continue
        separator = _SEPARATOR.match(text, offset)
        found, end = _values_after(last_word, holds, separator) if separator else ([], offset)
        if holds is Holds.TOKEN and separator and (separator["words"] or separator["space"]):
            # In prose, `pass` is a verb and a `token` is often named and not given.
            found = [(a, b) for a, b in found if not _IN_PROSE.search(text, a, b)]
        if not found and holds in (Holds.PASSWORD, Holds.KEY, Holds.TOKEN):
            found = _generated_nearby(text, offset)
        yield from found
        # What is no secret may hold one, as in `key=f(token="...")`.
        if found or end - offset > _LONGEST_SEARCHED_AGAIN:
            offset = max(end, found[-1][1] if found else 0)


def _mentioned(word: str) -> Holds | None:
    return Holds.GENERATED if held_by(word) is Holds.GENERATED else None


def _generated_nearby(text: str, offset: int) -> list[Range]:
    """As in `API key provided: ...`, or in a code block below the name."""
    if not (gap := _NEARBY.match(text, offset)):
        return []
    start = gap.end()
    opening = _matched(_BARE, text[start : start + _LONGEST_SEARCHED_AGAIN], 0)
    if not is_secret(opening.rstrip(".,;:?)"), Holds.GENERATED, literal=False):
        return []
    return [(start, start + len(_matched(_BARE, text, start).rstrip(".,;:?)")))]


def _values_after(name: str, holds: Holds, separator: re.Match[str]) -> tuple[list[Range], int]:
    """The secrets in the value or list of values that follows, and where that ends."""
    text, start = separator.string, separator.end()
    in_brackets = _matched(_LIST_START, text, start)
    is_list = bool(in_brackets) or "-" in (separator["below"] or "")[-2:]
    start += len(in_brackets)
    found: list[Range] = []
    while True:
        if quoted := _QUOTED.match(text, start):
            value, start, end = quoted["value"], quoted.start("value"), quoted.end()
            literal = _quotes_mean_a_value(name, value, separator)
        else:
            value = _bare_value(text, start, holds, separator)
            end = start + len(value)
            if _is_code(name, value, separator, text[end : end + 1]):
                return found, end
            literal = _stands_alone(name, separator, end)
        if literal or not (separator["space"] and value.isdecimal()) or holds is Holds.PIN:
            found += [(start + a, start + b) for a, b in secrets_in(value, holds, literal)]
        if not (is_list and value and (gap := _matched(_NEXT_ITEM, text, end))):
            return found, end
        start = end + len(gap)


def _bare_value(text: str, start: int, holds: Holds, separator: re.Match[str]) -> str:
    if holds is Holds.COOKIES:
        return _matched(_TO_LINE_END, text, start)
    if separator["element"]:
        return text[start : start + 500].partition("<")[0].removesuffix("]]>").rstrip()
    value = _matched(_BARE, text, start).rstrip(".,;:?*")
    return value if is_stand_in(value) else value.rstrip(".,;:?*)]}")


def _quotes_mean_a_value(name: str, value: str, separator: re.Match[str]) -> bool:
    if words_of(value) == words_of(name) and not re.search(r"\d", value):
        return False  # A constant, such as `API_KEY = "apiKey"`.
    if separator["argument"]:  # `["user", "password", "email"]` only lists names.
        is_last = separator.string.startswith(")", separator.end() + len(value) + 2)
        is_default = name.isupper() and is_last and not value.isupper()
        return is_default or name.startswith(("--", "set", "with")) or ".set" in name
    if separator["space"] or separator["words"]:
        return " " not in value or name.startswith("--")
    return True


def _is_code(name: str, value: str, separator: re.Match[str], following: str) -> bool:
    """Whether an unquoted value is a call, a variable or a type."""
    is_flag = name.startswith("--") and not separator["colon"]
    if _is_shell_variable(name, separator) or separator["element"] or is_flag:
        return False
    if _EXPRESSION.match(value):
        # `Tr0ub4dor(3` and `Summer.Time24` are passwords, though they parse.
        first = re.split(r"[(\[<]", value)[0]
        return not (re.match(r"[A-Z]", first) and re.search(r"\d", first))
    if separator["colon"] and following != "," and not held_by(value):
        return bool(_TYPE.fullmatch(value))  # YAML, where `super_secret` is a text.
    return bool(_VARIABLE.fullmatch(value) or _TYPE.fullmatch(value)) and not (
        separator["colon"] and "_" in value and following != ","
    )


def _stands_alone(name: str, separator: re.Match[str], end: int) -> bool:
    """Whether the syntax shows that even a plain word is the value."""
    text = separator.string
    if _is_shell_variable(name, separator) or name.startswith("--"):
        return text[separator.end() : separator.end() + 1] != "-" and not (
            separator["space"]
            and re.match(
                r"(?:flags?|options?|arguments?|and|[A-Z]+)\b", text[separator.end() : end + 1]
            )
        )
    if separator["element"]:
        return text.startswith(("</", "]]>"), end)
    if separator["fallback"]:
        return True
    if separator["below"]:
        return separator["below"][0] in "|>"
    # In code, `password=plain,` passes a variable.
    is_tight = separator[0] == "=" and text[end : end + 1] not in (",", ")")
    return bool(
        (separator["colon"] or separator["pair"] or is_tight) and _ENDS_VALUE.match(text, end)
    )


def _is_shell_variable(name: str, separator: re.Match[str]) -> bool:
    return separator[0] == "=" and name.isupper()


def _matched(pattern: re.Pattern[str], text: str, start: int) -> str:
    return match[0] if (match := pattern.match(text, start)) else ""
