"""Finds payment card numbers."""

import re

from curation.masking.detectors import Detector, Found, whole

_START = r"(?:^|[^\w.-]|\D[.-])"
_NUMBER = r"[2-6]\d{13,18}|[2-6]\d{3}(?:[ .-]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5}"
# The prefixes and lengths of Visa, Mastercard, Amex, Discover, UnionPay, JCB and Diners Club.
_ISSUED = re.compile(
    r"(?:4\d|5[1-5]|2[2-7]|6[245]|35)\d{14}|6011\d{12}|3[47]\d{13}|3(?:0[0-5]|[68]\d)\d{11}"
)
_OTHER_NUMBER = re.compile(
    r"(?i)(?:order|tracking|invoice|ticket|serial|reference|transaction|parcel|seed|(?:\b|_)ids?)"
    r"(?:[ _]?(?:number|no|id|is))*\W*$"
)


def _card_digits(number: str) -> str | None:
    """Its digits, if they pass the Luhn check (ISO/IEC 7812-1, annex B)."""
    digits = re.sub(r"\D", "", number)
    total = sum(sum(divmod(int(d) * (1 + place % 2), 10)) for place, d in enumerate(digits[::-1]))
    return None if total % 10 else digits


def _clear_card(number: str, before: str) -> list[Found]:
    """One id in ten passes the Luhn check, so a number that is called something else stays."""
    digits = _card_digits(number)
    is_other = _OTHER_NUMBER.search(before) and "card" not in before.lower()
    return (
        [(0, len(number), digits)] if digits and _ISSUED.fullmatch(digits) and not is_other else []
    )


CLEAR_CARD = Detector("card", rf"{_START}({_NUMBER})\b", _clear_card)
ANY_CARD = Detector("card", CLEAR_CARD.pattern, whole(_card_digits))
