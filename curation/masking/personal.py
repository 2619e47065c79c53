"""Finds personal data: emails, card numbers, IP addresses and phone numbers."""

import ipaddress
import re
from functools import lru_cache

from curation.masking.cards import ANY_CARD
from curation.masking.detectors import Detector, Found, whole

_DECIMAL_OR_DATE = re.compile(r"\+?\d+\.\d+|(?:19|20)\d\d[./-]\d\d[./-]\d\d(?:[ -]\d{2,4})?")


def _ip_address(value: str) -> str | None:
    try:
        address = ipaddress.ip_address(value)
    except ValueError:
        return None
    # `a::b` and `[1::2]` are code far more often than they are addresses.
    too_short = address.version == 6 and len(re.findall(r"\w+", value)) < 3
    return None if too_short or address.is_loopback or address.is_unspecified else str(address)


@lru_cache(maxsize=4096)
def _phones(digits: str, regions: tuple[str, ...]) -> list[Found]:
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
            "email",
            rf"{name}(?:{name}|[_.%+'-])*@(?:(?:{name}|-)+\.)+[A-Za-z]{{2,}}",
            whole(str.lower),
        ),
        ANY_CARD,
        Detector("ip", r"\b\d{1,3}(?:\.\d{1,3}){3,}\b", whole(_ip_address)),
        Detector("ip", r"(?i)\b[0-9a-f]{1,4}(?:::?[0-9a-f]{1,4}){2,7}\b", whole(_ip_address)),
        Detector(
            "phone",
            r"(?:\+\(?|\(|\b)\d(?:(?:[ ./-]|\) ?|\)-| ?\()?\d){7,48}\b",
            lambda digits, _: _phones(digits, phone_regions),
        ),
        Detector(
            "phone",
            r"(?:\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b",
            whole(lambda value: "+1" + re.sub(r"\D", "", value)),
        ),
    )
