"""Tells from the name of a field, variable, flag or header what kind of secret it may hold."""

import re
from enum import Enum, auto
from functools import lru_cache


class Holds(Enum):
    """What a value must look like to count as a secret, given the name that it has."""

    PASSWORD = auto()
    """Anything that a person may have chosen, even a few plain words."""
    KEY = auto()
    """One word of any shape."""
    TOKEN = auto()
    """Letters mixed with digits. `token` also names a word of a text, or a coin."""
    RANDOM = auto()
    """A long random text. `key` is mostly the key of a table or a cache."""
    GENERATED = auto()
    """What no word, name or number looks like. The name only mentions a secret: `TOKEN_GITHUB`."""
    PIN = auto()
    COOKIES = auto()


_TRANSLATIONS = (
    "kennwort|wachtwoord|mot de passe|contrase[nñ]a|senha|l[oö]senord|hasło|şifrem?|пароль"
    "|密码|密碼|パスワード|비밀번호"
)
_ONE_TIME_CODE = "(?:verification|security|one.time|2fa|mfa)[ _-]?code"
_RECOVERY_CODE = "(?:recovery|backup)[ _-]?code"

# Every name that `held_by` knows has one of these in it.
RARE_STEMS = (
    "passw|passcode|pwd|secret|credential|creds|cookie|otp.?seed"
    "|(?:pass|seed|recovery)[ _.-]?phrase"
    f"|{_TRANSLATIONS}|{_ONE_TIME_CODE}|{_RECOVERY_CODE}"
)
KEY_STEMS = "key|auth|authorization|sig|signature|sessid|jsessionid|jwt|pat|salt"
SHORT_STEMS = "pass|pw|psk|pin|otp|cvv|cvc"
STEMS = f"{RARE_STEMS}|token|{KEY_STEMS}|{SHORT_STEMS}"
TOKEN_USES = "access|auth|api|refresh|session|bearer|bot|secret|private|security"

# These say which copy of a secret it is, or how it is written, as in `password_confirmation`.
SUFFIXES = (
    "value|text|plain|plaintext|raw|str|string|b|base|hex|pem|hash|data|list|old|new|v|confirm"
    "|confirmation|repeat|again|prod|production|dev|test|staging|live|header"
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_SUFFIX = re.compile(f"(?: (?:{SUFFIXES}))+$")
_NOT_SECRET = re.compile(
    r"\b(?:public|publishable|page|next|continuation|cursor|sync|pagination|idempotency|cache"
    r"|primary|foreign|partition|sort|row|object|dedup|dedupe|lookup|hash) (?:key|token)s?$"
    r"|\b(?:(?:boarding|day|season|bus|rail) pass|prior authorization)$"
)
_NAMES = [
    (
        Holds.PASSWORD,
        rf"passw(?:or[dt]|d)|pass ?phrase|passcode|pwd|\b(?:(?:bind|root)?pw|psk)|{_TRANSLATIONS}"
        r"|secret|(?:seed|recovery) phrase|\b(?:db|smtp|mail|ftp|ssh|sql"
        r"|mysql|pg|redis|admin|root|user|auth|key|store|default|become|sudo|proxy|wifi"
        r"|require) ?pass",
    ),
    (
        Holds.KEY,
        r"\b(?:\w*api|secret|private|access|signing|encryption|master|licen[cs]e|account|app|auth"
        r"|subscription|admin|service|client|consumer|shared|ssh|hmac|role) ?key"
        rf"|\b(?:{TOKEN_USES}) ?token",
    ),
    (
        Holds.TOKEN,
        rf"token|credential|authorization|otp seed|{_RECOVERY_CODE}"
        r"|\b(?:pass|creds|basic auth|masterauth|jwt|sessid|phpsessid|jsessionid)",
    ),
    (Holds.RANDOM, r"\b(?:key|auth|sig|pat|salt)|amz signature"),
    (Holds.PIN, rf"\b(?:pin|otp|totp|cvv|cvc)(?: code)?|\bfa code|{_ONE_TIME_CODE}"),
    (Holds.COOKIES, r"cookie"),
]
_ENDINGS = [(holds, re.compile(f"(?:{pattern})s?$")) for holds, pattern in _NAMES]
_MENTIONS = re.compile(rf"(?:{_NAMES[0][1]}|{_NAMES[1][1]}|\btoken)s? ")
DESCRIBES = re.compile(
    r"(?i)(?:name|id|type|user|login|host|url|uri|email|region|scope|[ _]at|path|file|ref|model"
    r"|version|hint|hasher|class|algorithm|format|address|policy|pattern|regex|prefix|error)s?$"
)
"""The end of a name whose value is about a secret, and is none itself."""


def words_of(name: str) -> str:
    """`dbPassword2`, `DB_PASSWORD` and `db-password` all give `db password`."""
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(maxsize=4096)
def held_by(name: str) -> Holds | None:
    """A name's last words decide, so `password_policy` and `token_id` hold no secret."""
    words = _SUFFIX.sub("", words_of(name[-100:]))
    if _NOT_SECRET.search(words):
        return None
    if re.search(r"\b(?:the|an?|my|our|your|his|her|their|s|big|little|top) secrets?$", words):
        return Holds.TOKEN  # As in "Here is the secret: patience".
    if holds := next((holds for holds, ending in _ENDINGS if ending.search(words)), None):
        return holds
    is_one_word = " " not in name.strip()
    is_mention = is_one_word and _MENTIONS.search(words) and not DESCRIBES.search(words)
    return Holds.GENERATED if is_mention else None
