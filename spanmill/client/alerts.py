"""`Client.alerts`: messages to a webhook when something starts to go wrong."""

from itertools import islice
from typing import Any, cast

from curation.contract.alerts import AlertInfo, AlertMessage, CreatedAlert, MessageFormat
from spanmill.client.connection import Connection, segment


class Alerts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, name: str, webhook: str, **options: Any) -> CreatedAlert:
        """Watch the spans that arrive from now on. The options are those of `NewAlert`."""
        body = {"name": name, "webhook": webhook, **options}
        return cast(CreatedAlert, self._connection.data("POST", "/v1/alerts", body))

    def get(self, name: str) -> AlertInfo:
        return cast(AlertInfo, self._call("GET", name))

    def update(self, alert: str, /, **changes: Any) -> AlertInfo:
        return cast(AlertInfo, self._call("PATCH", alert, body=changes))

    def set_webhook(
        self, name: str, webhook: str, format: MessageFormat | None = None
    ) -> CreatedAlert:
        """This also replaces the signing secret."""
        body = {"webhook": webhook, "format": format}
        return cast(CreatedAlert, self._call("PUT", name, "/webhook", body))

    def signing_secret(self, name: str) -> str:
        return str(self._call("GET", name, "/secret")["signing_secret"])

    def pause(self, name: str) -> AlertInfo:
        return cast(AlertInfo, self._call("POST", name, "/pause"))

    def resume(self, name: str) -> AlertInfo:
        return cast(AlertInfo, self._call("POST", name, "/resume"))

    def delete(self, name: str) -> None:
        self._connection.call("DELETE", _path(name))

    def test(self, name: str) -> AlertMessage:
        """Send a sample once. Its `status` says whether it arrived."""
        return cast(AlertMessage, self._call("POST", name, "/test"))

    def history(self, name: str, limit: int | None = None) -> list[AlertMessage]:
        """Its messages, newest first."""
        return list(islice(self._connection.pages(f"{_path(name)}/messages"), limit))

    def list(self) -> list[AlertInfo]:
        return [*self._connection.pages("/v1/alerts")]

    def _call(self, method: str, name: str, tail: str = "", body: Any = None) -> Any:
        return self._connection.data(method, _path(name) + tail, body)


def _path(name: str) -> str:
    return f"/v1/alerts/{segment(name)}"
