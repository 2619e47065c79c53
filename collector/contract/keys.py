"""API keys."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from collector.contract.base import Request

Scope = Literal["ingest", "read", "write", "admin"]


class NewKey(Request):
    name: Annotated[str, Field(pattern=r"^[\w][\w.@ -]{0,99}$")]
    scopes: Annotated[list[Scope], Field(min_length=1)]


class CreatedKey(TypedDict):
    name: str
    key: str
    """It cannot be read again."""


class KeyInfo(TypedDict):
    name: str
    scopes: list[Scope]
    created_at: str | None
    """None for the admin key from the settings."""
