"""Finds secrets and personal data in UTF-8 text. Every pattern runs on RE2, in linear time."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import re2

from collector.errors import InvalidInputError

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

SECRET = "secret"

Part = tuple[int, int, str]
"""Where a value starts and ends in a match, and its canonical form."""

_DECIMAL_OR_DATE = re.compile(r"\+?\d+\.\d+|(?:19|20)\d\d[./-]\d\d[./-]\d\d(?:[ -]\d{2,4})?")
_PUNCTUATION = b',:!?&*|()[]{}<>"\n' + bytes(range(128, 256))
_PUNCTUATION_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


@dataclass(frozen=True)
class Detector:
    kind: str
    pattern: str
    """Its first group, or else the whole match, is the value."""
    identify: Callable[[str], str | None] = str
    """The value's canonical form, which picks its placeholder. None refuses the match."""
    search: Callable[[str], list[Part]] | None = None
    """In place of `identify`, for a match that is a stretch of ASCII to look for values in."""

    def values(self, match: bytes) -> list[Part]:
        text = match.decode(errors="replace")
        if self.search:
            return self.search(text)
        identity = self.identify(text)
        return [(0, len(match), identity)] if identity else []


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(b"(?m)" + pattern.encode(), options)


def user_detector(name: str, pattern: str) -> Detector:
    try:
        matches_nothing = compiled(pattern).fullmatch(b"")
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "")
        raise InvalidInputError(
            f"The pattern {name!r} is not valid: {cause}. "
            "Patterns use RE2 syntax, which has no look-around and no back-references."
        ) from error
    if matches_nothing:
        raise InvalidInputError(f"The pattern {name!r} matches empty text. Use + in place of *.")
    return Detector(name, pattern)


@cache
def key_scanner() -> "Scanner":
    """Kingfisher's catalog of providers' key formats. It works offline, and loads slowly."""
    from kingfisher_sdk import Scanner

    return Scanner()


def provider_keys(text: bytes) -> set[tuple[int, int]]:
    """The catalog is made for source code: it also gets a copy without the punctuation of prose."""
    plain = np.frombuffer(bytearray(text + b" ").translate(_PUNCTUATION_TO_SPACES), np.uint8)
    # `replace` would hold the GIL, which drafting needs meanwhile.
    stops = np.flatnonzero(plain == ord("."))
    plain[stops[plain[stops + 1] == ord(" ")]] = ord(" ")
    findings = key_scanner().scan(text) + key_scanner().scan(plain.tobytes())
    places = (finding.location for finding in findings if finding.visible)
    return {(place["start_offset"], place["end_offset"]) for place in places}


def _if_random(value: str) -> str | None:
    """Tells a token from a word, as in `Bearer authentication`."""
    return value if re.search(r"\d", value) or re.search(r"[a-z][A-Z]{2}", value) else None


def _unless_blanked(value: str) -> str | None:
    return None if re.fullmatch(r"[*x.\s]+|<.*>|\[.*\]|\$?\{.*\}", value) else value


_SECRET_NAME = (
    r"(?i:passw(?:or)?d|api[_-]?key|(?:secret|private|access)[_-]?key|(?:client|api|app)[_-]?secret"
    r"|(?:access|auth|api|refresh|session)[_-]?token)"
)

# The catalog wants a key in its provider's exact form. These go by the general shape or the name.
SECRETS = (
    Detector(
        SECRET,
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
        r"(?:(?:[\w\s+/=:,.]|-\w)*-----END [A-Z0-9 ]*-----|(?:\s*[\w+/=]+)+)",
    ),
    Detector(SECRET, r"\b(?i:bearer)[ \t]+([\w~+/-][\w.~+/-]{10,}[\w~+/-]=*)", _if_random),
    Detector(SECRET, r"\b(?i:authorization)[\s\"':=]+(?i:basic|token)[ \t]+([\w+/-]{8,}=*)"),
    Detector(SECRET, r"\bsk-[\w-]{20,}", _if_random),
    Detector(SECRET, r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    Detector(SECRET, r"\b(?:gh[pousr]_|github_pat_|[sr]k_live_|xox[abprs]-)[\w-]{20,}"),
    Detector(SECRET, r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    Detector(SECRET, r"://[^\s:/?#@\"]*:([^\s/?#@\"]+)@", _unless_blanked),
    # A field of that name, in JSON or in the layout of `redaction.py`; then an assignment in text.
    Detector(SECRET, _SECRET_NAME + r'(?:\n:\n| *"\s*:\s*")([^"\n]{3,}[^"\s])', _unless_blanked),
    Detector(
        SECRET,
        _SECRET_NAME + r"""['" ]*[:=]['" ]*([^\s"'`,;&<>{}()\[\]\x{2000}-\x{10ffff}]{8,})""",
        _if_random,
    ),
)


def _card(value: str) -> str | None:
    from stdnum import luhn

    digits = re.sub(r"\D", "", value)
    return digits if luhn.is_valid(digits) else None


def _ip_address(value: str) -> str | None:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return None
    # `a::b` and `[1::2]` are code far more often than they are addresses.
    too_short = address.version == 6 and len(re.findall(r"\w+", value)) < 3
    return None if too_short or address.is_loopback or address.is_unspecified else str(address)


@lru_cache(maxsize=4096)
def _phones(digits: str, regions: tuple[str, ...]) -> list[Part]:
    import phonenumbers as phones

    if _DECIMAL_OR_DATE.fullmatch(digits):
        return []
    # With a country code it is a phone number, even in a range that is not in use.
    leniency = phones.Leniency.POSSIBLE if digits[0] == "+" else phones.Leniency.VALID
    return [
        (match.start, match.end, phones.format_number(match.number, phones.PhoneNumberFormat.E164))
        for region in regions or (None,)
        for match in phones.PhoneNumberMatcher(digits, region, leniency)
    ]


def personal_data(phone_regions: tuple[str, ...]) -> tuple[Detector, ...]:
    name = r"[\p{Latin}0-9]"
    return (
        Detector(
            "email", rf"{name}(?:{name}|[_.%+'-])*@(?:(?:{name}|-)+\.)+[A-Za-z]{{2,}}", str.lower
        ),
        Detector(
            "card",
            r"(?:^|[^\w.-]|\D[.-])"
            r"([2-6]\d{13,18}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5})\b",
            _card,
        ),
        Detector("ip", r"\b\d{1,3}(?:\.\d{1,3}){3,}\b", _ip_address),
        Detector("ip", r"(?i)\b[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4}){2,7}\b", _ip_address),
        Detector(
            "phone",
            r"(?:\+\(?|\(|\b)\d(?:(?:[ ./-]|\) ?|\)-| ?\()?\d){7,48}\b",
            search=lambda digits: _phones(digits, phone_regions),
        ),
        Detector(
            "phone",
            r"(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b",
            lambda value: "+1" + re.sub(r"\D", "", value),
        ),
    )
