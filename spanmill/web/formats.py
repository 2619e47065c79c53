"""Numbers and times as people read them. A missing value is a dash."""

import math
from datetime import UTC, datetime, timedelta

from markupsafe import Markup

MISSING = "–"

Moment = int | str | datetime
"""A number counts nanoseconds since 1970, and text is ISO 8601."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIME = Markup('<time datetime="{}" data-format="{}">{}</time>')


def as_datetime(moment: Moment) -> datetime:
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    if isinstance(moment, datetime):
        return moment.astimezone(UTC)
    return _EPOCH + timedelta(microseconds=moment // 1000)


def time(moment: Moment | None, style: str = "full") -> str:
    """In UTC, until time.js puts it in the reader's zone. Styles: full, minute, clock and day."""
    if moment is None:
        return MISSING
    when = as_datetime(moment)
    return _TIME.format(when.isoformat(), style, f"{when:%b %d, %H:%M:%S} UTC")


def ago(moment: Moment | None) -> str:
    return time(moment, "ago")


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return MISSING
    length = abs(milliseconds)
    if length < 999.5:
        return f"{milliseconds:.{2 if 0 < length < 1 else 0}f} ms"
    for limit, unit, name in ((60e3, 1e3, "s"), (36e5, 60e3, "min"), (1728e5, 36e5, "h")):
        if length < limit:
            return f"{milliseconds / unit:.3g} {name}"
    return f"{milliseconds / 864e5:,.0f} d"


def number(value: float | None) -> str:
    return MISSING if value is None else f"{value:,}"


def compact(value: float | None) -> str:
    """`12.3k`, for where the exact count matters less than its size."""
    if value is None:
        return MISSING
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= unit * 0.9995:
            return f"{float(f'{value / unit:.3g}'):g}{suffix}"
    return f"{value:.3g}"


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or f'{noun}s'}"


def money(dollars: float | None) -> str:
    """Keeps two significant digits of the fractions of a cent that one call costs."""
    if dollars is None or not math.isfinite(dollars):
        return MISSING
    places = 1 - math.floor(math.log10(abs(dollars))) if dollars else 0
    return f"${dollars:,.{min(max(places, 2), 8)}f}"


def percent(share: float | None) -> str:
    if share is None:
        return MISSING
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def score(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def size(byte_count: int) -> str:
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if byte_count >= unit:
            return f"{byte_count / unit:,.1f} {name}"
    return f"{byte_count} B"
