"""The options and number formats that the commands on spans share."""

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from typing import Any, TypeVar

import click

from spanmill.cli.output import note

Command = TypeVar("Command", bound=Callable[..., Any])

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_BARS = "▁▂▃▄▅▆▇█"


def _when(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text):
            return datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        message = f"{text!r} is not a time such as 30m, 24h, 7d or 2026-05-01T12:00."
        raise click.BadParameter(message) from None


project_option = click.option(
    "--project", "-p", default="default", show_default=True, help="The project to read."
)


def window_options(command: Command) -> Command:
    since = click.option(
        "--since", type=_when, metavar="WHEN", help="From this long ago (24h), or this time."
    )
    until = click.option(
        "--until", type=_when, metavar="WHEN", help="Up to this long ago, or this time."
    )
    return since(until(command))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


def local_time(iso_time: str | None) -> str:
    """The date is left out for today, and the seconds for other days."""
    if iso_time is None:
        return ""
    local = datetime.fromisoformat(iso_time).astimezone()
    return f"{local:%H:%M:%S}" if local.date() == date.today() else f"{local:%Y-%m-%dT%H:%M}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    if abs(milliseconds) >= 999.5:
        return f"{milliseconds / 1000:,.2f}s"
    return f"{milliseconds:.3g}ms"


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return "<0.1%" if 0 < share < 0.0005 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def dollars(cost: float | None, incomplete: bool = False) -> str:
    """`incomplete` says that some calls had no known price."""
    if cost is None:
        return "unknown" if incomplete else ""
    return f"${cost:,.{2 if cost >= 1 else 4 if cost >= 0.001 else 6}f}{'+' if incomplete else ''}"


def sparkline(counts: list[int]) -> str:
    top = max(counts)
    return "".join(_BARS[(count * len(_BARS) - 1) // top] if count else "·" for count in counts)
