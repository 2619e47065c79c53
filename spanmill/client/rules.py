"""`Client.rules`: promotions that keep running."""

import time
from itertools import islice
from typing import Any, cast

from curation.contract.promotions import RuleOptions
from curation.contract.rules import RuleInfo, RuleRun
from spanmill.client.connection import Connection, options_of, segment
from spanmill.client.errors import ServerError


class Rules:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @options_of(RuleOptions)
    def create(self, name: str, dataset: str, **options: Any) -> RuleInfo:
        """From now on, add each span that matches to the dataset."""
        return self._call("POST", "/v1/rules", {"name": name, "dataset": dataset, **options})

    def get(self, name: str) -> RuleInfo:
        return self._call("GET", _path(name))

    def update(self, rule: str, /, **changes: Any) -> RuleInfo:
        return self._call("PATCH", _path(rule), changes)

    def pause(self, name: str) -> RuleInfo:
        return self._call("POST", f"{_path(name)}/pause")

    def resume(self, name: str) -> RuleInfo:
        """It catches up on what arrived in the meantime."""
        return self._call("POST", f"{_path(name)}/resume")

    def delete(self, name: str) -> None:
        """The examples that it added stay."""
        self._connection.call("DELETE", _path(name))

    def wait(self, name: str, timeout: float = 60) -> RuleInfo:
        """Return once the rule has dealt with what was stored before this call, or is failing."""
        began_at = time.monotonic()
        while True:
            waited = time.monotonic() - began_at
            rule = self.get(name)
            if rule["status"] != "active" or rule["lag_seconds"] <= waited:
                return rule
            if waited > timeout:
                raise ServerError(f"The rule {name!r} has not caught up after {timeout:g} s.")
            time.sleep(0.05)

    def history(self, name: str, limit: int | None = None) -> list[RuleRun]:
        """The rounds in which it changed its dataset, newest first."""
        return list(islice(self._connection.pages("/v1/rule_runs", rule=name), limit))

    def list(self) -> list[RuleInfo]:
        return [*self._connection.pages("/v1/rules")]

    def _call(self, method: str, path: str, body: Any = None) -> RuleInfo:
        return cast(RuleInfo, self._connection.data(method, path, body))


def _path(name: str) -> str:
    return f"/v1/rules/{segment(name)}"
