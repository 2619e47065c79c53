"""The forms that every request and reply is built from.

A request is a pydantic model, since the server has to check it. A reply is a `TypedDict`, so it
costs nothing to build and reaches the client's caller as a plain dict.
"""

from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints
from typing_extensions import TypedDict

T = TypeVar("T")

# A length constraint also makes pydantic refuse lone surrogates, which no store can hold.
Name = Annotated[str, StringConstraints(min_length=1, max_length=1000)]
Expression = Annotated[str, StringConstraints(max_length=1_000_000)]
SpanId = Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{16}$", to_lower=True)]

MAX_REVIEWER_LENGTH = 100
Reviewer = Annotated[str, StringConstraints(max_length=MAX_REVIEWER_LENGTH)]
"""A person's name. A server with keys records the key's name instead."""


class Request(BaseModel):
    """The base of request bodies. It refuses unknown fields, which are mostly typing mistakes."""

    # Validators are built on first use, so that a command which imports the contract starts fast.
    model_config = ConfigDict(extra="forbid", defer_build=True)


class One(TypedDict, Generic[T]):
    data: T


class Page(TypedDict, Generic[T]):
    """Part of a list. Pass `next_cursor` as `cursor` to get the next part."""

    data: T
    next_cursor: str | None
