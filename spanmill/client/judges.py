"""`Client.judges`: models that grade live spans."""

import builtins
import time
from typing import Any, cast

from curation.contract.judges import (
    JudgeCheck,
    JudgeCheckRequest,
    JudgeInfo,
    JudgeLabel,
    JudgeOptions,
    JudgePreview,
    JudgePreviewRequest,
    JudgeVerdict,
)
from spanmill.client.connection import Connection, arguments_of, options_of, segment
from spanmill.client.errors import ServerError


class Judges:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @options_of(JudgeOptions)
    def create(self, name: str, **options: Any) -> JudgeInfo:
        """From now on, ask the model about each complete span that matches."""
        return self._call("POST", "/v1/judges", {"name": name, **options})

    @arguments_of(JudgePreviewRequest)
    def preview(self, **options: Any) -> JudgePreview:
        """Verdicts on the newest matches, and the likely cost. Nothing is stored."""
        return cast(JudgePreview, self._connection.data("POST", "/v1/judge_previews", options))

    def get(self, name: str) -> JudgeInfo:
        return self._call("GET", _path(name))

    def list(self, project: str | None = None) -> builtins.list[JudgeInfo]:
        return self._list("/v1/judges", project=project)

    @options_of(JudgeOptions)
    def update(self, name: str, **changes: Any) -> JudgeInfo:
        """Stored spans are judged again only with `backfill=True`."""
        return self._call("PATCH", _path(name), changes)

    def pause(self, name: str) -> JudgeInfo:
        return self._call("POST", f"{_path(name)}/pause")

    def resume(self, name: str) -> JudgeInfo:
        """It also tries again on the spans that it gave up on."""
        return self._call("POST", f"{_path(name)}/resume")

    def delete(self, name: str) -> None:
        """Its verdicts stay on their spans."""
        self._connection.call("DELETE", _path(name))

    def verdicts(
        self, name: str, label: JudgeLabel | None = None, limit: int = 20
    ) -> builtins.list[JudgeVerdict]:
        """Those on the newest spans."""
        return self._list(f"{_path(name)}/verdicts", label=label, limit=limit)

    @options_of(JudgeCheckRequest)
    def check(self, name: str, **options: Any) -> JudgeCheck:
        """Run the judge over spans that people labelled, and say how well it agrees with them."""
        return cast(JudgeCheck, self._connection.data("POST", f"{_path(name)}/check", options))

    def wait(self, name: str, timeout: float = 600) -> JudgeInfo:
        """Return once it has judged what was stored before this call, or is no longer active."""
        began_at = time.monotonic()
        while True:
            waited = time.monotonic() - began_at
            judge = self.get(name)
            is_done = judge["lag_seconds"] <= waited and not judge["waiting"]
            if is_done or judge["status"] != "active":
                return judge
            if waited > timeout:
                raise ServerError(f"The judge {name!r} has not caught up after {timeout:g} s.")
            time.sleep(0.1)

    def _call(self, method: str, path: str, body: Any = None) -> JudgeInfo:
        return cast(JudgeInfo, self._connection.data(method, path, body))

    def _list(self, path: str, **params: Any) -> builtins.list[Any]:
        return builtins.list(self._connection.data("GET", path, **params))


def _path(name: str) -> str:
    return f"/v1/judges/{segment(name)}"
