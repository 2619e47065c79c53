"""Tells a secret from the other things that follow a secret's name: messages, code and blanks."""

import re

from curation.masking.names import Holds, held_by, words_of

Range = tuple[int, int]

_STAND_IN = re.compile(
    r"[\W_xX]*|<.*>|\[.*\]|[$#%]?\{.*\}|\$\(.*|\$[A-Z_][A-Z\d_]*|\$[a-z_]+|%\(?\w*\)?s|%\w+%|[:@]\w+"
    r"|!(?:vault|secret|Ref|Sub|env)|ConvertTo-SecureString"
    r"|.{0,12}(?:\.\.\.|…|\*{3,}|[xX]{6,}).{0,6}"
    r"|(?i:(?:\w{1,6}-)?(?:your|insert|enter|replace)[_-].*|.*[_-]here|pass(?:word)?)|[A-Z]+(?:_[A-Z]+)+",
    re.DOTALL,
)
_ADDRESS = re.compile(r"(?:[a-z][\w+.-]*://|arn:|~?\.{0,2}/[a-z_.]+(?:/|$)|[A-Z]:\\|/[A-Z][a-z]+/)")
_FILE = re.compile(r"[\w./-]+\.(?:json|pem|key|txt|ya?ml|env|png|jpe?g|pdf|csv|py|js|html)")
_TERM = re.compile(
    r"(?i)(?:sha|md|aes|rsa|base|utf|oauth|argon|pbkdf|ed|hs|rs|u?int|erc|x)-?\d{1,5}(?:-?[a-z]+)?"
    r"|\d{1,3}\+?(?:-\d{1,3})?-?(?:fa|bits?|char\w*|digits?)|\d{4}-\d\d-\d\d(?:T[\d:.+Z-]*)?"
)
# What forms, validators, logs and type annotations put where a secret would be.
_PLAIN = frozenset(
    """
    absent accepted any blank bool boolean buffer bytes changed correct default denied disabled done
    empty enabled encrypted error expired failed false forgotten hashed hidden include incorrect
    input int integer invalid locked masked medium mismatch missing needed nil no none null number
    object ok omit omitted optional pass password pending placeholder present provided redacted
    rejected removed required reset revoked same same-origin saved secret secure sent set str string
    strong success text token true unchanged undefined unknown unset updated valid value varchar
    verified weak wrong yes n/a passwort kennwort contraseña senha wachtwoord
    """.split()  # noqa: SIM905 - a list would take 80 lines
)
_MESSAGE_WORD = re.compile(
    r"(?i)\b(?:must|should|cannot|can't|doesn't|required|invalid|incorrect|wrong|too|least|please"
    r"|char(?:acter)?s?|enter|click|reset|forgot|confirm|expired|your|not|passwords?|zeichen"
    r"|caract[eè]res|passwort|contraseña|senha|passe)\b"
)
_FUNCTION_WORD = re.compile(r"\b(?:a|an|the|to|of|in|on|for|and|or|is|are|be|with|de|la|der|ist)\b")
_LONGEST_PASSPHRASE = 250
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|bot|api-?key|key|ssws|negotiate) +(?=\S+$)")
_COOKIE = re.compile(r"(?:^|[;,] ?)([\w.%-]+)=\"?([^\s;,\"]+)")
_SESSION_COOKIE = re.compile(r"(?i)sess|sid$|auth|remember|login")


def secrets_in(value: str, holds: Holds, literal: bool) -> list[Range]:
    """The parts to mask of a value whose name `holds` a secret.

    `literal` says that the syntax marks it as a value, as quotes do. Without that, a plain word is
    more likely the rest of a sentence, or a variable.
    """
    if holds is Holds.COOKIES and "=" in value.rstrip("="):
        return [m.span(2) for m in _COOKIE.finditer(value) if _is_secret_cookie(m[1], m[2])]
    start = scheme.end() if (scheme := _SCHEME.match(value)) else 0
    return [(start, len(value))] if is_secret(value[start:], holds, literal) else []


def is_secret(value: str, holds: Holds, literal: bool) -> bool:
    if holds is Holds.PIN:
        return value.isdecimal() and 3 <= len(value) <= 8
    if len(value) < 4 or is_stand_in(value) or _is_ordinary(value):
        return False
    if any(map(str.isspace, value)):
        return holds is Holds.PASSWORD and literal and not _is_message(value)
    match holds:
        case Holds.PASSWORD:
            return literal or _is_mixed(value) or value.isdecimal()
        case Holds.KEY:
            is_a_name = held_by(value) and not _is_mixed(value)  # `API_KEY_HEADER = "X-Api-Key"`
            return len(value) >= 6 and not is_a_name and (literal or _is_mixed(value))
        case Holds.TOKEN:
            has_both = re.search(r"\d", value) and re.search("[A-Za-z]", value)
            return len(value) >= 8 and bool(has_both or is_random(value))
        case Holds.GENERATED:
            return _is_generated(value)
    return len(value) >= 16 and is_random(value) and not _UUID.search(value)


def is_stand_in(value: str) -> bool:
    """Whether it only marks the place of a secret: `***`, `${TOKEN}`, `your-key-here`."""
    return len(value) < _LONGEST_PASSPHRASE and bool(_STAND_IN.fullmatch(value))


def is_random(value: str) -> bool:
    """Whether letters, capitals and digits alternate more than they do in words and names."""
    if re.search(r"[A-Z]{20}|[a-z]{24}", value):
        return True
    changes = len(re.findall(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])", value))
    in_words = sum(map(len, re.findall(r"[A-Z]?[a-z]{4,}|[A-Z][a-z]{2}", value)))
    return changes >= 3 and in_words < 0.7 * len(value)


def _is_generated(value: str) -> bool:
    """Whether it is unlike even a product's name, an id or an address, as `Xk29mmq2z` is."""
    if (
        len(value) < 8
        or not re.search(r"\d", value)
        or re.search(r"^0x|@[\w-]+\.|[(\[=,;]\w", value)
    ):
        return False
    has_both_cases = value not in (value.lower(), value.upper())
    has_symbol = re.search(r"[^\W\d].*[@#$%^&*!]|[@#$%^&*!].*[^\W\d]{3}", value)
    is_long = len(value) >= 20 and not _UUID.search(value)
    return bool(has_symbol or ((has_both_cases or is_long) and is_random(value)))


def _is_mixed(value: str) -> bool:
    """Whether it is unlike a word, as passwords are made to be."""
    has_letter = re.search(r"[^\W\d_]", value)
    return bool(has_letter and re.search(r"\d|[@#$%^&*+!]\w|[a-z][A-Z].*[A-Z]", value))


def _is_ordinary(value: str) -> bool:
    if value.lower().rstrip(".!:") in _PLAIN or _ADDRESS.match(value):
        return True
    # A script without spaces, such as Japanese, shows a sentence only by its letters.
    is_other_script = sum(letter >= "\u2e80" for letter in value[:20]) > len(value[:20]) / 2
    return is_other_script or bool(_FILE.fullmatch(value) or _TERM.fullmatch(value))


def _is_message(value: str) -> bool:
    """Tells `Must be at least 8 characters` from `correct horse battery`."""
    if len(value) > _LONGEST_PASSPHRASE or "\n" in value.strip() or _MESSAGE_WORD.search(value):
        return True
    if held_by(words_of(value)) and value.replace(" ", "").isalpha() and value[0].isupper():
        return True  # A label, such as `Client Secret`.
    ends_a_sentence = value[-1] in ".?" and value[-2].isalpha()
    return value[0].isupper() and bool(ends_a_sentence or _FUNCTION_WORD.search(value))


def _is_secret_cookie(name: str, value: str) -> bool:
    holds = held_by(name) or (Holds.TOKEN if _SESSION_COOKIE.search(name) else Holds.RANDOM)
    return is_secret(value, holds, literal=True)
