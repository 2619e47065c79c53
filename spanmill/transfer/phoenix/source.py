"""Reads from Phoenix. Nothing here changes it."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx

from collector.model.json_text import read_json
from spanmill.client import RequestError, ServerError

_WAITS_S = (0.5, 2, 8)
_TRY_AGAIN = (429, 502, 503, 504)


class PhoenixError(RequestError):
    """Phoenix refused one request. The rest of the copy can go on."""


class Phoenix:
    def __init__(self, url: str, api_key: str | None) -> None:
        url = (url if "://" in url else f"http://{url}").rstrip("/")
        headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=300)
        except httpx.InvalidURL as error:
            raise RequestError(f"That is not an address: {error}", 400, {}) from error
        self.url = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def get(self, path: str, **params: Any) -> Any:
        given = {name: value for name, value in params.items() if value is not None}
        return self._call("GET", path, params=given)

    def pages(self, path: str, **params: Any) -> Iterator[Any]:
        """Every item of a paged list."""
        cursor = None
        while True:
            reply = self.get(path, cursor=cursor, **params)
            yield from reply["data"]
            if not (cursor := reply.get("next_cursor")):
                return

    def optional(self, path: str, **params: Any) -> list[Any] | None:
        """A list that an older Phoenix does not offer, or that the key may not read."""
        with suppress(PhoenixError):
            return list(self.pages(path, **params))
        return None

    def nodes(self, kind: str, ids: list[str], fields: str) -> list[Any] | None:
        """Ask GraphQL for what the REST API lacks. None if this Phoenix cannot tell."""
        variables = {f"n{place}": node_id for place, node_id in enumerate(ids)}
        declared = ", ".join(f"${name}: ID!" for name in variables)
        asked = " ".join(f"{n}: node(id: ${n}) {{... on {kind} {{{fields}}}}}" for n in variables)
        body = {"query": f"query({declared}) {{{asked}}}", "variables": variables}
        with suppress(PhoenixError):
            if not (reply := self._call("POST", "/graphql", json=body)).get("errors"):
                return [reply["data"][name] for name in variables]
        return None

    def close(self) -> None:
        self._http.close()

    def _call(self, method: str, path: str, **options: Any) -> Any:
        response = self._send(method, path, options)
        if response.status_code == 401:
            raise RequestError(f"{self.url} needs a valid key. Set PHOENIX_API_KEY.", 401, {})
        if response.is_success:
            with suppress(ValueError):
                return read_json(response.text)
        # Phoenix answers a route that it lacks with its web page.
        status = 404 if response.is_success else response.status_code
        raise PhoenixError(f"Phoenix answered {status} for {path}.", status, {})

    def _send(self, method: str, path: str, options: dict[str, Any]) -> httpx.Response:
        for wait in (*_WAITS_S, 0):
            try:
                response = self._http.request(method, path, **options)
                if response.status_code not in _TRY_AGAIN:
                    return response
                problem = f"status {response.status_code}"
            except httpx.TransportError as error:
                problem = str(error) or type(error).__name__
            time.sleep(wait)
        raise ServerError(f"Phoenix at {self.url} does not answer ({problem}).")
