"""HTTP for the client: addresses, the key, JSON and errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload
from urllib.parse import quote

import httpx
import msgspec

from spanmill.client.errors import RequestError, ServerError, SpanmillError

P = ParamSpec("P")
Self = TypeVar("Self")
Subject = TypeVar("Subject")
Reply = TypeVar("Reply")


class _AddsOptions(Protocol[P]):
    @overload
    def __call__(
        self, method: Callable[[Self, Subject, str], Reply], /
    ) -> Callable[Concatenate[Self, Subject, str, P], Reply]: ...

    @overload
    def __call__(
        self, method: Callable[[Self, Subject], Reply], /
    ) -> Callable[Concatenate[Self, Subject, P], Reply]: ...


def options_of(request: Callable[P, object]) -> _AddsOptions[P]:
    """Types a method that takes one or two names, and as `**options` the fields of a request.

    Only type checkers and editors see the difference. The server checks the values.
    """
    return lambda method: method


def arguments_of(
    request: Callable[P, object],
) -> Callable[[Callable[Concatenate[Self, ...], Reply]], Callable[Concatenate[Self, P], Reply]]:
    """Like `options_of`, for a method whose arguments are all fields of the request."""
    return lambda method: method


def segment(name: str) -> str:
    """A name or id as one part of a path."""
    return quote(name, safe="").replace(".", "%2E")


class Connection:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        timeout: float,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
        # Loading the certificate store takes longer than most local requests.
        verify = self.url.startswith("https")
        self._http = httpx.Client(
            headers=headers, timeout=timeout, verify=verify, transport=transport
        )

    def call(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        """Send JSON and return the JSON reply, if any. Parameters that are None are left out."""
        with self.stream(method, path, body, params) as response:
            content = response.read()
        return msgspec.json.decode(content) if content else None

    def data(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        return self.call(method, path, body, **params)["data"]

    def pages(self, path: str, **params: Any) -> Iterator[Any]:
        """Every item of a paged list."""
        cursor = None
        while True:
            reply = self.call("GET", path, cursor=cursor, **params)
            yield from reply["data"]
            if not (cursor := reply.get("next_cursor")):
                return

    @contextmanager
    def stream(
        self,
        method: str,
        path: str,
        body: Any = None,
        params: dict[str, Any] | None = None,
        **options: Any,
    ) -> Iterator[httpx.Response]:
        """A successful response, not yet read. `options` go to httpx: content, files, headers."""
        given = {name: value for name, value in (params or {}).items() if value is not None}
        if body is not None:
            options["content"] = msgspec.json.encode(body)
            options["headers"] = {"content-type": "application/json", **options.get("headers", {})}
        try:
            with self._http.stream(method, self.url + path, params=given, **options) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.ConnectError as error:
            raise ServerError(
                f"No server answers at {self.url} ({error}). "
                "Start one with `spanmill serve`, or set --url or SPANMILL_URL."
            ) from error
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise ServerError(f"The request to {self.url} failed: {error!r}") from error

    def close(self) -> None:
        self._http.close()


def _details(response: httpx.Response) -> dict[str, Any]:
    # OTLP's route answers with a google.rpc.Status, in the encoding of the request.
    if response.headers.get("content-type") == "application/x-protobuf":
        from google.rpc.status_pb2 import Status

        return {"message": Status.FromString(response.read()).message}
    try:
        return msgspec.json.decode(response.read(), type=dict[str, Any])
    except msgspec.DecodeError:
        return {}


def _refusal(response: httpx.Response) -> SpanmillError:
    details = _details(response)
    message = details.get("detail") or details.get("message")
    message = str(message or f"{response.url} answered {response.status_code}.")
    if response.is_server_error:
        return ServerError(message)
    return RequestError(message, response.status_code, details)
