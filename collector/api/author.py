"""Who made a request, for the record that versions, reviews and annotations keep."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends
from starlette.requests import Request

from collector.contract.base import MAX_REVIEWER_LENGTH

NAME_COOKIE = "spanmill_name"
"""Set by the pages' author.js."""


def author_of(request: Request, reviewer: str | None = None) -> str | None:
    """The name of the request's key, or else the name that the caller gives, if any.

    A key comes first, so that nobody who holds one can sign for a colleague. Without keys, a
    program gives its name as `reviewer` in the body, and a browser in a cookie.
    """
    if key_name := getattr(request.state, "key_name", None):
        return str(key_name)
    name = reviewer or unquote(request.cookies.get(NAME_COOKIE, ""))
    return " ".join(name.split())[:MAX_REVIEWER_LENGTH] or None


async def _author(request: Request) -> str | None:
    return author_of(request)


Author = Annotated[str | None, Depends(_author)]
"""As a parameter of a route whose body has no `reviewer`."""
