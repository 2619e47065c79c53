"""How the client names a project and a time range in a request."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict

from spanmill.client.connection import segment

When = datetime | timedelta | None
"""A time, or how long ago. A time without a zone is local."""


class Window(TypedDict, total=False):
    """Spans that start from `since` up to but not including `until`."""

    since: When
    until: When


def project_path(project: str, tail: str) -> str:
    return f"/v1/projects/{segment(project)}/{tail}"


def times(window: Window) -> dict[str, Any]:
    bounds = {"start_time": window.get("since"), "end_time": window.get("until")}
    return {name: _iso_time(bound) for name, bound in bounds.items() if bound is not None}


def _iso_time(when: datetime | timedelta) -> str:
    moment = datetime.now(UTC) - when if isinstance(when, timedelta) else when
    return (moment if moment.tzinfo else moment.astimezone()).isoformat()
