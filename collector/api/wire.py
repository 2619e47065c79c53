"""What every REST route shares: JSON replies, Phoenix's ids and times, and access marks."""

import base64
import binascii
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Generic

import msgspec
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.responses import Response
from typing_extensions import TypeVar

from collector.analysis.selection import iso_time as iso_time
from collector.contract.base import One, Page

T = TypeVar("T", default=Any)

# As a route's `openapi_extra`. Unmarked, a GET needs the `read` scope and anything else `write`.
NEEDS_READ = {"x-scope": "read"}
NEEDS_INGEST = {"x-scope": "ingest"}
NEEDS_ADMIN = {"x-scope": "admin"}

# FastAPI causes this warning for each body and silences it while it builds the route. The
# contract's models are built later, on first use.
warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _AnyText(PathConvertor):
    """`{x:path}` takes any text. Starlette's own stops at a line break, which a name can hold."""

    regex = "(?s:.*)"


class _Name(PathConvertor):
    """`{x:name}` does too, but ends at the first place where the route fits."""

    regex = "(?s:.+?)"


register_url_convertor("path", _AnyText())
register_url_convertor("name", _Name())


class Json(Response, Generic[T]):
    """A route's JSON reply, which skips FastAPI's slow encoder.

    A route declares its reply as `Json[One[Dataset]]`. mypy holds the route to that type, and the
    OpenAPI document takes the reply's schema from it.

    NaN becomes null, bytes become base64, and `msgspec.Raw` embeds stored JSON without parsing it.
    """

    media_type = "application/json"
    reply_type: ClassVar[Any] = None

    def __class_getitem__(cls, reply_type: Any) -> type:
        # FastAPI leaves a return type alone only if it is a real subclass of Response.
        return type(cls.__name__, (cls,), {"reply_type": reply_type})

    def __init__(
        self, content: T, status_code: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(content, status_code, headers)

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def replies_with(*media_types: str) -> dict[str, Any]:
    """As a route's further arguments, so that the OpenAPI document says what it sends."""
    content: dict[str, Any] = {media_type: {} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def one(item: T, status_code: int = 200) -> Json[One[T]]:
    return Json({"data": item}, status_code)


def page(items: T, next_cursor: str | None = None) -> Json[Page[T]]:
    return Json({"data": items, "next_cursor": next_cursor})


def node_id(kind: str, key: int | str) -> str:
    """Phoenix's id form, which its client inspects: base64 of `Dataset:7`."""
    return base64.b64encode(f"{kind}:{key}".encode()).decode()


def node_key(kind: str, text: str) -> str | None:
    """The key inside an id of this kind. None for any other text, such as a name."""
    try:
        found_kind, _, key = base64.b64decode(text, validate=True).decode().partition(":")
    except (binascii.Error, ValueError):
        return None
    return key if found_kind == kind and key else None


def node_number(kind: str, text: str) -> int | None:
    key = node_key(kind, text) or ""
    is_number = key.isascii() and key.isdigit() and len(key) < 20 and int(key) < 2**63
    return int(key) if is_number else None


def epoch_ns(moment: datetime) -> int:
    """A time without an offset is read as UTC. One outside 1677 to 2262 is clamped to int64."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return max(-(2**63) + 1, min(2**63 - 1, (aware - _EPOCH) // timedelta(microseconds=1) * 1000))
