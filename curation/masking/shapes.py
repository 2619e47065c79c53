"""Finds secrets that give themselves away by their shape, whatever they are called."""

import re
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from curation.masking.detectors import Detector, Found, whole
from curation.masking.names import Holds
from curation.masking.values import Range, is_random, is_secret, is_stand_in

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

SECRET = "secret"

_PUNCTUATION = b',:!?&*|()[]{}<>"\n' + bytes(range(128, 256))
_PUNCTUATION_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


@cache
def key_scanner() -> "Scanner":
    """Kingfisher's catalog of providers' key formats. It works offline, and loads slowly."""
    from kingfisher_sdk import Scanner

    return Scanner()


def provider_keys(text: bytes) -> set[Range]:
    """The catalog is made for source code: it also gets a copy without the punctuation of prose."""
    plain = np.frombuffer(bytearray(text + b" ").translate(_PUNCTUATION_TO_SPACES), np.uint8)
    # `replace` would hold the GIL, which drafting needs meanwhile.
    stops = np.flatnonzero(plain == ord("."))
    plain[stops[plain[stops + 1] == ord(" ")]] = ord(" ")
    findings = key_scanner().scan(text) + key_scanner().scan(plain.tobytes())
    places = (finding.location for finding in findings if finding.visible)
    ranges = {(place["start_offset"], place["end_offset"]) for place in places}
    return {(a, b) for a, b in ranges if not is_stand_in(text[a:b].decode(errors="replace"))}


@whole
def _if_token(value: str) -> str | None:
    """Tells a token from a word, as in `Bearer authentication`."""
    return value if is_secret(value, Holds.TOKEN, literal=False) else None


@whole
def _if_generated(value: str) -> str | None:
    return value if is_secret(value, Holds.GENERATED, literal=False) else None


@whole
def _if_random(value: str) -> str | None:
    """Tells a key from a branch name such as `sk-1234-fix-login`."""
    return value if is_random(value) or re.search(r"\d{12}", value) else None


@whole
def _unless_stand_in(value: str) -> str | None:
    return None if is_stand_in(value) else value


def _url_password(rest: str, _: str) -> list[Found]:
    """`rest` follows `://user:`. People do not escape the `@`, `#` or `/` in a password."""
    path = re.compile(r"[/?,]|$").search(rest, rest.index("@"))
    end = rest.rindex("@", 0, path.start() if path else None)
    password = rest[:end]
    is_port = re.match(r"\d{1,5}[/?#]", password)
    is_image_digest = re.match(r"sha\d+:", rest[end + 1 :])
    if is_port or is_image_digest or is_stand_in(password):
        return []
    return [(0, len(password.encode()), password)]


def _argument(argument: str, _: str) -> list[Found]:
    """The check for `_ARGUMENT`. What a shell would expand is no secret."""
    value = argument.strip("\"' ")
    if is_stand_in(value) or value.startswith("$") or re.fullmatch(r"%\w+%|!\w+!", value):
        return []
    start = argument.index(value)
    return [(start, start + len(value.encode()), value)]


_WORD = r"""["']?([^\s"']+)"""
_ARGUMENT = r"""("[^"\n]+"|'[^'\n]+'|[^\s"'`/<>|&;-][^\s"'`]*)"""

SHAPES = (
    Detector(
        SECRET,
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
        r"(?:(?:[\w\s+/=:,.]|-\w)*-----END [A-Z0-9 ]*-----|(?:\s*[\w+/=]+)+)",
    ),
    Detector(SECRET, r"\b(?i:bearer)[ \t]+([\w~+/-][\w.~+/-]{6,}[\w~+/-]=*)", _if_token),
    Detector(
        SECRET,
        r"\b(?i:authorization)[\s\"':=,]+(?i:basic|token)[ \t]+([\w+/-]{8,}=*)",
        _unless_stand_in,
    ),
    Detector(SECRET, r"\bsk-[\w-]{20,}", _if_random),
    Detector(SECRET, r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    Detector(
        SECRET,
        r"\b(?:gh[pousr]_|github_pat_|glpat-|[sr]k_(?:live|test)_|xox[abprs]-)[\w-]{20,}",
        _unless_stand_in,
    ),
    Detector(
        SECRET,
        r"\b(?:(?:hf|gsk|xai|pplx|npm|r8|lsv2)[_-]\w|hv[sbr]\.[\w-])\w{29}[\w-]*",
        _if_random,
    ),
    # Spanmill's own API keys, and the secrets that sign webhooks.
    Detector(SECRET, r"\b(?:smk_[\w-]{40,}|whsec_[\w+/]{24,}=*)"),
    Detector(SECRET, r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    Detector(SECRET, r"\bhooks\.slack\.com/(?:services|triggers)/([\w/]{20,})", _if_random),
    Detector(SECRET, r"\bdiscord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})", _if_random),
    Detector(SECRET, r"(?:\b|bot)(\d{8,10}:AA[\w-]{30,})"),  # A Telegram bot's token.
    Detector(SECRET, r"[?&]code=([\w/%.~-]{20,})", _if_random),  # An OAuth redirect.
    Detector(SECRET, r"\$(?:2[aby]|[156y]|apr1|argon2id?)\$[\w./+$=,]{30,}"),  # A password's hash.
    Detector(SECRET, r"""://[^\s:/?#@"]*:([^\s"<>]{1,200}@[^\s"<>]{1,200})""", _url_password),
    Detector(SECRET, r"://([\w-]{20,})@", _if_random),
    Detector(SECRET, r"\w:([^\s\"':]+)@(?:tcp|unix)\(", _unless_stand_in),
    # Commands and statements that take a password without naming it.
    Detector(
        SECRET, rf"\bcurl\b[^\n|;]*\s(?:-u|--user)[ =]*[\"']?[^\s:]*:{_WORD}", _unless_stand_in
    ),
    Detector(SECRET, rf"\b(?:mysql|mysqldump|mariadb)\b[^\n|;]*\s-p{_WORD}", _unless_stand_in),
    Detector(
        SECRET,
        r"\b(?:sshpass +-p|(?:(?:docker|podman|az|oc|cf|registry) login|mongo(?:sh|dump|restore)?"
        r" -)[^\n|;]*\s-p|redis-cli\b[^\n|;]*\s-a|(?:sqlcmd|bcp)\b[^\n|;]*\s-P"
        rf"|ldap[a-z]+ [^\n|;]*-w|htpasswd +-\w*b\w* +\S+ +\S+) +{_WORD}",
        _unless_stand_in,
    ),
    Detector(
        SECRET,
        r"\b(?:smb[a-z]+|rpcclient|winexe|samba-tool|net (?:rpc|ads))\b[^\n|;]*\s(?:-U|--user\w*)"
        rf"""[ =]*["']?[\w./@-]+(?:\s+[\w.@]+)?%{_WORD}""",
        _unless_stand_in,
    ),
    Detector(
        SECRET,
        r"\b(?:gh secret set\b[^\n|;&]*\s(?:-b|--body)|az keyvault secret set\b[^\n|;&]*\s--value"
        r"|aws secretsmanager\b[^\n|;&]*\s--secret-string"
        rf"|(?:dotnet user-secrets set|pulumi config set --secret) +\S+)[ =]*{_ARGUMENT}",
        _argument,
    ),
    Detector(SECRET, rf"(?i)\bnet user +\S+ +{_ARGUMENT} +/(?:add|domain)\b", _argument),
    Detector(SECRET, r"(?:\bsqlplus +|:thin:)\w+/([^\s@]+)@", _unless_stand_in),
    Detector(
        SECRET,
        r"""\becho +(?:-n +)?["']?(?:\w+:)?([^\s"']+)["']? *\|"""
        r"[^\n|;]*(?:--password-stdin|chpasswd|sudo -S)",
        _unless_stand_in,
    ),
    Detector(SECRET, r"""SecureString +(?:-String +)?["']([^"'\n]+)["']""", _unless_stand_in),
    Detector(SECRET, r"(?i)(\S+) (?:as|is) (?:my|the|your) (?:new )?password\b", _if_generated),
    Detector(SECRET, r"(?i)\b(?:login|credentials|creds)(?::| is| are) +\S+ / (\S+)", _if_token),
    # A wallet's recovery words. `mnemonic` alone also names a memory aid.
    Detector(SECRET, r"""(?i:mnemonic)["' ]*[:=]["' ]*((?:[a-z]{3,8} ){11,23}[a-z]{3,8})"""),
    Detector(SECRET, r"(?i)\bidentified (?:with \w+ )?by +'([^'\n]+)'", _unless_stand_in),
    Detector(
        SECRET,
        r"""(?:(?:\bauth ?= ?|Auth|\.login|NetworkCredential|PasswordCredentials)\("""
        r"""|getConnection\([^,\n]+,) *["'][^"'\n]+["'], *["']([^"'\n]+)["']""",
        _unless_stand_in,
    ),
)
