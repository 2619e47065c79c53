"""Dividing a long list into pages, each with an address."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from starlette.requests import Request

from spanmill.web.links import here

Position = Annotated[int, Query(ge=0, lt=2**62)]
"""An offset or a row's id."""


@dataclass(frozen=True)
class Pager:
    previous: str | None
    next: str | None
    summary: str = ""
    previous_label: str = "Previous"


def by_offset(request: Request, offset: int, size: int, found: int, total: int | None) -> Pager:
    """With no total, `found` is one more than `size` if a page follows."""
    more = found > size if total is None else offset + size < total
    summary = f"{offset + 1:,}–{offset + min(found, size):,}" if found else ""
    return Pager(
        here(request, offset=max(offset - size, 0) or None) if offset else None,
        here(request, offset=offset + size) if more else None,
        f"{summary} of {total:,}" if found and total is not None else summary,
    )


def by_cursor(request: Request, following: object) -> Pager:
    """For a list that can only be read forwards. `following` is the next page's cursor, if any."""
    return Pager(
        here(request, cursor=None) if "cursor" in request.query_params else None,
        here(request, cursor=following) if following else None,
        previous_label="First",
    )
