"""Tells from the name of a field, variable, flag or header what kind of secret it may hold."""

import re
from enum import Enum, auto
from functools import lru_cache


class Holds(Enum):
    """From the names that leave no doubt to those whose value has to speak for itself."""

    PASSWORD = auto()
    """Anything that a person may have chosen, even a few plain words."""
    KEY = auto()
    """One word of any shape."""
    TOKEN = auto()
    """Letters mixed with digits. `token` also names a word of a text, or a coin."""
    RANDOM = auto()
    """A long random text. `key` is mostly the key of a table or a cache."""
    PIN = auto()
    COOKIES = auto()


# Every name that `held_by` knows has one of these in it.
_RARE_STEMS = (
    "passw|passcode|pwd|secret|credential|cookie|phrase|contrase|senha|wachtwoord|kennwort"
)
_KEY_STEMS = "key|auth|authorization|sig|signature|sessid|jsessionid|jwt|pat|salt"
_SHORT_STEMS = "pass|pw|psk|pin|otp|cvv|cvc"
STEMS = f"{_RARE_STEMS}|token|{_KEY_STEMS}|{_SHORT_STEMS}"

# These say which copy of a secret it is, or how it is written, as in `password_confirmation`.
_SUFFIXES = (
    "value|text|plain|plaintext|raw|str|string|b|base|hex|pem|hash|data|list|old|new|v|confirm"
    "|confirmation|repeat|again|prod|production|dev|test|staging|live|header"
)
_END = rf"(?:[ _.-]?(?:{_SUFFIXES}|code)|[_\d])*\b"
_JOIN = r"""[ "'`\]*]*(?:[:=：>(|,]|\w+=)\W*"""
MENTION = (
    rf"(?i:{_RARE_STEMS}|(?:{_KEY_STEMS}|{_SHORT_STEMS})s?{_END}{_JOIN}|token{_END}{_JOIN}"
    rf"""|tokens{_END}{_JOIN}(?:[\w-]+"\W+)?[\w.+/-]*(?:[a-z][.-]?\d|\d[a-z])"""
    r"|--[\w-]*(?:key|token|pw|pass) "
    rf"""|(?:token|{_KEY_STEMS}|{_SHORT_STEMS})s?{_END}(?:\s+\S+){{0,8}}\s+\S*[\d@#$%^&*+!"'`])"""
)
"""An RE2 pattern that every text with a named secret matches, and few others do.

It keeps the slower search away from the token counts that most examples have.
"""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_SUFFIX = re.compile(f"(?: (?:{_SUFFIXES}))+$")
_NOT_SECRET = re.compile(
    r"\b(?:public|publishable|page|next|continuation|cursor|sync|pagination|idempotency|cache"
    r"|primary|foreign|partition|sort|row|object|dedup|dedupe|lookup|hash) (?:key|token)s?$"
)
_NAMES = [
    (
        Holds.PASSWORD,
        r"passw(?:or[dt]|d)|pass ?phrase|passcode|pwd|\b(?:pw|psk|senha|contrase[nñ]a)|wachtwoord"
        r"|kennwort|secret|(?:seed|recovery) phrase"
        r"|\b(?:db|smtp|mail|ftp|ssh|sql|mysql|pg|redis|admin|root|user|auth|key|store) ?pass",
    ),
    (
        Holds.KEY,
        r"\b(?:\w*api|secret|private|access|signing|encryption|master|licen[cs]e|account|app|auth"
        r"|subscription|admin|service|client|consumer|shared|ssh|hmac|role) ?key"
        r"|\b(?:access|auth|api|refresh|session|bearer|bot|secret|private|security) ?token",
    ),
    (Holds.TOKEN, r"token|credential|authorization|\b(?:pass|jwt|sessid|phpsessid|jsessionid)"),
    (Holds.RANDOM, r"\b(?:key|auth|sig|pat|salt)|amz signature"),
    (Holds.PIN, r"\b(?:pin|otp|totp|cvv|cvc)(?: code)?"),
    (Holds.COOKIES, r"cookie"),
]
_ENDINGS = [(holds, re.compile(f"(?:{pattern})s?$")) for holds, pattern in _NAMES]


def words_of(name: str) -> str:
    """`dbPassword2`, `DB_PASSWORD` and `db-password` all give `db password`."""
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def held_by(name: str) -> Holds | None:
    """A name's last words decide, so `password_policy` and `token_count` hold no secret."""
    words = _SUFFIX.sub("", words_of(name[-100:]))
    if _NOT_SECRET.search(words):
        return None
    if re.search(r"\b(?:the|a|my|our|your|his|her|their|big|little|top) secrets?$", words):
        return Holds.TOKEN  # As in "Here is the secret: patience".
    return next((holds for holds, ending in _ENDINGS if ending.search(words)), None)
