"""One linear scan that tells whether a text may hold a secret that is known by its name.

A name alone is not enough: "reset your password" and "the key point" are everywhere. A value has to
follow, in one of the ways that `assignments`, `tables` and `texts` read. The pattern sees JSON as
well as plain text, after escapes and backslashes have become spaces.
"""

from curation.masking.names import KEY_STEMS, RARE_STEMS, SHORT_STEMS, SUFFIXES, TOKEN_USES
from curation.masking.net_use import NET_USE

_ENDING = rf"(?:[ _.-]?(?:{SUFFIXES}|code)|[_\d])*"
_SHORT_NAME = rf"(?:(?:{KEY_STEMS}|{SHORT_STEMS})s?|token|(?:{TOKEN_USES})[ _.-]?tokens){_ENDING}\b"
_RARE_NAME = rf"(?:{RARE_STEMS})(?:[\w-]|\.\w)*(?: (?:{SUFFIXES})\b)*"
_NAME = f"(?:{_RARE_NAME}|{_SHORT_NAME})"

_QUOTE = """["'`“‘]"""
_CLOSING = r"""(?:[ \t"'`\])*]|\[\d*\]|\([\w ]+\))*"""
_OPERATOR = r"(?:[:=：>|]|<-|\?\?|%3D|</key>|[\w-]+=)"
_UNLIKE_A_WORD = r"""[^\s"]*(?:\d|[@#$%^&*+!][^\s"]|(?-i:[A-Z][^\s"]*[A-Z])|[a-z]{24})"""
_VALUE = rf"(?:(?:[bru]|\[\s*)? *{_QUOTE}+[^\s,:}}\]]|{_UNLIKE_A_WORD})"
LINKING_WORDS = "is|was|to|as|now|still|has|been|will|be|set|reset|changed|ist|lautet|est|es|é|är|è"

_AS_A_PAIR = r"""[\s,{"'`]+(?:value|content|default)["'` ]*[:=]"""
_IN_SYNTAX = (
    _CLOSING + _OPERATOR,
    rf"""\( *{_QUOTE}| *{_QUOTE},\s*(?:["'`]|\d)| +or +{_QUOTE}""",
    _AS_A_PAIR,
)
_IN_A_SENTENCE = (
    rf"(?: (?:for|of|on|to)(?: [\w@.-]+){{1,3}})?(?: (?:{LINKING_WORDS}))+:? {_VALUE}",
    rf"(?:['’]s | ?[是为は는] ?|[ \t]+){_VALUE}",
    # Where no syntax says that a value follows, it has both digits and letters.
    r"""(?: (?:[a-z]|[^\x00-\x7f])+){0,2}(?:[\s:>(–—`"'*-]|</?\w+>|&quot;)+"""
    r"""[^\s"]*(?:[a-z@#$%^&*!][._/+-]?\d|\d[._/+-]?[a-z@#$%^&*!])""",
)
_IN_A_TABLE = (
    r"""(?:[" ]*[,;\t|]|  )[,;\t|"\w -]*\r?\n|[" ]*\r?\n[^\n]*(?:[,;\t|]|  )"""
    r"""|[\w, "`]*\)\s*values""",
)
_GENERATED = r"[\w+/.-]*(?:[a-z][.-]?\d|\d[a-z])"

MENTION = "(?i:{})".format(
    "|".join(
        (
            f"{_NAME}(?:{'|'.join(_IN_SYNTAX + _IN_A_SENTENCE + _IN_A_TABLE)})",
            f"tokens{_ENDING}(?:{'|'.join((_AS_A_PAIR, *_IN_A_SENTENCE, *_IN_A_TABLE))})",
            # Most examples have token counts, so after these the value has to look generated.
            rf"""tokens{_ENDING}{_CLOSING}(?:{_OPERATOR}|[,(]| or)\W*(?:[\w-]+"\W+)?{_GENERATED}""",
            rf"(?:key|token|pass)[_-]\w+{_CLOSING}(?:{_OPERATOR}|[ (,])\W*{_GENERATED}",
            rf"""--[\w-]*{_NAME}[ \t]""",
            NET_USE,
        )
    )
)
"""An RE2 pattern."""
