"""`Client.admin`: the server's status, keys, erasures, compaction and backups."""

from collections.abc import Sequence
from typing import IO, Any, cast

import httpx
import msgspec

from collector.contract.keys import KeyInfo
from collector.contract.operations import Compaction, ErasureRecord, ErasureResult, ServerStatus
from spanmill.client.connection import Connection, segment

# These jobs take as long as the data is large.
_PATIENT = httpx.Timeout(60, read=None)


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def status(self) -> ServerStatus:
        """Disk use, what ingest accepted and turned away since the start, and each rule's lag."""
        return cast(ServerStatus, self._connection.data("GET", "/v1/status"))

    def keys(self) -> list[KeyInfo]:
        return list(self._connection.pages("/v1/keys"))

    def create_key(self, name: str, scopes: Sequence[str]) -> str:
        """Returns the key, which cannot be read again."""
        return str(
            self._connection.data("POST", "/v1/keys", {"name": name, "scopes": scopes})["key"]
        )

    def revoke_key(self, name: str) -> None:
        self._connection.call("DELETE", f"/v1/keys/{segment(name)}")

    def erase(self, project: str, where: str, *, confirm: bool = False) -> ErasureResult:
        """Count the matching traces and what was derived from them. With `confirm`, remove them."""
        body = {"project": project, "where": where, "confirm": confirm}
        return cast(ErasureResult, self._wait_for("/v1/erasures", body))

    def erase_example(
        self, example: str, dataset: str | None = None, *, confirm: bool = False
    ) -> ErasureResult:
        """Count an example and its runs. With `confirm`, remove them from every version."""
        body = {"example": example, "dataset": dataset, "confirm": confirm}
        return cast(ErasureResult, self._wait_for("/v1/erasures", body))

    def erasures(self) -> list[ErasureRecord]:
        """The record of past erasures, newest first."""
        return list(self._connection.pages("/v1/erasures"))

    def compact(self) -> Compaction:
        """Returns when no file of the data folder holds anything that was deleted."""
        return cast(Compaction, self._wait_for("/v1/compaction"))

    def backup(self, file: IO[bytes]) -> None:
        """Write an archive that `spanmill restore` reads."""
        with self._connection.stream("POST", "/v1/backup", timeout=_PATIENT) as response:
            file.writelines(response.iter_bytes())

    def _wait_for(self, path: str, body: Any = None) -> Any:
        with self._connection.stream("POST", path, body, timeout=_PATIENT) as response:
            return msgspec.json.decode(response.read())["data"]
