"""`Client.admin`: the server's status and its keys."""

from collections.abc import Sequence
from typing import Any

from spanmill.client.connection import Connection, segment


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def status(self) -> dict[str, Any]:
        """Disk use, what ingest accepted and turned away since the start, and each rule's lag."""
        return dict(self._connection.data("GET", "/v1/status"))

    def keys(self) -> list[dict[str, Any]]:
        return list(self._connection.pages("/v1/keys"))

    def create_key(self, name: str, scopes: Sequence[str]) -> str:
        """Returns the key, which cannot be read again."""
        return str(
            self._connection.data("POST", "/v1/keys", {"name": name, "scopes": scopes})["key"]
        )

    def revoke_key(self, name: str) -> None:
        self._connection.call("DELETE", f"/v1/keys/{segment(name)}")
